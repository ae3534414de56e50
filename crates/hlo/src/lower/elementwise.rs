//! Arithmetic, comparisons, conversions and selection.

use litesmith_core::{Builder, Rule, SourceOp};
use litesmith_ir::{Binary, DType, Dim, Result, Unary, Value, bail, ensure};
use litesmith_library::{self as library, Expr, special};

use super::bits::total_order_key;
use super::broadcast::each;
use super::erfc;
use super::operands::compute;
use super::pooling::averages_of;

pub const REAL: &str = "real numbers";

pub const RULES: &[Rule] = &[
    Rule::one("abs", |b, op| {
        each(b, op, |b, [x]| b.unary(if b.dtype(x).is_complex() { Unary::ComplexAbs } else { Unary::Abs }, x))
    }),
    Rule::one("negate", |b, op| unary(b, op, Unary::Neg)),
    Rule::one("sign", |b, op| formula(b, op, sign)),
    Rule::one("sqrt", |b, op| unary(b, op, Unary::Sqrt)),
    Rule::one("rsqrt", |b, op| unary(b, op, Unary::Rsqrt)),
    Rule::one("cbrt", |b, op| real_formula(b, op, |x| x.abs().pow(1.0 / 3.0).negated_if(x.less(0.0)))).limits(REAL),
    Rule::one("exponential", |b, op| unary(b, op, Unary::Exp)),
    Rule::one("exponential_minus_one", |b, op| real_formula(b, op, special::expm1)).limits(REAL),
    Rule::one("log", |b, op| unary(b, op, Unary::Log)),
    Rule::one("log_plus_one", |b, op| real_formula(b, op, special::log1p)).limits(REAL),
    Rule::one("logistic", |b, op| unary(b, op, Unary::Logistic)).limits(REAL),
    Rule::one("sine", |b, op| unary(b, op, Unary::Sin)).limits(REAL),
    Rule::one("cosine", |b, op| unary(b, op, Unary::Cos)).limits(REAL),
    Rule::one("tan", |b, op| real_formula(b, op, special::tan)).limits(REAL),
    Rule::one("tanh", |b, op| unary(b, op, Unary::Tanh)).limits(REAL),
    Rule::one("floor", |b, op| unary(b, op, Unary::Floor)),
    Rule::one("ceil", |b, op| unary(b, op, Unary::Ceil)),
    Rule::one("round_nearest_even", |b, op| unary(b, op, Unary::Round)),
    Rule::one("round_nearest_afz", |b, op| real_formula(b, op, |x| x.round_away())),
    Rule::one("is_finite", |b, op| each(b, op, |b, [x]| library::is_finite(b, x))),
    Rule::one("real", |b, op| {
        each(b, op, |b, [x]| if b.dtype(x).is_complex() { b.unary(Unary::Real, x) } else { Ok(x) })
    }),
    Rule::one("imag", |b, op| each(b, op, imaginary_part)),
    Rule::one("complex", |b, op| binary(b, op, Binary::Complex)),
    Rule::one("add", |b, op| binary(b, op, Binary::Add)),
    Rule::one("subtract", |b, op| binary(b, op, Binary::Sub)),
    Rule::one("multiply", |b, op| binary(b, op, Binary::Mul)),
    Rule::one("divide", |b, op| each(b, op, quotient)),
    Rule::one("remainder", |b, op| each(b, op, remainder)).limits(REAL),
    Rule::one("power", |b, op| binary(b, op, Binary::Pow)),
    Rule::one("atan2", |b, op| binary(b, op, Binary::Atan2)).limits(REAL),
    Rule::one("maximum", |b, op| binary(b, op, Binary::Maximum)).limits(REAL),
    Rule::one("minimum", |b, op| binary(b, op, Binary::Minimum)).limits(REAL),
    Rule::one("clamp", |b, op| each(b, op, clamp)).limits(REAL),
    Rule::one("compare", |b, op| each(b, op, |b, operands| compare(b, op, operands))),
    Rule::one("select", |b, op| each(b, op, select)),
    Rule::one("convert", |b, op| each(b, op, |b, [x]| b.cast(x, op.result_dtype(0)?))),
];

pub fn unary(b: &mut Builder, op: &SourceOp, kind: Unary) -> Result<Value> {
    each(b, op, |b, [x]| b.unary(kind, x))
}

pub fn binary(b: &mut Builder, op: &SourceOp, kind: Binary) -> Result<Value> {
    each(b, op, |b, [x, y]| combine(b, kind, x, y))
}

/// On booleans, sums and maxima are disjunctions, and products and minima are conjunctions.
pub fn combine(b: &mut Builder, kind: Binary, x: Value, y: Value) -> Result<Value> {
    let kind = match (kind, b.dtype(x)) {
        (Binary::Add | Binary::Maximum, DType::Bool) => Binary::Or,
        (Binary::Mul | Binary::Minimum, DType::Bool) => Binary::And,
        _ => kind,
    };
    b.binary(kind, x, y)
}

