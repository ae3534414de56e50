//! Fast loops over slices of floats, with SIMD and threads.
//!
//! Kernels know nothing of ops or tensors, so this crate, the only one that debug builds optimize, is seldom rebuilt.
//! Callers check the sizes: a kernel panics on slices that do not fit. Each writes all of its output without reading it
//! first, and gives the same bits on any number of threads.

pub mod binary;
mod broadcast;
mod conv;
mod gemm;
mod machine;
mod math;
pub mod reduce;
mod sliding;
pub mod unary;
mod window;

pub use broadcast::{Spread, pad};
pub use conv::{conv, transpose_conv};
pub use gemm::{Epilogue, Matrix, Packed, dense, matmul};
pub use math::Clamp;
pub use sliding::{average_pool, depthwise, max_pool};
pub use window::{Axis, Geometry, Tap};
