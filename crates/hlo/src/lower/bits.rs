//! Ops on the bits of integers and floats.

use litesmith_core::{Builder, Rule, SourceOp};
use litesmith_ir::{Binary, CoreOp, DType, Reduction, Result, Tensor, Value, bail, ensure};
use litesmith_library::{self as library, Expr, build};

use super::broadcast::each;
use super::elementwise::{binary, choose};
use super::operands::compute;

pub const RULES: &[Rule] = &[
    Rule::one("and", |b, op| binary(b, op, Binary::And)),
    Rule::one("or", |b, op| binary(b, op, Binary::Or)),
    Rule::one("xor", |b, op| binary(b, op, Binary::Xor)),
    Rule::one("not", |b, op| each(b, op, |b, [x]| if b.dtype(x) == DType::Bool { b.not(x) } else { b.sub(-1, x) })),
    Rule::one("shift_left", |b, op| each(b, op, |b, pair| shift_in_zeros(b, Binary::ShiftLeft, pair))),
    Rule::one("shift_right_logical", |b, op| each(b, op, |b, pair| shift_in_zeros(b, Binary::ShiftRight, pair))),
    Rule::one("shift_right_arithmetic", |b, op| each(b, op, shift_in_sign)),
    Rule::one("popcnt", |b, op| {
        each(b, op, |b, [x]| library::population_count(b, x).and_then(|count| b.cast(count, op.result_dtype(0)?)))
    }),
    Rule::one("count_leading_zeros", |b, op| each(b, op, count_leading_zeros)),
    Rule::one("bitcast_convert", bitcast),
    Rule::one("reduce_precision", |b, op| each(b, op, |b, [x]| reduce_precision(b, op, x))),
];

/// The signed and the unsigned integer type of the same width.
fn integer_types(dtype: DType) -> Result<[DType; 2]> {
    use DType::*;
    Ok(match dtype {
        I2 | U2 => [I2, U2],
        I4 | U4 => [I4, U4],
        I8 | U8 => [I8, U8],
        I16 | U16 | F16 | BF16 => [I16, U16],
        I32 | U32 | F32 => [I32, U32],
        I64 | U64 | F64 => [I64, U64],
        _ => bail!("this op does not take {dtype}"),
    })
}

/// Whether a count lies within the width of its type, and the count, with the greatest valid one in place of others.
fn valid_count(b: &mut Builder, count: Value) -> Result<(Value, Value)> {
    let dtype = b.dtype(count);
    ensure!(dtype.is_integer(), "only integers can be shifted, not {dtype}");
    let clamped = b.clamp(count, 0, dtype.bits() as i64 - 1)?;
    let (is_valid, greatest) = (b.equal(clamped, count)?, b.scalar(dtype, (dtype.bits() - 1) as f64));
    Ok((is_valid, choose(b, is_valid, count, greatest)?))
}

/// Shifts the bits of `x` as those of the type `like`.
fn shift_as(b: &mut Builder, kind: Binary, like: DType, [x, count]: [Value; 2]) -> Result<Value> {
    let (dtype, bits, count) = (b.dtype(x), b.cast(x, like)?, b.cast(count, like)?);
    let shifted = b.binary(kind, bits, count)?;
    b.cast(shifted, dtype)
}

fn shift_in_zeros(b: &mut Builder, kind: Binary, [x, count]: [Value; 2]) -> Result<Value> {
    let (dtype, (is_valid, count)) = (b.dtype(x), valid_count(b, count)?);
    let like = if kind == Binary::ShiftLeft { dtype } else { integer_types(dtype)?[1] };
    let (shifted, zero) = (shift_as(b, kind, like, [x, count])?, b.zero(dtype));
    choose(b, is_valid, shifted, zero)
}

fn shift_in_sign(b: &mut Builder, [x, count]: [Value; 2]) -> Result<Value> {
    let (like, (_, count)) = (integer_types(b.dtype(x))?[0], valid_count(b, count)?);
    shift_as(b, Binary::ShiftRight, like, [x, count])
}

/// There is a leading zero for each power of two that exceeds the number.
fn count_leading_zeros(b: &mut Builder, [x]: [Value; 1]) -> Result<Value> {
    let dtype = b.dtype(x);
    let unsigned = integer_types(dtype)?[1];
    let powers: Vec<i64> = (0..dtype.bits()).map(|bit| 1 << bit).collect();
    let powers = b.constant(Tensor::from_i64s(unsigned, [powers.len()], &powers));
    compute(b, &[x, powers], dtype, &|v| {
        Ok(vec![v[0].cast(unsigned).expand(-1).less(v[1]).to_int().reduce(Reduction::Sum, &[-1], false)])
    })
}

