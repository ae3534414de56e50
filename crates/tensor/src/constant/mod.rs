//! Constants that are read as late as possible.

mod bands;
mod plan;
mod read;
#[cfg(test)]
mod tests;
mod transpose;
mod view;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use bands::split_rows;
use bytes::Bytes;
use rayon::prelude::*;

use crate::mapping::{note_read, pieces};
use crate::{DType, Tensor, element_count};

/// A constant's stored bytes are not what its file says they are.
#[derive(Clone, Debug, PartialEq)]
pub struct DataError(pub String);

impl fmt::Display for DataError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for DataError {}

/// A tensor that is not computed until somebody asks: a source, and the steps that are pending on it.
///
/// Constants are equal when their sources and steps are; stored bytes are compared by address. Steps panic on arguments
/// that do not fit the shape.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constant(Arc<Node>);

#[derive(Debug, PartialEq, Eq, Hash)]
struct Node {
    dtype: DType,
    shape: Vec<usize>,
    depth: usize,
    step: Step,
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Step {
    Tensor(Tensor),
    Stored(Stored),
    Packed(Stored),
    Hex(Stored),
    Splat(Tensor),
    Reshape(Constant),
    Permute(Constant, Vec<usize>),
    Slice(Constant, Vec<usize>),
    Concat(Vec<Constant>, usize),
    Scale { of: Constant, axis: usize, factors: Tensor },
    Cast(Constant),
    Round(Constant),
}

struct Stored {
    bytes: Bytes,
    /// The CRC-32C of the bytes, and what to call them if it fails.
    checksum: Option<(u32, String)>,
    checked: AtomicBool,
}

impl Stored {
    /// Joining two checksums takes a while, so only large sources are shared out among the cores.
    const CHECKSUM_PIECE: usize = 4 << 20;

    fn new(bytes: Bytes, checksum: Option<(u32, String)>) -> Stored {
        Stored { bytes, checksum, checked: AtomicBool::new(false) }
    }

    fn check(&self) -> Result<(), DataError> {
        let Some((expected, name)) = &self.checksum else { return Ok(()) };
        if !self.checked.load(Ordering::Relaxed) && self.crc() != *expected {
            return Err(DataError(format!("the checksum of {name} does not match, so the file is damaged")));
        }
        self.checked.store(true, Ordering::Relaxed);
        Ok(())
    }

    fn crc(&self) -> u32 {
        if self.bytes.len() < 2 * Self::CHECKSUM_PIECE {
            return crc32c::crc32c(&self.bytes);
        }
        let pieces = self.bytes.par_chunks(Self::CHECKSUM_PIECE).map(|piece| {
            note_read(piece.len());
            (crc32c::crc32c(piece), piece.len())
        });
        let join = |first: (u32, usize), next: (u32, usize)| {
            (crc32c::crc32c_combine(first.0, next.0, next.1), first.1 + next.1)
        };
        pieces.reduce_with(join).unwrap_or_default().0
    }
}

impl PartialEq for Stored {
    fn eq(&self, other: &Stored) -> bool {
        std::ptr::eq(&*self.bytes, &*other.bytes)
    }
}

impl Eq for Stored {}

impl Hash for Stored {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.bytes.as_ptr().hash(state);
    }
}

impl fmt::Debug for Stored {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} bytes", self.bytes.len())
    }
}

impl From<Tensor> for Constant {
    fn from(tensor: Tensor) -> Constant {
        Constant::new(tensor.dtype(), tensor.shape().to_vec(), 0, Step::Tensor(tensor))
    }
}

impl Constant {
    fn new(dtype: DType, shape: Vec<usize>, depth: usize, step: Step) -> Constant {
        Constant(Arc::new(Node { dtype, shape, depth, step }))
    }

    fn then(&self, shape: Vec<usize>, step: Step) -> Constant {
        match self.splat_value() {
            Some(value) if !matches!(step, Step::Scale { .. }) => Constant::splat(value, shape),
            _ => Constant::new(self.dtype(), shape, self.depth() + 1, step),
        }
    }

    /// Little-endian bytes of any alignment, usually part of a mapped file. `checksum` is their CRC-32C, with the words
    /// for them in an error. `None` if they do not fill the shape exactly.
    pub fn stored(dtype: DType, shape: Vec<usize>, bytes: Bytes, checksum: Option<(u32, String)>) -> Option<Constant> {
        let fits = dtype.is_numeric() && element_count(&shape)?.checked_mul(dtype.size())? == bytes.len();
        fits.then(|| Constant::new(dtype, shape, 0, Step::Stored(Stored::new(bytes, checksum))))
    }

    /// Integers narrower than a byte, stored side by side with the first in the low bits. `None` if they do not fill
    /// the shape exactly.
    pub fn packed(dtype: DType, shape: Vec<usize>, bytes: Bytes) -> Option<Constant> {
        let bits = element_count(&shape)?.checked_mul(dtype.bits())?;
        let fits = matches!(dtype.bits(), 2 | 4) && bits.div_ceil(8) == bytes.len();
        fits.then(|| Constant::new(dtype, shape, 0, Step::Packed(Stored::new(bytes, None))))
    }

