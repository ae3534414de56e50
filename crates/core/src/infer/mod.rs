//! The result types of core ops, with symbolic dimensions. Inference also checks the operands.

mod contents;
mod elements;
mod indexing;
mod layers;
mod reshaping;
mod slicing;

pub(crate) use contents::{MAX_CONTENTS, contents};
pub use layers::window_output;
use litesmith_ir::{CoreOp, Diagnostic, Dim, Module, Result, Type, Value, bail, ensure, error};
pub use slicing::{SliceRange, slice_ranges};

/// No index operand is longer than this, and no op has more results.
const MAX_LIST: usize = 1 << 16;

/// The types of the results of an op that has no regions.
pub fn infer(module: &Module, op: &CoreOp, operands: &[Value]) -> Result<Vec<Type>> {
    let cx = Operands { module, values: operands };
    let with_operands = |error: Diagnostic| {
        let types: Vec<String> = operands.iter().take(6).map(|&value| module.ty(value).to_string()).collect();
        error.note(format!("`{}` is applied to {}", op.name(), types.join(", ")))
    };
    let elements = elements::elements(&cx, op).map_err(with_operands)?;
    let dims: Vec<Option<Vec<Dim>>> = match dims(&cx, op) {
        Ok(dims) => dims.iter().map(|dims| Some(dims.iter().map(Dim::as_size).collect())).collect(),
        Err(Stop::UnknownRank) => vec![None; elements.len()],
        Err(Stop::Invalid(error)) => return Err(with_operands(error)),
    };
    if let Some(size) = dims.iter().flatten().flatten().filter_map(Dim::known).find(|&size| size < 0) {
        return Err(with_operands(error!("the result would have a dimension of {size}")));
    }
    Ok(elements.into_iter().zip(dims).map(|(element, dims)| Type { element, dims }).collect())
}

fn dims(cx: &Operands, op: &CoreOp) -> Inferred<Vec<Vec<Dim>>> {
    use CoreOp::*;
    let only = match op {
        Const { value } => value.shape().iter().map(|&size| size.into()).collect(),
        Unary { .. } | LeakyRelu { .. } | Cast { .. } | Quantize | Dequantize | FakeQuant { .. } | TableFind { .. } => {
            cx.dims(0)?
        }
        Softmax { .. } | LogSoftmax | L2Normalize | Lrn { .. } => cx.dims_of_at_least(0, 1)?,
        Cumsum { .. } | Reverse => cx.axes(1, cx.dims(0)?.len()).and(cx.dims(0))?,
        ReverseSequence { sequence_axis, batch_axis } => {
            cx.dims_of_at_least(0, sequence_axis.max(batch_axis).saturating_add(1))?
        }
        DynamicUpdateSlice => cx.dims_of_rank(1, cx.dims(0)?.len()).and(cx.dims(0))?,
        Binary { .. } => broadcast_dims(&cx.dims(0)?, &cx.dims(1)?)?,
        Select => broadcast_dims(&broadcast_dims(&cx.dims(0)?, &cx.dims(1)?)?, &cx.dims(2)?)?,
        Bitcast { to } => reshaping::bitcast(cx, *to)?,
        Reduce { keep_dims, .. } => reshaping::reduce(cx, *keep_dims)?,
        ArgReduce { .. } => reshaping::reduce(cx, false)?,
        Conv { strides, dilations, padding, .. } => layers::conv(cx, strides, dilations, *padding)?,
        DepthwiseConv { strides, dilations, padding, .. } => layers::depthwise(cx, strides, dilations, *padding)?,
        TransposeConv { strides, .. } => layers::transpose_conv(cx, strides)?,
        Pool { window, strides, padding, .. } => layers::pool(cx, window, strides, *padding)?,
        Dense { .. } => layers::dense(cx)?,
        MatMul { transpose_a, transpose_b } => layers::matmul(cx, *transpose_a, *transpose_b)?,
        Resize { .. } => layers::resize(cx)?,
        Rfft2d => layers::rfft2d(cx)?,
        Shape => vec![cx.ty(0).rank().map_or_else(Dim::fresh, Dim::from)],
        Reshape => reshaping::reshape(cx)?,
        ExpandDims => reshaping::expand_dims(cx)?,
        Squeeze { axes } => reshaping::squeeze(cx, axes)?,
        Transpose => reshaping::transpose(cx)?,
        BroadcastTo => reshaping::broadcast_to(cx)?,
        Tile => reshaping::tile(cx)?,
        SpaceToBatch => reshaping::space_to_batch(cx)?,
        BatchToSpace => reshaping::batch_to_space(cx)?,
        SpaceToDepth { block } => reshaping::space_to_depth(cx, *block)?,
        DepthToSpace { block } => reshaping::depth_to_space(cx, *block)?,
        Concat { axis } => slicing::concat(cx, *axis)?,
        Pack { axis } => slicing::pack(cx, *axis)?,
        Split { count } => return slicing::split(cx, *count),
        Unpack { axis, count } => return slicing::unpack(cx, *axis, *count),
        Slice => slicing::slice(cx)?,
        StridedSlice { .. } => slicing::strided_slice(cx, op)?,
        Pad | MirrorPad { .. } => slicing::pad(cx)?,
        Gather { axis, batch_dims } => indexing::gather(cx, *axis, *batch_dims)?,
        GatherNd => indexing::gather_nd(cx)?,
        ScatterNd => cx.ints(2)?,
        OneHot { axis } => indexing::one_hot(cx, *axis)?,
        Range => indexing::range(cx)?,
        Where => vec![Dim::fresh(), cx.ty(0).rank().map_or_else(Dim::fresh, Dim::from)],
        Unique { .. } => return Ok(vec![vec![Dim::fresh()], cx.dims_of_rank(0, 1)?]),
        TopK => return Ok(vec![indexing::top_k(cx)?; 2]),
        SegmentReduce { .. } => indexing::segment_reduce(cx)?,
        NonMaxSuppression => return indexing::non_max_suppression(cx),
        DetectionPostProcess { options } => return indexing::detections(cx, options),
        Random { .. } => cx.ints(0)?,
        Multinomial { .. } => vec![cx.dims_of_rank(0, 2)?.swap_remove(0), cx.int(1)?],
        ReadVariable { name } => cx.module.variable(name)?.ty.with_fresh_dims().dims.ok_or(Stop::UnknownRank)?,
        AssignVariable { .. } | If | While | Yield | Composite { .. } | Opaque { .. } => return Ok(Vec::new()),
    };
    Ok(vec![only])
}

