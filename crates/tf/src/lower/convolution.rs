//! Convolutions, their transposes, and 2-D pooling.

use litesmith_core::{Builder, Rule, SourceOp};
use litesmith_ir::{CoreOp, DType, Dim, Interpolation, Padding, Pooling, Reduction, Result, Value, bail, ensure};
use litesmith_library::{self as library, Margins, Sliding};

use super::joining::mirror_pad;
use super::layers::{FUSED, fused_tail};
use super::operands::{channel_axis, channels_last, constant_sizes};

pub(super) const RULES: &[Rule] = &[
    Rule::one("Conv2D", |b, op| convolution(b, op, op.input(0)?, op.input(1)?, 2)),
    Rule::one("Conv3D", |b, op| convolution(b, op, op.input(0)?, op.input(1)?, 3)),
    Rule::one("Conv", batched_convolution),
    Rule::one("DepthwiseConv2dNative", depthwise),
    Rule::one("Conv2DBackpropInput", |b, op| transposed(b, op, op.input(0)?, 2)),
    Rule::one("Conv3DBackpropInputV2", |b, op| transposed(b, op, op.input(0)?, 3)),
    Rule::one("Conv2DBackpropInputV2", |b, op| b.shape_of(op.input(0)?).and_then(|shape| transposed(b, op, shape, 2))),
    Rule::one("Conv3DBackpropInput", |b, op| b.shape_of(op.input(0)?).and_then(|shape| transposed(b, op, shape, 3))),
    Rule::one("_FusedConv2D", fused_convolution).limits(FUSED),
    Rule::one("_FusedDepthwiseConv2dNative", |b, op| depthwise(b, op).and_then(|x| fused_tail(b, op, x))).limits(FUSED),
    Rule::one("FusedPadConv2D", |b, op| padded_convolution(b, op, op.inputs()?)),
    Rule::one("FusedResizeAndPadConv2D", resized_convolution),
    Rule::one("AvgPool", |b, op| {
        pool(b, op, Pooling::Average, &op.get::<Vec<_>>("ksize")?, &op.get::<Vec<_>>("strides")?)
    }),
    Rule::one("MaxPool", |b, op| pool(b, op, Pooling::Max, &op.get::<Vec<_>>("ksize")?, &op.get::<Vec<_>>("strides")?)),
    Rule::one("MaxPoolV2", max_pool_v2).limits("the window and the strides are constant"),
];

/// The entries for the `rank` spatial axes, out of a list with one for every axis. The others must be `neutral`.
pub(super) fn spatial<T: Clone + PartialEq>(
    op: &SourceOp,
    all: &[T],
    rank: usize,
    neutral: T,
    what: &str,
) -> Result<Vec<T>> {
    ensure!(all.len() == rank + 2, "this op needs {what} for {} axes, and has them for {}", rank + 2, all.len());
    let (channels, first) = if channel_axis(op)? == 1 { (1, 2) } else { (rank + 1, 1) };
    ensure!(all[0] == neutral && all[channels] == neutral, "{what} along the batch or the channels are not supported");
    Ok(all[first..first + rank].to_vec())
}

pub(super) fn margins(op: &SourceOp, rank: usize) -> Result<Margins> {
    match op.get::<String>("padding")?.as_str() {
        "SAME" => Ok(Margins::Implicit(Padding::Same)),
        "VALID" => Ok(Margins::Implicit(Padding::Valid)),
        "EXPLICIT" => {
            let amounts: Vec<i64> = op.get("explicit_paddings")?;
            Ok(Margins::Explicit(spatial(op, amounts.as_chunks().0, rank, [0, 0], "paddings")?))
        }
        other => bail!("the padding `{other}` is not known"),
    }
}

/// Reads the `strides`, `dilations` and `padding` of a window over `rank` axes.
pub(super) fn sliding(op: &SourceOp, rank: usize) -> Result<Sliding> {
    let dilations: Vec<usize> = op.get_or("dilations", Vec::new())?;
    Ok(Sliding {
        strides: spatial(op, &op.get::<Vec<usize>>("strides")?, rank, 1, "strides")?,
        dilations: if dilations.is_empty() { vec![1; rank] } else { spatial(op, &dilations, rank, 1, "dilations")? },
        margins: margins(op, rank)?,
    })
}

