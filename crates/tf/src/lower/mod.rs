//! What TensorFlow's ops mean in core ops, one family to a file.

mod detection;
mod elementwise;
mod formula;
mod pictures;
mod signal;
mod special;

use litesmith_core::{Dialect, Item, Lowering, SourceOp};
use litesmith_ir::{Module, OpId, Result};

#[rustfmt::skip]
pub const DIALECT: Dialect = Dialect {
    prefix: "tf",
    rules: &[
        detection::RULES,
        elementwise::RULES,
        pictures::RULES,
        signal::RULES,
        special::RULES,
    ],
    fallback,
    is_pure,
};

fn fallback(_: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    Err(op.unsupported())
}

fn is_pure(module: &Module, op: OpId) -> bool {
    !module.results(op).is_empty()
}