pub fn formula(b: &mut Builder, op: &SourceOp, function: fn(Expr) -> Expr) -> Result<Value> {
    each(b, op, |b, [x]| compute(b, &[x], op.result_dtype(0)?, &|x| Ok(vec![function(x[0])])))
}

pub fn real_formula(b: &mut Builder, op: &SourceOp, function: fn(Expr) -> Expr) -> Result<Value> {
    let dtype = b.dtype(op.input(0)?);
    ensure!(!dtype.is_complex(), "`{}` is supported on real numbers, and not on {dtype}", op.name);
    formula(b, op, function)
}

/// A selection, or one of its operands if the condition is known. The caller sees to the shape.
pub fn choose(b: &mut Builder, condition: Value, yes: Value, no: Value) -> Result<Value> {
    match b.known_scalar(condition) {
        Some(known) => Ok(if known != 0.0 { yes } else { no }),
        None => b.select(condition, yes, no),
    }
}

fn select(b: &mut Builder, operands @ [condition, yes, no]: [Value; 3]) -> Result<Value> {
    match erfc::expanded_argument(b, operands) {
        Some(x) => b.unary(Unary::Erfc, x),
        None => choose(b, condition, yes, no),
    }
}

fn sign(x: Expr) -> Expr {
    if x.dtype().is_complex() {
        let length = x.unary(Unary::ComplexAbs);
        let [real, imaginary] =
            [Unary::Real, Unary::Imag].map(|part| x.unary(part) / length.equals(0).select(1, length));
        return real.binary(Binary::Complex, imaginary);
    }
    // NaN and both zeros are their own signs.
    if x.dtype().is_float() { x.abs().greater(0.0).select(x.sign(), x) } else { x.sign() }
}

fn imaginary_part(b: &mut Builder, [x]: [Value; 1]) -> Result<Value> {
    let dtype = b.dtype(x);
    if dtype.is_complex() { b.unary(Unary::Imag, x) } else { Ok(b.zero(dtype)) }
}

/// Whether dividing by these integers can neither fail nor overflow, in a model whose shapes are valid.
fn is_safe_divisor(b: &Builder, y: Value) -> bool {
    match b.known_ints(y) {
        Some(numbers) => numbers.iter().all(|number| !matches!(number, -1 | 0)),
        None => b
            .contents(y)
            .is_some_and(|sizes| sizes.iter().all(|size| size.is_shape_derived() && Dim::is_nonnegative(size))),
    }
}

/// As in XLA, an integer divided by 0 has all bits set, and the least one divided by -1 wraps. LiteRT would stop.
fn quotient(b: &mut Builder, [x, y]: [Value; 2]) -> Result<Value> {
    if let Some(averages) = averages_of(b, x, y) {
        return Ok(averages);
    }
    let dtype = b.dtype(x);
    if !dtype.is_integer() || is_safe_divisor(b, y) {
        return b.div(x, y);
    }
    let is_zero = b.equal(y, 0)?;
    let (mut dividend, mut divisor) = (x, b.select(is_zero, 1, y)?);
    if matches!(dtype, DType::I32 | DType::I64) {
        let (negates, negated) = (b.equal(y, -1)?, b.neg(x)?);
        (dividend, divisor) = (b.select(negates, negated, x)?, b.select(negates, 1, divisor)?);
    }
    let quotient = b.div(dividend, divisor)?;
    b.select(is_zero, -1, quotient)
}

fn remainder(b: &mut Builder, [x, y]: [Value; 2]) -> Result<Value> {
    if !b.dtype(x).is_integer() {
        return library::truncated_remainder(b, x, y);
    }
    let quotient = quotient(b, [x, y])?;
    let whole = b.mul(quotient, y)?;
    b.sub(x, whole)
}

/// Where the bounds cross, the upper one holds.
fn clamp(b: &mut Builder, [low, x, high]: [Value; 3]) -> Result<Value> {
    let raised = combine(b, Binary::Maximum, x, low)?;
    combine(b, Binary::Minimum, raised, high)
}

fn compare(b: &mut Builder, op: &SourceOp, [mut x, mut y]: [Value; 2]) -> Result<Value> {
    let kind = match op.get::<String>("comparison_direction")?.as_str() {
        "EQ" => Binary::Equal,
        "NE" => Binary::NotEqual,
        "LT" => Binary::Less,
        "LE" => Binary::LessEqual,
        "GT" => Binary::Greater,
        "GE" => Binary::GreaterEqual,
        other => bail!("`{other}` is no direction of comparison"),
    };
    if op.text_or("compare_type", "")? == "TOTALORDER" {
        (x, y) = (total_order_key(b, x)?, total_order_key(b, y)?);
    }
    b.binary(kind, x, y)
}
