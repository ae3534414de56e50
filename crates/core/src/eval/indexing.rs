//! Ops that take indices, or make them.

use litesmith_ir::{Reduction, Result, bail, ensure};
use litesmith_tensor::{DType, Number, Tensor, row_major_strides};
use rustc_hash::FxHashMap;

use super::elementwise::{self, rounded};
use super::{Buffers, check, reduce};

pub fn gather([x, indices]: [&Tensor; 2], axis: usize, batch_dims: usize) -> Result<Tensor> {
    check::has_axis(axis, x.rank())?;
    let batched = batch_dims <= axis && indices.shape().starts_with(&x.shape()[..batch_dims]);
    ensure!(batched, "the shapes {:?} and {:?} do not share {batch_dims} batch axes", x.shape(), indices.shape());
    let shape = [&x.shape()[..axis], &indices.shape()[batch_dims..], &x.shape()[axis + 1..]].concat();
    check::size(x.dtype(), &shape)?;
    let [outer, size, run] = check::around(x.shape(), axis);
    let picks = check::integers(indices, "indices")?;
    if shape.contains(&0) {
        return Ok(Tensor::zeros(x.dtype(), shape));
    }
    let picks = picks.into_iter().map(|index| check::index(index, size)).collect::<Result<Vec<_>>>()?;
    let batches: usize = x.shape()[..batch_dims].iter().product();
    let (rows_per_batch, picks_per_batch) = (outer / batches, picks.len() / batches);
    let mut starts = Vec::with_capacity(outer * picks_per_batch);
    for row in 0..outer {
        let picks = &picks[row / rows_per_batch * picks_per_batch..][..picks_per_batch];
        starts.extend(picks.iter().map(|pick| (row * size + pick) * run));
    }
    Ok(x.gathered(&shape, &starts, run))
}

/// What `indices[.., depth]` address in a tensor of `shape`.
struct Cells {
    /// The row-major position of each among the first `depth` axes.
    positions: Vec<usize>,
    depth: usize,
    /// The shape of all the cells together.
    shape: Vec<usize>,
}

fn cells(indices: &Tensor, shape: &[usize], dtype: DType) -> Result<Cells> {
    let (leading, depth) = check::split_last(indices)?;
    ensure!(depth <= shape.len(), "indices of depth {depth} do not fit the shape {shape:?}");
    let cells_shape = [leading, &shape[depth..]].concat();
    check::size(dtype, &cells_shape)?;
    check::size(DType::U64, leading)?;
    let coordinates = check::integers(indices, "indices")?;
    let position = |cell: usize| -> Result<usize> {
        let mut axes = coordinates[cell * depth..][..depth].iter().zip(shape);
        axes.try_fold(0, |position, (&index, &size)| Ok(position * size + check::index(index, size)?))
    };
    let positions = (0..leading.iter().product()).map(position).collect::<Result<_>>()?;
    Ok(Cells { positions, depth, shape: cells_shape })
}

pub fn gather_nd([x, indices]: [&Tensor; 2]) -> Result<Tensor> {
    let Cells { positions, depth, shape } = cells(indices, x.shape(), x.dtype())?;
    let run = x.shape()[depth..].iter().product();
    Ok(x.gathered(&shape, &positions.iter().map(|position| position * run).collect::<Vec<_>>(), run))
}

pub fn scatter_nd([indices, updates, shape]: [&Tensor; 3]) -> Result<Tensor> {
    let shape = check::sizes(shape, "a shape")?;
    check::size(updates.dtype(), &shape)?;
    let cells = cells(indices, &shape, updates.dtype())?;
    ensure!(updates.shape() == cells.shape, "updates must have the shape {:?}, not {:?}", cells.shape, updates.shape());
    let (outer, inner) = shape.split_at(cells.depth);
    let rows = updates.reshaped([cells.positions.len(), inner.iter().product()]);
    let ids = Tensor::vector(cells.positions.iter().map(|&position| position as i64).collect::<Vec<_>>());
    let count = Tensor::scalar(outer.iter().product::<usize>() as i64);
    Ok(reduce::segment_reduce([&rows, &ids, &count], Reduction::Sum)?.reshaped(shape))
}

pub fn reverse_sequence([x, lengths]: [&Tensor; 2], sequence_axis: usize, batch_axis: usize) -> Result<Tensor> {
    check::has_axis(sequence_axis.max(batch_axis), x.rank())?;
    ensure!(sequence_axis != batch_axis, "the sequence and the batch cannot both be axis {batch_axis}");
    let ([_, steps, step_stride], [_, batches, batch_stride]) =
        (check::around(x.shape(), sequence_axis), check::around(x.shape(), batch_axis));
    let lengths = check::counted_sizes(lengths, batches, "the list of lengths")?;
    ensure!(lengths.iter().all(|&length| length <= steps), "the lengths {lengths:?} exceed the sequence's {steps}");
    let run = step_stride.min(batch_stride).max(1);
    let source = |position: usize| {
        let (step, length) = (position / step_stride % steps, lengths[position / batch_stride % batches]);
        if step < length { position - step * step_stride + (length - 1 - step) * step_stride } else { position }
    };
    Ok(x.gathered(x.shape(), &(0..x.len()).step_by(run).map(source).collect::<Vec<_>>(), run))
}

