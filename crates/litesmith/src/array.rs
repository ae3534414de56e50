//! The data that goes into a model, and comes out.

use std::fmt;
use std::path::Path;

use litesmith_ir::error;
use litesmith_tensor::{DType, Scalar, Tensor, element_count};

use crate::Result;

/// A row-major array of numbers or byte strings. Clones share their elements, and equality is bit for bit.
#[derive(Clone, PartialEq, Eq)]
pub struct Array(pub(crate) Tensor);

/// A Rust type that an [`Array`] can hold. Other dtypes go through [`Array::from_bytes`] and [`Array::bytes`].
pub trait Element: Scalar {}

macro_rules! elements {
    ($($rust:ty),*) => { $(impl Element for $rust {})* };
}

elements!(bool, i8, i16, i32, i64, u8, u16, u32, u64, f32, f64);

fn check_count(shape: &[usize], count: usize) -> Result<()> {
    litesmith_ir::ensure!(element_count(shape) == Some(count), "{count} elements do not fill the shape {shape:?}");
    Ok(())
}

impl Array {
    /// Fails unless the values fill the shape.
    pub fn new<T: Element>(shape: &[usize], values: Vec<T>) -> Result<Array> {
        check_count(shape, values.len())?;
        Ok(Array(Tensor::new(shape, values)))
    }

    /// Fails unless the strings fill the shape.
    pub fn from_strings(shape: &[usize], strings: Vec<Vec<u8>>) -> Result<Array> {
        check_count(shape, strings.len())?;
        Ok(Array(Tensor::from_strings(shape, strings)))
    }

    /// Copies little-endian numbers of the dtype that NumPy calls `dtype`, such as `float16`.
    pub fn from_bytes(dtype: &str, shape: &[usize], bytes: &[u8]) -> Result<Array> {
        let tensor = DType::from_name(dtype).and_then(|dtype| Tensor::from_bytes(dtype, shape, bytes));
        Ok(Array(tensor.ok_or_else(|| error!("{} bytes are not an array of {dtype}{shape:?}", bytes.len()))?))
    }

    /// Reads the arrays of an `.npz` file in their order, or that of an `.npy` file under the name `0`.
    pub fn load(path: impl AsRef<Path>) -> Result<Vec<(String, Array)>> {
        let arrays = litesmith_formats::read_arrays(path.as_ref())?;
        Ok(arrays.into_iter().map(|(name, array)| (name, Array(array.to_tensor()))).collect())
    }

    /// Writes an `.npz` file, or an `.npy` file if the path ends so, whole or not at all.
    pub fn save(path: impl AsRef<Path>, arrays: &[(String, Array)]) -> Result<()> {
        let arrays: Vec<_> = arrays.iter().map(|(name, array)| (name.as_str(), &array.0)).collect();
        Ok(litesmith_formats::write_arrays(path.as_ref(), &arrays)?)
    }

    /// NumPy's name for the type of the elements, or `string`.
    pub fn dtype(&self) -> &'static str {
        self.0.dtype().name()
    }

    pub fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// The elements, if they are of type `T`.
    pub fn as_slice<T: Element>(&self) -> Option<&[T]> {
        (self.0.dtype() == T::DTYPE).then(|| self.0.as_slice())
    }

    /// The elements, if they are strings.
    pub fn strings(&self) -> Option<&[Vec<u8>]> {
        (self.0.dtype() == DType::String).then(|| self.0.strings())
    }

    /// The bytes of numbers; none for strings.
    pub fn bytes(&self) -> &[u8] {
        self.0.bytes()
    }
}

impl fmt::Debug for Array {
    /// The dtype, the shape and the first few elements.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
