//! Reductions along axes, running sums and top-k.

use litesmith_core::{Builder, Rule, SourceOp};
use litesmith_ir::{CoreOp, DType, Extreme, Reduction, Result, Unary, Value, ensure};

use super::operands::{as_declared, as_index_list, as_one_index};

pub(super) const RULES: &[Rule] = &[
    Rule::one("Sum", |b, op| reduce(b, op, Reduction::Sum, op.input(0)?)),
    Rule::one("Mean", |b, op| reduce(b, op, Reduction::Mean, op.input(0)?)),
    Rule::one("Prod", |b, op| reduce(b, op, Reduction::Product, op.input(0)?)),
    Rule::one("Max", |b, op| reduce(b, op, Reduction::Max, op.input(0)?)),
    Rule::one("Min", |b, op| reduce(b, op, Reduction::Min, op.input(0)?)),
    Rule::one("Any", |b, op| reduce(b, op, Reduction::Any, op.input(0)?)),
    Rule::one("All", |b, op| reduce(b, op, Reduction::All, op.input(0)?)),
    Rule::one("EuclideanNorm", euclidean_norm).limits("no integers"),
    Rule::one("ArgMax", |b, op| arg_reduce(b, op, Extreme::Max)),
    Rule::one("ArgMin", |b, op| arg_reduce(b, op, Extreme::Min)),
    Rule::one("Cumsum", cumsum),
    Rule::many("TopK TopKV2", top_k),
    Rule::many("ApproxTopK", approximate_top_k).limits("the result is exact, and needs `aggregate_to_topk`"),
    Rule::one("NthElement", nth_element),
];

fn reduce(b: &mut Builder, op: &SourceOp, kind: Reduction, x: Value) -> Result<Value> {
    let axes = as_index_list(b, op.input(1)?)?;
    if b.ty(axes).element_count() == Some(0) {
        return Ok(x);
    }
    b.emit(CoreOp::Reduce { kind, keep_dims: op.get_or("keep_dims", false)? }, &[x, axes])
}

fn euclidean_norm(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let x = op.input(0)?;
    ensure!(!b.dtype(x).is_integer(), "the norm of integers is not supported");
    let lengths = if b.dtype(x).is_complex() { b.unary(Unary::ComplexAbs, x)? } else { x };
    let squares = b.square(lengths)?;
    let sum = reduce(b, op, Reduction::Sum, squares)?;
    let norm = b.sqrt(sum)?;
    as_declared(b, op, norm)
}

fn arg_reduce(b: &mut Builder, op: &SourceOp, kind: Extreme) -> Result<Value> {
    let [x, axis] = op.inputs()?;
    let index = if op.result_dtype(0)? == DType::I64 { DType::I64 } else { DType::I32 };
    let axis = as_one_index(b, axis)?;
    let result = b.emit(CoreOp::ArgReduce { kind, index }, &[x, axis])?;
    as_declared(b, op, result)
}

fn cumsum(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let [x, axis] = op.inputs()?;
    let (exclusive, reverse) = (op.get_or("exclusive", false)?, op.get_or("reverse", false)?);
    let axis = as_one_index(b, axis)?;
    b.emit(CoreOp::Cumsum { exclusive, reverse }, &[x, axis])
}

/// A sorted result also serves where the op asks for any order.
fn top_k(b: &mut Builder, op: &SourceOp) -> Result<Vec<Value>> {
    let k = if op.name == "TopK" { b.int(op.get("k")?) } else { as_one_index(b, op.input(1)?)? };
    let results = b.emit_many(CoreOp::TopK, &[op.input(0)?, k])?;
    Ok(vec![results[0], b.cast(results[1], op.result_dtype(1)?)?])
}

/// The `k` greatest or least entries along the last axis, from the extreme on, and their indices.
fn extremes(b: &mut Builder, x: Value, k: Value, which: Extreme) -> Result<[Value; 2]> {
    // Unlike negation, `-1 - x` reverses the order of all integers.
    let flip = |b: &mut Builder, x| match which {
        Extreme::Max => Ok(x),
        Extreme::Min if b.dtype(x).is_integer() => b.sub(-1, x),
        Extreme::Min => b.neg(x),
    };
    let keys = flip(b, x)?;
    let results = b.emit_many(CoreOp::TopK, &[keys, k])?;
    Ok([flip(b, results[0])?, results[1]])
}

fn approximate_top_k(b: &mut Builder, op: &SourceOp) -> Result<Vec<Value>> {
    ensure!(op.get_or("aggregate_to_topk", true)?, "without `aggregate_to_topk`, the result depends on the hardware");
    let which = if op.get_or("is_max_k", true)? { Extreme::Max } else { Extreme::Min };
    let axis = op.get_or("reduction_dimension", -1)?;
    let (x, k) = (b.move_axis(op.input(0)?, axis, -1)?, b.int(op.get("k")?));
    extremes(b, x, k, which)?.into_iter().map(|result| b.move_axis(result, -1, axis)).collect()
}

fn nth_element(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let [x, n] = op.inputs()?;
    let (k, which) = (b.add(n, 1)?, if op.get_or("reverse", false)? { Extreme::Max } else { Extreme::Min });
    let [values, _] = extremes(b, x, k, which)?;
    b.index(values, -1, -1)
}
