//! Exact sums of integer products, on the float kernels.
//!
//! Float32 holds every integer up to 2^24, so a sum of products that cannot pass that bound is exact, in any order and
//! with or without fused multiplication. Where it could, the operands are cut into digits that are small enough, and the
//! digits' sums are put together in int64. Most int8 layers need one pass. Processors' own int8 instructions would be
//! faster, but without VNNI they saturate.

use litesmith_core::eval::{Buffers, Linear};
use litesmith_ir::{CoreOp, Result, Tensor, ensure};

const EXACT_BITS: u32 = 24;

/// An op with integer weights, and without a bias or an activation.
pub struct Sums {
    /// The op on each digit of the weights, with that digit's place in bits.
    digits: Vec<(u32, Linear)>,
    /// How many bits of the input may go through at once.
    input_bits: u32,
}

/// Floats of at most `2^bits` in magnitude that add up to `values`, each with its place in bits.
fn digits(values: &[i32], bits: u32) -> Vec<(u32, Vec<f32>)> {
    let largest = values.iter().map(|x| x.unsigned_abs()).max().unwrap_or(0);
    if largest <= 1 << bits {
        return vec![(0, values.iter().map(|&x| x as f32).collect())];
    }
    let digit = |x: i32, place: u32| (x.signum() * (x.unsigned_abs() >> place & ((1 << bits) - 1)) as i32) as f32;
    let places = (0..=largest.ilog2()).step_by(bits as usize);
    places.map(|place| (place, values.iter().map(|&x| digit(x, place)).collect())).collect()
}

impl Sums {
    pub fn new(op: &CoreOp, weights: &[i32], shape: &[usize], channels: Option<usize>) -> Result<Sums> {
        ensure!(shape.len() >= 2, "weights need two axes or more, but have the shape {shape:?}");
        let last = shape.len() - 1;
        // The terms of one sum, and whether their weights lie side by side.
        let (depth, in_rows) = match op {
            CoreOp::MatMul { transpose_b, .. } => (shape[last - usize::from(!transpose_b)], *transpose_b),
            CoreOp::DepthwiseConv { .. } => (shape[..last].iter().product(), false),
            _ => (shape[1..].iter().product(), true),
        };
        let depth_bits = depth.next_power_of_two().ilog2();
        ensure!(depth_bits < EXACT_BITS - 1, "sums of {depth} quantized products are too long to compute");
        let (mut reach, mut parts) = (1, Vec::new());
        for (place, values) in digits(weights, (EXACT_BITS - 1 - depth_bits).min(8)) {
            let (run, runs) = if in_rows { (depth.max(1), 1) } else { (1, depth as u32) };
            let magnitudes = values.chunks(run).map(|run| run.iter().map(|&x| x.abs() as u32).sum::<u32>());
            reach = reach.max(magnitudes.max().unwrap_or(0) * runs);
            parts.push((place, Linear::new(op, &Tensor::new(shape, values), channels)?));
        }
        Ok(Sums { digits: parts, input_bits: EXACT_BITS - reach.next_power_of_two().ilog2() })
    }

    /// The shape of the result, and its sums. `rest` are the operands after the weights.
    pub fn of(
        &self,
        x: &[i32],
        shape: &[usize],
        rest: &[&Tensor],
        buffers: &mut Buffers,
    ) -> Result<(Vec<usize>, Vec<i64>)> {
        let (mut result_shape, mut sums) = (Vec::new(), Vec::<i64>::new());
        for (input_place, values) in digits(x, self.input_bits) {
            let x = Tensor::new(shape, values);
            for (place, linear) in &self.digits {
                let part = linear.apply(&x, rest, buffers)?;
                sums.resize(part.len(), 0);
                let terms = part.as_slice::<f32>().iter().map(|&x| i64::from(x as i32) << (input_place + place));
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum = sum.wrapping_add(term));
                result_shape = part.shape().to_vec();
                buffers.recycle(part);
            }
        }
        Ok((result_shape, sums))
    }
}

#[cfg(test)]
mod tests {
    use litesmith_ir::Activation;

    use super::*;

    #[test]
    fn sums_far_beyond_float32_are_exact() {
        let mut random = fastrand::Rng::with_seed(1);
        for (largest_input, largest_weight, depth) in [(255, 127, 40_000), (32_767, 127, 700), (32_767, 32_767, 300)] {
            let mut draw = |largest: i32| (0..depth).map(|_| random.i32(-9..=largest)).collect::<Vec<_>>();
            let (x, weights) = (draw(largest_input), draw(largest_weight));
            let sums = Sums::new(&CoreOp::Dense { activation: Activation::None }, &weights, &[1, depth], None).unwrap();
            let expected: i64 = x.iter().zip(&weights).map(|(&x, &w)| i64::from(x) * i64::from(w)).sum();
            assert_eq!(sums.of(&x, &[depth], &[], &mut Buffers::default()), Ok((vec![1], vec![expected])));
        }
    }
}
