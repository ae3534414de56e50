//! Reading a constant: whole, or a few elements.

use super::plan::{Plan, decode_hex, rounded, unpacked};
use super::{Constant, DataError, Step};
use crate::{DType, Tensor, mapping, row_major_strides};

/// The most that a constant of one repeated value may take in memory. In bands it may be larger.
const MAX_REPEATED_BYTES: usize = 256 << 20;
/// What a few elements can make resident, where the system keeps files in large pages.
const SAMPLED_BYTES: usize = 1 << 20;

impl Constant {
    /// Reads the source, checks it, and runs the pending steps.
    pub fn values(&self) -> Result<Tensor, DataError> {
        if let Some(tensor) = self.as_tensor() {
            return Ok(tensor.clone());
        }
        if self.is_empty() {
            return Ok(Tensor::zeros(self.dtype(), self.shape()));
        }
        let width = if self.dtype().is_numeric() { self.dtype().size() } else { size_of::<Vec<u8>>() };
        if self.len().saturating_mul(width) > MAX_REPEATED_BYTES && self.is_repetition() {
            let shape = self.shape();
            return Err(DataError(format!(
                "a constant of shape {shape:?} repeats one value past the limit of 256 MiB"
            )));
        }
        if !self.dtype().is_numeric() {
            return self.step_by_step();
        }
        Ok(Plan::new(self)?.to_tensor(self.dtype(), self.shape()))
    }

    /// A few elements, read without any check. Constants with equal contents have equal samples.
    pub fn sample(&self) -> Vec<Tensor> {
        let positions = if self.is_empty() { Vec::new() } else { vec![0, self.len() / 2, self.len() - 1] };
        mapping::note_read(SAMPLED_BYTES);
        positions.into_iter().map(|position| self.element(position)).collect()
    }

    /// The scalar at a row-major position.
    fn element(&self, position: usize) -> Tensor {
        let (dtype, shape) = (self.dtype(), self.shape());
        let scalar = |bytes: &[u8]| Tensor::from_bytes(dtype, [], bytes).expect("these are one element's bytes");
        let strides = row_major_strides(shape);
        let mut index: Vec<_> =
            shape.iter().zip(strides).map(|(size, stride)| position / stride as usize % size).collect();
        match &self.0.step {
            Step::Tensor(tensor) => tensor.strided(position, &[], &[]),
            Step::Stored(stored) => scalar(&stored.bytes[position * dtype.size()..][..dtype.size()]),
            Step::Packed(stored) => scalar(&[unpacked(&stored.bytes, dtype, position)]),
            Step::Hex(stored) => {
                let mut bytes = vec![0; dtype.size()];
                decode_hex(&stored.bytes[2 * position * dtype.size()..], &mut bytes);
                scalar(&bytes)
            }
            Step::Splat(value) => value.clone(),
            Step::Reshape(of) => of.element(position),
            Step::Permute(of, permutation) => {
                let mut inner = index.clone();
                permutation.iter().zip(index).for_each(|(&axis, at)| inner[axis] = at);
                of.element_at(&inner)
            }
            Step::Slice(of, start) => of.element_at(&index.iter().zip(start).map(|(a, b)| a + b).collect::<Vec<_>>()),
            Step::Concat(parts, axis) => {
                let mut part = 0;
                while index[*axis] >= parts[part].shape()[*axis] {
                    index[*axis] -= parts[part].shape()[*axis];
                    part += 1;
                }
                parts[part].element_at(&index)
            }
            Step::Scale { of, axis, factors } => {
                of.element(position).map(|value: f32| value * factors.as_slice::<f32>()[index[*axis]])
            }
            Step::Cast(of) => of.element(position).cast(dtype),
            Step::Round(of) => scalar(&[rounded(dtype)(of.element(position).as_slice()[0])]),
        }
    }

    fn element_at(&self, index: &[usize]) -> Tensor {
        self.element(index.iter().zip(self.shape()).fold(0, |position, (at, size)| position * size + at))
    }

    /// Runs the last step on whole tensors. Strings need this, and so do the steps that have no plan.
    pub(super) fn step_by_step(&self) -> Result<Tensor, DataError> {
        let shape = self.shape();
        Ok(match &self.0.step {
            Step::Stored(stored) if self.dtype() == DType::Bool => {
                stored.check()?;
                Tensor::from_bytes(self.dtype(), shape, &stored.bytes).expect("the length was checked")
            }
            Step::Splat(value) => value.broadcast_to(shape),
            Step::Reshape(of) => of.values()?.reshaped(shape),
            Step::Permute(of, permutation) => of.values()?.permuted(permutation),
            Step::Slice(of, start) => of.values()?.sliced(start, shape),
            Step::Concat(parts, axis) => {
                let parts = parts.iter().map(Constant::values).collect::<Result<Vec<_>, _>>()?;
                Tensor::concat(&parts.iter().collect::<Vec<_>>(), *axis)
            }
            _ => Plan::new(self)?.to_tensor(self.dtype(), shape),
        })
    }

    /// Whether the constant comes from one value that a file may give any shape.
    pub fn is_repetition(&self) -> bool {
        match &self.0.step {
            Step::Splat(_) => true,
            Step::Tensor(_) | Step::Stored(_) | Step::Packed(_) | Step::Hex(_) => false,
            Step::Reshape(of)
            | Step::Permute(of, _)
            | Step::Slice(of, _)
            | Step::Scale { of, .. }
            | Step::Cast(of)
            | Step::Round(of) => of.is_repetition(),
            Step::Concat(parts, _) => parts.iter().max_by_key(|part| part.len()).is_some_and(Constant::is_repetition),
        }
    }
}
