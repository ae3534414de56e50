//! Moving elements without looking at them.

use crate::{Complex32, Complex64, DType, Scalar, Tensor};

/// The product of the dimensions, unless it overflows.
pub fn element_count(shape: &[usize]) -> Option<usize> {
    if shape.contains(&0) {
        return Some(0);
    }
    shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size))
}

pub fn row_major_strides(shape: &[usize]) -> Vec<isize> {
    let mut strides = vec![1isize; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis].wrapping_mul(shape[axis] as isize);
    }
    strides
}

/// Evaluates `$body` with `$view` giving a tensor's elements as a slice of some type of their width.
macro_rules! rearranged {
    ($dtype:expr, $shape:expr, $view:ident => $body:expr) => {{
        macro_rules! as_type {
            ($T:ty) => {{
                let $view = Tensor::as_slice::<$T>;
                built($dtype, $shape, $body)
            }};
        }
        match ($dtype, $dtype.size()) {
            (DType::Bool, _) => as_type!(bool),
            (DType::F32, _) => as_type!(f32),
            (DType::C64, _) => as_type!(Complex32),
            (_, 1) => as_type!(u8),
            (_, 2) => as_type!(u16),
            (_, 4) => as_type!(u32),
            (_, 8) => as_type!(u64),
            (_, 16) => as_type!(Complex64),
            _ => {
                let $view = Tensor::strings;
                Tensor::from_strings($shape, $body)
            }
        }
    }};
}

fn built<T: Scalar>(dtype: DType, shape: &[usize], values: Vec<T>) -> Tensor {
    Tensor::new(shape, values).retyped(dtype)
}

impl Tensor {
    /// The tensor whose element at `index` is this one's at the flat position `offset + index · strides`.
    pub fn strided(&self, offset: usize, shape: &[usize], strides: &[isize]) -> Tensor {
        rearranged!(self.dtype(), shape, view => copy_strided(view(self), offset, shape, strides))
    }

    /// Joins the runs of `run` elements that start at each of the flat positions `starts`.
    pub fn gathered(&self, shape: &[usize], starts: &[usize], run: usize) -> Tensor {
        rearranged!(self.dtype(), shape, view => copy_runs(view(self), starts, run))
    }

    /// Axis `i` of the result is axis `permutation[i]` of this tensor.
    pub fn permuted(&self, permutation: &[usize]) -> Tensor {
        let strides = row_major_strides(self.shape());
        let (shape, strides): (Vec<_>, Vec<_>) = permutation.iter().map(|&i| (self.shape()[i], strides[i])).unzip();
        self.strided(0, &shape, &strides)
    }

    pub fn sliced(&self, start: &[usize], shape: &[usize]) -> Tensor {
        let strides = row_major_strides(self.shape());
        let offset = start.iter().zip(&strides).map(|(&index, &stride)| index * stride as usize).sum();
        self.strided(offset, shape, &strides)
    }

    pub fn broadcast_to(&self, shape: &[usize]) -> Tensor {
        let mut strides = vec![0; shape.len() - self.rank()];
        let own = self.shape().iter().zip(row_major_strides(self.shape()));
        strides.extend(own.map(|(&size, stride)| if size == 1 { 0 } else { stride }));
        self.strided(0, shape, &strides)
    }

    pub fn concat(parts: &[&Tensor], axis: usize) -> Tensor {
        let mut shape = parts[0].shape().to_vec();
        shape[axis] = parts.iter().map(|part| part.shape()[axis]).sum();
        let rows = shape[..axis].iter().product();
        rearranged!(parts[0].dtype(), shape.as_slice(), view => {
            interleave(&parts.iter().map(|part| view(part)).collect::<Vec<_>>(), rows)
        })
    }
}

fn copy_runs<T: Clone>(source: &[T], starts: &[usize], run: usize) -> Vec<T> {
    let mut result = Vec::with_capacity(starts.len() * run);
    starts.iter().for_each(|&start| result.extend_from_slice(&source[start..start + run]));
    result
}

fn interleave<T: Clone>(parts: &[&[T]], rows: usize) -> Vec<T> {
    let mut result = Vec::with_capacity(parts.iter().map(|part| part.len()).sum());
    for row in 0..rows {
        for part in parts {
            let width = part.len() / rows;
            result.extend_from_slice(&part[row * width..][..width]);
        }
    }
    result
}

/// The axes as `(size, stride)`, without those of size 1, and with neighbours joined where they are contiguous.
fn merged_axes(shape: &[usize], strides: &[isize]) -> Vec<(usize, isize)> {
    let mut axes: Vec<(usize, isize)> = Vec::new();
    for (&size, &stride) in shape.iter().zip(strides).filter(|(size, _)| **size != 1) {
        match axes.last_mut() {
            Some(outer) if outer.1 == stride.wrapping_mul(size as isize) => *outer = (outer.0 * size, stride),
            _ => axes.push((size, stride)),
        }
    }
    axes
}

fn copy_strided<T: Clone>(source: &[T], offset: usize, shape: &[usize], strides: &[isize]) -> Vec<T> {
    let count = element_count(shape).expect("the shape fits in memory");
    let mut result = Vec::with_capacity(count);
    if count == 0 {
        return result;
    }
    let mut outer = merged_axes(shape, strides);
    let (run, step) = outer.pop().unwrap_or((1, 1));
    let mut index = vec![0; outer.len()];
    let mut position = offset as isize;
    while result.len() < count {
        if step == 1 {
            result.extend_from_slice(&source[position as usize..][..run]);
        } else {
            result.extend((0..run as isize).map(|i| source[(position + i * step) as usize].clone()));
        }
        for (index, &(size, stride)) in index.iter_mut().zip(&outer).rev() {
            *index += 1;
            position += stride;
            if *index < size {
                break;
            }
            *index = 0;
            position -= stride * size as isize;
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn elements_move_as_in_numpy() {
        let x = Tensor::new([2, 3], vec![0, 1, 2, 3, 4, 5]);
        assert_eq!(x.permuted(&[1, 0]), Tensor::new([3, 2], vec![0, 3, 1, 4, 2, 5]));
        assert_eq!(x.sliced(&[0, 1], &[2, 2]), Tensor::new([2, 2], vec![1, 2, 4, 5]));
        let column = x.sliced(&[0, 2], &[2, 1]);
        assert_eq!(column.broadcast_to(&[1, 2, 2]), Tensor::new([1, 2, 2], vec![2, 2, 5, 5]));
        assert_eq!(Tensor::concat(&[&column, &x], 1), Tensor::new([2, 4], vec![2, 0, 1, 2, 5, 3, 4, 5]));
    }
}