/// Why there are no dimensions to give.
enum Stop {
    UnknownRank,
    Invalid(Diagnostic),
}

impl From<Diagnostic> for Stop {
    fn from(error: Diagnostic) -> Stop {
        Stop::Invalid(error)
    }
}

type Inferred<T = Vec<Dim>> = Result<T, Stop>;

/// The operands of the op in question. Their number has been checked.
struct Operands<'a> {
    module: &'a Module,
    values: &'a [Value],
}

impl Operands<'_> {
    fn ty(&self, index: usize) -> &Type {
        self.module.ty(self.values[index])
    }

    fn dims(&self, index: usize) -> Inferred {
        self.ty(index).dims.clone().ok_or(Stop::UnknownRank)
    }

    /// The dimensions of an operand that can have this rank alone.
    fn dims_of_rank(&self, index: usize, rank: usize) -> Inferred {
        let dims = self.dims(index).unwrap_or_else(|_| fresh(rank));
        ensure!(dims.len() == rank, "operand {index} must have rank {rank}");
        Ok(dims)
    }

    fn dims_of_at_least(&self, index: usize, rank: usize) -> Inferred {
        let dims = self.dims(index)?;
        ensure!(dims.len() >= rank, "operand {index} must have rank {rank} or more");
        Ok(dims)
    }

    /// The elements of an index operand, as far as they are known.
    fn ints(&self, index: usize) -> Inferred {
        let (value, ty) = (self.values[index], self.ty(index));
        ensure!(ty.dtype().is_integer(), "operand {index} must hold integers");
        if let Some(contents) = self.module.contents(value) {
            return Ok(contents.to_vec());
        }
        let count = ty.element_count().ok_or(Stop::UnknownRank)?;
        ensure!(count <= MAX_LIST, "operand {index} has {count} entries, which is too many");
        Ok(match self.module.as_constant(value) {
            Some(constant) => {
                constant.values().map_err(Diagnostic::from)?.to_i64s().into_iter().map(Dim::Known).collect()
            }
            None => (0..count).map(|_| Dim::opaque()).collect(),
        })
    }

    /// The elements of an index operand that can have this many alone.
    fn ints_of_length(&self, index: usize, length: usize) -> Inferred {
        let ints = match self.ints(index) {
            Err(Stop::UnknownRank) => (0..length).map(|_| Dim::opaque()).collect(),
            ints => ints?,
        };
        ensure!(ints.len() == length, "operand {index} must have {length} entries");
        Ok(ints)
    }

    fn int(&self, index: usize) -> Inferred<Dim> {
        Ok(self.ints_of_length(index, 1)?.remove(0))
    }

    /// The axes in an operand, counted from the front, if all are known.
    fn axes(&self, index: usize, rank: usize) -> Inferred<Option<Vec<usize>>> {
        let known = match self.ints(index) {
            Err(Stop::UnknownRank) => None,
            ints => ints?.iter().map(Dim::known).collect::<Option<Vec<_>>>(),
        };
        Ok(known.map(|axes| axes.into_iter().map(|axis| normalize_axis(axis, rank)).collect()).transpose()?)
    }
}

fn fresh(rank: usize) -> Vec<Dim> {
    (0..rank).map(|_| Dim::fresh()).collect()
}

fn unify(a: &Dim, b: &Dim, what: &str) -> Result<Dim> {
    a.unify(b).ok_or_else(|| error!("{what} do not agree: {a} against {b}"))
}

/// Counts an axis from the front.
pub fn normalize_axis(axis: i64, rank: usize) -> Result<usize> {
    let counted = if axis < 0 { axis.saturating_add(rank as i64) } else { axis };
    match usize::try_from(counted) {
        Ok(counted) if counted < rank => Ok(counted),
        _ => bail!("there is no axis {axis} in a tensor of rank {rank}"),
    }
}

/// The dimensions that two shapes broadcast to.
pub fn broadcast_dims(a: &[Dim], b: &[Dim]) -> Result<Vec<Dim>> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let (leading, paired) = long.split_at(long.len() - short.len());
    let broadcast =
        |(a, b): (&Dim, &Dim)| a.broadcast(b).ok_or_else(|| error!("the sizes {a} and {b} do not broadcast"));
    leading.iter().cloned().map(Ok).chain(paired.iter().zip(short).map(broadcast)).collect()
}
