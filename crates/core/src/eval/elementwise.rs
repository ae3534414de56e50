//! Ops that treat each element by itself.
//!
//! Every dtype is computed as a [`Number`], which is wider than all of them, and narrowed afterwards. That wraps
//! integers and rounds floats as arithmetic in the dtype itself would.

use std::cmp::Ordering;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use litesmith_ir::{Activation, Binary, Result, Unary, bail, ensure, error};
use litesmith_tensor::{Complex64, DType, Number, Scalar, Tensor, with_scalar};

use super::{Buffers, check, fast};

pub fn unary([x]: [&Tensor; 1], kind: Unary, buffers: &mut Buffers) -> Result<Tensor> {
    if let Some(result) = fast::unary(x, kind, buffers) {
        return Ok(result);
    }
    let dtype = x.dtype();
    let fits = dtype.is_numeric() && (dtype == DType::Bool) == (kind == Unary::Not);
    let sample = Tensor::zeros(dtype, []).numbers().next().and_then(|zero| unary_number(kind, zero));
    ensure!(fits && sample.is_some(), "`{}` is not defined on {dtype}", kind.name());
    let result = if matches!(kind, Unary::Real | Unary::Imag | Unary::ComplexAbs) { dtype.real() } else { dtype };
    Ok(Tensor::from_numbers(result, x.shape(), &mut x.numbers().map(|x| unary_number(kind, x).unwrap_or(x))))
}

fn unary_number(kind: Unary, x: Number) -> Option<Number> {
    match x {
        Number::Int(x) => unary_integer(kind, x).map(Number::Int),
        Number::Float(x) => unary_float(kind, x).map(Number::Float),
        Number::Complex(x) => unary_complex(kind, x).map(Number::Complex),
    }
}

fn unary_integer(kind: Unary, x: i128) -> Option<i128> {
    use Unary::*;
    Some(match kind {
        Abs => x.abs(),
        Neg => -x,
        Sign => x.signum(),
        Square => x.wrapping_mul(x),
        Floor | Ceil | Round | Real => x,
        Not => 1 - x,
        Relu => x.max(0),
        Relu6 => x.clamp(0, 6),
        ReluN1To1 => x.clamp(-1, 1),
        Relu0To1 => x.clamp(0, 1),
        _ => return None,
    })
}

fn unary_float(kind: Unary, x: f64) -> Option<f64> {
    use Unary::*;
    Some(match kind {
        Abs | ComplexAbs => x.abs(),
        Neg => -x,
        Sign if x == 0.0 => x,
        Sign => x.signum(),
        Square => x * x,
        Sqrt => x.sqrt(),
        Rsqrt => 1.0 / x.sqrt(),
        Exp => x.exp(),
        Log => x.ln(),
        Sin => x.sin(),
        Cos => x.cos(),
        Erf => libm::erf(x),
        Erfc => libm::erfc(x),
        Floor => x.floor(),
        Ceil => x.ceil(),
        Round => x.round_ties_even(),
        Logistic => 1.0 / (1.0 + (-x).exp()),
        Tanh => x.tanh(),
        Relu => x.clamp(0.0, f64::INFINITY),
        Relu6 => x.clamp(0.0, 6.0),
        ReluN1To1 => x.clamp(-1.0, 1.0),
        Relu0To1 => x.clamp(0.0, 1.0),
        Elu if x < 0.0 => x.exp_m1(),
        Elu | Real => x,
        HardSwish => x * (x + 3.0).clamp(0.0, 6.0) / 6.0,
        Gelu => 0.5 * x * libm::erfc(-x * FRAC_1_SQRT_2),
        GeluTanh => 0.5 * x * (1.0 + (FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (x + 0.044715 * x * x * x)).tanh()),
        Imag => 0.0,
        Not => return None,
    })
}

fn unary_complex(kind: Unary, x: Complex64) -> Option<Complex64> {
    use Unary::*;
    Some(match kind {
        Abs | ComplexAbs => x.norm().into(),
        Neg => -x,
        Sign if x.norm() == 0.0 => x,
        Sign => x / x.norm(),
        Square => x * x,
        Sqrt => x.sqrt(),
        Rsqrt => x.sqrt().inv(),
        Exp => x.exp(),
        Log => x.ln(),
        Sin => x.sin(),
        Cos => x.cos(),
        Logistic => (1.0 + (-x).exp()).inv(),
        Tanh => x.tanh(),
        Real => x.re.into(),
        Imag => x.im.into(),
        _ => return None,
    })
}

pub fn leaky_relu([x]: [&Tensor; 1], alpha: f32, buffers: &mut Buffers) -> Result<Tensor> {
    check::float(x)?;
    binary([x, &Tensor::scalar(alpha).cast(x.dtype())], Binary::Prelu, Activation::None, buffers)
}

pub fn activated(x: Tensor, activation: Activation) -> Result<Tensor> {
    match activation.as_unary() {
        Some(kind) => unary([&x], kind, &mut Buffers::default()),
        None => Ok(x),
    }
}

