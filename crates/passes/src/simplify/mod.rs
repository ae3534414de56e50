//! Rewrites that remove ops which do nothing, and merge those that do one thing together.

mod arithmetic;
mod broadcast;
mod joining;
mod logic;
mod reduce;
mod reshape;
mod window;

use litesmith_core::Rewrite;

pub use self::broadcast::LAST_REWRITES;

pub const REWRITES: &[&[Rewrite]] = &[
    broadcast::REWRITES,
    arithmetic::REWRITES,
    logic::REWRITES,
    reduce::REWRITES,
    reshape::REWRITES,
    window::REWRITES,
    joining::REWRITES,
];
