use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use half::f16;
use half::slice::HalfFloatSliceExt;

use crate::{DType, Number, Scalar, element_count, with_scalar};

/// A dense, row-major array in memory. Clones share their elements.
///
/// Methods panic on a wrong type, axis or element count, so callers check what comes from a file first.
/// Equality is bit for bit.
#[derive(Clone)]
pub struct Tensor {
    dtype: DType,
    shape: Vec<usize>,
    elements: Elements,
}

#[derive(Clone)]
enum Elements {
    Numbers(Arc<dyn Buffer>),
    Strings(Arc<Vec<Vec<u8>>>),
}

/// A vector of any scalar, so that a kernel's result becomes a tensor without a copy.
trait Buffer: Send + Sync {
    fn bytes(&self) -> &[u8];
    fn as_any_mut(&mut self) -> &mut dyn std::any::Any;
}

impl<T: Scalar> Buffer for Vec<T> {
    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self)
    }

    fn as_any_mut(&mut self) -> &mut dyn std::any::Any {
        self
    }
}

impl Tensor {
    pub fn new<T: Scalar>(shape: impl Into<Vec<usize>>, values: Vec<T>) -> Tensor {
        Tensor::checked(T::DTYPE, shape.into(), values.len(), Elements::Numbers(Arc::new(values)))
    }

    pub fn scalar<T: Scalar>(value: T) -> Tensor {
        Tensor::new([], vec![value])
    }

    pub fn vector<T: Scalar>(values: impl Into<Vec<T>>) -> Tensor {
        let values = values.into();
        Tensor::new([values.len()], values)
    }

    pub fn from_strings(shape: impl Into<Vec<usize>>, values: Vec<Vec<u8>>) -> Tensor {
        Tensor::checked(DType::String, shape.into(), values.len(), Elements::Strings(Arc::new(values)))
    }

    fn checked(dtype: DType, shape: Vec<usize>, count: usize, elements: Elements) -> Tensor {
        assert_eq!(element_count(&shape), Some(count), "the elements do not fill the shape {shape:?}");
        Tensor { dtype, shape, elements }
    }

    /// Copies little-endian bytes of any alignment. `None` if they do not fill the shape exactly.
    pub fn from_bytes(dtype: DType, shape: impl Into<Vec<usize>>, bytes: &[u8]) -> Option<Tensor> {
        let shape = shape.into();
        if element_count(&shape)?.checked_mul(dtype.size())? != bytes.len() {
            return None;
        }
        dtype.is_numeric().then(|| Tensor::filled(dtype, &shape, |out| out.copy_from_slice(bytes)))
    }

    /// A numeric tensor whose bytes `fill` writes.
    pub(crate) fn filled(dtype: DType, shape: &[usize], fill: impl FnOnce(&mut [u8])) -> Tensor {
        fn of<T: Scalar + bytemuck::Pod>(shape: &[usize], fill: impl FnOnce(&mut [u8])) -> Tensor {
            let mut values = bytemuck::zeroed_vec::<T>(element_count(shape).expect("the shape fits in memory"));
            fill(bytemuck::cast_slice_mut(&mut values));
            Tensor::new(shape, values)
        }
        let tensor = match (dtype, dtype.size()) {
            (DType::Bool, _) => of::<u8>(shape, fill).map(|byte: u8| byte != 0),
            (DType::F32, _) => of::<f32>(shape, fill),
            (_, 1) => of::<u8>(shape, fill),
            (_, 2) => of::<u16>(shape, fill),
            (_, 4) => of::<u32>(shape, fill),
            (_, 8) => of::<u64>(shape, fill),
            _ => of::<crate::Complex64>(shape, fill),
        };
        Tensor { dtype, ..tensor }
    }

    /// Converts each number to `dtype`, as a cast does.
    pub fn from_numbers(
        dtype: DType,
        shape: impl Into<Vec<usize>>,
        numbers: &mut dyn Iterator<Item = Number>,
    ) -> Tensor {
        let shape = shape.into();
        let tensor = with_scalar!(dtype, T => Tensor::new(shape, numbers.map(T::from_number).collect()),
            _ => panic!("{dtype} holds no numbers"));
        let unused_bits = 8usize.saturating_sub(dtype.bits());
        let tensor = match dtype {
            DType::I2 | DType::I4 => tensor.map(|x: i8| x << unused_bits >> unused_bits),
            DType::U2 | DType::U4 => tensor.map(|x: u8| x << unused_bits >> unused_bits),
            _ => tensor,
        };
        Tensor { dtype, ..tensor }
    }

    pub fn from_i64s(dtype: DType, shape: impl Into<Vec<usize>>, values: &[i64]) -> Tensor {
        Tensor::from_numbers(dtype, shape, &mut values.iter().map(|value| value.to_number()))
    }

    pub fn from_f64s(dtype: DType, shape: impl Into<Vec<usize>>, values: &[f64]) -> Tensor {
        Tensor::from_numbers(dtype, shape, &mut values.iter().map(|value| value.to_number()))
    }

