//! Adds, joins and pads axes.

use std::ops::Range;

use litesmith_core::Builder;
use litesmith_ir::{Dim, Result, Value, ensure};

/// Inserts `count` axes of size 1 in front of axis `at`.
pub fn insert_axes(b: &mut Builder, x: Value, at: usize, count: usize) -> Result<Value> {
    (0..count).try_fold(x, |x, _| b.expand_dims(x, at as i64))
}

/// Makes one axis of several. An empty range makes an axis of size 1.
pub fn merge_axes(b: &mut Builder, x: Value, axes: Range<usize>) -> Result<Value> {
    let mut dims = b.dims(x)?;
    ensure!(axes.start <= axes.end && axes.end <= dims.len(), "this op needs {} axes in {}", axes.end, b.ty(x));
    let merged = Dim::product(&dims[axes.clone()]);
    dims.splice(axes, [merged]);
    b.reshape(x, &dims)
}

/// Makes several axes of one.
pub fn split_axis(b: &mut Builder, x: Value, axis: i64, sizes: &[Dim]) -> Result<Value> {
    let (axis, mut dims) = (b.axis(x, axis)?, b.dims(x)?);
    dims.splice(axis..=axis, sizes.iter().cloned());
    b.reshape(x, &dims)
}

/// Shapes a vector so that it broadcasts along `axis` of `x`.
pub fn along_axis(b: &mut Builder, vector: Value, x: Value, axis: i64) -> Result<Value> {
    let trailing = if axis == -1 { 0 } else { (b.axis(x, axis)? + 1..b.rank(x)?).len() };
    if trailing == 0 { Ok(vector) } else { b.reshape_fixed(vector, &[vec![-1], vec![1; trailing]].concat()) }
}

/// Runs `body` on `x` with `axis` moved last, and moves the last axis of its result there.
pub fn with_axis_last(
    b: &mut Builder,
    x: Value,
    axis: i64,
    body: impl FnOnce(&mut Builder, Value) -> Result<Value>,
) -> Result<Value> {
    if axis == -1 {
        return body(b, x);
    }
    let moved = b.move_axis(x, axis, -1)?;
    let result = body(b, moved)?;
    b.move_axis(result, -1, axis)
}

/// Adds `[before, after]` cells of `value`, or of zero, on each axis. A negative amount takes cells away.
pub fn pad_or_crop(b: &mut Builder, x: Value, margins: &[[i64; 2]], value: Option<Value>) -> Result<Value> {
    let added: Vec<[Dim; 2]> = margins.iter().map(|both| both.map(|amount| amount.max(0).into())).collect();
    let padded = b.pad(x, &added, value)?;
    if margins.as_flattened().iter().all(|&amount| amount >= 0) {
        return Ok(padded);
    }
    let starts: Vec<Dim> = margins.iter().map(|[before, _]| -&Dim::from(*before.min(&0))).collect();
    let kept = |(dim, [before, after]): (&Dim, &[i64; 2])| dim + *before.min(&0) + *after.min(&0);
    let sizes: Vec<Dim> = b.dims(padded)?.iter().zip(margins).map(kept).collect();
    b.slice(padded, &starts, &sizes)
}

/// Puts `gap` cells of `value`, or of zero, between the neighbours along `axis`.
pub fn spread(b: &mut Builder, x: Value, axis: usize, gap: usize, value: Option<Value>) -> Result<Value> {
    if gap == 0 {
        return Ok(x);
    }
    let size = b.dim(x, axis as i64)?;
    let column = b.expand_dims(x, axis as i64 + 1)?;
    let mut paddings = vec![[Dim::Known(0), Dim::Known(0)]; b.rank(column)?];
    paddings[axis + 1][1] = gap.into();
    let padded = b.pad(column, &paddings, value)?;
    let merged = merge_axes(b, padded, axis..axis + 2)?;
    b.narrow(merged, axis as i64, 0, (&size * gap + &size - gap).maximum(0))
}
