//! Spectrograms and mel cepstra, as keyword spotters use them.

use std::f64::consts::{PI, TAU};

use litesmith_ir::{Result, Unary, ensure};

use super::real_fft;
use crate::{Expr, dims};

/// The magnitudes `[channels, frames, bins]` of `samples[time, channels]`, under a periodic Hann window.
pub fn spectrogram(samples: Expr, window: usize, stride: usize) -> Result<Expr> {
    ensure!((2..=1 << 20).contains(&window), "a window of {window} samples is not supported");
    ensure!(stride > 0, "the stride must be positive");
    let (scope, [time, _]) = (samples.scope(), samples.dims_array()?);
    let [window_size, stride] = dims![window, stride];
    let frames = ((time - &window_size).floor_div(&stride) + 1).maximum(0);
    let offsets = scope.iota(window);
    let framed = samples.transposed().gather(scope.iota(frames).expand(1) * &stride + offsets, 1);
    let hann = 0.5 - (offsets.to_float() * (TAU / window as f64)).cos() * 0.5;
    Ok(real_fft(framed * hann, &dims![window.next_power_of_two()])?.unary(Unary::ComplexAbs))
}

/// Overlapping triangles, evenly spaced on the mel scale.
pub struct MelBands {
    pub lowest_hertz: f64,
    pub highest_hertz: f64,
    pub count: usize,
}

/// The first `count` cepstral coefficients of a `power` spectrum along its last axis.
pub fn mel_cepstrum<'a>(power: Expr<'a>, sample_rate: Expr<'a>, bands: &MelBands, count: usize) -> Result<Expr<'a>> {
    ensure!((1..=bands.count).contains(&count), "there cannot be {count} coefficients of {} bands", bands.count);
    ensure!((0.0..bands.highest_hertz).contains(&bands.lowest_hertz), "the bands' frequency limits are out of order");
    let (scope, bins) = (power.scope(), power.dim(-1));
    let (bin, band) = (scope.iota(&bins).to_float(), scope.iota(bands.count).to_float());
    let hertz_per_bin = sample_rate.to_float() * 0.5 / &(bins - 1);

    // The factor of the mel scale cancels out.
    let [low, high] = [bands.lowest_hertz, bands.highest_hertz].map(|hertz| libm::log1p(hertz / 700.0));
    let place = ((bin * hertz_per_bin / 700.0 + 1.0).log() - low) * ((bands.count as f64 + 1.0) / (high - low));
    let triangles = (1.0 - (place - (band.expand(1) + 1.0)).abs()).maximum(0.0);
    let is_used = bin.at_least((bands.lowest_hertz / hertz_per_bin + 1.5).floor());
    let energies = power.sqrt().dense(is_used.select(triangles, 0.0));

    let angles = scope.iota(count).to_float().expand(1) * (band + 0.5) * (PI / bands.count as f64);
    Ok(energies.maximum(1e-12).log().dense(angles.cos() * (2.0 / bands.count as f64).sqrt()))
}
