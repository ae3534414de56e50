//! What the fuzz targets share.

mod bundle;
mod findings;

pub use bundle::Bundle;
pub use findings::record_panics;
