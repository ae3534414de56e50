//! Patches, 3-D pooling, pooling with indices, morphology, and the gradients of all that has a window.

use litesmith_core::{Rule, SourceOp};
use litesmith_ir::{Dim, Pooling, Result, bail, ensure};
use litesmith_library::windows::{self, Windows, across_batch, add_at};
use litesmith_library::{Expr, Margins, Sliding};

use super::convolution::{margins, sliding, spatial};
use super::formula::formula;
use super::operands::channel_axis;

pub(super) const RULES: &[Rule] = &[
    formula!("ExtractImagePatches ExtractVolumePatches", |op, [x]| {
        let window = spatial_sizes(op, &op.get::<Vec<_>>("ksizes")?, x)?;
        Windows::new(x.scope(), &x.dims()?, &window, &with_rates(op, window.len())?)?.extract(x)
    }),
    formula!("MaxPool3D", |op, [x]| pool_3d(op, x, Pooling::Max)?),
    formula!("AvgPool3D", |op, [x]| pool_3d(op, x, Pooling::Average)?),
    formula!("MaxPoolWithArgmax", |op, [x]| {
        let windows = pooling(op, x, &[])?;
        let indices = windows.locate(windows.winning_cells(x, None));
        [windows.max(x, None), if indices_include_batch(op)? { across_batch(indices, x)? } else { indices }]
    }),
    formula!("MaxPoolGrad MaxPoolGradV2 MaxPool3DGrad", |op, [x, _, dy, ref geometry @ ..]| {
        let x = inward(op, x)?;
        outward(op, add_at(inward(op, dy)?, winners(&pooling(op, x, geometry)?, x, None)?, &x.dims()?))?
    }),
    formula!("MaxPoolGradGrad MaxPoolGradGradV2 MaxPool3DGradGrad", |op, [x, _, dx, ref geometry @ ..]| {
        let x = inward(op, x)?;
        outward(op, inward(op, dx)?.flatten().gather(winners(&pooling(op, x, geometry)?, x, None)?, 0))?
    }),
    formula!("MaxPoolGradWithArgmax", |op, [x, dy, indices]| add_at(dy, given_winners(op, indices, x)?, &x.dims()?)),
    formula!("MaxPoolGradGradWithArgmax", |op, [x, dx, indices]| dx
        .flatten()
        .gather(given_winners(op, indices, x)?, 0)),
    formula!("AvgPoolGrad AvgPool3DGrad", |op, [shape, dy]| {
        outward(op, pooling(op, of_shape(op, shape)?, &[])?.average_gradient(inward(op, dy)?))?
    }),
    formula!("Dilation2D", |op, [x, filter]| morphology(op, x, filter)?.max(x, Some(filter))),
    formula!("Dilation2DBackpropInput", |op, [x, filter, dy]| {
        add_at(dy, winners(&morphology(op, x, filter)?, x, Some(filter))?, &x.dims()?)
    }),
    formula!("Dilation2DBackpropFilter", |op, [x, filter, dy]| {
        let cells = morphology(op, x, filter)?.winning_cells(x, Some(filter));
        add_at(dy, cells * &x.dim(-1) + x.indices_along(-1), &filter.dims()?)
    }),
    formula!(
        "Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter",
        |op, [x, shape, dy]| filter_gradient(op, x, &shape.to_sizes()?, dy)?
    ),
    formula!("Conv2DBackpropFilterV2 Conv3DBackpropFilter", |op, [x, filter, dy]| {
        filter_gradient(op, x, &filter.dims()?, dy)?
    }),
    formula!("DepthwiseConv2dNativeBackpropInput", |op, [shape, filter, dy]| {
        let window = known_window(&filter.dims_array::<4>()?[..2])?;
        let windows = Windows::new(dy.scope(), &of_shape(op, shape)?.dims()?, &window, &sliding(op, 2)?)?;
        outward(op, windows.depthwise_input_gradient(filter, inward(op, dy)?))?
    }),
];

/// `x` with its channels last.
pub(super) fn inward<'a>(op: &SourceOp, x: Expr<'a>) -> Result<Expr<'a>> {
    Ok(x.move_axis(channel_axis(op)?, -1))
}

/// `x` in the op's own layout again.
pub(super) fn outward<'a>(op: &SourceOp, x: Expr<'a>) -> Result<Expr<'a>> {
    Ok(x.move_axis(-1, channel_axis(op)?))
}

