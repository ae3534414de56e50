//! XLA's general product, convolution and gather, whose axes may stand in any order.

use litesmith_core::Builder;
use litesmith_ir::{Dim, Result, Value, ensure};

use crate::{Expr, Label, Sliding, contract, convolution, insert_axes, merge_axes, spread};

/// Checks that `axes` are distinct axes of something of `rank`, and gives its others in order.
pub fn other_axes(rank: usize, axes: &[usize]) -> Result<Vec<usize>> {
    let others: Vec<usize> = (0..rank).filter(|axis| !axes.contains(axis)).collect();
    ensure!(others.len() + axes.len() == rank, "{axes:?} are not distinct axes of a tensor of rank {rank}");
    Ok(others)
}

/// The permutation that puts axis `i` at `places[i]`.
pub fn inverse_permutation(places: &[usize]) -> Result<Vec<usize>> {
    other_axes(places.len(), places)?;
    let mut permutation: Vec<usize> = (0..places.len()).collect();
    permutation.sort_by_key(|&axis| places[axis]);
    Ok(permutation)
}

/// A product whose result has the `batch` axes, and then the free axes of each operand. Each list is given for the left
/// and for the right operand.
pub fn general_product(
    b: &mut Builder,
    operands: [Value; 2],
    batch: [&[usize]; 2],
    summed: [&[usize]; 2],
) -> Result<Value> {
    ensure!(batch[0].len() == batch[1].len() && summed[0].len() == summed[1].len(), "the axes do not pair up");
    let shared = batch[0].len() + summed[0].len();
    let mut output: Vec<Label> = (0..batch[0].len()).map(Label::Named).collect();
    let (mut labelled, mut next) = (Vec::new(), shared);
    for side in 0..2 {
        let paired = [batch[side], summed[side]].concat();
        let free = other_axes(b.rank(operands[side])?, &paired)?;
        let names: Vec<Label> = (0..shared).chain(next..next + free.len()).map(Label::Named).collect();
        next += free.len();
        output.extend(&names[shared..]);
        labelled.push((
            operands[side],
            inverse_permutation(&[paired, free].concat())?.into_iter().map(|i| names[i]).collect(),
        ));
    }
    contract(b, &labelled, &output)
}

/// Where the axes of a convolution's operands and result stand.
#[derive(Clone, Debug, PartialEq)]
pub struct ConvolutionLayout {
    /// The batch, the spatial axes, the channels.
    pub input: Vec<usize>,
    /// The output channels, the spatial axes, the input channels.
    pub filter: Vec<usize>,
    /// As for the input.
    pub output: Vec<usize>,
}

/// A convolution of an input whose cells are first spread `input_dilations` apart. The groups follow from the filter.
pub fn general_convolution(
    b: &mut Builder,
    [x, filter]: [Value; 2],
    layout: &ConvolutionLayout,
    input_dilations: &[usize],
    sliding: &Sliding,
) -> Result<Value> {
    let (mut x, filter) = (b.transpose(x, &layout.input)?, b.transpose(filter, &layout.filter)?);
    for (axis, &dilation) in (1..).zip(input_dilations) {
        ensure!(dilation > 0, "a dilation is 0");
        x = spread(b, x, axis, dilation - 1, None)?;
    }
    let result = convolution(b, x, filter, sliding)?;
    b.transpose(result, &inverse_permutation(&layout.output)?)
}

/// The axes of a gather of slices. StableHLO's specification defines each.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GatherLayout {
    pub offset_dims: Vec<usize>,
    pub collapsed_slice_dims: Vec<usize>,
    pub operand_batching_dims: Vec<usize>,
    pub start_indices_batching_dims: Vec<usize>,
    pub start_index_map: Vec<usize>,
    pub index_vector_dim: usize,
}

