//! Windows that treat each channel by itself: depthwise convolution and pooling.

use crate::machine::{for_rows, vectorized};
use crate::{Clamp, Epilogue, Geometry, Tap};

/// What a window does with the values under it, on `N` neighbouring channels at once.
trait Combine: Sync {
    fn start<const N: usize>(&self, channel: usize) -> [f32; N];
    /// `weight` is the position of the first channel's weight, in a filter of `[cells, channels]`.
    fn add<const N: usize>(&self, totals: &mut [f32; N], x: &[f32; N], weight: usize);

    #[inline(always)]
    fn finish(&self, total: f32, _count: usize) -> f32 {
        total
    }
}

#[inline(always)]
fn lanes<const N: usize>(data: &[f32], start: usize) -> &[f32; N] {
    data[start..start + N].try_into().expect("the length is N")
}

struct Filter<'a> {
    weights: &'a [f32],
    bias: &'a [f32],
}

impl Combine for Filter<'_> {
    #[inline(always)]
    fn start<const N: usize>(&self, channel: usize) -> [f32; N] {
        if self.bias.is_empty() { [0.0; N] } else { *lanes(self.bias, channel) }
    }

    #[inline(always)]
    fn add<const N: usize>(&self, totals: &mut [f32; N], x: &[f32; N], weight: usize) {
        let weights = lanes::<N>(self.weights, weight);
        for i in 0..N {
            totals[i] = x[i].mul_add(weights[i], totals[i]);
        }
    }
}

struct Max;

impl Combine for Max {
    #[inline(always)]
    fn start<const N: usize>(&self, _: usize) -> [f32; N] {
        [f32::NEG_INFINITY; N]
    }

    #[inline(always)]
    fn add<const N: usize>(&self, totals: &mut [f32; N], x: &[f32; N], _: usize) {
        for i in 0..N {
            totals[i] = if x[i] > totals[i] { x[i] } else { totals[i] };
        }
    }
}

struct Average;

impl Combine for Average {
    #[inline(always)]
    fn start<const N: usize>(&self, _: usize) -> [f32; N] {
        [0.0; N]
    }

    #[inline(always)]
    fn add<const N: usize>(&self, totals: &mut [f32; N], x: &[f32; N], _: usize) {
        for i in 0..N {
            totals[i] += x[i];
        }
    }

    #[inline(always)]
    fn finish(&self, total: f32, count: usize) -> f32 {
        total / count as f32
    }
}

/// One position of the window. Its taps are counted in elements, and from the start of `x`.
struct Window<'a, C> {
    x: &'a [f32],
    taps: &'a [Tap],
    combine: &'a C,
    clamp: Clamp,
}

impl<C: Combine> Window<'_, C> {
    /// Computes the channels from `channel` on, `N` at a time in registers, and returns the first that is left.
    #[inline(always)]
    fn channels<const N: usize>(&self, mut channel: usize, out: &mut [f32]) -> usize {
        while let Some(out) = out[channel..].first_chunk_mut::<N>() {
            let mut totals = self.combine.start::<N>(channel);
            for tap in self.taps {
                self.combine.add(&mut totals, lanes(self.x, tap.pixel + channel), tap.cell.wrapping_add(channel));
            }
            for i in 0..N {
                out[i] = self.clamp.apply(self.combine.finish(totals[i], self.taps.len()));
            }
            channel += N;
        }
        channel
    }
}

fn slide<C: Combine>(x: &[f32], geometry: &Geometry, combine: &C, clamp: Clamp, out: &mut [f32]) {
    let Some(channels) = out.len().checked_div(geometry.output_pixels()).filter(|&count| count > 0) else { return };
    let width = &geometry.axes[2];
    let line = width.output * channels;
    for_rows(out, line, line, &|first, out| {
        let (mut lines, mut taps) = (Vec::new(), Vec::new());
        vectorized(
            #[inline(always)]
            || {
                for (index, out) in (first..).zip(out.chunks_mut(line)) {
                    geometry.lines(index, &mut lines);
                    // Away from the edges, the next position has the same taps, one stride further on.
                    let (mut cells, mut shift) = (None, 0);
                    for (column, out) in out.chunks_mut(channels).enumerate() {
                        shift += width.stride * channels;
                        if cells.replace(width.cells(column)) != cells || taps.is_empty() {
                            geometry.taps_along(&lines, column, &mut taps);
                            for tap in &mut taps {
                                *tap = Tap { cell: tap.cell.wrapping_mul(channels), pixel: tap.pixel * channels };
                            }
                            shift = 0;
                        }
                        let window = Window { x: &x[shift..], taps: &taps, combine, clamp };
                        let done = window.channels::<32>(0, out);
                        let done = window.channels::<8>(done, out);
                        window.channels::<1>(done, out);
                    }
                }
            },
        );
    });
}

/// `weights` is `[cells, channels]`, and `x` has as many channels as `out`.
pub fn depthwise(x: &[f32], geometry: &Geometry, weights: &[f32], epilogue: Epilogue, out: &mut [f32]) {
    slide(x, geometry, &Filter { weights, bias: epilogue.bias }, epilogue.clamp, out);
}

pub fn max_pool(x: &[f32], geometry: &Geometry, clamp: Clamp, out: &mut [f32]) {
    slide(x, geometry, &Max, clamp, out);
}

/// Padding does not count.
pub fn average_pool(x: &[f32], geometry: &Geometry, clamp: Clamp, out: &mut [f32]) {
    slide(x, geometry, &Average, clamp, out);
}
