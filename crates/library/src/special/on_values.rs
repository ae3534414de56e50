//! The functions that other lowerings build on, for callers that hold a builder.

use litesmith_core::Builder;
use litesmith_ir::{Result, Value};

use crate::apply;

pub fn erf(b: &mut Builder, x: Value) -> Result<Value> {
    apply(b, x, super::erf)
}

pub fn erfc(b: &mut Builder, x: Value) -> Result<Value> {
    apply(b, x, super::erfc)
}

pub fn log1p(b: &mut Builder, x: Value) -> Result<Value> {
    apply(b, x, super::log1p)
}

pub fn expm1(b: &mut Builder, x: Value) -> Result<Value> {
    apply(b, x, super::expm1)
}
