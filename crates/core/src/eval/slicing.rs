//! Ops that cut a box out of a tensor, or put one into it.

use litesmith_ir::{Mirror, Result, ensure};
use litesmith_tensor::{Tensor, row_major_strides};

use super::check::{self, WithOptional};
use super::{Buffers, fast};

/// The part of `x` from `start` to `start + size` along one axis.
fn band(x: &Tensor, axis: usize, start: usize, size: usize) -> Tensor {
    let (mut origin, mut shape) = (vec![0; x.rank()], x.shape().to_vec());
    (origin[axis], shape[axis]) = (start, size);
    x.sliced(&origin, &shape)
}

pub fn split(([x, axis], sizes): WithOptional<2>, count: usize) -> Result<Vec<Tensor>> {
    let axis = check::axis(check::integer(axis, "the axis")?, x.rank())?;
    let total = x.shape()[axis];
    let mut sizes = match sizes {
        Some(sizes) => check::counted_integers(sizes, count, "the list of sizes")?,
        None => {
            let divides = count > 0 && total % count == 0 && count <= total.max(1 << 16);
            ensure!(divides, "cannot split an axis of size {total} into {count} equal parts");
            vec![(total / count) as i64; count]
        }
    };
    let sum = |sizes: &[i64]| sizes.iter().map(|&size| i128::from(size)).sum::<i128>();
    if let Some(open) = sizes.iter().position(|&size| size == -1) {
        sizes[open] = (total as i128 - sum(&sizes) - 1) as i64;
    }
    let fits = sizes.iter().all(|&size| size >= 0) && sum(&sizes) == total as i128;
    ensure!(fits, "cannot split an axis of size {total} into the sizes {sizes:?}");
    let mut end = 0;
    let part = |size: i64| {
        end += size as usize;
        band(x, axis, end - size as usize, size as usize)
    };
    Ok(sizes.into_iter().map(part).collect())
}

pub fn unpack([x]: [&Tensor; 1], axis: usize, count: usize) -> Result<Vec<Tensor>> {
    check::has_axis(axis, x.rank())?;
    ensure!(x.shape()[axis] == count, "cannot unpack {count} parts from axis {axis} of the shape {:?}", x.shape());
    let shape = [&x.shape()[..axis], &x.shape()[axis + 1..]].concat();
    Ok((0..count).map(|index| band(x, axis, index, 1).reshaped(shape.as_slice())).collect())
}

pub fn slice([x, begin, size]: [&Tensor; 3]) -> Result<Tensor> {
    let begin = check::counted_sizes(begin, x.rank(), "the start of a slice")?;
    let sizes = check::counted_integers(size, x.rank(), "the size of a slice")?;
    let mut shape = Vec::new();
    for ((&whole, &start), &size) in x.shape().iter().zip(&begin).zip(&sizes) {
        let fits = start <= whole && (-1..=(whole - start) as i64).contains(&size);
        ensure!(fits, "a slice of size {sizes:?} from {begin:?} does not fit the shape {:?}", x.shape());
        shape.push(if size == -1 { whole - start } else { size as usize });
    }
    Ok(if shape.contains(&0) { Tensor::zeros(x.dtype(), shape) } else { x.sliced(&begin, &shape) })
}

/// The first index and the length of a Python slice of `size` elements.
fn python_slice(size: usize, begin: Option<i64>, end: Option<i64>, step: i64) -> (usize, usize) {
    let size = size as i64;
    let (low, high) = if step > 0 { (0, size) } else { (-1, size - 1) };
    let resolve = |index: i64| if index < 0 { index + size } else { index }.clamp(low, high);
    let (from, to) = if step > 0 { (low, high) } else { (high, low) };
    let (first, stop) = (begin.map_or(from, resolve), end.map_or(to, resolve));
    let distance = ((stop - first) * step.signum()).max(0) as u64;
    (first.max(0) as usize, distance.div_ceil(step.unsigned_abs()) as usize)
}

