//! Integer arithmetic that has no kernel, in the arithmetic that has. All of it wraps exactly.

use litesmith_core::{Miss, Regions, broadcast_dims};
use litesmith_ir::{Binary, CoreOp, DType, Reduction, Result, Tensor, Unary, Value};

use super::carriers::{bounds, by_value, reinterpreted};
use super::{Attempt, known, when};
use crate::fit::Fitter;
use crate::node::{Action, Node};

fn operation(node: &Node) -> Result<(Binary, Value, Value), Miss> {
    let CoreOp::Binary { kind, .. } = node.op else { return Err(Miss::NoMatch) };
    Ok((kind, node.operands[0], node.operands[1]))
}

/// POW goes through floats, so it saturates, and it refuses negative exponents.
pub fn power(b: &mut Fitter, node: &Node) -> Attempt {
    let (kind, base, exponent) = operation(node)?;
    let dtype = b.dtype(base);
    when(kind == Binary::Pow && dtype.is_integer())?;
    if let Some(exponent) = b.known_scalar(exponent).filter(|number| (0.0..1e9).contains(number)) {
        let dims = b.dims(node.results[0])?;
        let result = whole_power(b, base, exponent as u32)?;
        return Ok(vec![b.broadcast_to(result, &dims)?]);
    }
    let wide = if dtype.bits() < 32 { DType::I32 } else { dtype };
    let (base, exponent) = (b.cast(base, wide)?, b.cast(exponent, wide)?);
    let mut result = power_by_loop(b, base, exponent)?;
    if bounds(b, exponent).is_none_or(|(low, _)| low < 0) {
        // The quotient that a negative exponent stands for is 0, unless the base is 1 or -1.
        let (size, is_whole) = (b.abs(base)?, b.greater_equal(exponent, 0)?);
        let is_unit = b.equal(size, 1)?;
        let stays = b.or(is_whole, is_unit)?;
        result = b.select(stays, result, 0)?;
    }
    Ok(vec![b.cast(result, dtype)?])
}

/// By repeated squaring. For an exponent of 0, a scalar.
pub fn whole_power(b: &mut Fitter, base: Value, exponent: u32) -> Result<Value> {
    let Some(highest) = exponent.checked_ilog2() else {
        let dtype = b.dtype(base);
        return Ok(b.scalar(dtype, 1.0));
    };
    (0..highest).rev().try_fold(base, |so_far, bit| {
        let square = b.mul(so_far, so_far)?;
        if exponent >> bit & 1 == 1 { b.mul(square, base) } else { Ok(square) }
    })
}

fn power_by_loop(b: &mut Fitter, base: Value, exponent: Value) -> Result<Value> {
    let (dtype, dims) = (b.dtype(base), broadcast_dims(&b.dims(base)?, &b.dims(exponent)?)?);
    let axes: Vec<i64> = (0..b.rank(exponent)? as i64).collect();
    let initial = [b.full(dtype, &dims, 1.0)?, base, exponent];
    let results = b.while_loop(
        &initial,
        |b, values| {
            let has_bits = b.not_equal(values[2], 0)?;
            b.reduce(Reduction::Any, has_bits, &axes, false)
        },
        |b, values| {
            let low_bit = b.floor_mod(values[2], 2)?;
            let is_odd = b.equal(low_bit, 1)?;
            let product = b.mul(values[0], values[1])?;
            // Dividing toward zero brings a negative exponent to an end too.
            Ok(vec![b.select(is_odd, product, values[0])?, b.mul(values[1], values[1])?, b.div(values[2], 2)?])
        },
    )?;
    Ok(results[0])
}

/// `And` and `Or` from XOR and sums, and all three on halves of 64 bits.
pub fn bitwise(b: &mut Fitter, node: &Node) -> Attempt {
    let (kind, x, y) = operation(node)?;
    when(matches!(kind, Binary::And | Binary::Or | Binary::Xor) && matches!(b.dtype(x), DType::I32 | DType::I64))?;
    let is_low_mask =
        |mask: &i64| *mask >= 0 && mask.checked_add(1).is_some_and(|next| next.count_ones() == 1 && next < 1 << 31);
    for (x, mask) in [(x, y), (y, x)].into_iter().filter(|_| kind == Binary::And) {
        if let Some(&[mask]) = b.known_ints(mask).filter(|_| b.ty(mask).rank() == Some(0)).as_deref()
            && is_low_mask(&mask)
        {
            return Ok(vec![b.floor_mod(x, mask + 1)?]);
        }
    }
    if b.dtype(x) == DType::I64 {
        let halves = b.again_with_data(node, |b, value| b.emit(CoreOp::Bitcast { to: DType::I32 }, &[value]))?;
        return Ok(vec![b.emit(CoreOp::Bitcast { to: DType::I64 }, &halves)?]);
    }
    when(kind != Binary::Xor)?;
    // x + y = (x ^ y) + 2 (x & y). Halving each term keeps the top bit, and loses only the carry of the lowest.
    let differing = b.xor(x, y)?;
    let [half_x, half_y, half_differing] = [x, y, differing].map(|value| b.binary(Binary::ShiftRight, value, 1));
    let (low_x, low_y) = (b.floor_mod(x, 2)?, b.floor_mod(y, 2)?);
    let (halves, carry) = (b.add(half_x?, half_y?)?, b.mul(low_x, low_y)?);
    let upper = b.sub(halves, half_differing?)?;
    let common = b.add(upper, carry)?;
    Ok(vec![if kind == Binary::And { common } else { b.add(common, differing)? }])
}

