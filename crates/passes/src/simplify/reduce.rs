//! Reductions: those of nothing, those in a row, and the reshapes and divisions that follow them.

use litesmith_core::Miss::NoMatch;
use litesmith_core::{Builder, Rewrite, require};
use litesmith_ir::{Binary, Dim, OpId, Reduction, Value};

use crate::affine::require_smooth_users;
use crate::edit::reshape_like;
use crate::view::*;

pub const REWRITES: &[Rewrite] = &[
    Rewrite::new("idle-reduce", "reduce", idle_reduce),
    Rewrite::new("merge-reductions", "reduce", merge_reductions),
    Rewrite::new("keep-dims", "reshape expand_dims squeeze", keep_dims),
    Rewrite::new("mean", "div mul", mean),
];

fn emit(b: &mut Builder, Reduced { kind, input, axes, keep_dims }: Reduced) -> Match<Value> {
    Ok(b.reduce(kind, input, &axes.into_iter().map(|axis| axis as i64).collect::<Vec<_>>(), keep_dims)?)
}

/// Reducing axes of size 1 is a reshape at most.
fn idle_reduce(b: &mut Builder, root: OpId) -> Rewritten {
    let reduced = Reduced::of(b, b.result(root))?;
    let sizes = dims(b, reduced.input)?;
    matched(reduced.axes.iter().all(|&axis| sizes[axis].is(1)))?;
    Ok(vec![reshape_like(b, reduced.input, b.result(root))?])
}

fn merge_reductions(b: &mut Builder, root: OpId) -> Rewritten {
    let outer = Reduced::of(b, b.result(root))?;
    let mut inner = Reduced::of(b, outer.input)?;
    matched(inner.kind == outer.kind && inner.keep_dims == outer.keep_dims && b.has_one_use(outer.input))?;
    require(inner.kind != Reduction::Mean || b.dtype(inner.input).is_float(), "each integer mean rounds by itself")?;
    let remains = |axis: &usize| inner.keep_dims || !inner.axes.contains(axis);
    let remaining: Vec<usize> = (0..rank(b, inner.input)?).filter(remains).collect();
    inner.axes.extend(outer.axes.iter().map(|&axis| remaining[axis]));
    inner.axes.sort_unstable();
    inner.axes.dedup();
    Ok(vec![emit(b, inner)?])
}

/// A reshape that puts the reduced axes back, or takes them away, is the reduction's own option.
fn keep_dims(b: &mut Builder, root: OpId) -> Rewritten {
    let middle = reshaped(b, b.result(root))?;
    let reduced = Reduced::of(b, middle)?;
    matched(b.has_one_use(middle))?;
    let toggled = emit(b, Reduced { keep_dims: !reduced.keep_dims, ..reduced })?;
    matched(same_dims(b, toggled, b.result(root))).map(|()| vec![toggled])
}

/// A sum that is divided by its number of terms.
fn mean(b: &mut Builder, root: OpId) -> Rewritten {
    let result = b.result(root);
    matched(is_float32(b, result))?;
    let (sum, divisor) = match binary(b, result, Binary::Div) {
        Ok([sum, divisor]) => (sum, scalar(b, divisor).ok_or(NoMatch)?),
        Err(_) => with_scalar(b, result, Binary::Mul).map(|(sum, factor)| (sum, factor.recip()))?,
    };
    let reduced = Reduced::of(b, sum)?;
    let sizes = dims(b, reduced.input)?;
    let count = Dim::product(reduced.axes.iter().map(|&axis| &sizes[axis])).known().ok_or(NoMatch)?;
    let is_count = count > 0 && (divisor / count as f64 - 1.0).abs() < f64::from(f32::EPSILON);
    matched(reduced.kind == Reduction::Sum && is_count && same_dims(b, sum, result))?;
    require(b.has_one_use(sum), "the sum is used elsewhere")?;
    require_smooth_users(b, result)?;
    Ok(vec![emit(b, Reduced { kind: Reduction::Mean, ..reduced })?])
}