    /// Little-endian bytes, each as two hexadecimal digits. `None` unless they are such and fill the shape exactly,
    /// and the type has 8 to 64 bits.
    pub fn hex(dtype: DType, shape: Vec<usize>, digits: Bytes) -> Option<Constant> {
        let is_plain = dtype.is_numeric() && dtype != DType::Bool && (8..=64).contains(&dtype.bits());
        let is_hex = |piece: &[u8]| piece.iter().fold(true, |all, digit| all & digit.is_ascii_hexdigit());
        let fits = is_plain && element_count(&shape)?.checked_mul(2 * dtype.size())? == digits.len();
        (fits && pieces(&digits).all(is_hex))
            .then(|| Constant::new(dtype, shape, 0, Step::Hex(Stored::new(digits, None))))
    }

    /// The one element of `value`, repeated.
    pub fn splat(value: &Tensor, shape: impl Into<Vec<usize>>) -> Constant {
        Constant::new(value.dtype(), shape.into(), 0, Step::Splat(value.reshaped([])))
    }

    pub fn dtype(&self) -> DType {
        self.0.dtype
    }

    pub fn shape(&self) -> &[usize] {
        &self.0.shape
    }

    pub fn len(&self) -> usize {
        element_count(self.shape()).unwrap_or(usize::MAX)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The length of the longest chain of pending steps.
    pub fn depth(&self) -> usize {
        self.0.depth
    }

    /// The values, if they are in memory already.
    pub fn as_tensor(&self) -> Option<&Tensor> {
        if let Step::Tensor(tensor) = &self.0.step { Some(tensor) } else { None }
    }

    /// The scalar, if this was made by [`Constant::splat`].
    pub fn splat_value(&self) -> Option<&Tensor> {
        if let Step::Splat(value) = &self.0.step { Some(value) } else { None }
    }

    pub fn reshaped(&self, shape: impl Into<Vec<usize>>) -> Constant {
        let shape = shape.into();
        assert_eq!(element_count(&shape), element_count(self.shape()));
        match &self.0.step {
            _ if shape == self.shape() => self.clone(),
            Step::Tensor(tensor) => tensor.reshaped(shape).into(),
            Step::Reshape(inner) => inner.reshaped(shape),
            _ => self.then(shape, Step::Reshape(self.clone())),
        }
    }

    /// Axis `i` of the result is axis `permutation[i]` of this constant.
    pub fn permuted(&self, permutation: &[usize]) -> Constant {
        let shape: Vec<usize> = permutation.iter().map(|&axis| self.shape()[axis]).collect();
        match &self.0.step {
            Step::Permute(inner, first) => inner.permuted(&permutation.iter().map(|&i| first[i]).collect::<Vec<_>>()),
            _ if permutation.iter().filter(|&&axis| self.shape()[axis] != 1).is_sorted() => self.reshaped(shape),
            _ => self.then(shape, Step::Permute(self.clone(), permutation.to_vec())),
        }
    }

    pub fn sliced(&self, start: &[usize], shape: &[usize]) -> Constant {
        if shape == self.shape() {
            self.clone()
        } else {
            self.then(shape.to_vec(), Step::Slice(self.clone(), start.to_vec()))
        }
    }

    pub fn concat(parts: &[Constant], axis: usize) -> Constant {
        let mut shape = parts[0].shape().to_vec();
        shape[axis] = parts.iter().map(|part| part.shape()[axis]).sum();
        let depth = parts.iter().map(Constant::depth).max().unwrap_or(0) + 1;
        Constant::new(parts[0].dtype(), shape, depth, Step::Concat(parts.to_vec(), axis))
    }

    /// Multiplies a float32 constant by one factor for each index along `axis`.
    pub fn scaled(&self, axis: usize, factors: &[f32]) -> Constant {
        assert_eq!((self.dtype(), self.shape()[axis]), (DType::F32, factors.len()));
        self.then(self.shape().to_vec(), Step::Scale { of: self.clone(), axis, factors: Tensor::vector(factors) })
    }

    /// A float32 constant as the nearest integers of a signed type of at most eight bits. Ties go to the even one.
    pub fn rounded(&self, to: DType) -> Constant {
        assert!(self.dtype() == DType::F32 && to.is_signed_integer() && to.bits() <= 8);
        Constant::new(to, self.shape().to_vec(), self.depth() + 1, Step::Round(self.clone()))
    }

    pub fn cast(&self, to: DType) -> Constant {
        match self.splat_value() {
            _ if to == self.dtype() => self.clone(),
            Some(value) => Constant::splat(&value.cast(to), self.shape()),
            None => Constant::new(to, self.shape().to_vec(), self.depth() + 1, Step::Cast(self.clone())),
        }
    }
}
