//! The operators that move elements.

use litesmith_core::{Builder, normalize_axis};
use litesmith_ir::{CoreOp, DType, Dim, Mirror, Result, Tensor, Value, ensure, error};
use litesmith_library::{Band, build, diagonal_matrix, matrix_size, set_diagonals, spread};

use super::Call;
use crate::schema::Builtin as B;

pub(super) fn reshaping(b: &mut Builder, call: &Call) -> Result<Vec<Value>> {
    let x = call.input(0)?;
    let op = match call.builtin {
        B::SHAPE => {
            let shape = b.shape_of(x)?;
            return Ok(vec![b.cast(shape, call.result(0)?.dtype())?]);
        }
        B::RANK => return Ok(vec![b.int(b.rank(x)? as i64)]),
        B::BROADCAST_ARGS => return Ok(vec![broadcast_args(b, x, call.input(1)?)?]),
        B::DENSIFY => return Ok(vec![x]),
        B::RESHAPE => {
            let shape = new_shape(b, call)?;
            return call.emit(b, CoreOp::Reshape, &[x, shape]);
        }
        B::FILL => return call.emit(b, CoreOp::BroadcastTo, &call.picked(&[1, 0])),
        B::ZEROS_LIKE => {
            let (zero, shape) = (b.zero(b.dtype(x)), b.shape_of(x)?);
            return call.emit(b, CoreOp::BroadcastTo, &[zero, shape]);
        }
        B::EXPAND_DIMS => CoreOp::ExpandDims,
        B::SQUEEZE => CoreOp::Squeeze { axes: call.get_or("squeeze_dims", Vec::new())? },
        B::TRANSPOSE => CoreOp::Transpose,
        B::BROADCAST_TO => CoreOp::BroadcastTo,
        B::TILE => CoreOp::Tile,
        B::SPACE_TO_BATCH_ND => CoreOp::SpaceToBatch,
        B::BATCH_TO_SPACE_ND => CoreOp::BatchToSpace,
        B::SPACE_TO_DEPTH => CoreOp::SpaceToDepth { block: call.count("block_size")? },
        B::DEPTH_TO_SPACE => CoreOp::DepthToSpace { block: call.count("block_size")? },
        _ => return Err(call.misplaced()),
    };
    call.emit_plain(b, op)
}

/// The second input if it is an int32 vector, and otherwise the option, in which `[0]` once meant a scalar.
fn new_shape(b: &mut Builder, call: &Call) -> Result<Value> {
    let is_vector = |&shape: &Value| b.dtype(shape) == DType::I32 && b.ty(shape).rank().is_none_or(|rank| rank == 1);
    if let Some(shape) = call.optional(1).filter(is_vector) {
        return Ok(shape);
    }
    let sizes: Vec<i64> = call.get_or("new_shape", Vec::new())?;
    Ok(b.ints(if sizes == [0] { &[] } else { &sizes }))
}

fn broadcast_args(b: &mut Builder, first: Value, second: Value) -> Result<Value> {
    let rank = b.known_dim(first, 0, "rank")?.max(b.known_dim(second, 0, "rank")?);
    let one = b.scalar(b.dtype(first), 1.0);
    let mut aligned = |shape| b.pad(shape, &[[Dim::from(rank) - b.dim(shape, 0)?, Dim::Known(0)]], Some(one));
    let (first, second) = (aligned(first)?, aligned(second)?);
    let is_one = b.equal(first, 1)?;
    b.select(is_one, second, first)
}

pub(super) fn slicing(b: &mut Builder, call: &Call) -> Result<Vec<Value>> {
    let x = call.input(0)?;
    let op = match call.builtin {
        B::CONCATENATION => CoreOp::Concat { axis: axis(b, call, "axis", 0)? },
        B::PACK => CoreOp::Pack { axis: axis(b, call, "axis", 1)? },
        B::UNPACK => CoreOp::Unpack { axis: axis(b, call, "axis", 0)?, count: call.results.len() },
        B::SPLIT => return call.emit(b, CoreOp::Split { count: call.results.len() }, &call.picked(&[1, 0])),
        B::SPLIT_V => return call.emit(b, CoreOp::Split { count: call.results.len() }, &call.picked(&[0, 2, 1])),
        B::SLICE => CoreOp::Slice,
        B::STRIDED_SLICE => return strided_slice(b, call),
        B::PAD | B::PADV2 => CoreOp::Pad,
        B::MIRROR_PAD if call.text_or("mode", "REFLECT")? == "REFLECT" => CoreOp::MirrorPad { mode: Mirror::Reflect },
        B::MIRROR_PAD => CoreOp::MirrorPad { mode: Mirror::Symmetric },
        B::REVERSE_V2 => CoreOp::Reverse,
        B::REVERSE_SEQUENCE => CoreOp::ReverseSequence {
            sequence_axis: axis(b, call, "seq_dim", 0)?,
            batch_axis: axis(b, call, "batch_dim", 0)?,
        },
        B::DILATE => return Ok(vec![dilate(b, x, call.input(1)?, call.input(2)?)?]),
        _ => return Err(call.misplaced()),
    };
    call.emit_plain(b, op)
}

/// An option that is an axis of the first input, after that has gained `added` axes.
fn axis(b: &Builder, call: &Call, option: &str, added: usize) -> Result<usize> {
    let axis = call.int(option)?;
    usize::try_from(axis).or_else(|_| normalize_axis(axis, b.rank(call.input(0)?)? + added))
}

