//! Dimensions of the ops that add, drop, regroup or reorder axes.

use std::cmp::Ordering;

use litesmith_ir::{DType, Dim, Result, bail, ensure};

use super::{Inferred, Operands, Stop, fresh, normalize_axis, unify};

pub(super) fn bitcast(cx: &Operands, to: DType) -> Inferred {
    let (mut dims, from) = (cx.dims(0)?, cx.ty(0).dtype());
    match from.bits().cmp(&to.bits()) {
        Ordering::Equal => {}
        Ordering::Greater => dims.push((from.bits() / to.bits()).into()),
        Ordering::Less => {
            let last = dims.pop().unwrap_or(Dim::Known(1));
            unify(&last, &(to.bits() / from.bits()).into(), "the last dimension and the ratio of the widths")?;
        }
    }
    Ok(dims)
}

pub(super) fn reduce(cx: &Operands, keep_dims: bool) -> Inferred {
    let dims = cx.dims(0)?;
    let Some(axes) = cx.axes(1, dims.len().max(1))? else {
        return match cx.ty(1).element_count() {
            _ if keep_dims => Ok(dims.iter().map(|dim| if dim.is(1) { dim.clone() } else { Dim::fresh() }).collect()),
            Some(1) => Ok(fresh(dims.len().saturating_sub(1))),
            // Unknown axes may repeat, so their number says nothing.
            _ => Err(Stop::UnknownRank),
        };
    };
    let reduced = |(axis, dim)| if axes.contains(&axis) { keep_dims.then_some(Dim::Known(1)) } else { Some(dim) };
    Ok(dims.into_iter().enumerate().filter_map(reduced).collect())
}

pub(super) fn reshape(cx: &Operands) -> Inferred {
    let (input, mut dims) = (cx.dims(0).ok(), cx.ints(1)?);
    let count = input.as_ref().map_or_else(Dim::fresh, Dim::product);
    let is_size = |dim: &Dim| dim.is_nonnegative() || input.as_ref().is_some_and(|input| input.contains(dim));
    // An entry that may be -1 is, in any case, whatever the others leave over.
    let unsure: Vec<usize> = (0..dims.len()).filter(|&axis| !is_size(&dims[axis])).collect();
    ensure!(dims.iter().filter_map(Dim::known).all(|size| size >= -1), "a size is negative");
    ensure!(dims.iter().filter(|dim| dim.is(-1)).count() <= 1, "more than one size is -1");
    match unsure[..] {
        [] => _ = unify(&count, &Dim::product(&dims), "the element counts before and after")?,
        [axis] => {
            dims[axis] = Dim::Known(1);
            let others = Dim::product(&dims);
            dims[axis] = match count.exact_div(&others) {
                Some(size) => size,
                None if others.is(0) => Dim::fresh(),
                None if count.is_known() && others.is_known() => bail!("{count} elements do not divide by {others}"),
                None => count.floor_div(others),
            };
        }
        _ => unsure.into_iter().for_each(|axis| dims[axis] = Dim::fresh()),
    }
    Ok(dims)
}

pub(super) fn expand_dims(cx: &Operands) -> Inferred {
    let mut dims = cx.dims(0)?;
    let Some(axis) = cx.int(1)?.known() else { return Ok(fresh(dims.len() + 1)) };
    dims.insert(normalize_axis(axis, dims.len() + 1)?, Dim::Known(1));
    Ok(dims)
}

pub(super) fn squeeze(cx: &Operands, axes: &[i64]) -> Inferred {
    let dims = cx.dims(0)?;
    if axes.is_empty() {
        let is_decided = dims.iter().all(Dim::is_known);
        return is_decided.then(|| dims.into_iter().filter(|dim| !dim.is(1)).collect()).ok_or(Stop::UnknownRank);
    }
    let axes = axes.iter().map(|&axis| normalize_axis(axis, dims.len())).collect::<Result<Vec<_>>>()?;
    for &axis in &axes {
        ensure!(dims[axis].known().is_none_or(|size| size == 1), "axis {axis} cannot go: its size is {}", dims[axis]);
    }
    Ok(dims.into_iter().enumerate().filter(|(axis, _)| !axes.contains(axis)).map(|(_, dim)| dim).collect())
}

