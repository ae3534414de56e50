//! StableHLO, as JAX writes it: the lowering of `stablehlo.*`, `mhlo.*` and `chlo.*` ops to core ops.

mod lower;

pub use lower::{CHLO, MHLO, STABLEHLO};
