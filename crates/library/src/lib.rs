//! Rare operations written in core operations, for all front ends.

mod expr;
pub mod image;
pub mod signal;
pub mod special;

pub use expr::{Expr, Formula, Scope, Term, apply, build, map_range, repeat, while_loop};
pub use special::on_values::{erf, erfc, expm1, log1p};