pub fn one_hot([indices, depth, on, off]: [&Tensor; 4], axis: i64) -> Result<Tensor> {
    let (axis, depth) = (check::axis(axis, indices.rank() + 1)?, check::count(depth, "the depth")?);
    ensure!(on.len() == 1 && off.len() == 1, "the values for on and off must be scalars");
    let (before, after) = indices.shape().split_at(axis);
    let shape = [before, &[depth], after].concat();
    check::size(DType::U64, &shape)?;
    let mut hot = vec![false; shape.iter().product()];
    let inner: usize = after.iter().product();
    for (position, index) in check::integers(indices, "indices")?.into_iter().enumerate() {
        if (0..depth as i64).contains(&index) {
            hot[(position / inner * depth + index as usize) * inner + position % inner] = true;
        }
    }
    elementwise::select([&Tensor::new(shape, hot), &on.reshaped([]), &off.reshaped([])], &mut Buffers::default())
}

pub fn range([start, limit, step]: [&Tensor; 3]) -> Result<Tensor> {
    check::real(start)?;
    check::same_dtype(start, limit).and(check::same_dtype(start, step))?;
    let dtype = start.dtype();
    let (start, step) = (check::number(start, "the start")?, check::number(step, "the step")?);
    ensure!(step.to_f64() != 0.0, "the step of a range cannot be 0");
    let count = match (start, check::number(limit, "the limit")?, step) {
        (Number::Int(start), Number::Int(limit), Number::Int(step)) => {
            ((limit - start + step - step.signum()) / step) as f64
        }
        (_, limit, _) => rounded(dtype, rounded(dtype, limit.to_f64() - start.to_f64()) / step.to_f64()).ceil(),
    };
    if count.is_nan() {
        bail!("a range cannot be made of NaN");
    }
    // The cast saturates, so a range that leads away from its limit is empty.
    let count = count as usize;
    check::size(dtype, &[count])?;
    let mut numbers = (0..count).map(|i| match (start, step) {
        (Number::Int(start), Number::Int(step)) => Number::Int(start + i as i128 * step),
        _ => Number::Float(start.to_f64() + rounded(dtype, i as f64 * step.to_f64())),
    });
    Ok(Tensor::from_numbers(dtype, [count], &mut numbers))
}

pub fn nonzero([x]: [&Tensor; 1]) -> Result<Tensor> {
    check::numeric(x)?;
    let (mask, strides) = (x.cast(DType::Bool), row_major_strides(x.shape()));
    let found: Vec<usize> = (0..).zip(mask.as_slice::<bool>()).filter(|(_, set)| **set).map(|(at, _)| at).collect();
    check::size(DType::I64, &[found.len(), x.rank()])?;
    let coordinates = found.iter().flat_map(|&position| {
        strides.iter().zip(x.shape()).map(move |(&stride, size)| (position / stride as usize % size) as i64)
    });
    Ok(Tensor::new([found.len(), x.rank()], coordinates.collect()))
}

pub fn unique([x]: [&Tensor; 1], index: DType) -> Result<Vec<Tensor>> {
    let [count] = check::dims(x, "the input")?;
    check::index_dtype(index)?;
    // Adding zero turns -0 into 0, so that equal floats have equal bytes. NaN equals nothing.
    let (keys, is_nan) = if x.dtype().is_float() {
        let keys = Tensor::from_numbers(x.dtype(), [count], &mut x.numbers().map(|x| Number::Float(x.to_f64() + 0.0)));
        (keys, x.numbers().map(|x| x.to_f64().is_nan()).collect())
    } else {
        (x.clone(), vec![false; count])
    };
    let width = x.dtype().size();
    let key = |i: usize| if width > 0 { &keys.bytes()[i * width..][..width] } else { keys.strings()[i].as_slice() };
    let (mut seen, mut firsts, mut indices) = (FxHashMap::default(), Vec::new(), Vec::new());
    for (i, is_nan) in is_nan.into_iter().enumerate() {
        let found = if is_nan { firsts.len() } else { *seen.entry(key(i)).or_insert(firsts.len()) };
        if found == firsts.len() {
            firsts.push(i);
        }
        indices.push(found as i64);
    }
    Ok(vec![x.gathered(&[firsts.len()], &firsts, 1), Tensor::from_i64s(index, [count], &indices)])
}
