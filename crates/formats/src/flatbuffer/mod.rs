//! Flatbuffers without generated code: fields go by their slots.

mod build;
mod read;

pub use build::{Build, Item, Offset};
pub use read::*;