pub fn strided_slice([x, begin, end, steps]: [&Tensor; 4], masks: [u64; 3]) -> Result<Tensor> {
    let begin = check::counted_integers(begin, x.rank(), "the start of a slice")?;
    let end = check::counted_integers(end, x.rank(), "the end of a slice")?;
    let steps = check::counted_integers(steps, x.rank(), "the strides of a slice")?;
    let (mut offset, mut shape, mut strides) = (0, Vec::new(), Vec::new());
    for (axis, (&size, stride)) in x.shape().iter().zip(row_major_strides(x.shape())).enumerate() {
        let [whole_begin, whole_end, shrinks] = masks.map(|mask| axis < 64 && mask >> axis & 1 == 1);
        ensure!(steps[axis] != 0, "the stride of a slice cannot be 0");
        let (begin, end) = ((!whole_begin).then_some(begin[axis]), (!whole_end).then_some(end[axis]));
        if shrinks {
            let index = begin.unwrap_or(0);
            let from_start = if (-(size as i64)..0).contains(&index) { index + size as i64 } else { index };
            offset += check::index(from_start, size)? * stride as usize;
        } else {
            let (first, length) = python_slice(size, begin, end, steps[axis]);
            offset += first.min(size.saturating_sub(1)) * stride as usize;
            shape.push(length);
            strides.push(if length > 1 { stride * steps[axis] as isize } else { 0 });
        }
    }
    Ok(x.strided(offset, &shape, &strides))
}

pub fn dynamic_update_slice([x, update, start]: [&Tensor; 3]) -> Result<Tensor> {
    check::same_dtype(x, update)?;
    let fits = x.rank() == update.rank() && x.shape().iter().zip(update.shape()).all(|(whole, part)| part <= whole);
    ensure!(fits, "an update of shape {:?} does not fit the shape {:?}", update.shape(), x.shape());
    let start = check::counted_integers(start, x.rank(), "the start of an update")?;
    if update.is_empty() {
        return Ok(x.clone());
    }
    let room = |axis: usize| x.shape()[axis] - update.shape()[axis];
    let mut origin: Vec<usize> = (0..x.rank()).map(|axis| start[axis].clamp(0, room(axis) as i64) as usize).collect();
    // The update grows to the whole, one axis at a time, by taking on its neighbours.
    let mut grown = update.clone();
    for axis in (0..x.rank()).rev().filter(|&axis| room(axis) > 0) {
        let (before, mut shape) = (origin[axis], grown.shape().to_vec());
        (origin[axis], shape[axis]) = (before + shape[axis], room(axis) - before);
        let tail = x.sliced(&origin, &shape);
        (origin[axis], shape[axis]) = (0, before);
        grown = Tensor::concat(&[&x.sliced(&origin, &shape), &grown, &tail], axis);
    }
    Ok(grown)
}

/// The amounts before and after each of `rank` axes.
fn margins(paddings: &Tensor, rank: usize) -> Result<Vec<[usize; 2]>> {
    Ok(check::counted_sizes(paddings, 2 * rank, "the padding")?.as_chunks().0.to_vec())
}

fn padded_shape(x: &Tensor, margins: &[[usize; 2]]) -> Result<Vec<usize>> {
    let grow = |(&size, &[before, after]): (&usize, &[usize; 2])| size.saturating_add(before + after);
    let shape: Vec<usize> = x.shape().iter().zip(margins).map(grow).collect();
    check::size(x.dtype(), &shape)?;
    Ok(shape)
}

fn padded(x: &Tensor, margins: &[[usize; 2]], filler: Option<&Tensor>, buffers: &mut Buffers) -> Result<Tensor> {
    let filler = filler.cloned().unwrap_or_else(|| Tensor::zeros(x.dtype(), []));
    check::same_dtype(x, &filler)?;
    ensure!(filler.len() == 1, "the value to pad with must be a scalar, but has the shape {:?}", filler.shape());
    let (filler, shape) = (filler.reshaped([]), padded_shape(x, margins)?);
    if let Some(values) = fast::floats(x) {
        let filler = filler.as_slice()[0];
        return Ok(buffers.tensor(&shape, &mut |out| litesmith_kernels::pad(values, x.shape(), margins, filler, out)));
    }
    if x.is_empty() {
        return Ok(filler.broadcast_to(&shape));
    }
    let mut grown = x.clone();
    for (axis, sides) in margins.iter().enumerate().rev().filter(|(_, sides)| **sides != [0, 0]) {
        let [before, after] = sides
            .map(|size| filler.broadcast_to(&[&grown.shape()[..axis], &[size], &grown.shape()[axis + 1..]].concat()));
        grown = Tensor::concat(&[&before, &grown, &after], axis);
    }
    Ok(grown)
}