/// Takes a slice of `sizes` from `x` at each of `starts`, which are clamped so that the slice fits.
pub fn gather_slices<'a>(x: Expr<'a>, starts: Expr<'a>, sizes: &[Dim], layout: &GatherLayout) -> Result<Expr<'a>> {
    let dims = x.dims()?;
    ensure!(sizes.len() == dims.len(), "a slice needs a size for each of {} axes", dims.len());
    let starts = match layout.index_vector_dim == starts.rank()? {
        true => starts.expand(-1),
        false => starts.move_axis(layout.index_vector_dim as i64, -1),
    };
    let kept = other_axes(dims.len(), &[&layout.collapsed_slice_dims[..], &layout.operand_batching_dims].concat())?;
    let (moving, firsts): (Vec<usize>, Vec<Expr>) = first_cells(starts, &dims, sizes, layout)?.into_iter().unzip();
    let resting = other_axes(dims.len(), &moving)?;

    // The moving axes become one, which is indexed by `[batch.., window..]`.
    let (mut listed, mut place) = (starts.dims()?, x.scope().int(0));
    listed.pop();
    let batch_rank = listed.len();
    let windows: Vec<usize> = moving.iter().copied().filter(|axis| kept.contains(axis)).collect();
    for (position, (&axis, first)) in moving.iter().zip(firsts).enumerate() {
        let mut cell = first.then(&|b, first| insert_axes(b, first, b.rank(first)?, windows.len()));
        if let Some(window) = windows.iter().position(|&own| own == axis) {
            let trailing = windows.len() - 1 - window;
            cell = cell + x.scope().iota(&sizes[axis]).then(&|b, steps| insert_axes(b, steps, 1, trailing));
            listed.push(sizes[axis].clone());
        }
        place = if position == 0 { cell } else { place * &dims[axis] + cell };
    }
    let cut = resting.iter().fold(x, |x, &axis| x.narrow(axis as i64, 0, &sizes[axis]));
    let table = cut.transpose(&[&moving[..], &resting].concat()).then(&|b, x| merge_axes(b, x, 0..moving.len()));
    let gathered = table.gather(place.broadcast_to(&listed), 0);

    let rest: Vec<usize> = resting.into_iter().filter(|axis| kept.contains(axis)).collect();
    listed.extend(rest.iter().map(|&axis| sizes[axis].clone()));
    ensure!(layout.offset_dims.len() == kept.len(), "the slices have {} axes to place", kept.len());
    let mut places = other_axes(batch_rank + kept.len(), &layout.offset_dims)?;
    places.extend(windows.iter().chain(&rest).map(|&axis| layout.offset_dims[kept.partition_point(|&own| own < axis)]));
    Ok(gathered.reshape(&listed).transpose(&inverse_permutation(&places)?))
}

/// The axes on which slices do not all begin at 0, each with the int32 beginnings, which broadcast over the batch.
fn first_cells<'a>(
    starts: Expr<'a>,
    dims: &[Dim],
    sizes: &[Dim],
    layout: &GatherLayout,
) -> Result<Vec<(usize, Expr<'a>)>> {
    other_axes(dims.len(), &[&layout.start_index_map[..], &layout.operand_batching_dims].concat())?;
    let mut cells = Vec::new();
    for (&axis, &paired) in layout.operand_batching_dims.iter().zip(&layout.start_indices_batching_dims) {
        let paired = paired - usize::from(paired > layout.index_vector_dim);
        cells.push((axis, starts.indices_along(paired as i64).squeeze(-1)));
    }
    // Narrow indices could not hold the bound, and wide ones must be clamped before they are narrowed.
    let starts = if starts.dtype().bits() < 32 { starts.to_int() } else { starts };
    for (entry, &axis) in (0..).zip(&layout.start_index_map).filter(|(_, axis)| sizes[**axis] != dims[**axis]) {
        cells.push((axis, starts.at(-1, entry).clamp(0, &(&dims[axis] - &sizes[axis])).to_int()));
    }
    cells.sort_by_key(|(axis, _)| *axis);
    Ok(cells)
}