fn bitcast(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let (x, to) = (op.input(0)?, op.result_dtype(0)?);
    let from = b.dtype(x);
    if from == to {
        return Ok(x);
    }
    let fills_bytes = |dtype: DType| dtype != DType::Bool && dtype.bits() >= 8;
    ensure!(fills_bytes(from) && fills_bytes(to), "reading the bits of {from} as {to} is not supported");
    b.emit(CoreOp::Bitcast { to }, &[x])
}

fn reinterpreted(x: Expr, to: DType) -> Expr {
    x.emit(CoreOp::Bitcast { to }, &[])
}

/// For floats, integers that rise from -NaN over -0 and 0 to NaN. Other numbers are their own keys.
pub fn total_order_key(b: &mut Builder, x: Value) -> Result<Value> {
    if !b.dtype(x).is_float() {
        return Ok(x);
    }
    let (x, signed, least) = match b.dtype(x) {
        DType::F64 => (x, DType::I64, i64::MIN),
        _ => (b.cast(x, DType::F32)?, DType::I32, i32::MIN.into()),
    };
    let bits = b.emit(CoreOp::Bitcast { to: signed }, &[x])?;
    // The difference wraps, and so flips all bits but the sign.
    let (is_negative, mirrored) = (b.less(bits, 0)?, b.sub(!least, bits)?);
    b.select(is_negative, mirrored, bits)
}

/// The bits of a float type's exponent and mantissa.
fn float_format(dtype: DType) -> Result<(i32, i32)> {
    Ok(match dtype {
        DType::F16 => (5, 10),
        DType::BF16 => (8, 7),
        DType::F32 => (8, 23),
        DType::F64 => (11, 52),
        _ => bail!("this op takes floats, not {dtype}"),
    })
}

/// Rounds the mantissa to even. What the exponent cannot hold becomes infinite or 0.
fn reduce_precision(b: &mut Builder, op: &SourceOp, x: Value) -> Result<Value> {
    let dtype = b.dtype(x);
    let (own_exponent, own_mantissa) = float_format(dtype)?;
    let exponent = op.get::<usize>("exponent_bits")?.clamp(1, own_exponent as usize) as i32;
    let mantissa = op.get::<usize>("mantissa_bits")?.min(own_mantissa as usize) as i32;
    if (exponent, mantissa) == (own_exponent, own_mantissa) {
        return Ok(x);
    }
    compute(b, &[x], dtype, &|x| {
        let x = x[0];
        let mut size = x.abs();
        if mantissa < own_mantissa {
            let unit = 2f64.powi(float_format(x.dtype())?.1 - mantissa);
            let bits = reinterpreted(size, integer_types(x.dtype())?[0]);
            let nudged = bits + (unit / 2.0 - 1.0) + bits.floor_div(unit) % 2;
            size = reinterpreted(nudged - nudged % unit, x.dtype());
        }
        if exponent < own_exponent {
            let bias = (1 << (exponent - 1)) - 1;
            size = size.at_least(2f64.powi(bias + 1)).select(f64::INFINITY, size);
            size = size.less(2f64.powi(1 - bias)).select(0.0, size);
        }
        Ok(vec![x.abs().greater(0.0).select(size.negated_if(x.less(0.0)), x)])
    })
}

/// The float next to `x` on the way to `y`. It is chosen among integers, since XNNPACK flushes the least floats to 0.
pub fn next_after(b: &mut Builder, [x, y]: [Value; 2]) -> Result<Value> {
    let dtype = b.dtype(x);
    float_format(dtype)?;
    let signed = integer_types(dtype)?[0];
    let least_negative = b.constant(Tensor::from_i64s(signed, [], &[(-1 << (dtype.bits() - 1)) + 1]));
    let results = build(b, &[x, y, least_negative], &|v| {
        let (x, y, [from, to]) = (v[0], v[1], [v[0], v[1]].map(|float| reinterpreted(float, signed)));
        let moves_outward = x.less(y).equals(from.at_least(0));
        let next = x.equals(0.0).select(to.less(0).select(v[2], 1), moves_outward.select(from + 1, from - 1));
        let next = (x.less(y) | x.greater(y)).select(next, x.equals(x).select(to, from));
        Ok(vec![reinterpreted(next, dtype)])
    })?;
    Ok(results[0])
}
