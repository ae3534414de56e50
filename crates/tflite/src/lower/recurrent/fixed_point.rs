//! The fixed-point arithmetic of LiteRT's integer recurrent kernels, on int64 expressions.

use std::sync::OnceLock;

use litesmith_ir::{CoreOp, DType, Element, Granularity, Result, Tensor, error};
use litesmith_library::Expr;

/// The integers that a quantized tensor stores, with what they mean.
#[derive(Clone, Copy)]
pub(super) struct Stored<'a> {
    pub values: Expr<'a>,
    pub scale: f32,
    pub zero_point: f64,
}

impl<'a> Stored<'a> {
    pub fn of(x: Expr<'a>) -> Result<Stored<'a>> {
        let (scale, zero_point) = x.query(|b, x| Stored::parameters(&b.ty(x).element))?;
        let values = match x.query(|b, x| Ok(b.as_constant(x).cloned()))? {
            Some(constant) => x.then(&|b, _| Ok(b.constant(constant.cast(DType::I64)))),
            // Whatever is not constant has 16 bits at most, which survive the trip through float32.
            None => (x.emit(CoreOp::Dequantize, &[]) / f64::from(scale)).round().cast(DType::I64) + zero_point,
        };
        Ok(Stored { values, scale, zero_point })
    }

    /// The scale and the zero point.
    pub fn parameters(element: &Element) -> Result<(f32, f64)> {
        let quantization = element.quantization().filter(|it| it.granularity == Granularity::Tensor);
        let parameters = quantization.and_then(|it| Some((*it.scales.first()?, *it.zero_points.first()? as f64)));
        parameters.ok_or_else(|| error!("an integer recurrent operator needs one scale for each tensor"))
    }

    pub fn centred(self) -> Expr<'a> {
        self.values - self.zero_point
    }
}

/// The quantized tensor that stores `values`, or the nearest that it can.
pub(super) fn quantized<'a>(values: Expr<'a>, element: &Element) -> Result<Expr<'a>> {
    let (scale, zero_point) = Stored::parameters(element)?;
    let real = (values - zero_point).to_float() * f64::from(scale);
    Ok(real.then(&|b, real| Ok(b.emit_as(CoreOp::Quantize, &[real], std::slice::from_ref(element))?[0])))
}

/// `x` times the transposed weights.
pub(super) fn integer_product<'a>(x: Expr<'a>, weights: Expr<'a>) -> Expr<'a> {
    x.to_int().matmul(weights.to_int().transposed()).cast(DType::I64)
}

pub(super) fn saturated(x: Expr, dtype: DType) -> Expr {
    dtype.integer_range().map_or(x, |(least, greatest)| x.clamp(least as f64, greatest as f64))
}

/// The quotient, with halves rounded away from zero.
fn divided<'a>(x: Expr<'a>, divisor: Expr<'a>) -> Expr<'a> {
    (x + x.less(0).select(-divisor, divisor) / 2) / divisor
}

pub(super) fn shifted_right(x: Expr, bits: i32) -> Expr {
    divided(x, x.number(2f64.powi(bits)))
}

/// The product of `x` and a fraction of 31 bits, with halves rounded up.
fn times_fraction<'a>(x: Expr<'a>, fraction: Expr<'a>) -> Expr<'a> {
    (x * fraction + 2f64.powi(30)).floor_div(2f64.powi(31))
}

/// Multiplies by a real factor, which is split into a fraction and a power of two. Each of those rounds.
pub(super) fn rescaled(x: Expr, factor: f32) -> Expr {
    let exponent = (f64::from(factor).log2().floor() + 1.0).clamp(-31.0, 30.0) as i32;
    let fraction = (f64::from(factor) * 2f64.powi(31 - exponent)).round();
    let product = times_fraction(x * 2f64.powi(exponent.max(0)), x.number(fraction));
    shifted_right(product, (-exponent).max(0))
}

