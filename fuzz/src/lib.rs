//! What the fuzz targets share.

mod bundle;
mod findings;
mod mutate;

pub use bundle::Bundle;
pub use findings::record_panics;
pub use mutate::mutate_structure;