pub fn binary([a, b]: [&Tensor; 2], kind: Binary, activation: Activation, buffers: &mut Buffers) -> Result<Tensor> {
    check::same_dtype(a, b)?;
    let (dtype, shape) = (a.dtype(), check::broadcast(a.shape(), b.shape())?);
    let result = match (kind, dtype) {
        _ if kind.is_comparison() => DType::Bool,
        (Binary::Complex, DType::F32) => DType::C64,
        (Binary::Complex, DType::F64) => DType::C128,
        (Binary::Complex, _) => bail!("a complex number cannot be made of {dtype}"),
        _ => dtype,
    };
    check::size(result.max(dtype), &shape)?;
    if let Some(result) = fast::binary([a, b], &shape, kind, activation, buffers) {
        return Ok(result);
    }
    let (a, b) = (spread(a, &shape), spread(b, &shape));
    if !dtype.is_numeric() {
        ensure!(kind.is_comparison(), "`{}` is not defined on {dtype}", kind.name());
        let pairs = a.strings().iter().zip(b.strings());
        return Ok(Tensor::new(shape, pairs.map(|(a, b)| holds(kind, Some(a.cmp(b)))).collect()));
    }
    let mut failure = Ok(());
    let mut numbers = a.numbers().zip(b.numbers()).map(|(a, b)| {
        binary_number(kind, dtype, a, b).unwrap_or_else(|error| {
            failure = Err(error);
            a
        })
    });
    let tensor = Tensor::from_numbers(result, shape, &mut numbers);
    failure.and_then(|()| activated(tensor, activation))
}

/// Broadcasts, without a copy where nothing is repeated.
pub fn spread(x: &Tensor, shape: &[usize]) -> Tensor {
    if x.len() == shape.iter().product() { x.reshaped(shape) } else { x.broadcast_to(shape) }
}

/// Whether a comparison is true of operands in this order.
fn holds(kind: Binary, order: Option<Ordering>) -> bool {
    match kind {
        Binary::Equal => order == Some(Ordering::Equal),
        Binary::Less => order == Some(Ordering::Less),
        Binary::LessEqual => order.is_some_and(Ordering::is_le),
        Binary::Greater => order == Some(Ordering::Greater),
        Binary::GreaterEqual => order.is_some_and(Ordering::is_ge),
        _ => order != Some(Ordering::Equal),
    }
}

pub fn compare(a: Number, b: Number) -> Option<Ordering> {
    match (a, b) {
        (Number::Int(a), Number::Int(b)) => Some(a.cmp(&b)),
        (Number::Float(a), Number::Float(b)) => a.partial_cmp(&b),
        _ => (a == b).then_some(Ordering::Equal),
    }
}

/// `a` and `b` are of `dtype`. The result is not narrowed to it yet.
pub fn binary_number(kind: Binary, dtype: DType, a: Number, b: Number) -> Result<Number> {
    let result = match (a, b) {
        _ if kind.is_comparison() => Some(holds(kind, compare(a, b)).to_number()),
        _ if kind == Binary::Complex => Some(Number::Complex(Complex64::new(a.to_f64(), b.to_f64()))),
        (Number::Int(a), Number::Int(b)) => binary_integer(kind, dtype, a, b)?.map(Number::Int),
        (Number::Complex(a), Number::Complex(b)) => binary_complex(kind, a, b).map(Number::Complex),
        _ => binary_float(kind, dtype, a.to_f64(), b.to_f64()).map(Number::Float),
    };
    result.ok_or_else(|| error!("`{}` is not defined on {dtype}", kind.name()))
}

fn binary_integer(kind: Binary, dtype: DType, a: i128, b: i128) -> Result<Option<i128>> {
    use Binary::*;
    let shift = || b.clamp(0, dtype.bits() as i128 - 1);
    let rounds_up = || a % b != 0 && (a < 0) != (b < 0);
    Ok(Some(match kind {
        Div | FloorDiv | FloorMod if b == 0 => bail!("an integer is divided by zero"),
        Pow if b < 0 => bail!("an integer is raised to the negative power {b}"),
        Add => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Mul => a.wrapping_mul(b),
        Div => a / b,
        FloorDiv => a / b - i128::from(rounds_up()),
        FloorMod => a % b + b * i128::from(rounds_up()),
        Pow => wrapping_power(a, b),
        SquaredDifference => (a - b).wrapping_mul(a - b),
        Maximum => a.max(b),
        Minimum => a.min(b),
        Prelu if a > 0 => a,
        Prelu => a * b,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        ShiftLeft => a << shift(),
        ShiftRight => a >> shift(),
        _ => return Ok(None),
    }))
}

fn wrapping_power(mut base: i128, mut exponent: i128) -> i128 {
    let mut power = 1i128;
    while exponent > 0 {
        if exponent & 1 == 1 {
            power = power.wrapping_mul(base);
        }
        (base, exponent) = (base.wrapping_mul(base), exponent >> 1);
    }
    power
}

