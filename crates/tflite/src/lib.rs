//! LiteRT's `.tflite` files.
//!
//! - `schema` holds the facts of the format as tables, and `file` turns bytes into plain data and back.
//! - `write` turns a module of legal core ops into a file. It chooses nothing: each op is one builtin.
//! - `carried` is how a module holds what only this format cares about.

#![allow(dead_code)] // Until the reader is in.

mod carried;
mod file;
mod flexbuffer;
mod schema;
mod write;

pub use carried::is_kept_builtin;
pub use schema::{Builtin, RuntimeVersion};
pub use write::{Operator, Output, operator_for};
