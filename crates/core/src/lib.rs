//! What core operations mean, and the drivers that build, lower and rewrite them.

mod builder;
pub mod cancel;
pub mod cost;
pub mod eval;
mod fold;
mod infer;
mod limits;
mod log;
mod lower;
mod pass;
mod refine;
mod rewrite;

pub use builder::{Builder, Operand, Regions};
pub use infer::{SliceRange, broadcast_dims, infer, normalize_axis, slice_ranges, window_output};
pub use limits::may_fold;
pub use log::Log;
pub use lower::{ARITH, Dialect, FUNC, Item, Lowering, Rule, SourceOp, constant_from_value, lower};
pub use pass::Pass;
pub use refine::refine_types;
pub use rewrite::{Miss, Rewrite, remove_dead_ops, require, rewrite};