pub(super) fn transpose(cx: &Operands) -> Inferred {
    let dims = cx.dims(0).or_else(|_| cx.ints(1).map(|permutation| fresh(permutation.len())))?;
    let Some(permutation) = cx.axes(1, dims.len())? else {
        return Ok(if dims.iter().all(|dim| *dim == dims[0]) { dims } else { fresh(dims.len()) });
    };
    let is_permutation = permutation.len() == dims.len() && (0..dims.len()).all(|axis| permutation.contains(&axis));
    ensure!(is_permutation, "{permutation:?} does not name each axis once");
    Ok(permutation.into_iter().map(|axis| dims[axis].clone()).collect())
}

pub(super) fn broadcast_to(cx: &Operands) -> Inferred {
    let (mut dims, input) = (cx.ints(1)?, cx.dims(0).unwrap_or_default());
    ensure!(input.len() <= dims.len(), "a broadcast cannot lower the rank to {}", dims.len());
    for (dim, own) in dims.iter_mut().rev().zip(input.iter().rev()) {
        if own.is_known() && !own.is(1) {
            *dim = unify(own, dim, "the sizes before and after the broadcast")?;
        }
    }
    Ok(dims)
}

pub(super) fn tile(cx: &Operands) -> Inferred {
    let dims = cx.dims(0).or_else(|_| cx.ints(1).map(|multiples| fresh(multiples.len())))?;
    Ok(dims.iter().zip(cx.ints_of_length(1, dims.len())?).map(|(dim, multiple)| dim * multiple).collect())
}

/// The dimensions of `x`, the block's sizes, and the total padding or cropping on each axis of the block.
fn blocks(cx: &Operands) -> Inferred<[Vec<Dim>; 3]> {
    let block = cx.ints(1)?;
    ensure!(block.iter().filter_map(Dim::known).all(|size| size > 0), "the block's sizes must be positive");
    let margins = cx.ints_of_length(2, block.len() * 2)?.chunks(2).map(Dim::sum).collect();
    Ok([cx.dims_of_at_least(0, block.len() + 1)?, block, margins])
}

fn divided(size: Dim, divisor: Dim) -> Result<Dim> {
    ensure!(
        size.floor_mod(&divisor).known().is_none_or(|rest| rest == 0),
        "a size of {size} does not divide by {divisor}"
    );
    Ok(size.floor_div(divisor))
}

pub(super) fn space_to_batch(cx: &Operands) -> Inferred {
    let [mut dims, block, paddings] = blocks(cx)?;
    dims[0] = &dims[0] * Dim::product(&block);
    for (dim, (block, padding)) in dims[1..].iter_mut().zip(block.into_iter().zip(paddings)) {
        *dim = divided(&*dim + padding, block)?;
    }
    Ok(dims)
}

pub(super) fn batch_to_space(cx: &Operands) -> Inferred {
    let [mut dims, block, crops] = blocks(cx)?;
    dims[0] = divided(dims[0].clone(), Dim::product(&block))?;
    for (dim, (block, crop)) in dims[1..].iter_mut().zip(block.into_iter().zip(crops)) {
        *dim = &*dim * block - crop;
    }
    Ok(dims)
}

pub(super) fn space_to_depth(cx: &Operands, block: usize) -> Inferred {
    ensure!(block > 0, "the block's size must be positive");
    let x = cx.dims_of_rank(0, 4)?;
    let shrunk = |axis: usize| divided(x[axis].clone(), block.into());
    Ok(vec![x[0].clone(), shrunk(1)?, shrunk(2)?, &x[3] * block * block])
}

pub(super) fn depth_to_space(cx: &Operands, block: usize) -> Inferred {
    ensure!(block > 0, "the block's size must be positive");
    let x = cx.dims_of_rank(0, 4)?;
    Ok(vec![x[0].clone(), &x[1] * block, &x[2] * block, divided(x[3].clone(), Dim::from(block) * block)?])
}