/// The core op has one entry of each bound for each axis, so new axes are added first, and the rest are filled in.
fn strided_slice(b: &mut Builder, call: &Call) -> Result<Vec<Value>> {
    let (mut x, begin, mut end, strides) = (call.input(0)?, call.input(1)?, call.input(2)?, call.input(3)?);
    if call.flag("offset")? {
        end = b.add(begin, end)?;
    }
    let mask = |option| call.int(option).map(|mask| u64::from(mask as u32));
    let (ellipsis, count) = (mask("ellipsis_mask")?, b.known_dim(begin, 0, "number of bounds")?);
    ensure!(count <= 32 && ellipsis.count_ones() <= 1, "the slice has too many bounds or ellipses");
    let new_axes = mask("new_axis_mask")? & !ellipsis & ((1 << count) - 1);
    let has = |mask: u64, entry: usize| mask >> entry & 1 == 1;
    let rank = b.rank(x)? + new_axes.count_ones() as usize;
    ensure!(rank <= 64, "a tensor of rank {rank} cannot be sliced");

    // Which entry of the bounds each axis takes. The one past the last is for an axis that is taken whole.
    let mut entries = Vec::new();
    for entry in 0..count {
        if has(ellipsis, entry) {
            entries.resize((rank + entry + 1).saturating_sub(count).max(entry), count);
        } else if has(new_axes, entry) {
            x = b.expand_dims(x, entries.len() as i64)?;
            entries.push(count);
        } else {
            entries.push(entry);
        }
    }
    ensure!(entries.len() <= rank, "the slice has more bounds than its input has axes");
    entries.resize(rank, count);

    let spread = |mask: u64, whole: bool| {
        let bit =
            |(axis, &entry): (usize, &usize)| u64::from(if entry == count { whole } else { has(mask, entry) }) << axis;
        entries.iter().enumerate().map(bit).sum()
    };
    let op = CoreOp::StridedSlice {
        begin_mask: spread(mask("begin_mask")?, true),
        end_mask: spread(mask("end_mask")?, true),
        shrink_mask: spread(mask("shrink_axis_mask")?, false),
    };
    let mut operands = vec![x, begin, end, strides];
    if !entries.iter().copied().eq(0..count) {
        for bound in &mut operands[1..] {
            let (one, entries) = (b.constant(Tensor::from_i64s(b.dtype(*bound), [1], &[1])), b.usizes(&entries));
            let extended = b.concat(&[*bound, one], 0)?;
            *bound = b.gather(extended, entries, 0)?;
        }
    }
    call.emit(b, op, &operands)
}

/// Puts `dilation - 1` cells of `filler` between neighbours on each axis.
fn dilate(b: &mut Builder, mut x: Value, dilations: Value, filler: Value) -> Result<Value> {
    let filler = b.reshape(filler, &[])?;
    for (axis, dilation) in b.constant_ints(dilations, "dilations")?.into_iter().enumerate() {
        ensure!((1..1 << 31).contains(&dilation), "a dilation of {dilation} is out of range");
        x = spread(b, x, axis, dilation as usize - 1, Some(filler))?;
    }
    Ok(x)
}

pub(super) fn indexing(b: &mut Builder, call: &Call) -> Result<Vec<Value>> {
    let op = match call.builtin {
        B::GATHER => {
            let batch_dims = call.int("batch_dims")?;
            let batch_dims = usize::try_from(batch_dims).or_else(|_| b.axis(call.input(1)?, batch_dims))?;
            CoreOp::Gather { axis: axis(b, call, "axis", 0)?, batch_dims }
        }
        B::EMBEDDING_LOOKUP => return call.emit(b, CoreOp::Gather { axis: 0, batch_dims: 0 }, &call.picked(&[1, 0])),
        B::GATHER_ND => CoreOp::GatherNd,
        B::SCATTER_ND => CoreOp::ScatterNd,
        B::DYNAMIC_UPDATE_SLICE => CoreOp::DynamicUpdateSlice,
        B::ONE_HOT => CoreOp::OneHot { axis: call.int("axis")? },
        B::WHERE => CoreOp::Where,
        B::UNIQUE => CoreOp::Unique { index: call.result(1)?.dtype() },
        B::SPARSE_TO_DENSE => return Ok(vec![sparse_to_dense(b, call)?]),
        B::MATRIX_DIAG => return build(b, &[call.input(0)?], &|x| Ok(vec![diagonal_matrix(x[0])?])),
        B::MATRIX_SET_DIAG => {
            let operands = [call.input(0)?, call.input(1)?];
            return build(b, &operands, &|x| Ok(vec![set_diagonals(x[0], x[1], Band::MAIN, &matrix_size(x[0]))?]));
        }
        _ => return Err(call.misplaced()),
    };
    call.emit_plain(b, op)
}

fn sparse_to_dense(b: &mut Builder, call: &Call) -> Result<Value> {
    let [indices, shape, values, filler] = call.present()[..] else { return Err(error!("this op takes 4 inputs")) };
    let indices = if b.rank(indices)? == 2 { indices } else { b.reshape_fixed(indices, &[-1, 1])? };
    let count = [b.dim(indices, 0)?];
    let (values, ones) = (b.broadcast_to(values, &count)?, b.full(DType::I32, &count, 1.0)?);
    let scattered = b.emit(CoreOp::ScatterNd, &[indices, values, shape])?;
    let hits = b.emit(CoreOp::ScatterNd, &[indices, ones, shape])?;
    let is_hit = b.greater(hits, 0)?;
    b.select(is_hit, scattered, filler)
}
