//! Activations that have no core op.

use litesmith_core::Builder;
use litesmith_ir::{Result, Unary, Value};

use crate::log1p;

/// `log(1 + exp(x))`, in a form that neither overflows for large `x` nor loses the tail for small ones.
pub fn softplus(b: &mut Builder, x: Value) -> Result<Value> {
    let magnitude = b.abs(x)?;
    let negated = b.neg(magnitude)?;
    let small = b.exp(negated)?;
    let (ramp, bend) = (b.relu(x)?, log1p(b, small)?);
    b.add(ramp, bend)
}

/// `x / (1 + |x|)`.
pub fn softsign(b: &mut Builder, x: Value) -> Result<Value> {
    let magnitude = b.abs(x)?;
    let divisor = b.add(magnitude, 1)?;
    b.div(x, divisor)
}

/// `scale * x` where `x` is positive, and otherwise `scale * alpha * (exp(x) - 1)`.
pub fn scaled_elu(b: &mut Builder, x: Value, alpha: f64, scale: f64) -> Result<Value> {
    let (positive, negative) = (b.relu(x)?, b.minimum(x, 0)?);
    let bent = b.unary(Unary::Elu, negative)?;
    let (positive, bent) = (b.mul(positive, scale)?, b.mul(bent, scale * alpha)?);
    b.add(positive, bent)
}

/// [`scaled_elu`] with the constants that make a network normalize itself.
pub fn selu(b: &mut Builder, x: Value) -> Result<Value> {
    scaled_elu(b, x, 1.673_263_242_354_377_2, 1.050_700_987_355_480_5)
}
