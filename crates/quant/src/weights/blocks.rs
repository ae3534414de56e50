//! Int4 weights, with a scale for each block of a row.

use std::sync::Mutex;

use litesmith_core::cancel;
use litesmith_ir::{Constant, DType, Diagnostic, Granularity, Quantization, Result};
use litesmith_tensor::{bf16, f16};

use super::{Quantized, floats, magnitude, nearest};
use crate::locked;

/// The smallest block that LiteRT's kernels take.
const BLOCK: usize = 32;

/// `None` unless the weights are a matrix whose rows are whole blocks, with scales that float16 holds.
pub(crate) fn in_blocks(weights: &Constant) -> Result<Option<Quantized>> {
    if !matches!(weights.shape(), [_, width] if width % BLOCK == 0) {
        return Ok(None);
    }
    let scales = Mutex::new(vec![0f32; weights.len() / BLOCK]);
    weights.for_each_band::<Diagnostic>(BLOCK, &|start, band| {
        let found: Vec<f32> = floats(band).collect::<Vec<_>>().chunks(BLOCK).map(best_scale).collect();
        locked(&scales)[start / BLOCK..][..found.len()].copy_from_slice(&found);
        cancel::check()
    })?;
    let scales = std::mem::take(&mut *locked(&scales));
    if !scales.iter().all(|&scale| f16::from_f32(scale).is_finite()) {
        return Ok(None);
    }
    let inverses: Vec<f32> = scales.iter().map(|scale| scale.recip()).collect();
    let values = weights.reshaped([scales.len(), BLOCK]).scaled(0, &inverses).rounded(DType::I4);
    let zero_points = vec![0; scales.len()];
    let element =
        Quantization { storage: DType::I4, granularity: Granularity::Blocks(BLOCK), scales, zero_points }.into();
    Ok(Some(Quantized { values: values.reshaped(weights.shape()), element, lost: [].into() }))
}

/// The file holds a scale as float16, and XNNPACK as bfloat16, so it must be exact in both.
fn representable(scale: f32) -> f32 {
    f16::from_f32(bf16::from_f32(scale).to_f32()).to_f32().max(f16::MIN_POSITIVE_SUBNORMAL.to_f32())
}

/// Tries some scales around the one that just covers the block, and returns that with the least squared error.
fn best_scale(block: &[f32]) -> f32 {
    let level = |x: f32, inverse: f32| nearest((x * inverse).clamp(-8.0, 7.0));
    let error = |scale: f32| {
        let (inverse, mut sums) = (scale.recip(), [0f32; 8]);
        for lanes in block.as_chunks::<8>().0 {
            sums.iter_mut().zip(lanes).for_each(|(sum, &x)| *sum += (x - level(x, inverse) * scale).powi(2));
        }
        sums.iter().sum::<f32>()
    };
    let most = magnitude(block);
    if most.is_nan() {
        return most;
    }
    let candidates = (0..12).map(|step| representable(most / (6.5 + 0.25 * step as f32)));
    candidates.map(|scale| (error(scale), scale)).min_by(|a, b| a.0.total_cmp(&b.0)).map_or(1.0, |(_, scale)| scale)
}

#[cfg(test)]
mod tests {
    use litesmith_ir::Tensor;

    use super::*;

    #[test]
    fn blocks_have_scales_of_their_own_and_odd_rows_are_declined() {
        let levels = |scale: f32| (0..32).map(move |i| (i % 16 - 8) as f32 * scale);
        let weights = Tensor::new([1, 64], levels(0.5).chain(levels(4.0)).collect());
        let quantized = in_blocks(&weights.clone().into()).unwrap().unwrap();
        assert_eq!(quantized.element.quantization().unwrap().scales, [0.5, 4.0]);
        assert!(quantized.values.values().unwrap().to_i64s().into_iter().eq((0..64).map(|i| i % 16 - 8)));
        assert!(in_blocks(&weights.reshaped([4, 16]).into()).unwrap().is_none());
    }
}
