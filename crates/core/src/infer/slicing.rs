//! Dimensions of the ops that join, cut and pad.

use litesmith_ir::{CoreOp, Dim, Module, Value, bail, ensure};

use super::{Inferred, Operands, fresh, normalize_axis, unify};

/// The dimensions that all operands share, apart from `except`, and those of each.
fn common_dims(cx: &Operands, except: Option<usize>) -> Inferred<(Vec<Dim>, Vec<Vec<Dim>>)> {
    let count = cx.values.len();
    let mut common = cx.dims((0..count).find(|&index| cx.ty(index).rank().is_some()).unwrap_or(0))?;
    let each = (0..count).map(|index| cx.dims_of_rank(index, common.len())).collect::<Inferred<Vec<_>>>()?;
    for dims in &each {
        for axis in (0..dims.len()).filter(|&axis| Some(axis) != except) {
            common[axis] = unify(&common[axis], &dims[axis], "the sizes of the parts")?;
        }
    }
    Ok((common, each))
}

pub(super) fn concat(cx: &Operands, axis: usize) -> Inferred {
    let (mut dims, each) = common_dims(cx, Some(axis))?;
    ensure!(axis < dims.len(), "there is no axis {axis} to join along");
    dims[axis] = Dim::sum(each.iter().map(|part| &part[axis]));
    Ok(dims)
}

pub(super) fn pack(cx: &Operands, axis: usize) -> Inferred {
    let (mut dims, _) = common_dims(cx, None)?;
    ensure!(axis <= dims.len(), "there is no axis {axis} to stack along");
    dims.insert(axis, cx.values.len().into());
    Ok(dims)
}

pub(super) fn unpack(cx: &Operands, axis: usize, count: usize) -> Inferred<Vec<Vec<Dim>>> {
    let mut dims = cx.dims_of_at_least(0, axis.saturating_add(1))?;
    unify(&dims.remove(axis), &count.into(), "the axis and the number of parts")?;
    Ok(vec![dims; count])
}

pub(super) fn split(cx: &Operands, count: usize) -> Inferred<Vec<Vec<Dim>>> {
    ensure!(count > 0, "there must be at least one part");
    let dims = cx.dims(0)?;
    let Some(axis) = cx.int(1)?.known() else { return Ok((0..count).map(|_| fresh(dims.len())).collect()) };
    let axis = normalize_axis(axis, dims.len())?;
    let mut sizes =
        if cx.values.len() == 3 { cx.ints_of_length(2, count)? } else { vec![dims[axis].floor_div(count); count] };
    let unsure: Vec<usize> = (0..count).filter(|&part| cx.values.len() == 3 && !sizes[part].is_nonnegative()).collect();
    match unsure[..] {
        [] => _ = unify(&dims[axis], &Dim::sum(&sizes), "the axis and the sum of its parts")?,
        [part] => {
            sizes[part] = Dim::Known(0);
            sizes[part] = &dims[axis] - Dim::sum(&sizes);
        }
        _ => unsure.into_iter().for_each(|part| sizes[part] = Dim::fresh()),
    }
    Ok(sizes.into_iter().map(|size| [&dims[..axis], &[size], &dims[axis + 1..]].concat()).collect())
}

pub(super) fn slice(cx: &Operands) -> Inferred {
    let dims = cx.dims(0).or_else(|_| cx.ints(1).map(|starts| fresh(starts.len())))?;
    let (starts, sizes) = (cx.ints_of_length(1, dims.len())?, cx.ints_of_length(2, dims.len())?);
    let size_on = |axis: usize| {
        let (start, rest) = (&starts[axis], &dims[axis] - &starts[axis]);
        let size = match &sizes[axis] {
            Dim::Known(-1) => rest.clone(),
            size if size.is_known() || size.is_nonnegative() || *size == rest => size.clone(),
            _ => Dim::fresh(),
        };
        let is_inside = [start, &(rest - &size)].iter().all(|margin| margin.known().is_none_or(|margin| margin >= 0));
        ensure!(is_inside, "{size} entries from {start} on do not lie inside a size of {}", dims[axis]);
        Ok(size)
    };
    (0..dims.len()).map(size_on).collect()
}

