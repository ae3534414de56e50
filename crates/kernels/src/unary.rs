//! Functions of each element.

use crate::machine::{GRAIN, for_chunks, vectorized};
use crate::math::{self, Clamp};

/// One thread's loop.
pub type Loop = fn(&[f32], &mut [f32]);

pub fn apply(function: Loop, x: &[f32], out: &mut [f32]) {
    assert_eq!(x.len(), out.len());
    for_chunks(out, GRAIN, &|index, out| function(&x[index * GRAIN..], out));
}

macro_rules! loops {
    ($($name:ident: |$x:ident| $body:expr,)*) => {$(
        pub fn $name(x: &[f32], out: &mut [f32]) {
            vectorized(
                #[inline(always)]
                || {
                    for (out, &$x) in out.iter_mut().zip(x) {
                        *out = $body;
                    }
                },
            );
        }
    )*};
}

loops! {
    abs: |x| x.abs(),
    neg: |x| -x,
    square: |x| x * x,
    sqrt: |x| x.sqrt(),
    rsqrt: |x| 1.0 / x.sqrt(),
    exp: |x| math::exp(x),
    erf: |x| math::erf(x),
    erfc: |x| math::erfc(x),
    floor: |x| x.floor(),
    logistic: |x| math::logistic(x),
    tanh: |x| math::tanh(x),
    relu: |x| Clamp(0.0, f32::INFINITY).apply(x),
    relu6: |x| Clamp(0.0, 6.0).apply(x),
    elu: |x| if x < 0.0 { math::exp_m1(x) } else { x },
    hard_swish: |x| x * Clamp(0.0, 6.0).apply(x + 3.0) / 6.0,
    gelu: |x| math::gelu(x),
    gelu_tanh: |x| math::gelu_tanh(x),
}
