//! Elementwise ops in simpler ones.

use std::f64::consts::FRAC_2_PI;

use litesmith_core::Miss;
use litesmith_ir::{Activation, Binary, CoreOp, DType, Reduction, Result, Unary, Value};

use super::integers::whole_power;
use super::{Attempt, known, when};
use crate::fit::Fitter;
use crate::node::Node;

/// Applies a fused activation by an op of its own.
pub fn unfuse(b: &mut Fitter, node: &Node) -> Attempt {
    let (mut op, activation) = (node.op.clone(), known(node.op.activation().as_unary())?);
    *known(op.activation_mut())? = Activation::None;
    let result = b.emit(op, &node.operands)?;
    Ok(vec![b.unary(activation, result)?])
}

/// A result has to wrap before it is clamped, and in a wider type it would not.
pub fn unfuse_integers(b: &mut Fitter, node: &Node) -> Attempt {
    when(node.dtype(b).is_integer())?;
    unfuse(b, node)
}

pub fn broadcast_operands(b: &mut Fitter, node: &Node) -> Attempt {
    let dims = b.dims(node.results[0])?;
    let mut operands = node.operands.clone();
    for operand in &mut operands {
        let stays_scalar = node.op == CoreOp::Select && b.as_constant(*operand).is_some() && b.rank(*operand)? == 0;
        if !stays_scalar {
            let full = b.broadcast_to(*operand, &dims)?;
            *operand = b.assume_dims(full, &dims);
        }
    }
    Ok(b.again(node, &operands)?)
}

/// Repeats one of two operands beforehand, and not a constant, which would grow in the file.
pub fn broadcast_one_operand(b: &mut Fitter, node: &Node) -> Attempt {
    let (dims, mut operands) = (b.dims(node.results[0])?, node.operands.clone());
    let position = usize::from(b.as_constant(operands[0]).is_some());
    operands[position] = b.broadcast_to(operands[position], &dims)?;
    Ok(b.again(node, &operands)?)
}

/// Between booleans and integers, where no more than zero or not is at stake.
pub fn cast_through_float(b: &mut Fitter, node: &Node) -> Attempt {
    let CoreOp::Cast { to } = node.op else { return Err(Miss::NoMatch) };
    when(to == DType::Bool || node.dtype(b) == DType::Bool)?;
    let float = b.cast(node.operands[0], DType::F32)?;
    Ok(vec![b.cast(float, to)?])
}

/// Arithmetic on booleans is logic.
pub fn on_booleans(b: &mut Fitter, node: &Node) -> Attempt {
    when(node.dtype(b) == DType::Bool)?;
    let op = match node.op {
        CoreOp::Binary { kind: Binary::Maximum | Binary::Add, .. } => CoreOp::binary(Binary::Or),
        CoreOp::Binary { kind: Binary::Minimum | Binary::Mul, .. } => CoreOp::binary(Binary::And),
        CoreOp::Reduce { kind: Reduction::Max | Reduction::Sum, keep_dims } => {
            CoreOp::Reduce { kind: Reduction::Any, keep_dims }
        }
        CoreOp::Reduce { kind: Reduction::Min | Reduction::Product, keep_dims } => {
            CoreOp::Reduce { kind: Reduction::All, keep_dims }
        }
        _ => return Err(Miss::NoMatch),
    };
    Ok(b.emit_many(op, &node.operands)?)
}

pub fn unary(b: &mut Fitter, node: &Node) -> Attempt {
    let dtype = node.dtype(b);
    let result = match node.op {
        _ if dtype.is_complex() => return Err(Miss::NoMatch),
        CoreOp::LeakyRelu { alpha } => {
            let alpha = b.scalar(dtype, alpha.into());
            prelu(b, node.operands[0], alpha)?
        }
        CoreOp::Unary { kind } if dtype == DType::F32 => of_float(b, kind, node.operands[0])?,
        CoreOp::Unary { kind } if dtype.is_integer() => of_integer(b, kind, node.operands[0])?,
        _ => return Err(Miss::NoMatch),
    };
    Ok(vec![result])
}

fn of_number(b: &mut Fitter, kind: Unary, x: Value) -> Result<Value, Miss> {
    Ok(match kind {
        Unary::Real => x,
        Unary::Imag => {
            let (dtype, dims) = (b.dtype(x), b.dims(x)?);
            b.full(dtype, &dims, 0.0)?
        }
        Unary::ComplexAbs => b.abs(x)?,
        Unary::Square => b.mul(x, x)?,
        Unary::Relu => b.maximum(0, x)?,
        Unary::Relu6 => b.clamp(x, 0, 6)?,
        Unary::Relu0To1 => b.clamp(x, 0, 1)?,
        Unary::ReluN1To1 => b.clamp(x, -1, 1)?,
        _ => return Err(Miss::NoMatch),
    })
}