/// The difference wraps, and adding it back undoes that.
pub fn select_by_arithmetic(b: &mut Fitter, node: &Node) -> Attempt {
    when(node.op == CoreOp::Select && node.dtype(b) == DType::I32)?;
    let (is_first, difference) = (b.cast(node.operands[0], DType::I32)?, b.sub(node.operands[1], node.operands[2])?);
    let step = b.mul(is_first, difference)?;
    Ok(vec![b.add(node.operands[2], step)?])
}

fn power_of_two(b: &mut Fitter, count: Value) -> Result<Value> {
    let dtype = b.dtype(count);
    let powers: Vec<i64> = (0..dtype.bits()).map(|bit| 1 << bit).collect();
    let powers = b.constant(Tensor::from_i64s(dtype, [powers.len()], &powers));
    b.gather(powers, count, 0)
}

pub fn shift(b: &mut Fitter, node: &Node) -> Attempt {
    let (kind, x, count) = operation(node)?;
    when(matches!(b.dtype(x), DType::I32 | DType::I64))?;
    let bits = b.dtype(x).bits() as i128;
    let result = match kind {
        Binary::ShiftLeft => {
            let factor = power_of_two(b, count)?;
            b.mul(x, factor)?
        }
        Binary::ShiftRight => {
            // The highest power of two would be negative, so its shift is made in two steps.
            let is_small = known(bounds(b, count))?.1 < bits - 1;
            let first = if is_small { count } else { b.minimum(count, bits as i64 - 2)? };
            let divisor = power_of_two(b, first)?;
            let shifted = b.floor_div(x, divisor)?;
            if is_small {
                return Ok(vec![shifted]);
            }
            let (is_further, sign) = (b.greater(count, first)?, b.clamp(x, -1, 0)?);
            b.select(is_further, sign, shifted)?
        }
        _ => return Err(Miss::NoMatch),
    };
    Ok(vec![result])
}

/// Division of int64, which has a kernel for its remainder alone.
pub fn divide_64(b: &mut Fitter, node: &Node) -> Attempt {
    let (kind, x, y) = operation(node)?;
    when(matches!(kind, Binary::Div | Binary::FloorDiv) && b.dtype(x) == DType::I64)?;
    if node.data().all(|value| bounds(b, value).is_some_and(|(low, high)| low.abs().max(high) <= i32::MAX.into())) {
        return by_value(b, node, DType::I32);
    }
    let remainder = b.floor_mod(x, y)?;
    let floor = floor_quotient(b, x, y, remainder)?;
    if kind == Binary::FloorDiv {
        return Ok(vec![floor]);
    }
    let (is_inexact, is_negative) = (b.not_equal(remainder, 0)?, b.less(floor, 0)?);
    let went_down = b.and(is_inexact, is_negative)?;
    let step = b.cast(went_down, DType::I64)?;
    Ok(vec![b.add(floor, step)?])
}

/// Long division with float32 digits. Each of two rounds gains 22 bits; what is left then, less the true remainder, is
/// a multiple of the divisor so small that rounding finds it.
fn floor_quotient(b: &mut Fitter, x: Value, y: Value, remainder: Value) -> Result<Value> {
    let divisor = b.cast(y, DType::F32)?;
    let (mut rest, mut quotient) = (x, None);
    for _ in 0..2 {
        let dividend = b.cast(rest, DType::F32)?;
        let digit = b.div(dividend, divisor)?;
        let digit = b.cast(digit, DType::I64)?;
        let taken = b.mul(digit, y)?;
        rest = b.sub(rest, taken)?;
        quotient = Some(quotient.map_or(Ok(digit), |quotient: Value| b.add(quotient, digit))?);
    }
    let (rest, remainder) = (b.cast(rest, DType::F32)?, b.cast(remainder, DType::F32)?);
    let multiple = b.sub(rest, remainder)?;
    let digit = b.div(multiple, divisor)?;
    let digit = b.round(digit)?;
    let digit = b.cast(digit, DType::I64)?;
    quotient.map_or(Ok(digit), |quotient| b.add(quotient, digit))
}

