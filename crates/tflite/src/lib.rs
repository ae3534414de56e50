//! LiteRT's `.tflite` files.
//!
//! - `schema` holds the facts of the format as tables, and `file` turns bytes into plain data and back.
//! - `read` turns that data into a module of `tfl.*` source ops, and `lower` says what those mean in core ops.
//! - `write` turns a module of legal core ops into a file. It chooses nothing: each op is one builtin.
//! - `carried` is how a module holds what only this format cares about.

mod carried;
pub mod file;
mod flexbuffer;
mod lower;
mod read;
mod schema;
#[cfg(test)]
mod tests;
mod write;

pub use carried::{appended_files, metadata, set_appended_files, set_metadata};
pub use carried::{custom_operator, is_kept_builtin, is_state_tensor, written_ops};
pub use lower::{DIALECT, PlainLstm};
pub use read::{adopt_mlir, import, recognizes};
pub use schema::{Builtin, DETECTION_POST_PROCESS, RuntimeVersion};
pub use write::{Census, Operator, Output, is_implied_reshape, operator_for};
