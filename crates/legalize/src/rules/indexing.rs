//! Gathers, scatters and searches in simpler ops.

use litesmith_core::Miss;
use litesmith_ir::{CoreOp, DType, Dim, Extreme, Interpolation, Reduction, Result, Value};

use super::carriers::reinterpreted;
use super::empty::identity;
use super::strings::numbered;
use super::{Attempt, known, when};
use crate::fit::Fitter;
use crate::node::Node;

/// One update, or one element of a segment, as a list of one.
pub fn with_leading_axis(b: &mut Fitter, node: &Node) -> Attempt {
    let operands = [b.expand_dims(node.operands[0], 0)?, b.expand_dims(node.operands[1], 0)?, node.operands[2]];
    Ok(b.again(node, &operands)?)
}

/// An index of depth 0 picks everything.
pub fn gather_whole(b: &mut Fitter, node: &Node) -> Attempt {
    let dims = b.dims(node.results[0])?;
    Ok(vec![b.broadcast_to(node.operands[0], &dims)?])
}

/// Constant indices that count up.
pub fn gather_by_slice(b: &mut Fitter, node: &Node) -> Attempt {
    let CoreOp::Gather { axis, batch_dims: 0 } = node.op else { return Err(Miss::NoMatch) };
    let (x, indices) = (node.operands[0], known(b.known_ints(node.operands[1]))?);
    let (&first, size) = (known(indices.first())?, b.dim(x, axis as i64)?);
    when(first >= 0 && indices.is_sorted_by(|&i, &j| i.checked_add(1) == Some(j)))?;
    when(size.known().is_none_or(|size| indices.iter().all(|&index| index < size)))?;
    let (dims, part) = (b.dims(node.results[0])?, b.narrow(x, axis as i64, first, indices.len())?);
    Ok(vec![b.reshape(part, &dims)?])
}

/// Resizes a picture of positions, as float32 by their bits alone, and gathers the pixels there.
pub fn nearest_by_position(b: &mut Fitter, node: &Node) -> Attempt {
    when(matches!(node.op, CoreOp::Resize { method: Interpolation::Nearest, .. }) && node.dtype(b) != DType::F32)?;
    let [batch, height, width, channels] = b.dims_array(node.operands[0])?;
    let pixels = b.reshape(node.operands[0], &[batch, &height * &width, channels])?;
    let positions = numbered(b, &Dim::Known(0), &[1.into(), height, width, 1.into()])?;
    let positions = reinterpreted(b, positions, DType::F32)?;
    let chosen = b.again(node, &[positions, node.operands[1]])?[0];
    let chosen = reinterpreted(b, chosen, DType::I32)?;
    let chosen = b.squeeze(chosen, &[0, 3])?;
    Ok(vec![b.gather(pixels, chosen, 1)?])
}

/// `0, 1, .., count - 1` in the dtype of `like`, followed by `trailing` axes of size 1.
fn counter(b: &mut Fitter, count: Value, like: Value, trailing: usize) -> Result<Value> {
    let count = b.cast(count, DType::I32)?;
    let bounds = [b.int(0), b.reshape(count, &[])?, b.int(1)];
    let (numbers, dtype) = (b.emit(CoreOp::Range, &bounds)?, b.dtype(like));
    let numbers = b.cast(numbers, dtype)?;
    let dims = [b.dims(numbers)?, vec![Dim::Known(1); trailing]].concat();
    b.reshape(numbers, &dims)
}

pub fn one_hot(b: &mut Fitter, node: &Node) -> Attempt {
    let CoreOp::OneHot { axis } = node.op else { return Err(Miss::NoMatch) };
    let (axis, rank) = (b.axis(node.results[0], axis)?, b.rank(node.results[0])?);
    let wide = if b.dtype(node.operands[0]).bits() < 32 { DType::I32 } else { b.dtype(node.operands[0]) };
    let indices = b.cast(node.operands[0], wide)?;
    let (places, indices) =
        (counter(b, node.operands[1], indices, rank - 1 - axis)?, b.expand_dims(indices, axis as i64)?);
    let is_hot = b.equal(indices, places)?;
    let (on, off) = (node.operands[2], node.operands[3]);
    if (b.known_scalar(on), b.known_scalar(off)) == (Some(1.0), Some(0.0)) {
        let dtype = b.dtype(on);
        return Ok(vec![b.cast(is_hot, dtype)?]);
    }
    Ok(vec![b.select(is_hot, on, off)?])
}

pub fn where_nonzero(b: &mut Fitter, node: &Node) -> Attempt {
    when(node.op == CoreOp::Where)?;
    let x = node.operands[0];
    if b.dtype(x) != DType::Bool {
        let is_set = b.not_equal(x, 0)?;
        return Ok(b.again(node, &[is_set])?);
    }
    when(b.rank(x)? == 0)?;
    let list = b.reshape_fixed(x, &[1])?;
    let places = b.again(node, &[list])?[0];
    Ok(vec![b.narrow(places, 1, 0, 0)?])
}

