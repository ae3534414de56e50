//! Reductions along one axis of `[outer, size, inner]`, where `size` is not 0. Sums are kept in float64.

use crate::machine::{for_rows, vectorized};
use crate::math;

const LANES: usize = 16;

/// Combines in lanes that do not wait for each other, and then across them.
#[inline(always)]
fn fold_row<T: Copy + From<f32>>(row: &[f32], start: T, step: impl Fn(T, T) -> T) -> T {
    let (chunks, tail) = row.as_chunks::<LANES>();
    let mut lanes = [start; LANES];
    for chunk in chunks {
        for i in 0..LANES {
            lanes[i] = step(lanes[i], chunk[i].into());
        }
    }
    let total = lanes.into_iter().fold(start, &step);
    tail.iter().fold(total, |total, &x| step(total, x.into()))
}

/// The shape of what is reduced: the length of the axis, and the element count after it.
#[derive(Clone, Copy)]
pub struct Along {
    pub size: usize,
    pub inner: usize,
}

fn fold<T: Copy + Sync + From<f32>>(
    x: &[f32],
    Along { size, inner }: Along,
    out: &mut [f32],
    start: T,
    step: impl Fn(T, T) -> T + Sync,
    finish: impl Fn(T) -> f32 + Sync,
) {
    for_rows(out, inner, size * inner, &|first, out| {
        let mut totals = vec![start; inner];
        vectorized(
            #[inline(always)]
            || {
                for (out, plane) in out.chunks_mut(inner).zip(x[first * size * inner..].chunks(size * inner)) {
                    if inner == 1 {
                        out[0] = finish(fold_row(plane, start, &step));
                        continue;
                    }
                    totals.fill(start);
                    for row in plane.chunks(inner) {
                        totals.iter_mut().zip(row).for_each(|(total, &x)| *total = step(*total, x.into()));
                    }
                    out.iter_mut().zip(&totals).for_each(|(out, &total)| *out = finish(total));
                }
            },
        );
    });
}

/// The sums, each divided by `divisor`.
pub fn sum(x: &[f32], along: Along, divisor: usize, out: &mut [f32]) {
    fold(x, along, out, 0f64, |a, b| a + b, |total| (total / divisor as f64) as f32);
}

/// NaN spreads.
pub fn max(x: &[f32], along: Along, out: &mut [f32]) {
    fold(x, along, out, f32::NEG_INFINITY, |a, b| if a > b || a.is_nan() { a } else { b }, |total| total);
}

/// The softmax of `beta * x` in each row of `width` elements.
pub fn softmax(x: &[f32], width: usize, beta: f32, out: &mut [f32]) {
    for_rows(out, width, 4 * width, &|first, out| {
        vectorized(
            #[inline(always)]
            || {
                for (out, row) in out.chunks_mut(width).zip(x[first * width..].chunks(width)) {
                    out.iter_mut().zip(row).for_each(|(out, x)| *out = x * beta);
                    let top = fold_row(out, f32::NEG_INFINITY, |a, b| if a > b { a } else { b });
                    for x in out.iter_mut() {
                        *x = math::exp(*x - top);
                    }
                    let share = (1.0 / fold_row(out, 0f64, |a, b| a + b)) as f32;
                    out.iter_mut().for_each(|x| *x *= share);
                }
            },
        );
    });
}
