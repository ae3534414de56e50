//! Data types, tensors in memory, and constants that are read as late as possible.

mod constant;
mod dtype;
mod layout;
mod mapping;
mod scalar;
mod tensor;

pub use bytes::Bytes;
pub use constant::{Constant, DataError, split_rows};
pub use dtype::DType;
pub use half::{bf16, f16};
pub use layout::{element_count, row_major_strides};
pub use mapping::{map, note_read, pieces};
pub use num_complex::{Complex32, Complex64};
pub use scalar::{Number, Scalar};
pub use tensor::Tensor;
