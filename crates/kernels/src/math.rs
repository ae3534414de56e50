//! Functions of one float without branches or calls, so that loops over them vectorize. Each is within a few units in
//! the last place.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LOG2_E};

/// The least and the greatest value of a result. NaN passes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Clamp(pub f32, pub f32);

impl Clamp {
    pub const NONE: Clamp = Clamp(f32::NEG_INFINITY, f32::INFINITY);

    #[inline(always)]
    pub fn apply(self, x: f32) -> f32 {
        let raised = if x < self.0 { self.0 } else { x };
        if raised > self.1 { self.1 } else { raised }
    }
}

/// The coefficients start with the constant one.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut sum = coefficients[N - 1];
    for i in (0..N - 1).rev() {
        sum = sum.mul_add(x, coefficients[i]);
    }
    sum
}

/// Taylor's series of `exp(x) - 1`, for `|x| <= ln(2) / 2`.
#[inline(always)]
fn exp_m1_near_zero(x: f32) -> f32 {
    (x * x).mul_add(polynomial(x, [1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0, 1.0 / 5040.0]), x)
}

#[inline(always)]
pub fn exp(x: f32) -> f32 {
    /// Adding this rounds to an integer, and leaves that in the low bits.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    const LN_2_HIGH: f32 = std::f32::consts::LN_2;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;
    // Results that round to 0 take a way round the subnormal numbers, which are slow. Masked scores are all such.
    let vanishes = x < -104.0;
    let x = if vanishes { 0.0 } else { Clamp(f32::NEG_INFINITY, 89.0).apply(x) };
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let twos = rounded - ROUNDER;
    let rest = twos.mul_add(-LN_2_LOW, twos.mul_add(-LN_2_HIGH, x));
    // The power of two is applied in halves, since the whole may be out of range when the result is not.
    let twos = rounded.to_bits().wrapping_sub(ROUNDER.to_bits()) as i32;
    let power = |exponent: i32| f32::from_bits((exponent.wrapping_add(127) << 23) as u32);
    let result = (1.0 + exp_m1_near_zero(rest)) * power(twos >> 1) * power(twos.wrapping_sub(twos >> 1));
    if vanishes { 0.0 } else { result }
}

#[inline(always)]
pub fn exp_m1(x: f32) -> f32 {
    if x.abs() < 0.34 { exp_m1_near_zero(x) } else { exp(x) - 1.0 }
}

#[inline(always)]
pub fn logistic(x: f32) -> f32 {
    let small = exp(-x.abs());
    (if x < 0.0 { small } else { 1.0 }) / (1.0 + small)
}

#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    let less_one = exp_m1(-2.0 * x.abs());
    (less_one / (2.0 + less_one)).copysign(x)
}

#[inline(always)]
pub fn erfc(x: f32) -> f32 {
    /// A least-squares fit of `erfc(z) exp(z²) / t` for `z` from 0 to 10.1, where `t = 1 / (1 + 0.4 z)`.
    const FIT: [f32; 9] =
        [0.22563913, 0.22635575, 0.20253645, 0.19076373, 0.08612978, 0.07847707, 0.09248395, -0.14451812, 0.042132333];
    let z = Clamp(0.0, 10.5).apply(x.abs());
    let (t, square) = (1.0 / z.mul_add(0.4, 1.0), z * z);
    let lost_in_square = z.mul_add(z, -square);
    let tail = t * polynomial(t, FIT) * (1.0 - lost_in_square) * exp(-square);
    if x < 0.0 { 2.0 - tail } else { tail }
}

#[inline(always)]
pub fn erf(x: f32) -> f32 {
    let series = [1.0, -1.0 / 3.0, 1.0 / 10.0, -1.0 / 42.0, 1.0 / 216.0, -1.0 / 1320.0, 1.0 / 9360.0];
    if x.abs() < 0.6 { FRAC_2_SQRT_PI * x * polynomial(x * x, series) } else { (1.0 - erfc(x.abs())).copysign(x) }
}

#[inline(always)]
pub fn gelu(x: f32) -> f32 {
    0.5 * x * erfc(-x * FRAC_1_SQRT_2)
}

#[inline(always)]
pub fn gelu_tanh(x: f32) -> f32 {
    x * logistic(2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * x * (x * x).mul_add(0.044715, 1.0))
}
