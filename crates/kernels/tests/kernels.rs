//! Accuracy and determinism. `litesmith-core` compares each kernel with its op's definition.

use std::f64::consts::FRAC_1_SQRT_2;

use litesmith_kernels::unary::{self, Loop};
use litesmith_kernels::{Axis, Clamp, Epilogue, Geometry, Matrix, conv};

#[test]
fn functions_are_within_a_few_units_in_the_last_place() {
    /// A name, the kernel, the true function, and the relative error allowed.
    type Case = (&'static str, Loop, fn(f64) -> f64, f64);
    let cases: [Case; 7] = [
        ("exp", unary::exp, f64::exp, 2e-7),
        ("tanh", unary::tanh, f64::tanh, 5e-7),
        ("logistic", unary::logistic, |x| 1.0 / (1.0 + (-x).exp()), 3e-7),
        ("elu", unary::elu, |x| if x < 0.0 { x.exp_m1() } else { x }, 3e-7),
        ("erf", unary::erf, libm::erf, 5e-7),
        ("erfc", unary::erfc, libm::erfc, 7e-7),
        // In the tail, the rounding of the argument counts for more than that of the function.
        ("gelu", unary::gelu, |x| 0.5 * x * libm::erfc(-x * FRAC_1_SQRT_2), 2e-5),
    ];
    let specials = [0.0, f32::INFINITY, f32::NEG_INFINITY, 88.7, 88.8, -103.0];
    let x: Vec<f32> = (0..=u32::MAX).step_by(20_011).map(f32::from_bits).chain(specials).collect();
    let mut out = vec![0.0; x.len()];
    for (name, kernel, exact, tolerance) in cases {
        unary::apply(kernel, &x, &mut out);
        for (&x, &got) in x.iter().zip(&out) {
            let want = exact(x.into());
            let is_close = (f64::from(got) - want).abs() <= tolerance * want.abs() + 1e-43;
            assert!(
                is_close || got == want as f32 || got.is_nan() && want.is_nan(),
                "{name}({x}) is {got}, not {want}"
            );
        }
    }
}

#[test]
fn a_convolution_gives_the_same_bits_on_any_number_of_threads() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut noise = |count| (0..count).map(|_| random.f32() - 0.5).collect::<Vec<_>>();
    let (x, weights) = (noise(13 * 13 * 40), noise(9 * 40 * 300));
    let axis = Axis { input: 13, output: 13, window: 3, stride: 1, dilation: 1, before: 1 };
    let geometry = Geometry { batch: 1, axes: [Axis::ABSENT, axis, axis] };
    let on = |threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let (groups, mut out) = ([Matrix::new(&weights, 9 * 40, 300).pack()], vec![f32::NAN; 13 * 13 * 300]);
            conv(&x, &geometry, &groups, Epilogue { bias: &[], clamp: Clamp::NONE }, &mut out);
            out
        })
    };
    assert!(on(1) == on(5));
}
