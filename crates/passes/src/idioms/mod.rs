//! Rewrites that recognize an activation or a normalization in the arithmetic that spells it out.

mod activation;
mod normalization;
mod polynomial;

use litesmith_core::Rewrite;

pub const REWRITES: &[&[Rewrite]] = &[activation::REWRITES, normalization::REWRITES];
