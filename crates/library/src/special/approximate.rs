//! Polynomials that are fitted while converting, so that no table of coefficients has to be trusted.

use std::f64::consts::PI;
use std::ops::Range;

use crate::Expr;

/// How many points a function is sampled at, which also bounds the degree.
const SAMPLES: usize = 32;
/// The error that a fit may have, relative to the function's largest value: half a unit of float32's last place.
const TOLERANCE: f64 = 3e-8;

/// `coefficients[0] + coefficients[1] * x + ..`.
pub(super) fn polynomial<'a>(x: Expr<'a>, coefficients: &[f64]) -> Expr<'a> {
    let highest_first = coefficients.iter().rev().map(|&coefficient| x.number(coefficient));
    highest_first.reduce(|sum, coefficient| sum * x + coefficient).unwrap_or_else(|| x.number(0.0))
}

/// `function(x)` for `x` in `range`, where the function is smooth. It is never sampled at the range's ends.
pub(super) fn fitted<'a>(x: Expr<'a>, range: Range<f64>, function: &dyn Fn(f64) -> f64) -> Expr<'a> {
    let (middle, radius) = ((range.start + range.end) / 2.0, (range.end - range.start) / 2.0);
    let series = chebyshev_series(&|t| function(middle + radius * t));
    polynomial(x * (1.0 / radius) - middle / radius, &powers_of(&series))
}

/// The shortest Chebyshev series that matches `function` from -1 to 1.
fn chebyshev_series(function: &dyn Fn(f64) -> f64) -> Vec<f64> {
    let angles = (0..SAMPLES).map(|index| PI * (index as f64 + 0.5) / SAMPLES as f64);
    let samples: Vec<(f64, f64)> = angles.map(|angle| (angle, function(libm::cos(angle)))).collect();
    let coefficient = |degree: usize| {
        let sum: f64 = samples.iter().map(|(angle, value)| value * libm::cos(degree as f64 * angle)).sum();
        sum * if degree == 0 { 1.0 } else { 2.0 } / SAMPLES as f64
    };
    let mut series: Vec<f64> = (0..SAMPLES).map(coefficient).collect();
    let mut allowance = TOLERANCE * samples.iter().fold(0.0, |largest, sample| sample.1.abs().max(largest));
    while let Some(last) = series.pop_if(|last| last.abs() <= allowance) {
        allowance -= last.abs();
    }
    series
}

/// A Chebyshev series as coefficients of powers.
fn powers_of(series: &[f64]) -> Vec<f64> {
    let mut powers = vec![0.0; series.len()];
    // The recurrence starts at T(-1) = x and T(0) = 1.
    let (mut previous, mut current) = (vec![0.0, 1.0], vec![1.0]);
    for weight in series {
        powers.iter_mut().zip(&current).for_each(|(power, term)| *power += weight * term);
        let mut next: Vec<f64> = [0.0].into_iter().chain(current.iter().map(|term| 2.0 * term)).collect();
        next.iter_mut().zip(&previous).for_each(|(term, earlier)| *term -= earlier);
        previous = std::mem::replace(&mut current, next);
    }
    powers
}

/// The integral of a smooth function, by the tanh-sinh rule, which copes with peaks at the range's ends.
pub(super) fn integral(range: Range<f64>, function: &dyn Fn(f64) -> f64) -> f64 {
    const STEP: f64 = 1.0 / 48.0;
    let length = range.end - range.start;
    let term = |index: i32| {
        let t = f64::from(index) * STEP;
        let growth = libm::exp(PI * libm::sinh(t));
        let share = growth / (1.0 + growth);
        function(range.start + length * share) * PI * libm::cosh(t) * share / (1.0 + growth)
    };
    (-150..=150).map(term).sum::<f64>() * STEP * length
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_polynomial_is_fitted_by_itself() {
        let powers = powers_of(&chebyshev_series(&|x| 2.0 - x + 4.0 * x * x * x));
        assert_eq!(powers.len(), 4);
        assert!(powers.iter().zip([2.0, -1.0, 0.0, 4.0]).all(|(got, want)| (got - want).abs() < 1e-12));
    }

    #[test]
    fn a_fit_stops_at_the_accuracy_of_float32() {
        let powers = powers_of(&chebyshev_series(&f64::exp));
        assert_eq!(powers.len(), 9);
        assert!((powers.iter().sum::<f64>() - 1f64.exp()).abs() < 1e-7);
    }

    #[test]
    fn a_peak_at_the_end_is_integrated() {
        assert!((integral(0.0..1.0, &|x| 1e4 * (-1e4 * x).exp()) - 1.0).abs() < 1e-9);
    }
}