fn of_integer(b: &mut Fitter, kind: Unary, x: Value) -> Result<Value, Miss> {
    let is_signed = b.dtype(x).is_signed_integer();
    Ok(match kind {
        Unary::Floor | Unary::Ceil | Unary::Round => x,
        Unary::Abs if !is_signed => x,
        Unary::Abs => {
            let negated = b.neg(x)?;
            b.maximum(x, negated)?
        }
        Unary::Neg => b.sub(0, x)?,
        Unary::Sign | Unary::ReluN1To1 => b.clamp(x, -i64::from(is_signed), 1)?,
        _ => return of_number(b, kind, x),
    })
}

fn of_float(b: &mut Fitter, kind: Unary, x: Value) -> Result<Value, Miss> {
    Ok(match kind {
        Unary::Erf => litesmith_library::erf(b, x)?,
        Unary::Erfc => litesmith_library::erfc(b, x)?,
        Unary::Gelu => gelu(b, x)?,
        Unary::GeluTanh => {
            let square = b.mul(x, x)?;
            let cubic = b.mul(square, 0.044715 * FRAC_2_PI.sqrt())?;
            let slope = b.add(cubic, FRAC_2_PI.sqrt())?;
            let scaled = b.mul(x, slope)?;
            let curve = b.tanh(scaled)?;
            gated(b, x, curve)?
        }
        Unary::HardSwish => {
            let slope = b.mul(x, 1.0 / 3.0)?;
            let curve = b.clamp(slope, -1, 1)?;
            gated(b, x, curve)?
        }
        Unary::Ceil => {
            let negated = b.neg(x)?;
            let floor = b.floor(negated)?;
            b.neg(floor)?
        }
        Unary::Round => round_to_even(b, x)?,
        Unary::Sign => {
            // Zeros and NaN stand for themselves.
            let (is_positive, is_negative) = (b.greater(x, 0)?, b.less(x, 0)?);
            let at_most_zero = b.select(is_negative, -1, x)?;
            b.select(is_positive, 1, at_most_zero)?
        }
        _ => return of_number(b, kind, x),
    })
}

/// The normal distribution function is the logistic of `x * p(x * x)`, to within 3e-8. These are the coefficients of `p`,
/// the highest first, from a minimax fit up to `x * x = 36`; beyond that the function is 0 or 1 in float32.
const GELU_SLOPE: [f64; 7] =
    [3.5123462e-9, -2.6452682e-7, 7.9294905e-6, -1.106124e-4, -6.518994e-5, 7.266617e-2, 1.5957699];

/// In half as many ops as by `Erf`, whose small values need a precision that is lost here anyway.
fn gelu(b: &mut Fitter, x: Value) -> Result<Value> {
    let square = b.square(x)?;
    let (square, highest) = (b.minimum(36.0, square)?, b.scalar(DType::F32, GELU_SLOPE[0]));
    let slope = GELU_SLOPE[1..].iter().try_fold(highest, |sum, &coefficient| {
        let raised = b.mul(square, sum)?;
        b.add(raised, coefficient)
    })?;
    let odds = b.mul(x, slope)?;
    let share = b.logistic(odds)?;
    b.mul(x, share)
}

/// `x * (1 + curve) / 2`.
fn gated(b: &mut Fitter, x: Value, curve: Value) -> Result<Value> {
    let (half, gate) = (b.mul(x, 0.5)?, b.add(curve, 1.0)?);
    b.mul(half, gate)
}

fn round_to_even(b: &mut Fitter, x: Value) -> Result<Value> {
    let floor = b.floor(x)?;
    let (fraction, parity) = (b.sub(x, floor)?, b.floor_mod(floor, 2.0)?);
    let (is_above, is_tie) = (b.greater(fraction, 0.5)?, b.equal(fraction, 0.5)?);
    let step = b.cast(is_above, DType::F32)?;
    let step = b.select(is_tie, parity, step)?;
    b.add(floor, step)
}

fn prelu(b: &mut Fitter, x: Value, alpha: Value) -> Result<Value> {
    let (positive, negative) = (b.maximum(0, x)?, b.minimum(0, x)?);
    let scaled = b.mul(negative, alpha)?;
    b.add(positive, scaled)
}

