//! Floats and bytes as text, such that they read back bit for bit.

use half::{bf16, f16};
use litesmith_ir::DType;

/// The bits of the nearest float of this type. Like MLIR, we read every decimal as a float64 first.
pub fn float_to_bits(value: f64, dtype: DType) -> u64 {
    match dtype {
        DType::F16 => f16::from_f64(value).to_bits().into(),
        DType::BF16 => bf16::from_f64(value).to_bits().into(),
        DType::F32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

pub fn float_from_bits(bits: u64, dtype: DType) -> f64 {
    match dtype {
        DType::F16 => f16::from_bits(bits as u16).into(),
        DType::BF16 => bf16::from_bits(bits as u16).into(),
        DType::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// Whether a float32 holds this value, which makes `f32` its usual type in an attribute.
pub fn is_float32(value: f64) -> bool {
    f64::from(value as f32).to_bits() == value.to_bits()
}

/// The shortest decimal for a float, or its bits in hexadecimal if it is not finite.
pub fn shortest_float(bits: u64, dtype: DType) -> String {
    let value = float_from_bits(bits, dtype);
    if !value.is_finite() {
        return format!("0x{bits:X}");
    }
    let narrow = Some(format!("{:?}", value as f32)).filter(|text| dtype != DType::F64 && reads_as(text, bits, dtype));
    let text = narrow.unwrap_or_else(|| format!("{value:?}"));
    // Without a point, MLIR takes it for an integer.
    if text.contains('.') { text } else { text.replace('e', ".0e") }
}

/// A float as MLIR's own tools write it: `1.500000e+00`, where that is exact.
pub fn scientific_float(bits: u64, dtype: DType) -> String {
    let text = format!("{:.5e}", float_from_bits(bits, dtype));
    match text.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) if reads_as(&text, bits, dtype) => format!("{digits}0e{exponent:+03}"),
        _ => shortest_float(bits, dtype),
    }
}

fn reads_as(text: &str, bits: u64, dtype: DType) -> bool {
    text.parse().is_ok_and(|value| float_to_bits(value, dtype) == bits)
}

pub fn push_hex(out: &mut String, bytes: &[u8]) {
    const DIGITS: &[u8; 16] = b"0123456789ABCDEF";
    out.reserve(2 * bytes.len());
    for &byte in bytes {
        out.push(DIGITS[usize::from(byte >> 4)].into());
        out.push(DIGITS[usize::from(byte & 15)].into());
    }
}

pub fn from_hex(digits: &[u8]) -> Option<Vec<u8>> {
    let (pairs, []) = digits.as_chunks::<2>() else { return None };
    let digit = |byte: u8| char::from(byte).to_digit(16);
    pairs.iter().map(|&[high, low]| Some((digit(high)? << 4 | digit(low)?) as u8)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn survives(bits: u64, dtype: DType) -> bool {
        [shortest_float(bits, dtype), scientific_float(bits, dtype)].iter().all(|text| match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16) == Ok(bits),
            None => text.contains('.') && reads_as(text, bits, dtype),
        })
    }

    #[test]
    fn floats_read_back_exactly() {
        let mut random = fastrand::Rng::with_seed(1);
        for dtype in [DType::F16, DType::BF16, DType::F32, DType::F64] {
            for bits in (0..5000).map(|_| random.u64(..) >> (64 - dtype.bits())) {
                assert!(survives(bits, dtype), "{bits:#x} as {dtype}");
            }
        }
    }

    #[test]
    fn rounding_twice_does_not_move_a_float32() {
        assert!(survives(7.038531e-26f32.to_bits().into(), DType::F32));
    }

    #[test]
    fn the_two_styles() {
        let bits = 1e-7f32.to_bits().into();
        assert_eq!([shortest_float(bits, DType::F32), scientific_float(bits, DType::F32)], ["1.0e-7", "1.000000e-07"]);
    }
}
