//! Ops on pictures `[batch, height, width, channels]` and on boxes `[y1, x1, y2, x2]`.

mod color;
mod resample;
mod sampling;
mod suppression;

pub use color::{adjust_contrast, hsv_to_rgb, map_hsv, rgb_to_hsv};
pub use resample::{Alignment, Kernel, Taps, resample, resample_gradient};
pub use sampling::{Outside, crop_and_resize, crop_at, warp};
pub use suppression::{Limits, Selection, suppress, suppress_by_class, suppress_by_overlaps, suppress_softly};