/// A channels-last stand-in for a tensor of which the op is given the shape alone.
fn of_shape<'a>(op: &SourceOp, shape: Expr<'a>) -> Result<Expr<'a>> {
    inward(op, shape.number(0.0).broadcast_to(&shape.to_sizes()?))
}

fn spatial_sizes(op: &SourceOp, all: &[usize], x: Expr) -> Result<Vec<usize>> {
    spatial(op, all, x.rank()?.saturating_sub(2), 1, "windows and strides")
}

fn known_window(dims: &[Dim]) -> Result<Vec<usize>> {
    dims.iter()
        .map(Dim::size)
        .collect::<Option<_>>()
        .ok_or_else(|| litesmith_ir::error!("the filter's size is not known"))
}

/// For the ops that call their dilations `rates`.
fn with_rates(op: &SourceOp, rank: usize) -> Result<Sliding> {
    let rates = op.get_or("rates", vec![1; rank + 2])?;
    Ok(Sliding { dilations: spatial(op, &rates, rank, 1, "rates")?, ..sliding(op, rank)? })
}

/// The windows of a pooling of `x`. Some ops take the window and the strides as operands, in `geometry`.
fn pooling<'a>(op: &SourceOp, x: Expr<'a>, geometry: &[Expr]) -> Result<Windows<'a>> {
    let read = |position: usize, name: &str| match geometry.get(position) {
        Some(operand) => {
            spatial_sizes(op, &operand.constant_ints(name)?.iter().map(|&n| n as usize).collect::<Vec<_>>(), x)
        }
        None => spatial_sizes(op, &op.get::<Vec<_>>(name)?, x),
    };
    let (window, strides) = (read(0, "ksize")?, read(1, "strides")?);
    let sliding = Sliding { strides, dilations: vec![1; window.len()], margins: margins(op, window.len())? };
    Windows::new(x.scope(), &x.dims()?, &window, &sliding)
}

fn pool_3d<'a>(op: &SourceOp, x: Expr<'a>, kind: Pooling) -> Result<Expr<'a>> {
    let read = |name: &str| -> Result<[usize; 3]> {
        let sizes = spatial(op, &op.get::<Vec<usize>>(name)?, 3, 1, "windows and strides")?;
        Ok([sizes[0], sizes[1], sizes[2]])
    };
    let Margins::Implicit(padding) = margins(op, 3)? else { bail!("3-D pooling takes no explicit padding") };
    outward(op, windows::pool_3d(inward(op, x)?, kind, read("ksize")?, read("strides")?, padding)?)
}

fn morphology<'a>(op: &SourceOp, x: Expr<'a>, filter: Expr<'a>) -> Result<Windows<'a>> {
    Windows::new(x.scope(), &x.dims()?, &known_window(&filter.dims_array::<3>()?[..2])?, &with_rates(op, 2)?)
}

/// For each output, the flat index in `x` of the cell that gives it.
fn winners<'a>(windows: &Windows<'a>, x: Expr<'a>, filter: Option<Expr<'a>>) -> Result<Expr<'a>> {
    across_batch(windows.locate(windows.winning_cells(x, filter)), x)
}

fn given_winners<'a>(op: &SourceOp, indices: Expr<'a>, x: Expr<'a>) -> Result<Expr<'a>> {
    if indices_include_batch(op)? { Ok(indices) } else { across_batch(indices, x) }
}

fn indices_include_batch(op: &SourceOp) -> Result<bool> {
    op.get_or("include_batch_in_index", false)
}

fn filter_gradient<'a>(op: &SourceOp, x: Expr<'a>, filter: &[Dim], dy: Expr<'a>) -> Result<Expr<'a>> {
    let (x, dy) = (inward(op, x)?, inward(op, dy)?);
    let [window @ .., inputs, _] = filter else { bail!("a filter cannot have rank {}", filter.len()) };
    ensure!(!inputs.is(0), "the filter has no channels");
    let groups = if op.name.starts_with("Depthwise") { inputs.clone() } else { x.dim(-1).floor_div(inputs) };
    let windows = Windows::new(x.scope(), &x.dims()?, &known_window(window)?, &sliding(op, window.len())?)?;
    Ok(windows.filter_gradient(x, dy, &groups).reshape(filter))
}
