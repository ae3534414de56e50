//! What TensorFlow's ops mean in core ops, one family to a file.

mod blocks;
mod control;
mod convolution;
mod detection;
mod diagonals;
mod elementwise;
mod formula;
mod indexing;
mod joining;
mod layers;
mod lists;
mod marker;
mod operands;
mod pictures;
mod plumbing;
mod quantization;
mod random;
mod reductions;
mod shapes;
mod signal;
mod slicing;
mod special;
mod state;
mod stateless_random;
mod unsupported;

use litesmith_core::{Builder, Dialect, Item, SourceOp};
use litesmith_ir::{Result, Value, error};

#[rustfmt::skip]
pub const DIALECT: Dialect = Dialect {
    prefix: "tf",
    rules: &[
        blocks::RULES,
        control::RULES,
        convolution::RULES,
        detection::RULES,
        diagonals::RULES,
        elementwise::RULES,
        indexing::RULES,
        joining::RULES,
        layers::RULES,
        lists::RULES,
        marker::RULES,
        pictures::RULES,
        plumbing::RULES,
        quantization::RULES,
        random::RULES,
        reductions::RULES,
        shapes::RULES,
        signal::RULES,
        slicing::RULES,
        special::RULES,
        state::OPTIMIZER_RULES,
        state::TABLE_RULES,
        state::VARIABLE_RULES,
        stateless_random::RULES,
    ],
    prepare: state::prepare,
    fallback: unsupported::fallback,
    is_pure: unsupported::is_pure,
};

/// Lowers the op `name` in place of `op`, with its attributes and other operands, and gives the first result.
fn delegate(b: &mut Builder, op: &SourceOp, name: &str, operands: &[Value]) -> Result<Value> {
    let (name, rule) = DIALECT.ops().find(|(known, _)| *known == name).ok_or_else(|| op.unsupported())?;
    let results = rule.apply_to_tensors(b, &SourceOp { name, items: Item::from_values(operands), ..*op })?;
    results.first().copied().ok_or_else(|| error!("`{name}` has no result"))
}
