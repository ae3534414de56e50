//! The error function, its complement, and their inverses.

use std::f64::consts::SQRT_2;

use super::approximate::fitted;
use crate::Expr;

pub fn erf(x: Expr) -> Expr {
    // As `tanh(x * p(x * x))` it needs one piece alone. Beyond 4 it is 1 in float32.
    let slope = |square: f64| {
        let x = square.sqrt();
        libm::log1p(2.0 * libm::erf(x) / libm::erfc(x)) / (2.0 * x)
    };
    (x * fitted(x.square().minimum(16.0), 0.0..16.0, &slope)).tanh()
}

pub fn erfc(x: Expr) -> Expr {
    // Beyond 10, where `t` leaves the range, the exponential is 0 in float32.
    let t = 2.0 / (x.abs() + 2.0);
    let scaled = |t: f64| {
        let x = 2.0 / t - 2.0;
        libm::erfc(x) * libm::exp(x * x) / t
    };
    let tail = (-x.square()).exp() * t * fitted(t, 1.0 / 6.0..1.0, &scaled);
    x.less(0.0).select(2.0 - tail, tail)
}

pub fn erfinv(x: Expr) -> Expr {
    x * inverse_slope((1.0 - x) * (1.0 + x))
}

/// The quantile of the standard normal distribution.
pub fn ndtri(p: Expr) -> Expr {
    (p - 0.5) * (2.0 * SQRT_2) * inverse_slope(p * 4.0 * (1.0 - p))
}

/// `erfinv(x) / x`, from `1 - x * x`, which each caller can compute without cancellation.
fn inverse_slope(gap: Expr) -> Expr {
    let depth = -gap.log();
    let middle = fitted(depth, 0.0..4.0, &exact_inverse_slope);
    let over_root = |log_depth: f64| exact_inverse_slope(libm::exp(log_depth)) * libm::exp(-log_depth / 2.0);
    let tail = depth.sqrt() * fitted(depth.log(), libm::log(4.0)..libm::log(104.0), &over_root);
    gap.equals(0.0).select(f64::INFINITY, depth.less(4.0).select(middle, tail))
}

/// `erfinv(x) / x` where `1 - x * x` is `exp(-depth)`, by bisection.
fn exact_inverse_slope(depth: f64) -> f64 {
    let x = (-libm::expm1(-depth)).sqrt();
    let complement = libm::exp(-depth) / (1.0 + x);
    let (mut low, mut high) = (0.0, 16.0);
    for _ in 0..50 {
        let middle = (low + high) / 2.0;
        *(if libm::erfc(middle) > complement { &mut low } else { &mut high }) = middle;
    }
    low / x
}