pub fn binary(b: &mut Fitter, node: &Node) -> Attempt {
    let CoreOp::Binary { kind, .. } = node.op else { return Err(Miss::NoMatch) };
    let (x, y, dtype) = (node.operands[0], node.operands[1], node.dtype(b));
    let result = match kind {
        _ if dtype.is_complex() => return Err(Miss::NoMatch),
        Binary::Prelu => prelu(b, x, y)?,
        Binary::SquaredDifference => {
            let difference = b.sub(x, y)?;
            b.mul(difference, difference)?
        }
        Binary::Pow if dtype.is_float() => {
            let (dims, result) = (b.dims(node.results[0])?, power(b, x, y)?);
            b.broadcast_to(result, &dims)?
        }
        Binary::FloorMod if dtype.is_integer() => {
            let quotient = b.floor_div(x, y)?;
            let taken = b.mul(quotient, y)?;
            b.sub(x, taken)?
        }
        Binary::FloorDiv if dtype.is_signed_integer() => floor_by_truncation(b, x, y)?,
        _ => return Err(Miss::NoMatch),
    };
    Ok(vec![result])
}

fn floor_by_truncation(b: &mut Fitter, x: Value, y: Value) -> Result<Value> {
    let quotient = b.div(x, y)?;
    let taken = b.mul(quotient, y)?;
    let rest = b.sub(x, taken)?;
    // The quotient went up if the rest and the divisor have opposite signs.
    let (rest_sign, divisor_sign) = (b.clamp(rest, -1, 1)?, b.clamp(y, -1, 1)?);
    let agreement = b.mul(rest_sign, divisor_sign)?;
    let step = b.minimum(agreement, 0)?;
    b.add(quotient, step)
}

fn power(b: &mut Fitter, x: Value, y: Value) -> Result<Value> {
    match b.known_scalar(y) {
        Some(0.5) => return b.sqrt(x),
        Some(-0.5) => return b.rsqrt(x),
        Some(exponent) if exponent.fract() == 0.0 && exponent.abs() <= 64.0 => {
            let result = whole_power(b, x, exponent.abs() as u32)?;
            return if exponent < 0.0 { b.div(1.0, result) } else { Ok(result) };
        }
        _ => {}
    }
    let size = b.abs(x)?;
    let logarithm = b.log(size)?;
    let scaled = b.mul(logarithm, y)?;
    let size = b.exp(scaled)?;
    // A negative base gives a sign where the exponent is whole, and NaN elsewhere.
    let parity = b.floor_mod(y, 2.0)?;
    let (is_even, is_odd, negated) = (b.equal(parity, 0.0)?, b.equal(parity, 1.0)?, b.neg(size)?);
    let of_negative = b.select(is_odd, negated, f64::NAN)?;
    let of_negative = b.select(is_even, size, of_negative)?;
    let (is_negative, is_trivial) = (b.less(x, 0.0)?, b.equal(y, 0.0)?);
    let result = b.select(is_negative, of_negative, size)?;
    b.select(is_trivial, 1.0, result)
}

/// Rounds to a grid that is nudged so that 0 lies on it, in the order of TensorFlow's own arithmetic.
pub fn fake_quant(b: &mut Fitter, node: &Node) -> Attempt {
    let CoreOp::FakeQuant { bits: bits @ 1..=32, narrow_range } = node.op else { return Err(Miss::NoMatch) };
    let (x, min, max) = (node.operands[0], node.operands[1], node.operands[2]);
    let (lowest, highest) = (f64::from(narrow_range), ((1u64 << bits) - 1) as f64);
    let span = b.sub(max, min)?;
    let (scale, inverse) = (b.div(span, highest - lowest)?, b.div(highest - lowest, span)?);
    let steps = b.div(min, scale)?;
    let zero_point = b.sub(lowest, steps)?;
    let zero_point = b.clamp(zero_point, lowest, highest)?;
    let zero_point = round_half_up(b, zero_point)?;
    let (below, above) = (b.sub(lowest, zero_point)?, b.sub(highest, zero_point)?);
    let (low, high) = (b.mul(below, scale)?, b.mul(above, scale)?);

    let clamped = b.clamp(x, low, high)?;
    let shifted = b.sub(clamped, low)?;
    let level = b.mul(shifted, inverse)?;
    let level = round_half_up(b, level)?;
    let level = b.add(level, below)?;
    Ok(vec![b.mul(level, scale)?])
}

fn round_half_up(b: &mut Fitter, x: Value) -> Result<Value> {
    let raised = b.add(x, 0.5)?;
    b.floor(raised)
}