pub fn pad(([x, paddings], filler): WithOptional<2>, buffers: &mut Buffers) -> Result<Tensor> {
    padded(x, &margins(paddings, x.rank())?, filler, buffers)
}

pub fn mirror_pad([x, paddings]: [&Tensor; 2], mode: Mirror) -> Result<Tensor> {
    let margins = margins(paddings, x.rank())?;
    padded_shape(x, &margins)?;
    let skipped = usize::from(mode == Mirror::Reflect);
    let mut grown = x.clone();
    for (axis, &[before, after]) in margins.iter().enumerate().filter(|(_, sides)| **sides != [0, 0]) {
        let size = x.shape()[axis];
        ensure!(before.max(after) + skipped <= size, "cannot mirror {} cells of {size}", before.max(after));
        let flipped = |start, length| {
            super::movement::reverse([&band(&grown, axis, start, length), &Tensor::scalar(axis as i64)])
        };
        grown = Tensor::concat(&[&flipped(skipped, before)?, &grown, &flipped(size - skipped - after, after)?], axis);
    }
    Ok(grown)
}

/// The block sizes, and the margins of all the axes of `x`.
fn blocks_and_margins(x: &Tensor, blocks: &Tensor, sides: &Tensor) -> Result<(Vec<usize>, Vec<[usize; 2]>)> {
    let blocks = check::sizes(blocks, "the block shape")?;
    ensure!(blocks.len() < x.rank() && !blocks.contains(&0), "blocks of {blocks:?} do not fit {:?}", x.shape());
    check::size(x.dtype(), &blocks)?;
    let mut all = [vec![[0, 0]], margins(sides, blocks.len())?].concat();
    all.resize(x.rank(), [0, 0]);
    Ok((blocks, all))
}

/// A quantized tensor is padded with its zero point, which the caller passes as a fourth operand.
pub fn space_to_batch(([x, blocks, paddings], filler): WithOptional<3>) -> Result<Tensor> {
    let (blocks, margins) = blocks_and_margins(x, blocks, paddings)?;
    let x = padded(x, &margins, filler, &mut Buffers::default())?;
    let (count, mut shape) = (blocks.len(), x.shape().to_vec());
    let mut split = vec![shape[0]];
    for (size, &block) in shape[1..].iter_mut().zip(&blocks) {
        ensure!(*size % block == 0, "blocks of {blocks:?} do not divide the padded shape {:?}", x.shape());
        *size /= block;
        split.extend([*size, block]);
    }
    split.push(shape[count + 1..].iter().product());
    check::size(x.dtype(), &split)?;
    shape[0] *= blocks.iter().product::<usize>();
    let order: Vec<usize> = (1..=count).map(|i| 2 * i).chain([0]).chain((0..=count).map(|i| 2 * i + 1)).collect();
    Ok(x.reshaped(split).permuted(&order).reshaped(shape))
}

pub fn batch_to_space([x, blocks, crops]: [&Tensor; 3]) -> Result<Tensor> {
    let (blocks, margins) = blocks_and_margins(x, blocks, crops)?;
    let (count, area, mut shape) = (blocks.len(), blocks.iter().product::<usize>(), x.shape().to_vec());
    ensure!(shape[0] % area == 0, "blocks of {blocks:?} do not divide a batch of {}", shape[0]);
    shape[0] /= area;
    let split = [&blocks, &shape[..=count], &[shape[count + 1..].iter().product()]].concat();
    check::size(x.dtype(), &split)?;
    shape[1..].iter_mut().zip(&blocks).for_each(|(size, block)| *size *= block);
    let pairs = (0..count).flat_map(|i| [count + 1 + i, i]);
    let order: Vec<usize> = [count].into_iter().chain(pairs).chain([2 * count + 1]).collect();
    let whole = x.reshaped(split).permuted(&order).reshaped(shape.as_slice());
    for (size, [before, after]) in shape.iter_mut().zip(&margins) {
        ensure!(before + after <= *size, "cannot crop {} cells of {size}", before + after);
        *size -= before + after;
    }
    Ok(whole.sliced(&margins.iter().map(|sides| sides[0]).collect::<Vec<_>>(), &shape))
}
