//! Int4 weights, with a scale for each block of a row.

use litesmith_ir::{Constant, DType, Granularity, Quantization, Result, Tensor};
use litesmith_tensor::{bf16, f16};
use rayon::prelude::*;

use super::{Quantized, magnitude, nearest};

/// The smallest block that LiteRT's kernels take.
const BLOCK: usize = 32;

/// `None` unless the weights are a matrix whose rows are whole blocks, with scales that float16 holds.
pub(crate) fn in_blocks(weights: &Constant) -> Result<Option<Quantized>> {
    if !matches!(weights.shape(), [_, width] if width % BLOCK == 0) {
        return Ok(None);
    }
    let values = weights.values()?;
    let mut stored = vec![0i8; values.len()];
    let blocks = values.as_slice::<f32>().par_chunks(BLOCK).zip(stored.par_chunks_mut(BLOCK));
    let scales: Vec<f32> = blocks.map(|(block, stored)| round_block(block, stored)).collect();
    if !scales.iter().all(|&scale| f16::from_f32(scale).is_finite()) {
        return Ok(None);
    }
    let zero_points = vec![0; scales.len()];
    let element =
        Quantization { storage: DType::I4, granularity: Granularity::Blocks(BLOCK), scales, zero_points }.into();
    Ok(Some(Quantized {
        values: Tensor::new(weights.shape(), stored).retyped(DType::I4).into(),
        element,
        lost: [].into(),
    }))
}

/// The file holds a scale as float16, and XNNPACK as bfloat16, so it must be exact in both.
fn representable(scale: f32) -> f32 {
    f16::from_f32(bf16::from_f32(scale).to_f32()).to_f32().max(f16::MIN_POSITIVE_SUBNORMAL.to_f32())
}

/// Tries some scales around the one that just covers the block, and returns that with the least squared error.
fn round_block(block: &[f32], stored: &mut [i8]) -> f32 {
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
    let (_, scale) =
        candidates.map(|scale| (error(scale), scale)).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((0.0, 1.0));
    stored.iter_mut().zip(block).for_each(|(stored, &x)| *stored = level(x, scale.recip()) as i8);
    scale
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_have_scales_of_their_own_and_odd_rows_are_declined() {
        let levels = |scale: f32| (0..32).map(move |i| (i % 16 - 8) as f32 * scale);
        let weights = Tensor::new([1, 64], levels(0.5).chain(levels(4.0)).collect());
        let quantized = in_blocks(&weights.clone().into()).unwrap().unwrap();
        assert_eq!(quantized.element.quantization().unwrap().scales, [0.5, 4.0]);
        assert!(in_blocks(&weights.reshaped([4, 16]).into()).unwrap().is_none());
    }
}
