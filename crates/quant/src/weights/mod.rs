//! Quantizes weights, once for each way that they are asked for.

mod blocks;
mod grid;

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

pub(crate) use blocks::in_blocks;
use litesmith_core::cancel;
use litesmith_ir::{Constant, DType, Diagnostic, Element, Granularity, Quantization, Result, Tensor};
use litesmith_tensor::split_rows;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::kinds::Layer;
use crate::{Learned, locked};

/// Stored integers, and what they stand for.
#[derive(Clone)]
pub(crate) struct Quantized {
    pub values: Constant,
    pub element: Element,
    /// For each output channel, what the rounding takes from the layer's mean result.
    pub lost: Arc<[f32]>,
}

/// What the weights of one layer allow, for each output channel.
struct Profile {
    magnitudes: Vec<f32>,
    /// The steps that they were trained for, if all of them lie on such steps.
    learned: Option<Vec<f32>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Request {
    weights: Constant,
    scales: Tensor,
    input_means: Tensor,
}

pub(crate) struct Weights<'a> {
    learned: &'a Learned,
    /// Whether trials will run the weights. If not, they are rounded only while they are written.
    are_run: bool,
    profiles: Mutex<FxHashMap<Constant, Arc<Profile>>>,
    rounded: Mutex<FxHashMap<Request, Quantized>>,
}

/// To the nearest integer, for magnitudes below 2^22. Unlike `f32::round`, this vectorizes on any processor.
fn nearest(x: f32) -> f32 {
    const NO_FRACTION: f32 = 12_582_912.0;
    x + NO_FRACTION - NO_FRACTION
}

/// NaN if any value is not finite.
fn magnitude(values: &[f32]) -> f32 {
    finite_or_nan(greatest_bits(values.iter().copied()))
}

/// The bits of magnitudes are ordered as those are, with NaN on top. Signed ones compare fastest.
fn greatest_bits(values: impl Iterator<Item = f32>) -> u32 {
    values.fold(0, |most, value| most.max(value.abs().to_bits() as i32)) as u32
}

fn finite_or_nan(bits: u32) -> f32 {
    Some(f32::from_bits(bits)).filter(|value| value.is_finite()).unwrap_or(f32::NAN)
}

pub(crate) fn floats(bytes: &[u8]) -> impl Iterator<Item = f32> {
    bytes.as_chunks().0.iter().map(|&word| f32::from_le_bytes(word))
}

fn row_magnitudes(rows: &Constant) -> Result<Vec<f32>> {
    let most: Vec<AtomicU32> = (0..rows.shape()[0]).map(|_| AtomicU32::new(0)).collect();
    rows.for_each_band::<Diagnostic>(1, &|start, band| {
        for (row, _, piece) in split_rows(start, band, rows.shape()[1], size_of::<f32>()) {
            most[row].fetch_max(greatest_bits(floats(piece)), Ordering::Relaxed);
        }
        cancel::check()
    })?;
    Ok(most.into_iter().map(|bits| finite_or_nan(bits.into_inner())).collect())
}

/// The weights with one row for each output channel.
fn rows(layer: &Layer) -> Constant {
    let (channels, others) = (layer.channels(), layer.weights.len() / layer.channels());
    if layer.axis == 0 {
        layer.weights.reshaped([channels, others])
    } else {
        layer.weights.reshaped([others, channels]).permuted(&[1, 0])
    }
}

