//! The logarithm of the gamma function, its derivatives, and the zeta function that gives the higher ones.

use std::f64::consts::{LN_2, PI, TAU};

use litesmith_ir::Result;

use super::approximate::{fitted, polynomial};
use crate::{Expr, while_loop};

/// The logarithm of the gamma function's magnitude.
pub fn lgamma(x: Expr) -> Expr {
    let is_reflected = x.less(0.5);
    let z = is_reflected.select(1.0 - x, x);
    let log = z.log();
    // Taking out the two zeros keeps the relative error small around them.
    let without_zeros = |log: f64| {
        let z = libm::exp(log);
        libm::lgamma(z) / ((z - 1.0) * (z - 2.0))
    };
    let small = (z - 1.0) * (z - 2.0) * fitted(log, -LN_2..2.0 * LN_2, &without_zeros);
    let correction = polynomial(1.0 / z.square(), &[1.0 / 12.0, -1.0 / 360.0, 1.0 / 1260.0]) / z;
    let stirling = (z - 0.5) * (log - 1.0) + (correction + (libm::log(TAU) - 1.0) / 2.0);
    let direct = z.less(4.0).select(small, stirling);
    let reflected = libm::log(PI) - angle_past_integer(x).abs().sin().log() - direct;
    (is_pole(x) | x.is_infinite()).select(f64::INFINITY, is_reflected.select(reflected, direct))
}

fn is_pole(x: Expr) -> Expr {
    x.at_most(0.0) & is_integer(x)
}

fn is_integer(x: Expr) -> Expr {
    x.equals(x.floor())
}

/// `pi * x`, less the nearest multiple of pi.
fn angle_past_integer(x: Expr) -> Expr {
    (x - x.round()) * PI
}

/// The derivative of [`lgamma`]. It is NaN at the poles.
pub fn digamma(x: Expr) -> Expr {
    let is_reflected = x.less(0.0);
    let z = is_reflected.select(1.0 - x, x);
    // Five steps of the recurrence lead to where the asymptotic series is good.
    let steps = (1..5).fold(1.0 / z, |sum, step| sum + 1.0 / (z + step));
    let inverse = 1.0 / (z + 5.0);
    let series = polynomial(inverse.square(), &[1.0 / 12.0, -1.0 / 120.0, 1.0 / 252.0]);
    let direct = (z + 5.0).log() - inverse * (inverse * series + 0.5) - steps;
    let angle = angle_past_integer(x);
    is_pole(x).select(f64::NAN, is_reflected.select(direct - PI * angle.cos() / angle.sin(), direct))
}

/// The `n`th derivative of [`digamma`].
pub fn polygamma<'a>(n: Expr<'a>, x: Expr<'a>) -> Result<Expr<'a>> {
    let higher = (lgamma(n + 1.0).exp() * zeta(n + 1.0, x)?).negated_if((n % 2.0).equals(0.0));
    Ok((is_integer(n) & n.at_least(0.0)).select(n.equals(0.0).select(digamma(x), higher), f64::NAN))
}

/// Hurwitz's zeta function: the sum of `(q + k) ^ -s` over all `k` from 0.
pub fn zeta<'a>(s: Expr<'a>, q: Expr<'a>) -> Result<Expr<'a>> {
    /// Bernoulli's numbers B(2k), over (2k)!.
    const WEIGHTS: [f64; 4] = [1.0 / 12.0, -1.0 / 720.0, 1.0 / 30240.0, -1.0 / 1209600.0];
    let [s, q] = Expr::broadcast_together([s, q])?;

    // The first terms are added one by one, and Euler and Maclaurin's formula gives the rest.
    let start = is_pole(q).select(1.0, q);
    let far_enough = (start + 9.0).maximum(9.0).minimum(1e6);
    let [base, head] =
        while_loop([start, q.zeros_like()], &|[base, _]| base.less(far_enough).any_element(), &|[base, head]| {
            Ok([base + 1.0, head + base.pow(-s)])
        })?;
    let (mut rising, mut tail) = (s / base, base / (s - 1.0) + 0.5);
    for (k, weight) in (0..).zip(WEIGHTS) {
        tail = tail + rising * weight;
        rising = rising * ((s + (2 * k + 1)) / base) * ((s + (2 * k + 2)) / base);
    }
    let term = base.pow(-s);
    let sum = term.equals(0.0).select(head, head + term * tail);

    let at_pole = (s % 2.0).equals(0.0).select(s.number(f64::INFINITY), f64::NAN);
    let converging = s.greater(1.0).select(is_pole(q).select(at_pole, sum), f64::NAN);
    Ok(s.equals(1.0).select(f64::INFINITY, converging))
}