fn convolution(b: &mut Builder, op: &SourceOp, x: Value, filter: Value, rank: usize) -> Result<Value> {
    let (filter, sliding) = (b.move_axis(filter, -1, 0)?, sliding(op, rank)?);
    channels_last(b, op, x, |b, x| library::convolution(b, x, filter, &sliding))
}

/// `Conv` takes any number of batch axes.
fn batched_convolution(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let ([x, filter], batch_rank) = (op.inputs()?, op.get_or("batch_dims", 1)?);
    let flat = library::merge_axes(b, x, 0..batch_rank)?;
    let result = convolution(b, op, flat, filter, b.rank(filter)?.saturating_sub(2))?;
    library::split_axis(b, result, 0, &b.dims(x)?[..batch_rank])
}

fn depthwise(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let (filter, sliding) = (op.input(1)?, sliding(op, 2)?);
    channels_last(b, op, op.input(0)?, |b, x| library::depthwise_convolution(b, x, filter, &sliding))
}

fn fused_convolution(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    ensure!(op.text_or("filter_format", "HWIO")? == "HWIO", "only the filter format HWIO is supported");
    let result = convolution(b, op, op.input(0)?, op.input(1)?, 2)?;
    fused_tail(b, op, result)
}

fn padded_convolution(b: &mut Builder, op: &SourceOp, [x, paddings, filter]: [Value; 3]) -> Result<Value> {
    let padded = mirror_pad(b, op, x, paddings)?;
    convolution(b, op, padded, filter, 2)
}

fn resized_convolution(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let ([x, size, paddings, filter], align_corners) = (op.inputs()?, op.get_or("resize_align_corners", false)?);
    let resize = CoreOp::Resize { method: Interpolation::Bilinear, align_corners, half_pixel_centers: false };
    let resized = b.emit(resize, &[x, size])?;
    padded_convolution(b, op, [resized, paddings, filter])
}

/// The transpose of a convolution of something of `shape`, which may list the spatial sizes alone.
fn transposed(b: &mut Builder, op: &SourceOp, shape: Value, rank: usize) -> Result<Value> {
    let ([_, filter, x], sliding) = (op.inputs()?, sliding(op, rank)?);
    let (filter, mut shape) = (b.move_axis(filter, -2, 0)?, b.cast(shape, DType::I32)?);
    let per_group = b.dim(filter, 0)?;
    if b.dim(shape, 0)?.is(rank as i64) {
        let (batch, channels) = (b.dims_vector(&[b.dim(x, 0)?])?, b.dims_vector(std::slice::from_ref(&per_group))?);
        shape = b.concat(&[batch, shape, channels], 0)?;
    } else if channel_axis(op)? == 1 {
        let order = b.usizes(&[0].into_iter().chain(2..rank + 2).chain([1]).collect::<Vec<_>>());
        shape = b.gather(shape, order, 0)?;
    }
    let channels = b.contents(shape).and_then(<[Dim]>::last);
    let groups = channels.and_then(|channels| channels.exact_div(&per_group)?.size()).unwrap_or(1);
    channels_last(b, op, x, |b, x| library::transposed_convolution(b, [x, filter, shape], groups, &sliding))
}

fn max_pool_v2(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let [_, window, strides] = op.inputs()?;
    let (window, strides) = (constant_sizes(b, window, "window")?, constant_sizes(b, strides, "strides")?);
    pool(b, op, Pooling::Max, &window, &strides)
}

fn pool(b: &mut Builder, op: &SourceOp, kind: Pooling, window: &[usize], strides: &[usize]) -> Result<Value> {
    let x = op.input(0)?;
    // TensorFlow also takes the maximum over whole runs of channels.
    if let (Pooling::Max, &[1, 1, 1, run], -1) = (kind, window, channel_axis(op)?)
        && run > 1
        && strides == window
    {
        let runs = library::split_axis(b, x, -1, &[b.dim(x, -1)?.floor_div(run), run.into()])?;
        return b.reduce(Reduction::Max, runs, &[-1], false);
    }
    let (window, strides) = (spatial(op, window, 2, 1, "windows")?, spatial(op, strides, 2, 1, "strides")?);
    let sliding = Sliding { strides, dilations: vec![1, 1], margins: margins(op, 2)? };
    channels_last(b, op, x, |b, x| library::pool_2d(b, kind, x, [window[0], window[1]], &sliding))
}
