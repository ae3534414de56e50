//! The TensorFlow front end.

mod conventions;
mod import;
mod lower;

pub use import::{ImportInput, ImportOptions, adopt_mlir, graph_file, import, recognizes};
pub use lower::DIALECT;
