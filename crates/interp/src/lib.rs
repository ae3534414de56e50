//! Runs modules of core ops.
//!
//! A [`Program`] is a module made ready: its constants read, its weights packed, and the last use of each value known.
//! It never changes, so any number of [`Interpreter`]s can share it, each with its own variables and memory. What pure
//! ops compute is in `litesmith_core::eval`; this crate adds control flow, state and quantized types.

mod interpreter;
mod program;
pub mod quantized;
mod random;
mod table;

pub use interpreter::{Interference, Interpreter, Observer, OpTime};
pub use program::Program;