impl<'a> Weights<'a> {
    pub fn new(learned: &'a Learned, are_run: bool) -> Weights<'a> {
        Weights { learned, are_run, profiles: Mutex::default(), rounded: Mutex::default() }
    }

    fn profile(&self, layer: &Layer) -> Result<Arc<Profile>> {
        let rows = rows(layer);
        if let Some(profile) = locked(&self.profiles).get(&rows) {
            return Ok(profile.clone());
        }
        let learned = if self.learned.has_weights() { self.steps(&rows, &grid::INT8)? } else { None };
        let profile = Arc::new(Profile { magnitudes: row_magnitudes(&rows)?, learned });
        Ok(locked(&self.profiles).entry(rows).or_insert(profile).clone())
    }

    /// The step of each row, if all lie on one.
    fn steps(&self, rows: &Constant, levels: &RangeInclusive<i16>) -> Result<Option<Vec<f32>>> {
        let values = rows.values()?;
        let each = values.as_slice::<f32>().par_chunks(rows.shape()[1]);
        Ok(each.map(|row| grid::step_of(row, &self.learned.weight_scales, levels)).collect())
    }

    /// The greatest magnitude, or NaN if a weight is not finite.
    pub fn magnitude(&self, layer: &Layer) -> Result<f32> {
        Ok(magnitude(&self.profile(layer)?.magnitudes))
    }

    /// Whether int8 holds the weights exactly.
    pub fn are_on_steps(&self, layer: &Layer) -> Result<bool> {
        Ok(self.profile(layer)?.learned.is_some())
    }

    /// Whether the weights came as eight bits, perhaps with a zero point, which LiteRT's int8 weights do not have.
    pub fn came_quantized(&self, layer: &Layer) -> Result<bool> {
        let has_stored_weights = self.learned.is_stored && self.learned.has_weights();
        Ok(has_stored_weights && self.steps(&rows(layer), &grid::ASYMMETRIC)?.is_some())
    }

    /// Symmetric int8. No channel's scale is below its entry in `least_scales`, which may be empty, as may the means of
    /// the input's channels.
    pub fn int8(
        &self,
        layer: &Layer,
        per_channel: bool,
        least_scales: &[f32],
        input_means: &[f32],
    ) -> Result<Quantized> {
        let profile = self.profile(layer)?;
        let mut scales =
            profile.learned.clone().unwrap_or_else(|| profile.magnitudes.iter().map(|most| most / 127.0).collect());
        // A channel of zeros takes any scale, and a tiny one would only upset the kernel's multiplier.
        let coarsest = scales.iter().copied().filter(|scale| scale.is_normal()).reduce(f32::max).unwrap_or(1.0 / 127.0);
        scales.iter_mut().for_each(|scale| *scale = if *scale > 0.0 { scale.max(coarsest * 1e-6) } else { coarsest });
        scales.iter_mut().zip(least_scales).for_each(|(scale, least)| *scale = scale.max(*least));
        if !per_channel {
            scales = vec![magnitude(&scales)];
        }
        let request = Request {
            weights: layer.weights.clone(),
            scales: Tensor::vector(scales),
            input_means: Tensor::vector(input_means),
        };
        if let Some(known) = locked(&self.rounded).get(&request) {
            return Ok(known.clone());
        }
        let mut quantized = round(layer, request.scales.as_slice(), input_means)?;
        if self.are_run {
            quantized.values = quantized.values.values()?.into();
        }
        Ok(locked(&self.rounded).entry(request).or_insert(quantized).clone())
    }
}

fn round(layer: &Layer, scales: &[f32], input_means: &[f32]) -> Result<Quantized> {
    let each_scale: Vec<f32> = scales.iter().copied().cycle().take(layer.channels()).collect();
    let inverses: Vec<f32> = each_scale.iter().map(|scale| scale.recip()).collect();
    let values = layer.weights.scaled(layer.axis, &inverses).rounded(DType::I8);
    let lost =
        if input_means.is_empty() { vec![0.0; layer.channels()] } else { lost(layer, &each_scale, input_means)? };
    let granularity = if scales.len() == 1 { Granularity::Tensor } else { Granularity::Axis(layer.axis) };
    let quantization =
        Quantization { storage: DType::I8, granularity, scales: scales.to_vec(), zero_points: vec![0; scales.len()] };
    Ok(Quantized { values, element: quantization.into(), lost: lost.into() })
}

fn lost(layer: &Layer, scales: &[f32], input_means: &[f32]) -> Result<Vec<f32>> {
    let rows = rows(layer).values()?;
    let of_row = |(channel, (row, &scale)): (usize, (&[f32], &f32))| {
        // A depthwise filter reads one channel, and any other reads all in turn.
        let means = if layer.axis == 0 { input_means } else { input_means.get(channel..=channel).unwrap_or_default() };
        let inverse = scale.recip();
        let errors = row.iter().map(|x| x - nearest((x * inverse).clamp(-128.0, 127.0)) * scale);
        errors.zip(means.iter().cycle()).map(|(error, mean)| error * mean).sum::<f32>()
    };
    Ok(rows.as_slice::<f32>().par_chunks(rows.shape()[1]).zip(scales).enumerate().map(of_row).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_channel_has_its_own_scale_and_zeros_get_one_too() {
        let layer =
            Layer { weights: Tensor::new([3, 2], vec![127f32, -63.4, 0.0, 0.0, -2.54, 0.02]).into(), axis: 0, bias: 2 };
        let quantized = Weights::new(&Learned::default(), false).int8(&layer, true, &[], &[0.0, 10.0]).unwrap();
        assert_eq!(quantized.values.values().unwrap().to_i64s(), [127, -63, 0, 0, -127, 1]);
        assert_eq!(quantized.element.quantization().unwrap().scales, [1.0, 1.0, 0.02]);
        assert!((quantized.lost[0] + 4.0).abs() < 1e-4);
    }
}
