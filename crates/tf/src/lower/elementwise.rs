//! Arithmetic, comparisons, logic, casts and selection.

use litesmith_core::{Builder, Rule, SourceOp, broadcast_dims};
use litesmith_ir::{Binary, CoreOp, DType, Result, Unary, Value, bail, ensure};
use litesmith_library::{self as library, Expr};

use super::formula::formula;
use super::operands::{as_declared, conjugate};

pub(super) const RULES: &[Rule] = &[
    Rule::one("Abs", |b, op| unary(b, op, Unary::Abs)),
    Rule::one("Neg", |b, op| unary(b, op, Unary::Neg)),
    Rule::one("Sign", |b, op| real_or_complex(b, op, Unary::Sign, complex_sign)),
    Rule::one("Square", |b, op| real_or_complex(b, op, Unary::Square, |z| z * z)),
    Rule::one("Sqrt", |b, op| unary(b, op, Unary::Sqrt)).limits(REAL),
    Rule::one("Rsqrt", |b, op| unary(b, op, Unary::Rsqrt)).limits(REAL),
    Rule::one("Exp", |b, op| real_or_complex(b, op, Unary::Exp, complex_exp)),
    Rule::one("Log", |b, op| real_or_complex(b, op, Unary::Log, complex_log)),
    Rule::one("Sin", |b, op| unary(b, op, Unary::Sin)).limits(REAL),
    Rule::one("Cos", |b, op| unary(b, op, Unary::Cos)).limits(REAL),
    Rule::one("Floor", |b, op| rounding(b, op, Unary::Floor)),
    Rule::one("Ceil", |b, op| rounding(b, op, Unary::Ceil)),
    Rule::one("Round Rint", |b, op| rounding(b, op, Unary::Round)),
    Rule::one("Reciprocal Inv", |b, op| b.div(1, op.input(0)?)),
    Rule::one("IsNan", |b, op| library::is_nan(b, op.input(0)?)),
    Rule::one("IsInf", |b, op| library::is_infinite(b, op.input(0)?)),
    Rule::one("IsFinite", |b, op| library::is_finite(b, op.input(0)?)),
    Rule::one("Add AddV2", |b, op| binary(b, op, Binary::Add)).limits("no strings"),
    Rule::one("AccumulateNV2", add_all),
    Rule::one("Sub", |b, op| binary(b, op, Binary::Sub)),
    Rule::one("Mul", |b, op| binary(b, op, Binary::Mul)),
    Rule::one("Div RealDiv", |b, op| binary(b, op, Binary::Div)),
    Rule::one("TruncateDiv", truncated_quotient),
    Rule::one("FloorDiv", |b, op| binary(b, op, Binary::FloorDiv)),
    Rule::one("FloorMod", |b, op| binary(b, op, Binary::FloorMod)),
    Rule::one("Mod TruncateMod", |b, op| library::truncated_remainder(b, op.input(0)?, op.input(1)?)),
    Rule::one("Pow", |b, op| binary(b, op, Binary::Pow)).limits(REAL),
    Rule::one("Atan2", |b, op| binary(b, op, Binary::Atan2)),
    Rule::one("SquaredDifference", squared_difference),
    Rule::one("Maximum", |b, op| binary(b, op, Binary::Maximum)),
    Rule::one("Minimum", |b, op| binary(b, op, Binary::Minimum)),
    Rule::one("ClipByValue", |b, op| b.clamp(op.input(0)?, op.input(1)?, op.input(2)?)),
    formula!("DivNoNan", |_, [x, y]| y.equals(0).select(0, x / y)),
    formula!("MulNoNan", |_, [x, y]| y.equals(0).select(0, x * y)),
    Rule::one("Equal", |b, op| equality(b, op, Binary::Equal)),
    Rule::one("NotEqual", |b, op| equality(b, op, Binary::NotEqual)),
    Rule::one("ApproximateEqual", approximately_equal),
    Rule::one("Less", |b, op| binary(b, op, Binary::Less)),
    Rule::one("LessEqual", |b, op| binary(b, op, Binary::LessEqual)),
    Rule::one("Greater", |b, op| binary(b, op, Binary::Greater)),
    Rule::one("GreaterEqual", |b, op| binary(b, op, Binary::GreaterEqual)),
    Rule::one("LogicalNot", |b, op| unary(b, op, Unary::Not)),
    Rule::one("LogicalAnd BitwiseAnd", |b, op| binary(b, op, Binary::And)),
    Rule::one("LogicalOr BitwiseOr", |b, op| binary(b, op, Binary::Or)),
    Rule::one("BitwiseXor", |b, op| binary(b, op, Binary::Xor)),
    Rule::one("Invert", |b, op| b.xor(op.input(0)?, -1)),
    Rule::one("LeftShift", |b, op| shift(b, op, Binary::ShiftLeft)),
    Rule::one("RightShift", |b, op| shift(b, op, Binary::ShiftRight)),
    Rule::one("PopulationCount", |b, op| library::population_count(b, op.input(0)?)),
    Rule::one("Complex", |b, op| binary(b, op, Binary::Complex)),
    Rule::one("Real", |b, op| unary(b, op, Unary::Real)),
    Rule::one("Imag", |b, op| unary(b, op, Unary::Imag)),
    Rule::one("ComplexAbs", |b, op| unary(b, op, Unary::ComplexAbs)),
    Rule::one("Conj", |b, op| conjugate(b, op.input(0)?)),
    formula!("Angle", |_, [z]| angle(z)),
    Rule::one("Cast", cast).limits("no `Truncate` between float types"),
    Rule::one("Bitcast", bitcast),
    Rule::one("Select", select_rows),
    Rule::one("SelectV2", |b, op| b.emit(CoreOp::Select, &op.inputs::<3>()?)),
];