    /// Zeros, or empty strings.
    pub fn zeros(dtype: DType, shape: impl Into<Vec<usize>>) -> Tensor {
        let shape = shape.into();
        let count = element_count(&shape).expect("the shape fits in memory");
        let tensor = with_scalar!(dtype, T => Tensor::new(shape, vec![T::default(); count]),
            _ => Tensor::from_strings(shape, vec![Vec::new(); count]));
        Tensor { dtype, ..tensor }
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn len(&self) -> usize {
        element_count(&self.shape).unwrap_or(0)
    }

    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// The elements' bytes; none for strings.
    pub fn bytes(&self) -> &[u8] {
        match &self.elements {
            Elements::Numbers(buffer) => buffer.bytes(),
            Elements::Strings(_) => &[],
        }
    }

    /// The elements of a string tensor; none for numbers.
    pub fn strings(&self) -> &[Vec<u8>] {
        match &self.elements {
            Elements::Numbers(_) => &[],
            Elements::Strings(strings) => strings,
        }
    }

    /// The elements as `T`, which has the dtype's width.
    pub fn as_slice<T: Scalar>(&self) -> &[T] {
        assert_eq!(size_of::<T>(), self.dtype.size(), "{} read as {}", self.dtype, T::DTYPE);
        T::view(self.bytes())
    }

    /// The elements as a vector. Nothing is copied if this is the only owner of a vector of `T`.
    pub fn into_vec<T: Scalar>(self) -> Vec<T> {
        self.try_into_vec().unwrap_or_else(|shared| shared.as_slice().to_vec())
    }

    /// The vector of `T` that only this tensor owns, or else the tensor.
    pub fn try_into_vec<T: Scalar>(mut self) -> Result<Vec<T>, Tensor> {
        if let Elements::Numbers(buffer) = &mut self.elements
            && let Some(vector) = Arc::get_mut(buffer).and_then(|buffer| buffer.as_any_mut().downcast_mut::<Vec<T>>())
        {
            return Ok(std::mem::take(vector));
        }
        Err(self)
    }

    pub fn map<T: Scalar, U: Scalar>(&self, f: impl Fn(T) -> U) -> Tensor {
        Tensor::new(self.shape(), self.as_slice().iter().map(|&x| f(x)).collect())
    }

    /// The elements of a numeric tensor; none for strings.
    pub fn numbers(&self) -> Box<dyn Iterator<Item = Number> + '_> {
        with_scalar!(self.dtype, T => Box::new(self.as_slice::<T>().iter().map(|x| x.to_number())),
            _ => Box::new(std::iter::empty()))
    }

    pub fn to_i64s(&self) -> Vec<i64> {
        self.numbers().map(i64::from_number).collect()
    }

    pub fn to_f64s(&self) -> Vec<f64> {
        self.numbers().map(Number::to_f64).collect()
    }

    /// Converts between numeric types, by the rules of [`Scalar::from_number`].
    pub fn cast(&self, to: DType) -> Tensor {
        match (self.dtype, to) {
            (from, to) if from == to => self.clone(),
            (DType::F16, DType::F32) => Tensor::new(self.shape(), self.as_slice::<f16>().to_f32_vec()),
            (DType::F32, DType::F16) => {
                let mut halves = vec![f16::ZERO; self.len()];
                halves.convert_from_f32_slice(self.as_slice());
                Tensor::new(self.shape(), halves)
            }
            _ => Tensor::from_numbers(to, self.shape(), &mut self.numbers()),
        }
    }

    pub fn reshaped(&self, shape: impl Into<Vec<usize>>) -> Tensor {
        Tensor::checked(self.dtype, shape.into(), self.len(), self.elements.clone())
    }

    /// The same bits under another type of the same width.
    pub fn retyped(self, dtype: DType) -> Tensor {
        assert_eq!(self.dtype.size(), dtype.size());
        if self.dtype.real().size() < dtype.real().size() || (dtype == DType::Bool && self.dtype != dtype) {
            // The buffer may not be aligned for the new type, or not hold valid booleans.
            return Tensor::from_bytes(dtype, self.shape(), self.bytes()).expect("the widths are equal");
        }
        Tensor { dtype, ..self }
    }
}

impl PartialEq for Tensor {
    fn eq(&self, other: &Tensor) -> bool {
        let same_bytes = || std::ptr::eq(self.bytes(), other.bytes()) || self.bytes() == other.bytes();
        self.dtype == other.dtype && self.shape == other.shape && same_bytes() && self.strings() == other.strings()
    }
}

impl Eq for Tensor {}

impl Hash for Tensor {
    /// Only the two ends count, so that hashing a weight does not read it.
    fn hash<H: Hasher>(&self, state: &mut H) {
        let bytes = self.bytes();
        let end = bytes.len().min(256);
        (self.dtype, &self.shape, &bytes[..end], &bytes[bytes.len() - end..], self.strings().first()).hash(state);
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN: usize = 16;
        write!(f, "{}{:?} ", self.dtype, self.shape)?;
        with_scalar!(self.dtype, T => f.debug_list().entries(self.as_slice::<T>().iter().take(SHOWN)).finish()?,
            _ => f.debug_list().entries(self.strings().iter().take(SHOWN).map(|s| String::from_utf8_lossy(s))).finish()?);
        f.write_str(if self.len() > SHOWN { "..." } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn casts_cut_floats_and_wrap_integers() {
        assert_eq!(Tensor::vector([-1.7f32, 2.9]).cast(DType::I32), Tensor::vector([-1, 2]));
        assert_eq!(Tensor::vector([257, -1]).cast(DType::U8), Tensor::vector([1u8, 255]));
        assert_eq!(Tensor::vector([9, -9]).cast(DType::I4).to_i64s(), [-7, 7]);
        assert_eq!(Tensor::vector([0.0, f32::NAN]).cast(DType::Bool), Tensor::vector([false, true]));
    }

    #[test]
    fn bytes_may_be_unaligned_but_must_fill_the_shape() {
        let bytes = [0, 0, 0, 0x80, 0x3f];
        assert_eq!(Tensor::from_bytes(DType::F32, [1], &bytes[1..]), Some(Tensor::vector([1f32])));
        assert_eq!(Tensor::from_bytes(DType::F32, [1], &bytes), None);
        assert_eq!(Tensor::from_bytes(DType::F32, [usize::MAX, 2], &bytes), None);
    }
}
