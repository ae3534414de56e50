//! The facts of the `.tflite` format, as tables of data.

mod builtins;
pub(crate) mod families;
mod fields;
mod runtime;
pub(crate) mod slots;
mod tables;
mod types;
mod versions;

pub use builtins::Builtin;
pub(crate) use fields::{Field, Kind, Union};
pub use runtime::RuntimeVersion;
pub(crate) use types::TensorType;
pub(crate) use versions::Usage;

/// The one custom operator that every runtime has.
pub const DETECTION_POST_PROCESS: &str = "TFLite_Detection_PostProcess";