/// Adding this to the bits of uint64 numbers puts them in the same order as int64.
const TOP_BIT: i64 = i64::MIN;

fn signed(b: &mut Fitter, x: Value) -> Result<Value> {
    reinterpreted(b, x, DType::I64)
}

fn unsigned(b: &mut Fitter, x: Value) -> Result<Value> {
    reinterpreted(b, x, DType::U64)
}

/// Half of a uint64, which fits int64.
fn halved(b: &mut Fitter, x: Value) -> Result<Value> {
    let bits = signed(b, x)?;
    let (half, sign) = (b.floor_div(bits, 2)?, b.clamp(bits, -1, 0)?);
    let top_bit = b.mul(sign, TOP_BIT)?;
    b.add(half, top_bit)
}

/// What uint64 does differently from int64. No kernel computes with it, and no wider type holds it.
pub fn unsigned_64(b: &mut Fitter, node: &Node) -> Attempt {
    when(node.dtype(b) == DType::U64)?;
    if node.action() == Action::Orders {
        let results = b.again_with_data(node, |b, x| signed(b, x).and_then(|bits| b.add(bits, TOP_BIT)))?;
        let back = |(&old, new): (&Value, Value)| match b.dtype(old) {
            DType::U64 => Ok(b.add(new, TOP_BIT).and_then(|bits| unsigned(b, bits))?),
            _ => Ok(new),
        };
        return node.results.iter().zip(results).map(back).collect();
    }
    if node.op == CoreOp::unary(Unary::Sign) {
        return Ok(vec![b.minimum(node.operands[0], 1)?]);
    }
    let result = match operation(node)? {
        (Binary::Div | Binary::FloorDiv, x, y) => unsigned_quotient(b, x, y)?,
        (Binary::FloorMod, x, y) => {
            let quotient = unsigned_quotient(b, x, y)?;
            let taken = b.mul(quotient, y)?;
            b.sub(x, taken)?
        }
        (Binary::ShiftRight, x, count) => {
            let (half, count) = (halved(b, x)?, signed(b, count)?);
            let (is_none, further) = (b.equal(count, 0)?, b.sub(count, 1)?);
            let further = b.maximum(further, 0)?;
            let shifted = b.binary(Binary::ShiftRight, half, further)?;
            let shifted = unsigned(b, shifted)?;
            b.select(is_none, x, shifted)?
        }
        _ => return Err(Miss::NoMatch),
    };
    Ok(vec![result])
}

/// Twice the quotient of half the dividend falls short by 1 at most.
fn unsigned_quotient(b: &mut Fitter, x: Value, y: Value) -> Result<Value> {
    let (half, divisor) = (halved(b, x)?, signed(b, y)?);
    let (is_huge, estimate) = (b.less(divisor, 0)?, b.floor_div(half, divisor)?);
    let estimate = b.select(is_huge, 0, estimate)?;
    let estimate = b.add(estimate, estimate)?;
    let estimate = unsigned(b, estimate)?;
    let taken = b.mul(estimate, y)?;
    let rest = b.sub(x, taken)?;
    let falls_short = b.greater_equal(rest, y)?;
    let step = b.cast(falls_short, DType::U64)?;
    b.add(estimate, step)
}

pub fn cast_unsigned_64(b: &mut Fitter, node: &Node) -> Attempt {
    let CoreOp::Cast { to } = node.op else { return Err(Miss::NoMatch) };
    let (x, from) = (node.operands[0], node.dtype(b));
    let result = match (from, to) {
        (DType::U64, _) if to.is_float() => {
            let (bits, half) = (signed(b, x)?, halved(b, x)?);
            let (is_huge, half, direct) = (b.less(bits, 0)?, b.cast(half, to)?, b.cast(bits, to)?);
            let doubled = b.add(half, half)?;
            b.select(is_huge, doubled, direct)?
        }
        (DType::U64, _) => signed(b, x).and_then(|bits| b.cast(bits, to))?,
        (_, DType::U64) if from.is_float() => {
            let top = -(TOP_BIT as f64);
            let (is_huge, above) = (b.greater_equal(x, top)?, b.sub(x, top)?);
            let (above, direct) = (b.cast(above, DType::I64)?, b.cast(x, DType::I64)?);
            let (above, direct) = (b.add(above, TOP_BIT)?, b.maximum(direct, 0)?);
            b.select(is_huge, above, direct).and_then(|bits| unsigned(b, bits))?
        }
        (_, DType::U64) => b.cast(x, DType::I64).and_then(|bits| unsigned(b, bits))?,
        _ => return Err(Miss::NoMatch),
    };
    Ok(vec![result])
}
