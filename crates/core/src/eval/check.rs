//! Reading operands, and refusing those that make no sense.

use litesmith_ir::{Result, bail, ensure, error};
use litesmith_tensor::{DType, Number, Tensor};

/// The most that one tensor may take. A larger one is a damaged shape far more often than it is meant.
const MAX_BYTES: usize = 1 << 33;

/// Required operands, and the optional one that may follow them.
pub type WithOptional<'a, const N: usize> = ([&'a Tensor; N], Option<&'a Tensor>);

pub fn exactly<'a, const N: usize>(inputs: &[&'a Tensor]) -> Result<[&'a Tensor; N]> {
    inputs.try_into().map_err(|_| error!("this op takes {N} operands, but has {}", inputs.len()))
}

pub fn with_optional<'a, const N: usize>(inputs: &[&'a Tensor]) -> Result<WithOptional<'a, N>> {
    match inputs.split_last() {
        Some((last, required)) if required.len() == N => Ok((exactly(required)?, Some(last))),
        _ => Ok((exactly(inputs)?, None)),
    }
}

/// Refuses a shape that is too large. Axes of size 0 count as 1, so that no product of sizes can overflow afterwards.
pub fn size(dtype: DType, shape: &[usize]) -> Result<()> {
    let width = if dtype.is_numeric() { dtype.size() } else { size_of::<Vec<u8>>() };
    let bytes = shape.iter().try_fold(width, |bytes, &size| bytes.checked_mul(size.max(1)));
    let limit = if shape.contains(&0) { isize::MAX as usize } else { MAX_BYTES };
    ensure!(bytes.is_some_and(|bytes| bytes <= limit), "a tensor of {dtype}{shape:?} is too large to compute");
    Ok(())
}

pub fn numeric(x: &Tensor) -> Result<()> {
    ensure!(x.dtype().is_numeric(), "this op takes numbers, not {}", x.dtype());
    Ok(())
}

/// Numbers that have an order.
pub fn real(x: &Tensor) -> Result<()> {
    ensure!(x.dtype().is_numeric() && !x.dtype().is_complex(), "this op takes real numbers, not {}", x.dtype());
    Ok(())
}

pub fn float(x: &Tensor) -> Result<()> {
    ensure!(x.dtype().is_float(), "this op takes floats, not {}", x.dtype());
    Ok(())
}

pub fn same_dtype(a: &Tensor, b: &Tensor) -> Result<()> {
    ensure!(a.dtype() == b.dtype(), "the operands must have one dtype, but are {} and {}", a.dtype(), b.dtype());
    Ok(())
}

pub fn index_dtype(dtype: DType) -> Result<()> {
    ensure!(dtype.is_integer(), "indices must be integers, not {dtype}");
    Ok(())
}

/// The sizes of a tensor that must have `N` axes.
pub fn dims<const N: usize>(x: &Tensor, what: &str) -> Result<[usize; N]> {
    x.shape().try_into().map_err(|_| error!("{what} must have rank {N}, but has the shape {:?}", x.shape()))
}

/// The sizes before the last axis, and the last.
pub fn split_last(x: &Tensor) -> Result<(&[usize], usize)> {
    let (&last, leading) = x.shape().split_last().ok_or_else(|| error!("this op needs an axis, but got a scalar"))?;
    Ok((leading, last))
}

pub fn integers(x: &Tensor, what: &str) -> Result<Vec<i64>> {
    ensure!(x.dtype().is_integer(), "{what} must be integers, not {}", x.dtype());
    Ok(x.to_i64s())
}

/// Integers, of which there must be `count`.
pub fn counted_integers(x: &Tensor, count: usize, what: &str) -> Result<Vec<i64>> {
    ensure!(x.len() == count, "{what} must have {count} entries, but has the shape {:?}", x.shape());
    integers(x, what)
}

pub fn integer(x: &Tensor, what: &str) -> Result<i64> {
    Ok(counted_integers(x, 1, what)?[0])
}

pub fn number(x: &Tensor, what: &str) -> Result<Number> {
    match x.numbers().next() {
        Some(number) if x.len() == 1 => Ok(number),
        _ => bail!("{what} must be one number, but is {}{:?}", x.dtype(), x.shape()),
    }
}

pub fn nonnegative(value: i64, what: &str) -> Result<usize> {
    value.try_into().map_err(|_| error!("{what} cannot be negative, but is {value}"))
}

pub fn count(x: &Tensor, what: &str) -> Result<usize> {
    nonnegative(integer(x, what)?, what)
}

pub fn sizes(x: &Tensor, what: &str) -> Result<Vec<usize>> {
    let values = integers(x, what)?;
    ensure!(values.iter().all(|&size| size >= 0), "{what} cannot be negative, but is {values:?}");
    Ok(values.into_iter().map(|size| size as usize).collect())
}

/// Sizes, of which there must be `count`.
pub fn counted_sizes(x: &Tensor, count: usize, what: &str) -> Result<Vec<usize>> {
    counted_integers(x, count, what)?;
    sizes(x, what)
}

/// Resolves an axis that may count from the end.
pub fn axis(axis: i64, rank: usize) -> Result<usize> {
    let resolved = if axis < 0 { axis + rank as i64 } else { axis };
    ensure!((0..rank as i64).contains(&resolved), "the axis {axis} is out of range for rank {rank}");
    Ok(resolved as usize)
}

pub fn has_axis(axis: usize, rank: usize) -> Result<()> {
    ensure!(axis < rank, "the axis {axis} is out of range for rank {rank}");
    Ok(())
}

/// For each axis of a tensor, whether `axes` names it.
pub fn axis_set(axes: &[i64], rank: usize) -> Result<Vec<bool>> {
    let mut named = vec![false; rank];
    for &entry in axes {
        named[axis(entry, rank)?] = true;
    }
    Ok(named)
}

pub fn index(index: i64, size: usize) -> Result<usize> {
    ensure!((0..size as i64).contains(&index), "the index {index} is out of range for an axis of size {size}");
    Ok(index as usize)
}

/// The shape that NumPy gives to an elementwise result.
pub fn broadcast(a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    let (longer, shorter) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = longer.to_vec();
    for (size, &other) in shape.iter_mut().rev().zip(shorter.iter().rev()) {
        ensure!(*size == other || *size == 1 || other == 1, "the shapes {a:?} and {b:?} do not broadcast");
        if *size == 1 {
            *size = other;
        }
    }
    Ok(shape)
}

/// The element counts before, along and after an axis.
pub fn around(shape: &[usize], axis: usize) -> [usize; 3] {
    [shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()]
}
