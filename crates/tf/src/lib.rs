//! The TensorFlow front end.

mod lower;

pub use lower::DIALECT;
