//! Dimensions of the ops that take or make indices.

use litesmith_ir::{Attrs, DType, Dim, ensure};

use super::{Inferred, Operands, Stop, normalize_axis, unify};

pub(super) fn gather(cx: &Operands, axis: usize, batch_dims: usize) -> Inferred {
    ensure!(cx.ty(1).dtype().is_integer(), "the indices must be integers");
    ensure!(batch_dims <= axis, "the batch axes must come before axis {axis}");
    let (mut x, indices) = (cx.dims_of_at_least(0, axis.saturating_add(1))?, cx.dims_of_at_least(1, batch_dims)?);
    for batch in 0..batch_dims {
        x[batch] = unify(&x[batch], &indices[batch], "the batch sizes")?;
    }
    Ok([&x[..axis], &indices[batch_dims..], &x[axis + 1..]].concat())
}

pub(super) fn gather_nd(cx: &Operands) -> Inferred {
    let mut dims = cx.dims_of_at_least(1, 1)?;
    let depth = dims.pop().and_then(|depth| depth.size()).ok_or(Stop::UnknownRank)?;
    dims.extend_from_slice(&cx.dims_of_at_least(0, depth)?[depth..]);
    Ok(dims)
}

pub(super) fn one_hot(cx: &Operands, axis: i64) -> Inferred {
    let mut dims = cx.dims(0)?;
    dims.insert(normalize_axis(axis, dims.len() + 1)?, cx.int(1)?);
    Ok(dims)
}

pub(super) fn range(cx: &Operands) -> Inferred {
    if !cx.ty(0).dtype().is_integer() {
        return Ok(vec![Dim::fresh()]);
    }
    let (start, limit) = (cx.int(0)?, cx.int(1)?);
    let Some(step) = cx.int(2)?.known() else { return Ok(vec![Dim::fresh()]) };
    ensure!(step != 0, "the step is 0");
    let span = if step > 0 { limit - start } else { start - limit };
    Ok(vec![span.maximum(0).ceil_div(step.saturating_abs())])
}

pub(super) fn top_k(cx: &Operands) -> Inferred {
    let (mut dims, k) = (cx.dims_of_at_least(0, 1)?, cx.int(1)?);
    let last = dims.len() - 1;
    ensure!((&dims[last] - &k).known().is_none_or(|rest| rest >= 0), "there are not {k} entries among {}", dims[last]);
    dims[last] = k;
    Ok(dims)
}

pub(super) fn segment_reduce(cx: &Operands) -> Inferred {
    let id_rank = cx.dims(1)?.len();
    Ok([&[cx.int(2)?], &cx.dims_of_at_least(0, id_rank)?[id_rank..]].concat())
}

pub(super) fn non_max_suppression(cx: &Operands) -> Inferred<Vec<Vec<Dim>>> {
    let (boxes, scores) = (cx.dims_of_rank(0, 2)?, cx.dims_of_rank(1, 1)?);
    unify(&boxes[0], &scores[0], "the numbers of boxes and of scores")?;
    unify(&boxes[1], &Dim::Known(4), "the numbers of coordinates")?;
    ensure!(cx.ty(2).dtype() == DType::I32, "the greatest count must be int32");
    let mut results = vec![vec![cx.int(2)?.as_size()]; cx.values.len() - 4];
    results.push(Vec::new());
    Ok(results)
}

pub(super) fn detections(cx: &Operands, options: &Attrs) -> Inferred<Vec<Vec<Dim>>> {
    let batch = cx.dims_of_rank(0, 3)?.swap_remove(0);
    let count = Dim::from(options.get::<i64>("max_detections")?) * options.get_or("max_classes_per_detection", 1i64)?;
    let each = vec![batch.clone(), count.clone()];
    Ok(vec![vec![batch, count, Dim::Known(4)], each.clone(), each, vec![Dim::Known(1)]])
}
