//! The regularized incomplete gamma and beta functions. They loop until every element has converged.

use litesmith_ir::Result;

use super::{lgamma, log1p};
use crate::{Expr, while_loop};

const MAX_TERMS: f64 = 2000.0;
const EPSILON: f64 = f32::EPSILON as f64;

/// The share of the gamma function's integral that lies below `x`.
pub fn igamma<'a>(a: Expr<'a>, x: Expr<'a>) -> Result<Expr<'a>> {
    let (is_lower, share) = smaller_gamma_share(a, x)?;
    Ok(x.equals(0.0).select(0.0, is_lower.select(share, 1.0 - share)))
}

/// The share of the gamma function's integral that lies above `x`.
pub fn igammac<'a>(a: Expr<'a>, x: Expr<'a>) -> Result<Expr<'a>> {
    let (is_lower, share) = smaller_gamma_share(a, x)?;
    Ok(is_lower.select(1.0 - share, share))
}

/// Whether the lower share is the one that converges quickly, and that share.
fn smaller_gamma_share<'a>(a: Expr<'a>, x: Expr<'a>) -> Result<(Expr<'a>, Expr<'a>)> {
    let [a, x] = Expr::broadcast_together([a, x])?;
    let is_lower = x.less(a + 1.0);

    let near = is_lower.select(x, 0.0);
    let [_, _, series] = while_loop(
        [a.number(1.0), 1.0 / a, 1.0 / a],
        &|[n, term, sum]| n.less(MAX_TERMS) & term.greater(sum * (EPSILON / 2.0)).any_element(),
        &|[n, term, sum]| {
            let term = term * near / (a + n);
            Ok([n + 1.0, term, sum + term])
        },
    )?;
    let first = x + 1.0 - a;
    let fraction = continued_fraction(first, !is_lower, &|n| (n * (a - n), first + n * 2.0))?;

    let share = (a * x.log() - x - lgamma(a)).exp() * is_lower.select(series, 1.0 / fraction);
    let share = x.equals(f64::INFINITY).select(0.0, share);
    Ok((is_lower, (a.greater(0.0) & x.at_least(0.0)).select(share, f64::NAN)))
}

/// The share of the beta function's integral that lies below `x`.
pub fn betainc<'a>(a: Expr<'a>, b: Expr<'a>, x: Expr<'a>) -> Result<Expr<'a>> {
    let [a, b, x] = Expr::broadcast_together([a, b, x])?;
    let is_valid = a.greater(0.0) & b.greater(0.0) & x.at_least(0.0) & x.at_most(1.0);
    let scale = (a * x.log() + b * log1p(-x) + lgamma(a + b) - lgamma(a) - lgamma(b)).exp();

    // The fraction converges quickly below the mean. Above it, the mirror image does.
    let is_mirrored = x.greater((a + 1.0) / (a + b + 2.0));
    let (a, b, x) = (is_mirrored.select(b, a), is_mirrored.select(a, b), is_mirrored.select(1.0 - x, x));
    let fraction = continued_fraction(x.zeros_like() + 1.0, is_valid, &|n| {
        let half = (n * 0.5).floor();
        let numerator = (n % 2.0).equals(0.0).select(half * (b - half), -(a + half) * (a + b + half));
        (numerator * x / ((a + n - 1.0) * (a + n)), x.number(1.0))
    })?;
    let share = scale / (a * fraction);
    Ok(is_valid.select(is_mirrored.select(1.0 - share, share), f64::NAN))
}

/// `first + a(1) / (b(1) + a(2) / (b(2) + ..))` where `is_wanted`, by Lentz's method. `terms` gives `a(n)` and `b(n)`.
fn continued_fraction<'a>(
    first: Expr<'a>,
    is_wanted: Expr<'a>,
    terms: &dyn Fn(Expr<'a>) -> (Expr<'a>, Expr<'a>),
) -> Result<Expr<'a>> {
    let off_zero = |x: Expr<'a>| x.equals(0.0).select(1e-30, x);
    let [_, _, value, ..] = while_loop(
        [first.number(1.0), is_wanted, first, first, first.zeros_like()],
        &|[n, is_moving, ..]| n.less(MAX_TERMS) & is_moving.any_element(),
        &|[n, is_moving, value, above, below]| {
            let (a, b) = terms(n);
            let (above, below) = (off_zero(b + a / above), 1.0 / off_zero(b + a * below));
            let change = is_moving.select(above * below, 1.0);
            Ok([n + 1.0, (change - 1.0).abs().greater(EPSILON), value * change, above, below])
        },
    )?;
    Ok(value)
}