/// The first place where the extreme stands.
pub fn arg_reduce(b: &mut Fitter, node: &Node) -> Attempt {
    let CoreOp::ArgReduce { kind, index } = node.op else { return Err(Miss::NoMatch) };
    let (x, axis) = (node.operands[0], node.operands[1]);
    when(b.dtype(x).is_integer())?;
    let kind = if kind == Extreme::Max { Reduction::Max } else { Reduction::Min };
    let extreme = b.emit(CoreOp::Reduce { kind, keep_dims: true }, &[x, axis])?;
    let is_extreme = b.equal(x, extreme)?;
    Ok(b.emit_many(CoreOp::ArgReduce { kind: Extreme::Max, index }, &[is_extreme, axis])?)
}

/// Indices of a type that the kernel does not write.
pub fn int32_results(b: &mut Fitter, node: &Node) -> Attempt {
    let mut op = node.op.clone();
    let (CoreOp::ArgReduce { index, .. } | CoreOp::Unique { index } | CoreOp::Multinomial { index, .. }) = &mut op
    else {
        return Err(Miss::NoMatch);
    };
    let wanted = std::mem::replace(index, DType::I32);
    let mut results = b.emit_many(op, &node.operands)?;
    let indices = known(results.last_mut())?;
    *indices = super::carriers::restored(b, *indices, wanted, wanted.bits() >= 32)?;
    Ok(results)
}

/// `Any` and `All` by each other, or by the extremes of floats.
pub fn reduce_booleans(b: &mut Fitter, node: &Node) -> Attempt {
    let CoreOp::Reduce { kind: kind @ (Reduction::Any | Reduction::All), keep_dims } = node.op else {
        return Err(Miss::NoMatch);
    };
    let kind = if kind == Reduction::Any { Reduction::Max } else { Reduction::Min };
    let numbers = b.cast(node.operands[0], DType::F32)?;
    let extreme = b.emit(CoreOp::Reduce { kind, keep_dims }, &[numbers, node.operands[1]])?;
    Ok(vec![b.greater(extreme, 0.0)?])
}

/// The data of a segment reduction as `[rows, rest..]`, and their ids as `[rows]`.
fn rows(b: &mut Fitter, node: &Node) -> Result<(Value, Value, Vec<Dim>)> {
    let (dims, leading) = (b.dims(node.operands[0])?, b.rank(node.operands[1])?);
    let (count, rest) = (Dim::product(&dims[..leading]), dims[leading..].to_vec());
    let ids = b.reshape(node.operands[1], std::slice::from_ref(&count))?;
    Ok((b.reshape(node.operands[0], &[vec![count], rest.clone()].concat())?, ids, rest))
}

/// Dropped rows go to one more segment, in front, which is then cut off.
pub fn segment_sum_by_scatter(b: &mut Fitter, node: &Node) -> Attempt {
    when(node.op == CoreOp::SegmentReduce { kind: Reduction::Sum })?;
    let (data, ids, rest) = rows(b, node)?;
    let ids = b.cast(ids, DType::I64)?;
    let ids = b.maximum(ids, -1)?;
    let places = b.add(ids, 1)?;
    let places = b.expand_dims(places, 1)?;
    let (count, rest) = (b.cast(node.operands[2], DType::I32)?, b.dims_vector(&rest)?);
    let count = b.reshape_fixed(count, &[1])?;
    let count = b.add(count, 1)?;
    let shape = if b.ty(rest).element_count() == Some(0) { count } else { b.concat(&[count, rest], 0)? };
    let sums = b.emit(CoreOp::ScatterNd, &[places, data, shape])?;
    let kept = b.dim(sums, 0)? - 1;
    Ok(vec![b.narrow(sums, 0, 1, kept)?])
}

/// Reduces all the rows for each segment, with those of other segments masked.
pub fn segments_by_mask(b: &mut Fitter, node: &Node) -> Attempt {
    let CoreOp::SegmentReduce { kind } = node.op else { return Err(Miss::NoMatch) };
    let (data, ids, rest) = rows(b, node)?;
    let wide = if b.dtype(ids).bits() < 32 { DType::I32 } else { b.dtype(ids) };
    let (ids, dims) = (b.cast(ids, wide)?, [b.dims(ids)?, vec![Dim::Known(1); rest.len()]].concat());
    let (ids, segments) = (b.reshape(ids, &dims)?, counter(b, node.operands[2], ids, dims.len())?);
    let (is_member, dtype) = (b.equal(segments, ids)?, b.dtype(data));
    let neutral = identity(b, kind, dtype, f32::MAX.into());
    let masked = b.select(is_member, data, neutral)?;
    Ok(vec![b.reduce(kind, masked, &[1], false)?])
}
