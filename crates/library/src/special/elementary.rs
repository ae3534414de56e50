//! Trigonometric and hyperbolic functions with their inverses, and logarithms and exponentials near zero.

use std::f64::consts::LN_2;

use super::approximate::polynomial;
use crate::Expr;

/// From here on, `x * x + 1` is `x * x` in float32.
const LARGE: f64 = 1e4;

pub fn tan(x: Expr) -> Expr {
    x.sin() / x.cos()
}

pub fn asin(x: Expr) -> Expr {
    x.atan2(other_leg(x))
}

pub fn acos(x: Expr) -> Expr {
    other_leg(x).atan2(x)
}

/// `sqrt(1 - x * x)`, which stays accurate near 1.
fn other_leg(x: Expr) -> Expr {
    ((1.0 - x) * (1.0 + x)).sqrt()
}

pub fn atan(x: Expr) -> Expr {
    x.atan2(1.0)
}

pub fn log1p(x: Expr) -> Expr {
    let ratio = x / (x + 2.0);
    let near_zero = ratio * polynomial(ratio.square(), &[2.0, 2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0]);
    x.abs().less(0.25).select(near_zero, (x + 1.0).log())
}

pub fn expm1(x: Expr) -> Expr {
    (x * 0.5).tanh() * (x.exp() + 1.0)
}

/// `log(exp(a) + exp(b))`.
pub fn log_add_exp<'a>(a: Expr<'a>, b: Expr<'a>) -> Expr<'a> {
    let larger = a.maximum(b);
    larger.is_infinite().select(larger, larger + log1p((a.minimum(b) - larger).exp()))
}

pub fn cosh(x: Expr) -> Expr {
    // `exp(x)` overflows a little before half of it does.
    let root = (x.abs() * 0.5).exp();
    (root * 0.5) * root + 0.5 / root.square()
}

pub fn sinh(x: Expr) -> Expr {
    x.tanh() * cosh(x)
}

pub fn asinh(x: Expr) -> Expr {
    let (size, square) = (x.abs(), x.square());
    let moderate = log1p(size + square / ((square + 1.0).sqrt() + 1.0));
    size.greater(LARGE).select(size.log() + LN_2, moderate).negated_if(x.less(0.0))
}

pub fn acosh(x: Expr) -> Expr {
    let excess = x - 1.0;
    x.greater(LARGE).select(x.log() + LN_2, log1p(excess + excess.sqrt() * (x + 1.0).sqrt()))
}

pub fn atanh(x: Expr) -> Expr {
    (log1p(x) - log1p(-x)) * 0.5
}
