//! Activations that have no core op.

use litesmith_core::Builder;
use litesmith_ir::{Result, Unary, Value};

use crate::special::log1p;
use crate::{apply, build};

/// `log(1 + exp(x))`, in a form that neither overflows for large `x` nor loses the tail for small ones.
pub fn softplus(b: &mut Builder, x: Value) -> Result<Value> {
    apply(b, x, |x| x.unary(Unary::Relu) + log1p((-x.abs()).exp()))
}

pub fn softsign(b: &mut Builder, x: Value) -> Result<Value> {
    apply(b, x, |x| x / (x.abs() + 1))
}

/// `scale * x` where `x` is positive, and otherwise `scale * alpha * (exp(x) - 1)`.
pub fn scaled_elu(b: &mut Builder, x: Value, alpha: f64, scale: f64) -> Result<Value> {
    let results = build(b, &[x], &|x| {
        Ok(vec![x[0].unary(Unary::Relu) * scale + x[0].minimum(0).unary(Unary::Elu) * (scale * alpha)])
    });
    Ok(results?[0])
}

/// [`scaled_elu`] with the constants that make a network normalize itself.
pub fn selu(b: &mut Builder, x: Value) -> Result<Value> {
    scaled_elu(b, x, 1.673_263_242_354_377_2, 1.050_700_987_355_480_5)
}
