//! Files that several front ends share: protobufs, flatbuffers, checkpoints, arrays and safe output.

mod archive;
mod deferred;
mod file;
pub mod flatbuffer;
mod folder;
mod npy;
mod npz;
mod process;
pub mod tensorflow;

pub use archive::{Unpacked, is_archive};
pub use deferred::Deferred;
pub use file::{Output, copy_from_mapped, map_file, write_at};
pub use folder::OutputFolder;
pub use npy::StoredArray;
pub use npz::{decode_arrays, encode_arrays, read_arrays, write_arrays};
pub use process::{Temporary, protect_inputs, remove_temporary_files};
