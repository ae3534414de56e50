//! StableHLO, as JAX writes it.
//!
//! - `artifact` reads MLIR bytecode into `stablehlo.*` ops, and `jax` takes off the wrappings that it comes in.
//! - `litert` turns LiteRT's `STABLEHLO_*` operators into those ops, and back. `flat` has what the two share.
//! - `lower` says what `stablehlo.*`, `mhlo.*` and `chlo.*` ops mean in core ops.

mod artifact;
mod flat;
mod jax;
mod litert;
mod lower;

pub use jax::{expand_call_modules, import, recognizes};
pub use litert::{from_litert_ops, has_litert_ops, to_litert_ops};
pub use lower::{CHLO, MHLO, STABLEHLO};
