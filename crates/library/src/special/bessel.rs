//! Bessel functions of the orders zero and one.

use std::f64::consts::{FRAC_2_PI, PI};

use super::approximate::{fitted, integral, polynomial};
use crate::Expr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Zero,
    One,
}

impl Order {
    fn number(self) -> i32 {
        i32::from(self == Order::One)
    }

    /// `x` to this power.
    fn power(self, x: f64) -> f64 {
        if self == Order::One { x } else { 1.0 }
    }

    fn times_power<'a>(self, value: Expr<'a>, x: Expr<'a>) -> Expr<'a> {
        if self == Order::One { value * x } else { value }
    }

    fn over_power<'a>(self, value: Expr<'a>, x: Expr<'a>) -> Expr<'a> {
        if self == Order::One { value / x } else { value }
    }

    /// Extends a function of `|x|` to an even or an odd one.
    fn with_parity<'a>(self, value: Expr<'a>, x: Expr<'a>) -> Expr<'a> {
        if self == Order::One { value.negated_if(x.less(0.0)) } else { value }
    }
}

/// `function(x)` for `x` from 0 to `end`, where it is even.
fn even<'a>(x: Expr<'a>, end: f64, function: &dyn Fn(f64) -> f64) -> Expr<'a> {
    fitted(x.square(), 0.0..end * end, &|square| function(square.sqrt()))
}

/// `function(x)` for `x` from `start` on, where it falls as `1 / sqrt(x)`.
fn decaying<'a>(x: Expr<'a>, start: f64, function: &dyn Fn(f64) -> f64) -> Expr<'a> {
    fitted(1.0 / x, 0.0..1.0 / start, &|inverse| function(1.0 / inverse) / inverse.sqrt()) / x.sqrt()
}

fn exact_i_scaled(order: Order, x: f64) -> f64 {
    let n = f64::from(order.number());
    integral(0.0..PI, &|t| libm::exp(x * (libm::cos(t) - 1.0)) * libm::cos(n * t)) / PI
}

fn exact_k_scaled(order: Order, x: f64) -> f64 {
    let (n, end) = (f64::from(order.number()), libm::acosh(1.0 + 50.0 / x));
    integral(0.0..end, &|t| libm::exp(x * (1.0 - libm::cosh(t))) * libm::cosh(n * t))
}

/// The power series of I, which is good up to 8. All its terms have one sign.
fn small_i(order: Order, x: Expr) -> Expr {
    let n = order.number();
    let mut coefficients = vec![1.0 / order.power(2.0)];
    for k in 1..15 {
        coefficients.push(coefficients[coefficients.len() - 1] / f64::from(k * (k + n)));
    }
    order.times_power(polynomial(x.square() * 0.25, &coefficients), x)
}

/// `I(x) * exp(-|x|)`.
pub fn bessel_i_scaled(order: Order, x: Expr) -> Expr {
    let size = x.abs();
    let large = order.with_parity(decaying(size, 8.0, &|x| exact_i_scaled(order, x)), x);
    size.less(8.0).select(small_i(order, x) * (-size).exp(), large)
}

pub fn bessel_i(order: Order, x: Expr) -> Expr {
    bessel_i_scaled(order, x) * x.abs().exp()
}

/// `K(x) * exp(x)`.
pub fn bessel_k_scaled(order: Order, x: Expr) -> Expr {
    // Near zero, K is a multiple of I with a logarithm in it, plus something smooth.
    let sign = if order == Order::One { 1.0 } else { -1.0 };
    let smooth = even(x, 2.0, &|x| {
        let singular = sign * libm::log(x / 2.0) * exact_i_scaled(order, x) * libm::exp(x);
        (exact_k_scaled(order, x) * libm::exp(-x) - singular) * order.power(x)
    });
    let small = (x * 0.5).log() * small_i(order, x) * sign + order.over_power(smooth, x);
    let value = x.less(2.0).select(small * x.exp(), decaying(x, 2.0, &|x| exact_k_scaled(order, x)));
    x.equals(0.0).select(f64::INFINITY, value)
}

pub fn bessel_k(order: Order, x: Expr) -> Expr {
    bessel_k_scaled(order, x) * (-x).exp()
}

/// Where J and Y change from series to waves.
const WAVES_START: f64 = 4.0;

fn small_j(order: Order, x: Expr) -> Expr {
    order.times_power(even(x, WAVES_START, &|x| libm::jn(order.number(), x) / order.power(x)), x)
}

/// The slowly changing `p` and `q` for which J is `p cos x + q sin x`, and Y is `p sin x - q cos x`.
fn amplitudes(order: Order, x: Expr) -> (Expr, Expr) {
    let (j, y) = (|x| libm::jn(order.number(), x), |x| libm::yn(order.number(), x));
    let p = decaying(x, WAVES_START, &|x| j(x) * libm::cos(x) + y(x) * libm::sin(x));
    let q = decaying(x, WAVES_START, &|x| j(x) * libm::sin(x) - y(x) * libm::cos(x));
    (p, q)
}

pub fn bessel_j(order: Order, x: Expr) -> Expr {
    let size = x.abs();
    let (p, q) = amplitudes(order, size);
    size.less(WAVES_START).select(small_j(order, x), order.with_parity(p * size.cos() + q * size.sin(), x))
}

pub fn bessel_y(order: Order, x: Expr) -> Expr {
    let n = order.number();
    let smooth =
        even(x, WAVES_START, &|x| (libm::yn(n, x) - FRAC_2_PI * libm::log(x) * libm::jn(n, x)) * order.power(x));
    let small = x.log() * small_j(order, x) * FRAC_2_PI + order.over_power(smooth, x);
    let (p, q) = amplitudes(order, x);
    x.equals(0.0).select(f64::NEG_INFINITY, x.less(WAVES_START).select(small, p * x.sin() - q * x.cos()))
}
