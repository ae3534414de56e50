//! What TensorFlow's ops mean in core ops, one family to a file.

mod blocks;
mod cells;
mod control;
mod convolution;
mod counting;
mod ctc;
mod detection;
mod diagonals;
mod elementwise;
mod formula;
mod gradients;
mod indexing;
mod joining;
mod layers;
mod linalg;
mod lists;
mod marker;
mod operands;
mod pictures;
mod plumbing;
mod quantization;
mod ragged;
mod random;
mod reductions;
mod shapes;
mod signal;
mod slicing;
mod sparse;
mod special;
mod state;
mod stateless_random;
#[cfg(test)]
mod tests;
mod unsupported;
mod windows;
mod xla;

use litesmith_core::{Builder, Dialect, Item, SourceOp};
use litesmith_ir::{Result, Value, error};

#[rustfmt::skip]
pub const DIALECT: Dialect = Dialect {
    prefix: "tf",
    rules: &[
        blocks::RULES,
        cells::RULES,
        control::RULES,
        convolution::RULES,
        counting::RULES,
        ctc::RULES,
        detection::RULES,
        diagonals::RULES,
        elementwise::RULES,
        gradients::RULES,
        indexing::RULES,
        joining::RULES,
        layers::RULES,
        linalg::RULES,
        lists::RULES,
        marker::RULES,
        pictures::RULES,
        plumbing::RULES,
        quantization::RULES,
        ragged::RULES,
        random::RULES,
        reductions::RULES,
        shapes::RULES,
        signal::RULES,
        slicing::RULES,
        sparse::RULES,
        special::RULES,
        state::OPTIMIZER_RULES,
        state::TABLE_RULES,
        state::VARIABLE_RULES,
        stateless_random::RULES,
        windows::RULES,
        xla::RULES,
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
