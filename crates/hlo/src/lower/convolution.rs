//! Convolutions in any layout. One that spreads its input is raised to a transposed convolution.

use litesmith_core::{Builder, Rule, SourceOp};
use litesmith_ir::{Attrs, Dim, Padding, Result, Value, ensure};
use litesmith_library::{self as library, Margins, Sliding, inverse_permutation, merge_axes, split_axis};

use super::operands::{amounts_in, factors, known_dims, pad, pairs, per_axis, steps};

pub const RULES: &[Rule] = &[Rule::one("convolution dynamic_conv", convolution).limits("up to three spatial axes")];

/// How the filter moves along each spatial axis.
struct Movement {
    strides: Vec<usize>,
    input_dilations: Vec<usize>,
    filter_dilations: Vec<usize>,
    margins: Vec<[Dim; 2]>,
}

impl Movement {
    fn of(b: &mut Builder, op: &SourceOp, rank: usize) -> Result<Movement> {
        let margins = match op.name {
            "dynamic_conv" => amounts_in(b, op.input(2)?)?,
            _ => known_dims(&per_axis(op, "padding", 2 * rank, 0)?),
        };
        ensure!(margins.len() == 2 * rank, "the padding does not fit {rank} spatial axes");
        Ok(Movement {
            strides: steps(op, "window_strides", rank)?,
            input_dilations: steps(op, "lhs_dilation", rank)?,
            filter_dilations: steps(op, "rhs_dilation", rank)?,
            margins: pairs(&margins),
        })
    }
}

fn convolution(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let numbers: Attrs = op.get("dimension_numbers")?;
    let order = |tensor: &str, first: &str, last: &str| -> Result<Vec<usize>> {
        let spatial: Vec<usize> = numbers.get(&format!("{tensor}_spatial_dimensions"))?;
        let axis = |role| numbers.get::<usize>(&format!("{tensor}_{role}_dimension"));
        Ok([vec![axis(first)?], spatial, vec![axis(last)?]].concat())
    };
    let [x, filter] = factors(b, op)?;
    let x = b.transpose(x, &order("input", "batch", "feature")?)?;
    let filter = b.transpose(filter, &order("kernel", "output_feature", "input_feature")?)?;
    ensure!(b.rank(x)? == b.rank(filter)?, "a filter of {} does not fit an input of {}", b.ty(filter), b.ty(x));
    let rank = b.rank(x)? - 2;

    let flags: Vec<bool> = op.get_or("window_reversal", Vec::new())?;
    ensure!(flags.len() <= rank, "`window_reversal` has {} entries for {rank} spatial axes", flags.len());
    let reversed = (1..).zip(flags).filter(|&(_, is_reversed)| is_reversed);
    let filter = b.reverse(filter, &reversed.map(|(axis, _)| axis).collect::<Vec<_>>())?;
    let x = batch_groups_as_channels(b, x, op.get_or("batch_group_count", 1)?)?;
    let movement = Movement::of(b, op, rank)?;
    let result = match transposed_margins(b, x, filter, &movement)? {
        Some(margins) => transposed(b, x, filter, &movement, margins)?,
        None => direct(b, x, filter, movement)?,
    };
    let result = b.transpose(result, &inverse_permutation(&order("output", "batch", "feature")?)?)?;
    b.cast(result, op.result_dtype(0)?)
}

/// Groups of the batch meet their own filters, just as groups of channels do.
fn batch_groups_as_channels(b: &mut Builder, x: Value, groups: usize) -> Result<Value> {
    ensure!(groups > 0, "the count of batch groups is 0");
    if groups == 1 {
        return Ok(x);
    }
    let (rank, batch) = (b.rank(x)?, b.dim(x, 0)?);
    let grouped = split_axis(b, x, 0, &[groups.into(), batch.floor_div(groups)])?;
    let moved = b.move_axis(grouped, 0, -2)?;
    merge_axes(b, moved, rank - 1..rank + 1)
}

fn direct(b: &mut Builder, x: Value, filter: Value, movement: Movement) -> Result<Value> {
    let (dtype, none) = (b.dtype(x), [[Dim::Known(0), Dim::Known(0)]]);
    let gaps = [vec![0], movement.input_dilations.iter().map(|dilation| dilation - 1).collect(), vec![0]].concat();
    let zero = b.zero(dtype);
    let padded = pad(b, x, zero, &gaps, &[&none[..], &movement.margins, &none].concat())?;
    let margins = Margins::Implicit(Padding::Valid);
    library::convolution(
        b,
        padded,
        filter,
        &Sliding { strides: movement.strides, dilations: movement.filter_dilations, margins },
    )
}

/// If this is the gradient of a plain convolution, the margins of that one.
fn transposed_margins(b: &Builder, x: Value, filter: Value, movement: &Movement) -> Result<Option<Vec<[i64; 2]>>> {
    let are_ones = |steps: &[usize]| steps.iter().all(|&step| step == 1);
    let is_transposed = !are_ones(&movement.input_dilations)
        && are_ones(&movement.strides)
        && are_ones(&movement.filter_dilations)
        && b.dtype(x).is_float()
        && b.dim(x, -1)? == b.dim(filter, -1)?;
    let undone = |(window, margins): (&Dim, &[Dim; 2])| {
        let [before, after] = margins.each_ref().map(|margin| (window - 1 - margin).known());
        Some([before?, after?]).filter(|both| both.iter().all(|&amount| i32::try_from(amount).is_ok()))
    };
    let margins: Option<Vec<[i64; 2]>> = b.dims(filter)?[1..].iter().zip(&movement.margins).map(undone).collect();
    Ok(margins.filter(|_| is_transposed))
}

fn transposed(b: &mut Builder, x: Value, filter: Value, movement: &Movement, margins: Vec<[i64; 2]>) -> Result<Value> {
    let (strides, rank) = (movement.input_dilations.clone(), margins.len());
    let (mut dims, window) = (b.dims(x)?, b.dims(filter)?);
    dims[rank + 1] = window[0].clone();
    let (mut is_same, mut is_valid) = (true, true);
    for (axis, (&[before, after], &stride)) in (1..).zip(margins.iter().zip(&strides)) {
        dims[axis] = (&dims[axis] - 1) * stride + &window[axis] - before - after;
        let overlap = &window[axis] - stride;
        is_same &= overlap.is(before + after) && before == (before + after).max(0) / 2;
        // Cells past the last window, too few for another, stay 0.
        is_valid &= before == 0 && (0..stride as i64).contains(&-after);
    }
    let margins = match (is_valid, is_same) {
        (true, _) => Margins::Implicit(Padding::Valid),
        (_, true) => Margins::Implicit(Padding::Same),
        _ => Margins::Explicit(margins),
    };
    let operands = [x, b.reverse(filter, &(1..=rank as i64).collect::<Vec<_>>())?, b.dims_vector(&dims)?];
    let result =
        library::transposed_convolution(b, operands, 1, &Sliding { strides, dilations: vec![1; rank], margins })?;
    Ok(b.assume_dims(result, &dims))
}
