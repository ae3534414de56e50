//! Rewrites that fold the ops around a convolution or a dense layer into it.

mod dense;
mod folding;
mod layer;
mod windows;

use litesmith_core::Rewrite;

pub const REWRITES: &[&[Rewrite]] = &[dense::REWRITES, windows::REWRITES, folding::REWRITES];
