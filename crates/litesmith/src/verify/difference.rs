//! How far one tensor is from another.

use litesmith_ir::Tensor;
use litesmith_tensor::{Complex64, Number, Scalar};

/// What counts as agreement.
#[derive(Clone, Copy, Debug)]
pub(super) enum Standard {
    /// Floats may be off by this share of their own magnitude plus their tensor's mean magnitude. All else is exact.
    Tolerance(f64),
    /// For a model that was quantized on purpose.
    MinCosine(f64),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Difference {
    pub max_error: f64,
    pub cosine: f64,
    /// What is wrong, unless the two agree.
    pub problem: Option<String>,
}

pub(super) fn difference(got: &Tensor, want: &Tensor, standard: Standard) -> Difference {
    let incomparable = |problem| Difference { max_error: f64::INFINITY, cosine: 0.0, problem: Some(problem) };
    if got.shape() != want.shape() {
        return incomparable(format!("its shape is {:?}, and the source's {:?}", got.shape(), want.shape()));
    }
    if got.dtype() != want.dtype() {
        return incomparable(format!("its type is {}, and the source's {}", got.dtype(), want.dtype()));
    }
    if got.strings() != want.strings() {
        return incomparable("its strings differ".to_owned());
    }
    let magnitudes = want.numbers().map(|number| Complex64::from_number(number).norm()).filter(|m| m.is_finite());
    let mean_magnitude = magnitudes.sum::<f64>() / want.len().max(1) as f64;
    let (mut max_error, mut differing, mut products) = (0f64, 0, [0.0; 3]);
    for (got, want) in got.numbers().zip(want.numbers()) {
        let (a, b) = (Complex64::from_number(got), Complex64::from_number(want));
        let is_same = got == want || (a.is_nan() && b.is_nan());
        let error = if is_same { 0.0 } else { Some((a - b).norm()).filter(|e| !e.is_nan()).unwrap_or(f64::INFINITY) };
        let allowed = match (standard, want) {
            (Standard::Tolerance(share), Number::Float(_) | Number::Complex(_)) => share * (b.norm() + mean_magnitude),
            _ => 0.0,
        };
        differing += usize::from(!is_same && (error.is_infinite() || error > allowed || allowed == 0.0));
        max_error = max_error.max(error);
        if a.is_finite() && b.is_finite() {
            products = [products[0] + (a * b.conj()).re, products[1] + a.norm_sqr(), products[2] + b.norm_sqr()];
        }
    }
    let lengths = (products[1] * products[2]).sqrt();
    let cosine = if max_error == 0.0 {
        1.0
    } else if lengths > 0.0 {
        products[0] / lengths
    } else {
        0.0
    };
    let problem = match standard {
        Standard::MinCosine(least) if cosine < least => Some(format!("its cosine to the source is {cosine:.4}")),
        Standard::MinCosine(_) if max_error.is_finite() => None,
        _ => (differing > 0).then(|| format!("{differing} of {} values differ, by up to {max_error:.3e}", want.len())),
    };
    Difference { max_error, cosine, problem }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agrees<T: Scalar>(got: &[T], want: &[T], standard: Standard) -> bool {
        difference(&Tensor::vector(got), &Tensor::vector(want), standard).problem.is_none()
    }

    #[test]
    fn floats_may_round_and_integers_may_not() {
        let close = Standard::Tolerance(1e-3);
        assert!(agrees(&[1.0001f32, 1e-5], &[1.0, 0.0], close));
        assert!(!agrees(&[1.01f32, 0.0], &[1.0, 0.0], close));
        assert!(!agrees(&[i64::MAX], &[i64::MAX - 1], close));
        assert!(!agrees(&[1f32], &[1.0, 1.0], close));
    }

    #[test]
    fn values_that_are_not_finite_must_match() {
        for standard in [Standard::Tolerance(1e-3), Standard::MinCosine(0.9)] {
            assert!(agrees(&[f32::NAN, f32::INFINITY], &[f32::NAN, f32::INFINITY], standard));
            assert!(!agrees(&[1.0, f32::NAN], &[1.0, 1.0], standard));
            assert!(!agrees(&[1.0, 1.0], &[1.0, f32::INFINITY], standard));
        }
    }

    #[test]
    fn a_quantized_model_is_judged_by_direction() {
        assert!(agrees(&[1.1f32, 1.9], &[1.0, 2.0], Standard::MinCosine(0.99)));
        assert!(!agrees(&[2f32, 1.0], &[1.0, 2.0], Standard::MinCosine(0.99)));
    }
}
