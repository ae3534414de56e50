//! Shapes, slices, indexing and reductions: the core ops that are one TensorFlow op each.

use litesmith_ir::{Attrs, CoreOp, DType, Distribution, Extreme, Reduction, Value};

use super::writer::{Writer, attrs};

pub fn write(w: &mut Writer, core: &CoreOp) -> Option<Vec<Value>> {
    let (name, attrs) = name_and_attrs(core, w.operands.len())?;
    let mut operands = w.operands.clone();
    match core {
        CoreOp::Concat { .. } if operands.len() == 1 => return Some(operands),
        CoreOp::Concat { axis } | CoreOp::Gather { axis, .. } => operands.push(w.number(DType::I32, *axis as f64)),
        CoreOp::TopK | CoreOp::OneHot { .. } | CoreOp::Rfft2d => operands[1] = w.cast(operands[1], DType::I32),
        CoreOp::ScatterNd => operands[2] = w.cast(operands[2], w.dtype(operands[0])),
        CoreOp::Split { .. } => {
            let axis = w.cast(operands.remove(1), DType::I32);
            operands.insert(if name == "Split" { 0 } else { 2 }, axis);
        }
        _ => {}
    }
    Some(w.many(name, &operands, attrs, w.types.clone()))
}

fn name_and_attrs(core: &CoreOp, operand_count: usize) -> Option<(&'static str, Attrs)> {
    Some(match *core {
        CoreOp::Reduce { kind, keep_dims } => (reduction_name(kind), attrs!(keep_dims = keep_dims)),
        CoreOp::Cumsum { exclusive, reverse } => ("Cumsum", attrs!(exclusive = exclusive, reverse = reverse)),
        CoreOp::Squeeze { ref axes } => ("Squeeze", attrs!(squeeze_dims = axes.clone())),
        CoreOp::Pack { axis } => ("Pack", attrs!(axis = axis)),
        CoreOp::Unpack { axis, .. } => ("Unpack", attrs!(axis = axis)),
        CoreOp::StridedSlice { begin_mask, end_mask, shrink_mask } => {
            ("StridedSlice", attrs!(begin_mask = begin_mask, end_mask = end_mask, shrink_axis_mask = shrink_mask))
        }
        CoreOp::MirrorPad { mode } => ("MirrorPad", attrs!(mode = mode.name().to_uppercase())),
        CoreOp::ReverseSequence { sequence_axis, batch_axis } => {
            ("ReverseSequence", attrs!(seq_dim = sequence_axis, batch_dim = batch_axis))
        }
        CoreOp::SpaceToDepth { block } => ("SpaceToDepth", attrs!(block_size = block)),
        CoreOp::DepthToSpace { block } => ("DepthToSpace", attrs!(block_size = block)),
        CoreOp::Gather { batch_dims, .. } => ("GatherV2", attrs!(batch_dims = batch_dims)),
        CoreOp::OneHot { axis } => ("OneHot", attrs!(axis = axis)),
        CoreOp::Random { distribution, seeds: [seed, seed2] } => {
            let name = if distribution == Distribution::Uniform { "RandomUniform" } else { "RandomStandardNormal" };
            (name, attrs!(seed = seed, seed2 = seed2))
        }
        CoreOp::Multinomial { seeds: [seed, seed2], .. } => ("Multinomial", attrs!(seed = seed, seed2 = seed2)),
        _ => (plain_name(core, operand_count)?, attrs!()),
    })
}

fn plain_name(core: &CoreOp, operand_count: usize) -> Option<&'static str> {
    Some(match core {
        CoreOp::ArgReduce { kind: Extreme::Max, .. } => "ArgMax",
        CoreOp::ArgReduce { kind: Extreme::Min, .. } => "ArgMin",
        CoreOp::TopK => "TopKV2",
        CoreOp::Shape => "Shape",
        CoreOp::Reshape => "Reshape",
        CoreOp::ExpandDims => "ExpandDims",
        CoreOp::Transpose => "Transpose",
        CoreOp::BroadcastTo => "BroadcastTo",
        CoreOp::Concat { .. } => "ConcatV2",
        CoreOp::Split { .. } if operand_count == 2 => "Split",
        CoreOp::Split { .. } => "SplitV",
        CoreOp::Slice => "Slice",
        CoreOp::Pad if operand_count == 2 => "Pad",
        CoreOp::Pad => "PadV2",
        CoreOp::Tile => "Tile",
        CoreOp::Reverse => "ReverseV2",
        CoreOp::SpaceToBatch => "SpaceToBatchND",
        CoreOp::BatchToSpace => "BatchToSpaceND",
        CoreOp::GatherNd => "GatherNd",
        CoreOp::ScatterNd => "ScatterNd",
        CoreOp::DynamicUpdateSlice => "XlaDynamicUpdateSlice",
        CoreOp::Range => "Range",
        CoreOp::Where => "Where",
        CoreOp::Unique { .. } => "Unique",
        CoreOp::SegmentReduce { kind: Reduction::Sum } => "UnsortedSegmentSum",
        CoreOp::SegmentReduce { kind: Reduction::Product } => "UnsortedSegmentProd",
        CoreOp::SegmentReduce { kind: Reduction::Max } => "UnsortedSegmentMax",
        CoreOp::SegmentReduce { kind: Reduction::Min } => "UnsortedSegmentMin",
        CoreOp::Rfft2d => "RFFT2D",
        _ => return None,
    })
}

fn reduction_name(kind: Reduction) -> &'static str {
    match kind {
        Reduction::Sum => "Sum",
        Reduction::Mean => "Mean",
        Reduction::Product => "Prod",
        Reduction::Max => "Max",
        Reduction::Min => "Min",
        Reduction::Any => "Any",
        Reduction::All => "All",
    }
}
