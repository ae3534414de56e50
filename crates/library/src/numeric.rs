//! Classes of floats, rounding toward zero, and counting bits.

use litesmith_core::Builder;
use litesmith_ir::{Binary, DType, Reduction, Result, Tensor, Value, bail};

pub fn is_nan(b: &mut Builder, x: Value) -> Result<Value> {
    b.not_equal(x, x)
}

pub fn is_infinite(b: &mut Builder, x: Value) -> Result<Value> {
    let magnitude = b.abs(x)?;
    b.equal(magnitude, f64::INFINITY)
}

pub fn is_finite(b: &mut Builder, x: Value) -> Result<Value> {
    let magnitude = b.abs(x)?;
    b.less(magnitude, f64::INFINITY)
}

/// Rounds floats toward zero.
pub fn truncate(b: &mut Builder, x: Value) -> Result<Value> {
    let (is_negative, up, down) = (b.less(x, 0)?, b.ceil(x)?, b.floor(x)?);
    b.select(is_negative, up, down)
}

/// The remainder that has the dividend's sign, as in C.
pub fn truncated_remainder(b: &mut Builder, x: Value, y: Value) -> Result<Value> {
    if b.dtype(x).is_integer() {
        let quotient = b.div(x, y)?;
        let whole = b.mul(quotient, y)?;
        return b.sub(x, whole);
    }
    let (dividend, divisor) = (b.abs(x)?, b.abs(y)?);
    let rest = b.floor_mod(dividend, divisor)?;
    let (is_negative, negated) = (b.less(x, 0)?, b.neg(rest)?);
    b.select(is_negative, negated, rest)
}

/// How many bits of each integer are set, as uint8.
pub fn population_count(b: &mut Builder, x: Value) -> Result<Value> {
    let unsigned = match b.dtype(x) {
        DType::I8 | DType::U8 => DType::U8,
        DType::I16 | DType::U16 => DType::U16,
        DType::I32 | DType::U32 => DType::U32,
        DType::I64 | DType::U64 => DType::U64,
        other => bail!("only integers have bits to count, not {other}"),
    };
    // The count is `x - (x >> 1) - (x >> 2) - ...`, and that stays true of the low bytes alone.
    let shifts: Vec<i64> = (1..unsigned.bits() as i64).collect();
    let shifts = b.constant(Tensor::from_i64s(unsigned, [shifts.len()], &shifts));
    let x = b.cast(x, unsigned)?;
    let column = b.expand_dims(x, -1)?;
    let shifted = b.binary(Binary::ShiftRight, column, shifts)?;
    let (x, shifted) = (b.cast(x, DType::I32)?, b.cast(shifted, DType::I32)?);
    let sum = b.reduce(Reduction::Sum, shifted, &[-1], false)?;
    let count = b.sub(x, sum)?;
    b.cast(count, DType::U8)
}
