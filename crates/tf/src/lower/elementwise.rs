//! Ops that work on each element alone.

use litesmith_core::Rule;

pub(super) const RULES: &[Rule] = &[
    Rule::one("Relu", |b, op| b.relu(op.input(0)?)),
    Rule::one("Add AddV2", |b, op| b.add(op.input(0)?, op.input(1)?)),
];
