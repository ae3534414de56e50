//! Files that several front ends share: protobufs, checkpoints, arrays and safe output.

mod file;
pub mod tensorflow;

pub use file::{Output, map_file};