/// `x / sqrt(square)` for a positive square, by five steps of Newton's method with 3 integer bits.
pub(super) fn divided_by_root<'a>(x: Expr<'a>, square: Expr<'a>) -> Expr<'a> {
    const ONE: f64 = (1 << 28) as f64;
    const HALF_ROOT_OF_TWO: f64 = 1_518_500_250.0;

    // Powers of 4 bring the square between 2^27 and 2^29. Each halves or doubles the result.
    let is_huge = square.at_least(1 << 29);
    let (mut normal, mut gain) = (is_huge.select(square / 4, square), is_huge.select(square.number(1.0), 2));
    for _ in 0..13 {
        let is_small = normal.less(1 << 27);
        (normal, gain) = (is_small.select(normal * 4, normal), is_small.select(gain * 2, gain));
    }
    let (half, widened) =
        (shifted_right(normal / 2, 1), |x: Expr<'a>, bits| saturated(x * 2f64.powi(bits), DType::I32));
    let mut root = square.number(ONE);
    for _ in 0..5 {
        let cube = widened(times_fraction(times_fraction(root, root), root), 6);
        root = widened(times_fraction(root, root.number(1.5 * ONE)) - times_fraction(half, cube), 3);
    }
    let root = times_fraction(root, root.number(HALF_ROOT_OF_TWO));
    let unit = gain.number(4096.0);
    let quotient = divided(times_fraction(x, root * (gain / unit).maximum(1)), (unit / gain).maximum(1));
    square.at_most(1).select(times_fraction(x, x.number(i32::MAX.into())), quotient)
}

/// Of a 16-bit number with 3 integer bits, as a 16-bit fraction.
pub(super) fn logistic(x: Expr) -> Expr {
    static TABLE: OnceLock<Tensor> = OnceLock::new();
    looked_up(x, &TABLE, &|x| {
        let upper = narrow::saturated(2 * narrow::two_over_one_plus(narrow::exp_of_negative(-x.abs(), 3)));
        [narrow::ONE - upper, 1 << 14, upper][(x.signum() + 1) as usize]
    })
}

/// Of a 16-bit number with up to 6 integer bits, as a 16-bit fraction.
pub(super) fn tanh(x: Expr, integer_bits: u32) -> Expr {
    static TABLES: [OnceLock<Tensor>; 7] = [const { OnceLock::new() }; 7];
    looked_up(x, &TABLES[integer_bits as usize], &|x| {
        let exp = narrow::exp_of_negative(-x.abs(), integer_bits + 1);
        x.signum() * narrow::saturated(4 * (narrow::two_over_one_plus(exp) - narrow::QUARTER))
    })
}

fn looked_up<'a>(x: Expr<'a>, table: &OnceLock<Tensor>, function: &dyn Fn(i32) -> i32) -> Expr<'a> {
    let entries = || (i16::MIN..=i16::MAX).map(|x| function(x.into()) as i16).collect::<Vec<_>>();
    let table = x.scope().constant(table.get_or_init(|| Tensor::vector(entries())).clone());
    table.gather((x - i32::from(i16::MIN)).to_int(), 0).cast(DType::I64)
}

/// Arithmetic on 16-bit fractions, from which the tables are made.
mod narrow {
    pub const ONE: i32 = i16::MAX as i32;
    /// Also the 1 of numbers that have 2 integer bits.
    pub const QUARTER: i32 = 1 << 13;

    fn fraction(value: f64) -> i32 {
        (value * 32768.0).round() as i32
    }

    pub fn saturated(x: i32) -> i32 {
        x.clamp(i16::MIN.into(), ONE)
    }

    fn times(a: i32, b: i32) -> i32 {
        saturated((a * b + (1 << 14)) >> 15)
    }

    fn shifted_right(x: i32, bits: u32) -> i32 {
        x.signum() * ((x.abs() + (1 << bits >> 1)) >> bits)
    }

    /// A Taylor series gives the last quarter, and each further bit of `x` contributes a factor.
    pub fn exp_of_negative(x: i32, integer_bits: u32) -> i32 {
        let quarter = QUARTER >> integer_bits;
        let last = (x & (quarter - 1)) - quarter;
        let offset = (last << integer_bits) + QUARTER / 2;
        let square = times(offset, offset);
        let higher = times(shifted_right(times(square, square), 2) + times(square, offset), fraction(1.0 / 3.0));
        let centre = fraction((-0.125f64).exp());
        let series = saturated(centre + times(centre, offset + shifted_right(higher + square, 1)));

        let bits = (0..7).filter(|bit| (last - x) & (quarter << bit) != 0);
        let product = bits.fold(series, |product, bit| times(product, fraction((-f64::from(1 << bit) / 4.0).exp())));
        match x {
            0 => ONE,
            _ if x < -128 * quarter => 0,
            _ => product,
        }
    }

    /// `2 / (1 + x)` with 2 integer bits, by three steps of Newton's method.
    pub fn two_over_one_plus(x: i32) -> i32 {
        let half = (x + ONE + 1) / 2;
        let guess = fraction(12.0 / 17.0) + times(half, fraction(-8.0 / 17.0));
        (0..3).fold(guess, |guess, _| guess + saturated(4 * times(guess, QUARTER - times(half, guess))))
    }
}