/// The nearest value that a float type holds.
pub fn rounded(dtype: DType, x: f64) -> f64 {
    with_scalar!(dtype, T => T::from_number(Number::Float(x)).to_number().to_f64(), _ => x)
}

fn binary_float(kind: Binary, dtype: DType, a: f64, b: f64) -> Option<f64> {
    use Binary::*;
    Some(match kind {
        Maximum | Minimum if a.is_nan() || b.is_nan() => f64::NAN,
        Add => a + b,
        Sub => a - b,
        Mul => a * b,
        Div => a / b,
        FloorDiv => rounded(dtype, a / b).floor(),
        FloorMod if a % b != 0.0 && (a < 0.0) != (b < 0.0) => a % b + b,
        FloorMod => a % b,
        Pow => a.powf(b),
        Atan2 => a.atan2(b),
        SquaredDifference => rounded(dtype, a - b).powi(2),
        Maximum => a.max(b),
        Minimum => a.min(b),
        Prelu if a > 0.0 => a,
        Prelu => a * b,
        _ => return None,
    })
}

fn binary_complex(kind: Binary, a: Complex64, b: Complex64) -> Option<Complex64> {
    Some(match kind {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div => a / b,
        Binary::Pow => a.powc(b),
        Binary::SquaredDifference => (a - b).norm_sqr().into(),
        _ => return None,
    })
}

pub fn select([condition, a, b]: [&Tensor; 3], buffers: &mut Buffers) -> Result<Tensor> {
    ensure!(condition.dtype() == DType::Bool, "the condition must be boolean, not {}", condition.dtype());
    check::same_dtype(a, b)?;
    let shape = check::broadcast(condition.shape(), &check::broadcast(a.shape(), b.shape())?)?;
    check::size(a.dtype(), &shape)?;
    if let Some(result) = fast::select([condition, a, b], &shape, buffers) {
        return Ok(result);
    }
    let condition = spread(condition, &shape);
    let count = condition.len();
    let both = Tensor::concat(&[&spread(a, &shape).reshaped([count]), &spread(b, &shape).reshaped([count])], 0);
    let picks = condition.as_slice::<bool>().iter().enumerate().map(|(i, &first)| if first { i } else { count + i });
    Ok(both.gathered(&shape, &picks.collect::<Vec<_>>(), 1))
}

pub fn cast([x]: [&Tensor; 1], to: DType) -> Result<Tensor> {
    let from = x.dtype();
    ensure!(from == to || from.is_numeric() && to.is_numeric(), "{from} cannot be cast to {to}");
    check::size(to, x.shape())?;
    Ok(x.cast(to))
}

pub fn bitcast([x]: [&Tensor; 1], to: DType) -> Result<Tensor> {
    let from = x.dtype();
    let refusal = || error!("the bits of {from}{:?} cannot be read as {to}", x.shape());
    if from.bits() < 8 || to.bits() < 8 {
        return Err(refusal());
    }
    let mut shape = x.shape().to_vec();
    match from.size().cmp(&to.size()) {
        Ordering::Greater => shape.push(from.size() / to.size()),
        Ordering::Less if shape.pop() != Some(to.size() / from.size()) => return Err(refusal()),
        _ => {}
    }
    Tensor::from_bytes(to, shape, x.bytes()).ok_or_else(refusal)
}

pub fn fake_quant([x, min, max]: [&Tensor; 3], bits: usize, narrow_range: bool) -> Result<Tensor> {
    [x, min, max].into_iter().try_for_each(check::float)?;
    ensure!((2..=16).contains(&bits), "fake quantization takes 2 to 16 bits, not {bits}");
    let fits = min.len() == max.len() && (min.len() == 1 || x.shape().last() == Some(&min.len()));
    ensure!(fits, "bounds of shapes {:?} and {:?} do not fit the shape {:?}", min.shape(), max.shape(), x.shape());
    let (lowest, highest) = (f32::from(narrow_range), ((1 << bits) - 1) as f32);
    let nudge = |(min, max): (f64, f64)| {
        let scale = (max as f32 - min as f32) / (highest - lowest);
        let zero_point = (lowest - min as f32 / scale).clamp(lowest, highest).round();
        ((lowest - zero_point) * scale, (highest - zero_point) * scale, scale)
    };
    let ranges: Vec<_> = min.to_f64s().into_iter().zip(max.to_f64s()).map(nudge).collect();
    let snap = |(x, &(low, high, scale)): (Number, &(f32, f32, f32))| {
        let steps = (((x.to_f64() as f32).min(high).max(low) - low) * (1.0 / scale) + 0.5).floor();
        if scale == 0.0 { 0.0 } else { steps * scale + low }.to_number()
    };
    Ok(Tensor::from_numbers(x.dtype(), x.shape(), &mut x.numbers().zip(ranges.iter().cycle()).map(snap)))
}