const REAL: &str = "real numbers";

pub(super) fn unary(b: &mut Builder, op: &SourceOp, kind: Unary) -> Result<Value> {
    let [x] = op.inputs()?;
    b.unary(kind, x)
}

fn binary(b: &mut Builder, op: &SourceOp, kind: Binary) -> Result<Value> {
    let [x, y] = op.inputs()?;
    b.binary(kind, x, y)
}

fn rounding(b: &mut Builder, op: &SourceOp, kind: Unary) -> Result<Value> {
    let [x] = op.inputs()?;
    if b.dtype(x).is_integer() { Ok(x) } else { b.unary(kind, x) }
}

/// `kind` of real numbers, or `complex` of complex ones.
fn real_or_complex(b: &mut Builder, op: &SourceOp, kind: Unary, complex: fn(Expr) -> Expr) -> Result<Value> {
    let [x] = op.inputs()?;
    if b.dtype(x).is_complex() { library::apply(b, x, complex) } else { b.unary(kind, x) }
}

fn angle(z: Expr) -> Expr {
    z.unary(Unary::Imag).atan2(z.unary(Unary::Real))
}

fn complex_sign(z: Expr) -> Expr {
    let length = z.unary(Unary::ComplexAbs);
    let divisor = length.equals(0).select(1, length);
    (z.unary(Unary::Real) / divisor).binary(Binary::Complex, z.unary(Unary::Imag) / divisor)
}

fn complex_exp(z: Expr) -> Expr {
    let (length, angle) = (z.unary(Unary::Real).exp(), z.unary(Unary::Imag));
    (length * angle.cos()).binary(Binary::Complex, length * angle.sin())
}

fn complex_log(z: Expr) -> Expr {
    z.unary(Unary::ComplexAbs).log().binary(Binary::Complex, angle(z))
}

fn add_all(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    op.all_inputs()?.into_iter().skip(1).try_fold(op.input(0)?, |sum, term| b.add(sum, term))
}

fn truncated_quotient(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let quotient = binary(b, op, Binary::Div)?;
    if b.dtype(quotient).is_float() { library::truncate(b, quotient) } else { Ok(quotient) }
}

fn squared_difference(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    if !b.dtype(op.input(0)?).is_complex() {
        return binary(b, op, Binary::SquaredDifference);
    }
    let difference = binary(b, op, Binary::Sub)?;
    let mirrored = conjugate(b, difference)?;
    b.mul(difference, mirrored)
}

fn equality(b: &mut Builder, op: &SourceOp, kind: Binary) -> Result<Value> {
    let [x, y] = op.inputs()?;
    if !op.get_or("incompatible_shape_error", true)?
        && let (Ok(x), Ok(y)) = (b.dims(x), b.dims(y))
        && broadcast_dims(&x, &y).is_err()
    {
        return Ok(b.scalar(DType::Bool, f64::from(kind == Binary::NotEqual)));
    }
    b.binary(kind, x, y)
}

fn approximately_equal(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let difference = binary(b, op, Binary::Sub)?;
    let distance =
        b.unary(if b.dtype(difference).is_complex() { Unary::ComplexAbs } else { Unary::Abs }, difference)?;
    b.less(distance, op.get_or("tolerance", 1e-5)?)
}

/// TensorFlow clamps the count to the width of the type.
fn shift(b: &mut Builder, op: &SourceOp, kind: Binary) -> Result<Value> {
    let [x, count] = op.inputs()?;
    let dtype = b.dtype(count);
    ensure!(dtype.is_integer(), "only integers can be shifted, not {dtype}");
    let count = b.minimum(count, dtype.bits() as i64 - 1)?;
    let count = if dtype.is_signed_integer() { b.maximum(count, 0)? } else { count };
    b.binary(kind, x, count)
}

fn cast(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let [x] = op.inputs()?;
    let (from, to) = (b.dtype(x).real(), op.result_dtype(0)?.real());
    if op.get_or("Truncate", false)? && from.is_float() && to.is_float() && to.bits() < from.bits() {
        bail!("a cast from {from} to {to} that cuts bits off instead of rounding is not supported");
    }
    as_declared(b, op, x)
}

fn bitcast(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let ([x], to) = (op.inputs()?, op.result_dtype(0)?);
    if b.dtype(x) == to { Ok(x) } else { b.emit(CoreOp::Bitcast { to }, &[x]) }
}

/// In the older `Select`, a vector condition chooses whole rows.
fn select_rows(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let [mut condition, yes, no] = op.inputs()?;
    let ranked = if b.ty(yes).rank().is_some() { yes } else { no };
    if b.ty(ranked).rank().is_none_or(|rank| rank > 1) && b.rank(condition)? == 1 {
        condition = library::along_axis(b, condition, ranked, 0)?;
    }
    b.select(condition, yes, no)
}
