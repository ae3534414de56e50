//! Ops that rearrange, repeat or join whole tensors.

use litesmith_ir::{Result, bail, ensure, error};
use litesmith_tensor::{Tensor, element_count, row_major_strides};

use super::check;
use super::elementwise::spread;

pub fn shape([x]: [&Tensor; 1]) -> Result<Tensor> {
    let sizes: Option<Vec<i32>> = x.shape().iter().map(|&size| size.try_into().ok()).collect();
    Ok(Tensor::vector(sizes.ok_or_else(|| error!("the shape {:?} does not fit int32", x.shape()))?))
}

pub fn reshape([x, shape]: [&Tensor; 2]) -> Result<Tensor> {
    let wanted = check::integers(shape, "a shape")?;
    let misfit = || error!("cannot reshape {:?} to {wanted:?}", x.shape());
    let open = wanted.iter().position(|&size| size == -1);
    let sizes = wanted.iter().enumerate().map(|(i, &size)| if Some(i) == open { Ok(1) } else { size.try_into() });
    let mut sizes = sizes.collect::<Result<Vec<usize>, _>>().map_err(|_| misfit())?;
    check::size(x.dtype(), &sizes).map_err(|_| misfit())?;
    if let Some(open) = open {
        // As in TensorFlow, empty axes on both sides cancel.
        let cancels = sizes.contains(&0);
        let product = |shape: &[usize]| shape.iter().filter(|&&size| size != 0 || !cancels).product::<usize>();
        sizes[open] = product(x.shape()) / product(&sizes);
    }
    if element_count(&sizes) == Some(x.len()) { Ok(x.reshaped(sizes)) } else { Err(misfit()) }
}

fn with_new_axis(x: &Tensor, axis: usize) -> Tensor {
    x.reshaped([&x.shape()[..axis], &[1], &x.shape()[axis..]].concat())
}

pub fn expand_dims([x, axis]: [&Tensor; 2]) -> Result<Tensor> {
    Ok(with_new_axis(x, check::axis(check::integer(axis, "the axis")?, x.rank() + 1)?))
}

pub fn squeeze([x]: [&Tensor; 1], axes: &[i64]) -> Result<Tensor> {
    let mut shape = Vec::new();
    for (&size, named) in x.shape().iter().zip(check::axis_set(axes, x.rank())?) {
        ensure!(size == 1 || !named, "cannot squeeze the axes {axes:?} of the shape {:?}", x.shape());
        if size != 1 || !(named || axes.is_empty()) {
            shape.push(size);
        }
    }
    Ok(x.reshaped(shape))
}

pub fn transpose([x, permutation]: [&Tensor; 2]) -> Result<Tensor> {
    let axes = check::counted_integers(permutation, x.rank(), "the permutation")?;
    ensure!(!check::axis_set(&axes, x.rank())?.contains(&false), "{axes:?} is not a permutation");
    let axes = axes.iter().map(|&axis| check::axis(axis, x.rank())).collect::<Result<Vec<_>>>()?;
    Ok(x.permuted(&axes))
}

pub fn broadcast_to([x, shape]: [&Tensor; 2]) -> Result<Tensor> {
    let shape = check::sizes(shape, "a shape")?;
    let fits = check::broadcast(x.shape(), &shape).is_ok_and(|both| both == shape);
    ensure!(fits, "cannot broadcast {:?} to {shape:?}", x.shape());
    check::size(x.dtype(), &shape)?;
    Ok(spread(x, &shape))
}

pub fn concat(parts: &[&Tensor], axis: usize) -> Result<Tensor> {
    let [first, rest @ ..] = parts else { bail!("there is nothing to join") };
    check::has_axis(axis, first.rank())?;
    let mut shape = first.shape().to_vec();
    for part in rest {
        check::same_dtype(first, part)?;
        let agree = |i: usize| i == axis || part.shape()[i] == first.shape()[i];
        let fits = part.rank() == first.rank() && (0..first.rank()).all(agree);
        ensure!(fits, "cannot join the shapes {:?} and {:?} along axis {axis}", first.shape(), part.shape());
        shape[axis] = shape[axis].saturating_add(part.shape()[axis]);
    }
    check::size(first.dtype(), &shape)?;
    Ok(if shape.contains(&0) { Tensor::zeros(first.dtype(), shape) } else { Tensor::concat(parts, axis) })
}

pub fn pack(parts: &[&Tensor], axis: usize) -> Result<Tensor> {
    parts.iter().try_for_each(|part| check::has_axis(axis, part.rank() + 1))?;
    let parts: Vec<Tensor> = parts.iter().map(|part| with_new_axis(part, axis)).collect();
    concat(&parts.iter().collect::<Vec<_>>(), axis)
}

pub fn tile([x, multiples]: [&Tensor; 2]) -> Result<Tensor> {
    let multiples = check::counted_sizes(multiples, x.rank(), "the multiples")?;
    let repeated: Vec<usize> = multiples.iter().zip(x.shape()).flat_map(|(&times, &size)| [times, size]).collect();
    check::size(x.dtype(), &repeated)?;
    let strides: Vec<isize> = row_major_strides(x.shape()).into_iter().flat_map(|stride| [0, stride]).collect();
    let shape: Vec<usize> = repeated.chunks(2).map(|pair| pair[0] * pair[1]).collect();
    Ok(x.strided(0, &repeated, &strides).reshaped(shape))
}

pub fn reverse([x, axes]: [&Tensor; 2]) -> Result<Tensor> {
    let named = check::axis_set(&check::integers(axes, "the axes")?, x.rank())?;
    let (mut offset, mut strides) = (0, row_major_strides(x.shape()));
    for axis in (0..x.rank()).filter(|&axis| named[axis]) {
        offset += x.shape()[axis].saturating_sub(1) * strides[axis] as usize;
        strides[axis] = -strides[axis];
    }
    Ok(x.strided(offset, x.shape(), &strides))
}

pub fn space_to_depth([x]: [&Tensor; 1], block: usize) -> Result<Tensor> {
    let [n, h, w, c] = check::dims(x, "the input")?;
    ensure!(block > 0 && h % block == 0 && w % block == 0, "blocks of {block} do not divide {h} by {w} cells");
    let split = [n, h / block, block, w / block, block, c];
    check::size(x.dtype(), &split)?;
    Ok(x.reshaped(split).permuted(&[0, 1, 3, 2, 4, 5]).reshaped([n, h / block, w / block, block * block * c]))
}

pub fn depth_to_space([x]: [&Tensor; 1], block: usize) -> Result<Tensor> {
    let [n, h, w, c] = check::dims(x, "the input")?;
    let area = block.saturating_mul(block);
    ensure!(block > 0 && c % area == 0, "blocks of {block} by {block} do not divide {c} channels");
    let split = [n, h, w, block, block, c / area];
    check::size(x.dtype(), &split)?;
    Ok(x.reshaped(split).permuted(&[0, 1, 3, 2, 4, 5]).reshaped([n, h * block, w * block, c / area]))
}
