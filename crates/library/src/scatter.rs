//! Writes into a tensor by index, and reduces by segment.

use litesmith_core::Builder;
use litesmith_ir::{Binary, CoreOp, DType, Dim, Reduction, Result, Value, ensure};

use crate::{along_axis, merge_axes};

/// What an update does to the entry that it lands on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scatter {
    /// Of several updates to one entry, the last stays.
    Replace,
    Add,
    Mul,
    Min,
    Max,
}

/// Applies `updates[.., rest..]` to the entries of `x[indexed.., rest..]` that `indices[.., depth]` name.
pub fn scatter_nd(b: &mut Builder, how: Scatter, x: Value, indices: Value, updates: Value) -> Result<Value> {
    if how == Scatter::Add {
        let shape = b.shape_of(x)?;
        let sums = b.emit(CoreOp::ScatterNd, &[indices, updates, shape])?;
        return b.add(x, sums);
    }
    let (dims, depth) = (b.dims(x)?, b.known_dim(indices, -1, "number of coordinates in an index")?);
    ensure!(depth <= dims.len(), "an index has {depth} coordinates, which are too many for {}", b.ty(x));
    let (indices, strides) = (b.cast(indices, DType::I32)?, (1..=depth).map(|axis| Dim::product(&dims[axis..depth])));
    let strides = b.dims_vector(&strides.collect::<Vec<_>>())?;
    let offsets = if depth == 1 { indices } else { b.mul(indices, strides)? };
    let rows = if depth == 1 { b.squeeze(offsets, &[-1])? } else { b.reduce(Reduction::Sum, offsets, &[-1], false)? };
    let table = merge_axes(b, x, 0..depth)?;
    let result = scatter_rows(b, how, table, rows, updates)?;
    b.reshape(result, &dims)
}

/// Applies `updates[.., rest..]` to the rows of `x[N, rest..]` that `rows[..]` name.
pub fn scatter_rows(b: &mut Builder, how: Scatter, x: Value, rows: Value, updates: Value) -> Result<Value> {
    let (count, listed) = (b.dim(x, 0)?, 0..b.rank(rows)?);
    let (rows, updates) = (merge_axes(b, rows, listed.clone())?, merge_axes(b, updates, listed)?);
    let (kind, combine) = match how {
        Scatter::Replace => return replace_rows(b, x, rows, updates),
        Scatter::Add => (Reduction::Sum, Binary::Add),
        Scatter::Mul => (Reduction::Product, Binary::Mul),
        Scatter::Min => (Reduction::Min, Binary::Minimum),
        Scatter::Max => (Reduction::Max, Binary::Maximum),
    };
    let size = b.dim_value(&count)?;
    let reduced = b.emit(CoreOp::SegmentReduce { kind }, &[updates, rows, size])?;
    let combined = b.binary(combine, x, reduced)?;
    if matches!(how, Scatter::Add | Scatter::Mul) {
        return Ok(combined);
    }
    // The extreme of no updates is finite, and would replace an infinite entry.
    let is_named = is_occupied(b, rows, size, x)?;
    b.select(is_named, combined, x)
}

fn replace_rows(b: &mut Builder, x: Value, rows: Value, updates: Value) -> Result<Value> {
    let count = b.dim(x, 0)?;
    let (size, own) = (b.dim_value(&count)?, b.iota(count)?);
    // An update's place among all candidates is past those of the old rows, and that of none is negative.
    let last = last_occurrences(b, rows, size)?;
    let updated = b.add(last, size)?;
    let sources = b.maximum(updated, own)?;
    let candidates = b.concat(&[x, updates], 0)?;
    b.gather(candidates, sources, 0)
}

/// For each id below `count`, the last place where it stands in the vector `ids`, or else the least int32.
pub fn last_occurrences(b: &mut Builder, ids: Value, count: Value) -> Result<Value> {
    let places = b.iota(b.dim(ids, 0)?)?;
    b.emit(CoreOp::SegmentReduce { kind: Reduction::Max }, &[places, ids, count])
}

/// For each id below `count`, how often it stands in the vector `ids`.
pub fn occurrences(b: &mut Builder, ids: Value, count: Value) -> Result<Value> {
    let ones = b.full(DType::I32, &b.dims(ids)?, 1.0)?;
    b.emit(CoreOp::SegmentReduce { kind: Reduction::Sum }, &[ones, ids, count])
}

/// Whether each id below `count` stands in `ids`, shaped to broadcast along the first axis of `like`.
fn is_occupied(b: &mut Builder, ids: Value, count: Value, like: Value) -> Result<Value> {
    let sizes = occurrences(b, ids, count)?;
    let is_occupied = b.greater(sizes, 0)?;
    along_axis(b, is_occupied, like, 0)
}

/// The int32 that is one more than the greatest of the vector `ids`, or 0 if there are none.
pub fn id_limit(b: &mut Builder, ids: Value) -> Result<Value> {
    let (ids, none) = (b.cast(ids, DType::I32)?, b.ints(&[-1]));
    let never_empty = b.concat(&[ids, none], 0)?;
    let greatest = b.reduce(Reduction::Max, never_empty, &[0], false)?;
    b.add(greatest, 1)
}

/// Reduces the rows of `x` that share an id, for each id below `count`. An empty segment is 0, or 1 for a product.
pub fn reduce_segments(b: &mut Builder, kind: Reduction, x: Value, ids: Value, count: Value) -> Result<Value> {
    let plain = if kind == Reduction::Mean { Reduction::Sum } else { kind };
    let reduced = b.emit(CoreOp::SegmentReduce { kind: plain }, &[x, ids, count])?;
    match kind {
        Reduction::Mean => {
            let sizes = occurrences(b, ids, count)?;
            let sizes = b.maximum(sizes, 1)?;
            let sizes = b.cast(sizes, b.dtype(x))?;
            let sizes = along_axis(b, sizes, reduced, 0)?;
            b.div(reduced, sizes)
        }
        Reduction::Max | Reduction::Min => {
            let is_occupied = is_occupied(b, ids, count, reduced)?;
            b.select(is_occupied, reduced, 0)
        }
        _ => Ok(reduced),
    }
}
