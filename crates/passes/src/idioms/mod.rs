//! Rewrites that recognize an activation, a normalization or a resize in the ops that spell it out.

mod activation;
mod normalization;
mod polynomial;
mod upsampling;

use litesmith_core::Rewrite;

pub const REWRITES: &[&[Rewrite]] = &[activation::REWRITES, normalization::REWRITES, upsampling::REWRITES];
