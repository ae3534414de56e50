//! Convolutions as matrix products.

use std::ops::Range;

use crate::gemm::for_bands;
use crate::machine::{for_chunks, with_scratch};
use crate::{Clamp, Epilogue, Geometry, Packed, dense};

/// A channels-last input.
#[derive(Clone, Copy)]
struct Pixels<'a> {
    data: &'a [f32],
    channels: usize,
}

/// Writes one row for each output pixel from `first` on: the `group` of channels under each cell of its window.
fn lay_out_patches(x: Pixels, geometry: &Geometry, group: Range<usize>, first: usize, patches: &mut [f32]) {
    let (width, cells) = (&geometry.axes[2], geometry.cell_count());
    let contiguous = width.dilation == 1 && group.len() == x.channels;
    let (mut lines, mut column) = (Vec::new(), first % width.output);
    for (pixel, patch) in (first..).zip(patches.chunks_exact_mut((cells * group.len()).max(1))) {
        if pixel == first || column == 0 {
            geometry.lines(pixel / width.output, &mut lines);
        }
        let inside = width.cells(column);
        if lines.len() * inside.len() < cells {
            patch.fill(0.0);
        }
        let run = if contiguous { inside.len().max(1) } else { 1 };
        for cell in inside.step_by(run) {
            let (source, length) = (width.source(column, cell), run * group.len());
            for line in &lines {
                let from = &x.data[(line.pixel + source) * x.channels + group.start..][..length];
                patch[(line.cell + cell) * group.len()..][..length].copy_from_slice(from);
            }
        }
        column = if column + 1 == width.output { 0 } else { column + 1 };
    }
}

/// Each of `groups` is a `[cells * its input channels, its output channels]` matrix.
pub fn conv(x: &[f32], geometry: &Geometry, groups: &[Packed], epilogue: Epilogue, out: &mut [f32]) {
    let pointwise = geometry.axes.iter().all(|axis| axis.window == 1 && axis.stride == 1);
    if let ([weights], true) = (groups, pointwise) {
        return dense(x, weights, epilogue, out);
    }
    let (depth, filters) = (groups[0].rows(), groups[0].columns());
    let (channels, width) = (depth / geometry.cell_count(), filters * groups.len());
    let x = Pixels { data: x, channels: channels * groups.len() };
    for_bands(out, width, &|first, out| {
        let rows = out.len() / width;
        with_scratch(rows * (depth + filters), &mut |scratch| {
            let (patches, part) = scratch.split_at_mut(rows * depth);
            for (index, weights) in groups.iter().enumerate() {
                lay_out_patches(x, geometry, index * channels..(index + 1) * channels, first, patches);
                if groups.len() == 1 {
                    return weights.multiply(patches, out);
                }
                weights.multiply(patches, part);
                for (row, part) in out.chunks_mut(width).zip(part.chunks(filters)) {
                    row[index * filters..][..filters].copy_from_slice(part);
                }
            }
        });
        epilogue.apply(out);
    });
}

/// The gradient of the convolution that `geometry` describes: `x` has its output's pixels, and `out` its input's.
/// `weights` is `[channels of x, cells * channels of out]`.
pub fn transpose_conv(x: &[f32], geometry: &Geometry, weights: &Packed, epilogue: Epilogue, out: &mut [f32]) {
    /// The pixels whose products are held at once.
    const BAND: usize = 512;
    let image = Geometry { batch: 1, ..*geometry };
    let (pixels, width) = (image.output_pixels(), weights.columns());
    let (channels, line) = (width / image.cell_count(), image.axes[2].output);
    for_chunks(out, image.input_pixels() * channels, &|index, out| {
        out.fill(0.0);
        let (mut lines, mut taps) = (Vec::new(), Vec::new());
        let mut products = vec![0.0; BAND.min(pixels) * width];
        for first in (0..pixels).step_by(BAND) {
            let products = &mut products[..BAND.min(pixels - first) * width];
            let plain = Epilogue { bias: &[], clamp: Clamp::NONE };
            dense(&x[(index * pixels + first) * weights.rows()..], weights, plain, products);
            for (pixel, patch) in (first..).zip(products.chunks(width)) {
                image.lines(pixel / line, &mut lines);
                image.taps_along(&lines, pixel % line, &mut taps);
                for tap in &taps {
                    let sums = &mut out[tap.pixel * channels..][..channels];
                    sums.iter_mut().zip(&patch[tap.cell * channels..]).for_each(|(sum, term)| *sum += term);
                }
            }
        }
        epilogue.apply(out);
    });
}
