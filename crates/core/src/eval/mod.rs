//! What each pure core op computes, on tensors of plain numbers or strings.
//!
//! Operands come from files, so every shape, axis and index is checked here before a kernel sees it.

mod check;
mod elementwise;
mod indexing;
mod movement;
mod reduce;
mod slicing;

use litesmith_ir::{CoreOp, Result, bail};
use litesmith_tensor::{DType, Tensor};

use check::{exactly, with_optional};

/// Computes the results of an op that has no regions, no effects and no quantized types.
pub fn evaluate(op: &CoreOp, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
    for input in inputs {
        check::size(input.dtype(), input.shape())?;
    }
    match op {
        CoreOp::Split { count } => slicing::split(with_optional(inputs)?, *count),
        CoreOp::Unpack { axis, count } => slicing::unpack(exactly(inputs)?, *axis, *count),
        CoreOp::TopK => reduce::top_k(exactly(inputs)?),
        CoreOp::Unique { index } => indexing::unique(exactly(inputs)?, *index),
        _ => Ok(vec![single_result(op, inputs)?]),
    }
}

fn single_result(op: &CoreOp, inputs: &[&Tensor]) -> Result<Tensor> {
    use CoreOp::*;
    match op {
        Const { value } => {
            check::size(value.dtype(), value.shape())?;
            Ok(value.values()?)
        }

        Unary { kind } => elementwise::unary(exactly(inputs)?, *kind),
        LeakyRelu { alpha } => elementwise::leaky_relu(exactly(inputs)?, *alpha),
        Binary { kind, activation } => elementwise::binary(exactly(inputs)?, *kind, *activation),
        Select => elementwise::select(exactly(inputs)?),
        Cast { to } => elementwise::cast(exactly(inputs)?, *to),
        Bitcast { to } => elementwise::bitcast(exactly(inputs)?, *to),
        Dequantize => elementwise::cast(exactly(inputs)?, DType::F32),
        FakeQuant { bits, narrow_range } => elementwise::fake_quant(exactly(inputs)?, *bits, *narrow_range),

        Reduce { kind, keep_dims } => reduce::reduce(exactly(inputs)?, *kind, *keep_dims),
        ArgReduce { kind, index } => reduce::arg_reduce(exactly(inputs)?, *kind, *index),
        Cumsum { exclusive, reverse } => reduce::cumsum(exactly(inputs)?, *exclusive, *reverse),
        SegmentReduce { kind } => reduce::segment_reduce(exactly(inputs)?, *kind),

        Shape => movement::shape(exactly(inputs)?),
        Reshape => movement::reshape(exactly(inputs)?),
        ExpandDims => movement::expand_dims(exactly(inputs)?),
        Squeeze { axes } => movement::squeeze(exactly(inputs)?, axes),
        Transpose => movement::transpose(exactly(inputs)?),
        BroadcastTo => movement::broadcast_to(exactly(inputs)?),
        Concat { axis } => movement::concat(inputs, *axis),
        Pack { axis } => movement::pack(inputs, *axis),
        Tile => movement::tile(exactly(inputs)?),
        Reverse => movement::reverse(exactly(inputs)?),
        SpaceToDepth { block } => movement::space_to_depth(exactly(inputs)?, *block),
        DepthToSpace { block } => movement::depth_to_space(exactly(inputs)?, *block),

        Slice => slicing::slice(exactly(inputs)?),
        StridedSlice { begin_mask, end_mask, shrink_mask } => {
            slicing::strided_slice(exactly(inputs)?, [*begin_mask, *end_mask, *shrink_mask])
        }
        DynamicUpdateSlice => slicing::dynamic_update_slice(exactly(inputs)?),
        Pad => slicing::pad(with_optional(inputs)?),
        MirrorPad { mode } => slicing::mirror_pad(exactly(inputs)?, *mode),
        SpaceToBatch => slicing::space_to_batch(with_optional(inputs)?),
        BatchToSpace => slicing::batch_to_space(exactly(inputs)?),

        Gather { axis, batch_dims } => indexing::gather(exactly(inputs)?, *axis, *batch_dims),
        GatherNd => indexing::gather_nd(exactly(inputs)?),
        ScatterNd => indexing::scatter_nd(exactly(inputs)?),
        ReverseSequence { sequence_axis, batch_axis } => {
            indexing::reverse_sequence(exactly(inputs)?, *sequence_axis, *batch_axis)
        }
        OneHot { axis } => indexing::one_hot(exactly(inputs)?, *axis),
        Range => indexing::range(exactly(inputs)?),
        Where => indexing::nonzero(exactly(inputs)?),

        _ => bail!("`core.{}` cannot be evaluated from its operands alone", op.name()),
    }
}
