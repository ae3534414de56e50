//! Matrix products and convolutions of integers, which have kernels for floats alone.

use litesmith_core::Miss;
use litesmith_ir::{Binary, CoreOp, DType, Dim, Reduction, Result, Value};

use super::carriers::{bounds, converted};
use super::{Attempt, known, when};
use crate::fit::Fitter;
use crate::node::Node;

/// Float32 holds every integer of this many bits.
const EXACT_BITS: u32 = 24;
/// A matrix product with fewer terms than this may hold them all at once.
const FEW_TERMS: usize = 1 << 20;

fn is_integer_product(b: &Fitter, node: &Node) -> bool {
    node.is_product() && matches!(node.dtype(b), DType::I32 | DType::I64)
}

/// How many products go into one element of the result.
fn depth(b: &Fitter, node: &Node) -> Option<usize> {
    let dims = b.dims(node.operands[1]).ok()?;
    match node.op {
        CoreOp::MatMul { transpose_b, .. } => dims[dims.len() - if transpose_b { 1 } else { 2 }].size(),
        CoreOp::DepthwiseConv { .. } => Dim::product(&dims[..3]).size(),
        _ => Dim::product(&dims[1..]).size(),
    }
}

/// The bits in the magnitude of a value's elements.
fn bits(b: &Fitter, value: Value) -> Option<u32> {
    let (low, high) = bounds(b, value)?;
    Some(low.unsigned_abs().max(high.unsigned_abs()).next_power_of_two().ilog2())
}

/// Cuts the factors into digits so short that float32 sums their products exactly.
pub fn in_float(b: &mut Fitter, node: &Node) -> Attempt {
    when(is_integer_product(b, node))?;
    let ((factors, bias), dtype, depth) = (node.split_bias(), node.dtype(b), known(depth(b, node))?);
    let budget = known(EXACT_BITS.checked_sub(known(depth.checked_next_power_of_two())?.ilog2()))?;
    let (x_bits, y_bits) = (known(bits(b, factors[0]))?, known(bits(b, factors[1]))?);
    let width = if x_bits + y_bits <= budget { budget.max(1) } else { budget / 2 };
    let terms = b.ty(node.results[0]).element_count().map(|count| count.saturating_mul(depth));
    let is_small =
        matches!(node.op, CoreOp::MatMul { .. } | CoreOp::Dense { .. }) && terms.is_some_and(|n| n < FEW_TERMS);
    when(width > 0 && (x_bits + y_bits <= budget || !is_small))?;

    let (x_digits, y_digits) = (digits(b, factors[0], x_bits, width)?, digits(b, factors[1], y_bits, width)?);
    let mut sum = bias;
    for (i, &x) in x_digits.iter().enumerate() {
        for (j, &y) in y_digits.iter().enumerate() {
            let place = (i + j) as u32 * width;
            if place < dtype.bits() as u32 {
                let term = b.again(node, &[&[x, y], &factors[2..]].concat())?[0];
                let term = b.cast(term, dtype)?;
                let term = if place == 0 { term } else { b.mul(term, 1i64 << place)? };
                sum = Some(sum.map_or(Ok(term), |sum| b.add(term, sum))?);
            }
        }
    }
    Ok(vec![known(sum)?])
}

/// The lowest digit first, as floats. The highest has the sign.
fn digits(b: &mut Fitter, mut value: Value, bits: u32, width: u32) -> Result<Vec<Value>> {
    let mut digits = Vec::new();
    for _ in 1..bits.div_ceil(width) {
        let digit = b.floor_mod(value, 1i64 << width)?;
        digits.push(b.cast(digit, DType::F32)?);
        value = b.binary(Binary::ShiftRight, value, i64::from(width))?;
    }
    digits.push(converted(b, value, DType::F32)?);
    Ok(digits)
}

/// Makes all the products at once, and sums them.
pub fn multiply_and_sum(b: &mut Fitter, node: &Node) -> Attempt {
    when(is_integer_product(b, node))?;
    let (factors, bias) = node.split_bias();
    let (x, y) = match node.op {
        CoreOp::Dense { .. } => (factors[0], factors[1]),
        CoreOp::MatMul { transpose_a, transpose_b } => {
            let rows = if transpose_a { b.move_axis(factors[0], -1, -2)? } else { factors[0] };
            let columns = if transpose_b { factors[1] } else { b.move_axis(factors[1], -1, -2)? };
            (rows, b.expand_dims(columns, -3)?)
        }
        _ => return Err(Miss::NoMatch),
    };
    let x = b.expand_dims(x, -2)?;
    let terms = b.mul(x, y)?;
    let sums = b.reduce(Reduction::Sum, terms, &[-1], false)?;
    Ok(vec![bias.map_or(Ok(sums), |bias| b.add(sums, bias))?])
}