pub(super) fn pad(cx: &Operands) -> Inferred {
    let dims = cx.dims(0).or_else(|_| cx.ints(1).map(|paddings| fresh(paddings.len() / 2)))?;
    let paddings = cx.ints_of_length(1, dims.len() * 2)?;
    ensure!(paddings.iter().filter_map(Dim::known).all(|amount| amount >= 0), "a padding is negative");
    Ok(dims.iter().zip(paddings.chunks(2)).map(|(dim, both)| dim + Dim::sum(both)).collect())
}

/// What a strided slice takes from one axis: `count` entries from `start` on, `step` apart.
#[derive(Clone, Debug, PartialEq)]
pub struct SliceRange {
    pub start: Dim,
    pub count: Dim,
    pub step: Dim,
    /// Whether the axis is missing from the result.
    pub shrinks: bool,
}

/// The ranges of a `StridedSlice` whose operands are valid and of known rank.
pub fn slice_ranges(module: &Module, op: &CoreOp, operands: &[Value]) -> Option<Vec<SliceRange>> {
    ranges(&Operands { module, values: operands }, op).ok()
}

pub(super) fn strided_slice(cx: &Operands, op: &CoreOp) -> Inferred {
    Ok(ranges(cx, op)?.into_iter().filter(|range| !range.shrinks).map(|range| range.count).collect())
}

fn ranges(cx: &Operands, op: &CoreOp) -> Inferred<Vec<SliceRange>> {
    let CoreOp::StridedSlice { begin_mask, end_mask, shrink_mask } = *op else { bail!("this is no strided slice") };
    let dims = cx.dims(0)?;
    ensure!(dims.len() <= 64, "a tensor of rank {} cannot be sliced", dims.len());
    let bounds = |index| cx.ints_of_length(index, dims.len());
    let (begins, ends, steps) = (bounds(1)?, bounds(2)?, bounds(3)?);
    let range_on = |axis: usize| {
        let unless = |mask: u64, bound| (mask >> axis & 1 == 0).then_some(bound);
        ensure!(!steps[axis].is(0), "a stride is 0");
        if shrink_mask >> axis & 1 == 1 {
            return single(&dims[axis], unless(begin_mask, &begins[axis]).unwrap_or(&Dim::Known(0)));
        }
        Ok(range(&dims[axis], unless(begin_mask, &begins[axis]), unless(end_mask, &ends[axis]), &steps[axis]))
    };
    (0..dims.len()).map(range_on).collect()
}

fn is_negative(index: &Dim) -> bool {
    (-index - 1).is_nonnegative()
}

fn single(size: &Dim, index: &Dim) -> Inferred<SliceRange> {
    if let (Some(index), Some(size)) = (index.known(), size.known()) {
        ensure!((-size..size).contains(&index), "the index {index} lies outside a size of {size}");
    }
    let start = match index {
        _ if index.is_nonnegative() => index.clone(),
        _ if is_negative(index) => size + index,
        _ => Dim::opaque(),
    };
    Ok(SliceRange { start, count: Dim::Known(1), step: Dim::Known(1), shrinks: true })
}

fn range(size: &Dim, begin: Option<&Dim>, end: Option<&Dim>, step: &Dim) -> SliceRange {
    let Some(stride) = step.known() else {
        return SliceRange { start: Dim::opaque(), count: Dim::fresh(), step: step.clone(), shrinks: false };
    };
    let (low, high) = if stride > 0 { (Dim::Known(0), size.clone()) } else { (Dim::Known(-1), size - 1) };
    let clamped = |bound: &Dim| match bound.known() {
        // Exporters write the greatest integer for "to the end".
        Some(bound) if bound >= i32::MAX.into() && !size.is_known() => high.clone(),
        Some(bound) if bound <= (-i32::MAX).into() && !size.is_known() => low.clone(),
        _ if bound == size => high.clone(),
        _ if bound.is(0) && stride > 0 => low.clone(),
        _ if bound.is_nonnegative() => bound.minimum(&high),
        _ if is_negative(bound) => (size + bound).maximum(&low),
        _ => Dim::opaque(),
    };
    let (first, last) = if stride > 0 { (&low, &high) } else { (&high, &low) };
    let (start, end) = (begin.map_or(first.clone(), clamped), end.map_or(last.clone(), clamped));
    let span = if stride > 0 { &end - &start } else { &start - &end };
    let span = if span == *size { span } else { span.maximum(0) };
    SliceRange { start, count: span.ceil_div(stride.saturating_abs()), step: step.clone(), shrinks: false }
}
