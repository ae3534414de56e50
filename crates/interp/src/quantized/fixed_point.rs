//! Arithmetic on int32 fractions. `Qn` has `n` bits before the point, and `31 - n` after it.

/// The product of two fractions, as one whose integer bits are the sum of theirs.
pub fn multiply(a: i32, b: i32) -> i32 {
    ((i64::from(a) * i64::from(b) + (1 << 30)) >> 31).min(i32::MAX.into()) as i32
}

/// `x * 2^exponent`. It saturates, and rounds halves away from zero.
pub fn scale(x: i32, exponent: i32) -> i32 {
    let (x, places) = (i64::from(x), exponent.unsigned_abs());
    if exponent >= 0 {
        (x << places.min(32)).clamp(i32::MIN.into(), i32::MAX.into()) as i32
    } else {
        ((x + (1 << (places.min(40) - 1)) - i64::from(x < 0)) >> places.min(40)) as i32
    }
}

/// The fraction with this many integer bits that is nearest to `x`.
fn constant(x: f64, integer_bits: i32) -> i32 {
    (x * 2f64.powi(31 - integer_bits)).round() as i32
}

/// A real factor as integer kernels apply it: `significand * 2^(exponent - 31)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Multiplier {
    pub significand: i32,
    pub exponent: i32,
}

impl Multiplier {
    pub fn new(factor: impl Into<f64>) -> Multiplier {
        let (fraction, exponent) = libm::frexp(factor.into());
        let rounded = (fraction * 2f64.powi(31)).round();
        let (significand, exponent) =
            if rounded == 2f64.powi(31) { (1 << 30, exponent + 1) } else { (rounded as i32, exponent) };
        if exponent < -31 { Multiplier { significand: 0, exponent: 0 } } else { Multiplier { significand, exponent } }
    }

    /// What takes a product of values at these scales to a value at the scale `to`.
    pub fn between(from: &[f32], to: f32) -> Multiplier {
        Multiplier::new(from.iter().map(|&scale| f64::from(scale)).product::<f64>() / f64::from(to))
    }

    pub fn times_power_of_two(self, exponent: i32) -> Multiplier {
        Multiplier { exponent: self.exponent + exponent, ..self }
    }

    /// Rounds twice: the product, and then the shift.
    pub fn apply(self, x: i32) -> i32 {
        scale(multiply(scale(x, self.exponent.max(0)), self.significand), self.exponent.min(0))
    }

    /// For sums of 16-bit products: only 16 bits of the significand count, and the result is rounded once.
    pub fn apply_wide(self, x: i64) -> i32 {
        let significand = ((i128::from(self.significand) + (1 << 15)) >> 16).min(0x7FFF);
        let places = (15 - self.exponent).clamp(1, 100);
        ((i128::from(x) * significand + (1 << (places - 1))) >> places).clamp(i32::MIN.into(), i32::MAX.into()) as i32
    }

    /// `1 / x` for a positive `x`, by three steps of Newton's method in Q2.
    pub fn reciprocal(x: i32, integer_bits: i32) -> Multiplier {
        let zeros = x.max(1).leading_zeros();
        // This is x, scaled to be at least a half and less than one.
        let half = (((x.max(1) as u32) << zeros) >> 1) as i32;
        let mut guess = constant(48.0 / 17.0, 2) + multiply(half, constant(-32.0 / 17.0, 2));
        for _ in 0..3 {
            guess += scale(multiply(guess, (1 << 29) - multiply(half, guess)), 2);
        }
        Multiplier { significand: scale(guess, 1), exponent: zeros as i32 - integer_bits }
    }

    /// `1 / sqrt(x)` for an integer `x`, by five steps of Newton's method in Q3.
    pub fn reciprocal_root(x: i32) -> Multiplier {
        if x <= 1 {
            return Multiplier { significand: i32::MAX, exponent: 0 };
        }
        // Powers of four bring it between 2^27 and 2^29.
        let fours = (x.leading_zeros() as i32 - 3).div_euclid(2);
        let half = scale(if fours < 0 { x >> (-2 * fours) } else { x << (2 * fours) } >> 1, -1);
        let mut guess = 1 << 28;
        for _ in 0..5 {
            let cube = scale(multiply(multiply(guess, guess), guess), 6);
            guess = scale(multiply(3 << 27, guess) - multiply(half, cube), 3);
        }
        let significand = multiply(guess, constant(std::f64::consts::FRAC_1_SQRT_2, 0));
        Multiplier { significand: significand << (fours - 11).max(0), exponent: (fours - 11).min(0) }
    }
}

/// `exp(x)` in Q0, for an `x` in Q5 that is not positive.
pub fn exp_of_negative(x: i32) -> i32 {
    const QUARTER: i32 = 1 << 24;
    if x == 0 {
        return i32::MAX;
    }
    // The part from -1/4 to 0 takes Taylor's series about -1/8, and each bit of the rest is a constant factor.
    let part = (x & (QUARTER - 1)) - QUARTER;
    let offset = scale(part, 5) + (1 << 28);
    let square = multiply(offset, offset);
    let higher = multiply(scale(multiply(square, square), -2) + multiply(square, offset), constant(1.0 / 3.0, 0));
    let middle = constant((-0.125f64).exp(), 0);
    let start = middle.saturating_add(multiply(middle, offset + scale(higher + square, -1)));
    let quarters = (0..7).map(|bit| 1 << bit).filter(|quarters| part.wrapping_sub(x) & (quarters * QUARTER) != 0);
    quarters.fold(start, |result, quarters| multiply(result, constant((f64::from(quarters) / -4.0).exp(), 0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn real(multiplier: Multiplier) -> f64 {
        f64::from(multiplier.significand) * 2f64.powi(multiplier.exponent - 31)
    }

    #[test]
    fn a_multiplier_rounds_twice() {
        // 5 / 4 is nearest to 1, but 5 / 2 goes to 3, and 3 / 2 to 2.
        assert_eq!([5, -5, 6, -6].map(|x| Multiplier::new(0.25).apply(x)), [2, -1, 2, -2]);
        assert_eq!([5, -5, 6, -6].map(|x| Multiplier::new(0.25).apply_wide(x)), [1, -1, 2, -1]);
    }

    #[test]
    fn factors_that_no_sound_model_has_do_not_panic() {
        for factor in [0.0, -1.0, 1e-60, 1e60, f64::INFINITY, f64::NAN] {
            assert_eq!(Multiplier::new(factor).apply(0), 0);
            assert!(
                Multiplier::new(factor).apply(i32::MAX).signum()
                    * Multiplier::new(factor).apply_wide(i64::MAX).signum()
                    >= 0
            );
        }
    }

    #[test]
    fn the_functions_are_near_the_real_ones() {
        for x in [2, 3, 100, 12_345, 1 << 29, i32::MAX] {
            assert!((real(Multiplier::reciprocal(x, 31)) * f64::from(x) - 1.0).abs() < 1e-8);
            assert!((real(Multiplier::reciprocal_root(x)) * f64::from(x).sqrt() - 1.0).abs() < 1e-5);
            let exact = (f64::from(-x) / 2f64.powi(26)).exp();
            assert!((f64::from(exp_of_negative(-x)) / 2f64.powi(31) - exact).abs() < 1e-6);
        }
    }
}
