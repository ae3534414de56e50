//! Functions that are defined by an integral: Dawson's, Fresnel's, Spence's and the exponential one.

use std::f64::consts::{FRAC_PI_2, PI};

use super::approximate::{fitted, integral};
use crate::Expr;

const EULER_GAMMA: f64 = 0.577_215_664_901_532_9;

/// `function(x)` for `x` from `bounds[0]` on, where it tends to a constant. Each bound starts a polynomial.
fn settling<'a>(x: Expr<'a>, bounds: &[f64], function: &dyn Fn(f64) -> f64) -> Expr<'a> {
    let last = bounds[bounds.len() - 1];
    let far = fitted(1.0 / x, 0.0..1.0 / last, &|inverse| function(1.0 / inverse));
    bounds.windows(2).rev().fold(far, |rest, ends| x.less(ends[1]).select(fitted(x, ends[0]..ends[1], function), rest))
}

/// `exp(-x * x)` times the integral of `exp(t * t)` from 0 to `x`.
pub fn dawson(x: Expr) -> Expr {
    let exact = |x: f64| integral(0.0..x.min(40.0 / x), &|back| libm::exp(back * (back - 2.0 * x)));
    let small = x * fitted(x.square(), 0.0..2.25, &|square| exact(square.sqrt()) / square.sqrt());
    x.abs().less(1.5).select(small, settling(x.abs(), &[1.5, 3.0, 5.0], &|x| exact(x) * x) / x)
}

/// Ei, for `x` that is not negative.
pub fn exponential_integral(x: Expr) -> Expr {
    let entire = |x: f64| integral(0.0..x, &|t| libm::expm1(t) / t);
    // `Ei(x) * x * exp(-x)`. Far out, Ei itself would overflow, and only the end of its integral counts.
    let scaled = |x: f64| match x < 60.0 {
        true => (entire(x) + libm::log(x) + EULER_GAMMA) * x * libm::exp(-x),
        false => integral(0.0..40.0, &|back| libm::exp(-back) * x / (x - back)),
    };
    let small = x.log() + fitted(x, 0.0..2.0, &|x| entire(x) + EULER_GAMMA);
    x.less(2.0).select(small, settling(x, &[2.0, 4.0, 8.0, 16.0, 32.0], &scaled) / x * x.exp())
}

/// The integral of `log(t) / (1 - t)` from 1 to `x`, which is the dilogarithm of `1 - x`.
pub fn spence(x: Expr) -> Expr {
    // Identities lead from above 1 to below it, and from below a half to above it.
    let is_inverted = x.greater(1.0);
    let y = is_inverted.select(1.0 / x, x);
    let gap = is_inverted.select((x - 1.0) / x, 1.0 - x);
    let z = y.minimum(gap);
    let dilogarithm = z * fitted(z, 0.0..0.5, &|z| integral(0.0..z, &|t| -libm::log1p(-t) / t) / z);
    let mirrored = PI * PI / 6.0 - y.equals(0.0).select(0.0, y.log() * gap.log()) - dilogarithm;
    let below_one = y.less(gap).select(mirrored, dilogarithm);
    is_inverted.select(-below_one - x.log().square() * 0.5, below_one)
}

/// The integral of `cos(pi / 2 * t * t)` from 0 to `x`.
pub fn fresnel_cos(x: Expr) -> Expr {
    let (f, g, angle) = fresnel_waves(x);
    fresnel(x, x * fresnel_series(x, libm::cos, 1.0), f * angle.sin() - g * angle.cos())
}

/// The integral of `sin(pi / 2 * t * t)` from 0 to `x`.
pub fn fresnel_sin(x: Expr) -> Expr {
    let (f, g, angle) = fresnel_waves(x);
    fresnel(x, x * x.square() * fresnel_series(x, libm::sin, 3.0), -f * angle.cos() - g * angle.sin())
}

fn fresnel<'a>(x: Expr<'a>, small: Expr<'a>, ripple: Expr<'a>) -> Expr<'a> {
    let large = x.abs().greater(1e7).select(0.5, ripple + 0.5);
    x.abs().less(1.5).select(small, large.negated_if(x.less(0.0)))
}

/// A Fresnel integral over `x` to the `power`, up to 1.5.
fn fresnel_series(x: Expr, wave: fn(f64) -> f64, power: f64) -> Expr {
    fitted(x.square().square(), 0.0..5.0625, &|fourth| {
        let x = fourth.sqrt().sqrt();
        integral(0.0..x, &|t| wave(FRAC_PI_2 * t * t)) / libm::pow(x, power)
    })
}

/// The auxiliary functions `f` and `g` of `|x|` from 1.5 on, and the angle of the waves that they scale.
fn fresnel_waves(x: Expr) -> (Expr, Expr, Expr) {
    let auxiliary = |wave: fn(f64) -> f64| {
        // The path of integration is turned by 45 degrees, which makes the integrand decay.
        let scaled = |x: f64| {
            let rate = PI * x / 2f64.sqrt();
            x * integral(0.0..40.0 / rate, &|t| libm::exp(-t * (rate + FRAC_PI_2 * t)) * wave(rate * t + PI / 4.0))
        };
        settling(x.abs(), &[1.5], &scaled) / x.abs()
    };
    (auxiliary(libm::sin), auxiliary(libm::cos), x.square() * FRAC_PI_2)
}
