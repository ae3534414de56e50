//! What core operations mean, and the drivers that build, lower and rewrite them.

pub mod eval;
