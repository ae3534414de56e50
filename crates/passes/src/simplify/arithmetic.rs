//! Identities of arithmetic, and chains of constants and clamps.

use litesmith_core::Miss::NoMatch;
use litesmith_core::{Builder, Rewrite, require};
use litesmith_ir::{Activation, Binary, CoreOp, DType, OpId, Tensor, Unary, Value};

use crate::affine::{Affine, require_smooth_users};
use crate::edit::activate;
use crate::view::*;

pub const REWRITES: &[Rewrite] = &[
    Rewrite::new("neutral-operand", "binary", neutral_operand),
    Rewrite::new("power", "pow mul div", power),
    Rewrite::new("repeated-unary", "unary", repeated_unary),
    Rewrite::new("negated-operand", "add sub", negated_operand),
    Rewrite::new("squared-difference", "square", squared_difference),
    Rewrite::new("constant-factor-last", "mul", constant_factor_last),
    Rewrite::new("merge-constants", "add sub mul div neg", merge_constants),
    Rewrite::new("merge-integers", "add mul", merge_integers),
    Rewrite::new("clamp", "maximum minimum relu relu6 relu_n1_to_1 relu_0_to_1", clamp),
];

/// The difference that this adds is left for the merging of duplicates.
pub const SHARED_DIFFERENCE: Rewrite = Rewrite::new("shared-difference", "squared_difference", shared_difference);

/// `x + 0`, `x * 1` and their like become `x`.
fn neutral_operand(b: &mut Builder, root: OpId) -> Rewritten {
    let (kind, [left, right], activation) = any_binary(b, b.result(root))?;
    let pattern = |x: Value, constant: Value| {
        matched(scalar(b, constant).is_some_and(|number| is_neutral(kind, b.dtype(x), number)))?;
        require(fits_into(b, constant, x), "the constant changes the shape").map(|()| x)
    };
    let x = if kind.is_commutative() { either_way([left, right], pattern) } else { pattern(left, right) }?;
    Ok(vec![activate(b, x, activation)?])
}

/// Whether the op gives its left operand back when this is its right one.
fn is_neutral(kind: Binary, dtype: DType, number: f64) -> bool {
    // The greatest 64-bit integers have no `f64` of their own.
    let bounds = dtype.integer_range().map(|(low, high)| (low as f64, high as f64));
    let (least, greatest) = bounds.filter(|_| dtype.bits() < 64).unwrap_or((f64::NEG_INFINITY, f64::INFINITY));
    match kind {
        Binary::Add | Binary::Sub | Binary::Or | Binary::Xor | Binary::ShiftLeft | Binary::ShiftRight => number == 0.0,
        Binary::Mul | Binary::Div | Binary::Pow | Binary::Prelu => number == 1.0,
        Binary::FloorDiv => number == 1.0 && dtype.is_integer(),
        Binary::Maximum => number == least,
        Binary::Minimum => number == greatest,
        Binary::And | Binary::Equal => number == 1.0 && dtype == DType::Bool,
        Binary::NotEqual => number == 0.0 && dtype == DType::Bool,
        _ => false,
    }
}

/// Squares and roots get their own ops: `x * x`, `pow(x, 0.5)`, `1 / sqrt(x)`.
fn power(b: &mut Builder, root: OpId) -> Rewritten {
    let (kind, [left, right], activation) = any_binary(b, b.result(root))?;
    matched(is_float32(b, left) && activation == Activation::None)?;
    let (kind, x) = match (kind, scalar(b, if kind == Binary::Div { left } else { right })) {
        (Binary::Mul, _) if left == right => (Unary::Square, left),
        (Binary::Pow, Some(2.0)) => (Unary::Square, left),
        (Binary::Pow, Some(0.5)) => (Unary::Sqrt, left),
        (Binary::Pow, Some(-0.5)) => (Unary::Rsqrt, left),
        (Binary::Div, Some(1.0)) => (Unary::Rsqrt, unary(b, right, Unary::Sqrt)?),
        _ => return Err(NoMatch),
    };
    require(same_dims(b, x, b.result(root)), "the constant changes the shape")?;
    Ok(vec![b.unary(kind, x)?])
}

/// `-(-x)`, `abs(abs(x))`, `floor(round(x))` and their like.
fn repeated_unary(b: &mut Builder, root: OpId) -> Rewritten {
    use Unary::*;
    let (&CoreOp::Unary { kind: outer }, &[middle]) = definition(b, b.result(root))? else { return Err(NoMatch) };
    let (&CoreOp::Unary { kind: inner }, &[x]) = definition(b, middle)? else { return Err(NoMatch) };
    let is_float = b.dtype(x).is_float();
    Ok(vec![match (outer, inner) {
        (Neg, Neg) | (Not, Not) => x,
        (Abs, Abs) | (Sign, Sign) | (Floor | Ceil | Round, Floor | Ceil | Round) => middle,
        (Abs | Relu, Abs | Square | Exp | Logistic | Relu | Relu6) if is_float => middle,
        (Abs | Square, Neg) | (Square, Abs) => b.unary(outer, x)?,
        _ => return Err(NoMatch),
    }])
}

/// `x + -y` becomes `x - y`, and `x - -y` becomes `x + y`.
fn negated_operand(b: &mut Builder, root: OpId) -> Rewritten {
    let (kind, [left, right], activation) = any_binary(b, b.result(root))?;
    let pattern = |x, negated| Ok([x, unary(b, negated, Unary::Neg)?]);
    let (kind, operands) = match kind {
        Binary::Add => (Binary::Sub, either_way([left, right], pattern)?),
        _ => (Binary::Add, pattern(left, right)?),
    };
    Ok(vec![b.emit(CoreOp::Binary { kind, activation }, &operands)?])
}

fn squared_difference(b: &mut Builder, root: OpId) -> Rewritten {
    let [difference] = operands(b, root)?;
    let [x, y] = binary(b, difference, Binary::Sub)?;
    matched(is_float32(b, x) && b.has_one_use(difference))?;
    Ok(vec![b.binary(Binary::SquaredDifference, x, y)?])
}

/// Where the difference is computed anyway, as in a layer norm, squaring that one is quicker.
fn shared_difference(b: &mut Builder, root: OpId) -> Rewritten {
    const LOOKED_AT: usize = 16;
    let [x, y] = operands(b, root)?;
    let is_difference = |op: OpId| {
        b.core_op(op) == Some(&CoreOp::binary(Binary::Sub))
            && b.operands(op) == [x, y]
            && b.block_of(op) == b.block_of(root)
    };
    matched(is_float32(b, x) && b.uses(y).iter().take(LOOKED_AT).any(|used| is_difference(used.op)))?;
    let difference = b.sub(x, y)?;
    Ok(vec![b.square(difference)?])
}

/// `x * (r * c)` becomes `(x * r) * c` where `r * c` would be an outer product, as in a layer norm. Both products
/// then run in place, and the constant may join what follows.
fn constant_factor_last(b: &mut Builder, root: OpId) -> Rewritten {
    let (_, pair, activation) = any_binary(b, b.result(root))?;
    let (x, factor, constant) = either_way(pair, |x, product| {
        either_way(binary(b, product, Binary::Mul)?, |factor, constant| {
            matched(is_float32(b, x) && b.as_constant(x).is_none() && b.as_constant(constant).is_some())?;
            matched(b.has_one_use(product) && !same_dims(b, factor, product) && fits_into(b, product, x))?;
            Ok((x, factor, constant))
        })
    })?;
    let scaled = b.mul(x, factor)?;
    Ok(vec![b.emit(CoreOp::Binary { kind: Binary::Mul, activation }, &[scaled, constant])?])
}

/// A chain of scales and shifts becomes one scale and one shift, if that is shorter.
fn merge_constants(b: &mut Builder, root: OpId) -> Rewritten {
    let result = b.result(root);
    let middle = Affine::input_of(b, result)?;
    Affine::input_of(b, middle)?;
    matched(b.has_one_use(middle))?;
    let (first, second) = (Affine::of(b, middle)?, Affine::of(b, result)?);
    let is_pair =
        |a: &Affine, b: &Affine| (a.scale.is_some() || b.scale.is_some()) && (a.shift.is_some() || b.shift.is_some());
    let is_negation = |step: &Affine| step.scale.as_ref().is_none_or(is_minus_one);
    let merged = if !is_pair(&first, &second) || (is_negation(&first) && is_negation(&second)) {
        first.then(&second)?
    } else {
        // A scale and a shift take two ops anyway, so only a third makes merging worthwhile.
        matched(b.has_one_use(first.input))?;
        Affine::of(b, first.input)?.then(&first)?.then(&second)?
    };
    require_smooth_users(b, result)?;
    Ok(vec![emit_affine(b, merged)?])
}

fn is_minus_one(tensor: &Tensor) -> bool {
    *tensor == Tensor::scalar(-1f32)
}

fn emit_affine(b: &mut Builder, Affine { input, scale, shift, activation }: Affine) -> Match<Value> {
    let scale = scale.filter(|scale| shift.is_none() || *scale != Tensor::scalar(1f32));
    let (kind, operands) = match (scale, shift) {
        (Some(scale), Some(shift)) if is_minus_one(&scale) => (Binary::Sub, [b.constant(shift), input]),
        (Some(scale), Some(shift)) => {
            let scale = b.constant(scale);
            (Binary::Add, [b.mul(input, scale)?, b.constant(shift)])
        }
        (Some(scale), None) => (Binary::Mul, [input, b.constant(scale)]),
        (None, Some(shift)) => (Binary::Add, [input, b.constant(shift)]),
        (None, None) => return Err(NoMatch),
    };
    Ok(b.emit(CoreOp::Binary { kind, activation }, &operands)?)
}

/// `(x + a) + b` becomes `x + (a + b)`, and so for products. Integers wrap, so this is exact.
fn merge_integers(b: &mut Builder, root: OpId) -> Rewritten {
    let result = b.result(root);
    let (kind, ..) = any_binary(b, result)?;
    matched(b.dtype(result).is_integer())?;
    let split = |value| {
        either_way(binary(b, value, kind)?, |x, constant| {
            matched(b.plain_constant(constant).is_some_and(|constant| constant.len() == 1)).map(|()| (x, constant))
        })
    };
    let (middle, second) = split(result)?;
    let (x, first) = split(middle)?;
    matched(b.has_one_use(middle))?;
    let constant = b.binary(kind, first, second)?;
    Ok(vec![b.binary(kind, x, constant)?])
}

/// Maxima and minima with constants become the ReLU that they spell, and one that changes nothing goes.
fn clamp(b: &mut Builder, root: OpId) -> Rewritten {
    let outer = Clamp::of(b, b.result(root))?;
    if let Ok(inner) = Clamp::of(b, outer.input) {
        let bounds = outer.after((inner.low, inner.high));
        if bounds == (inner.low, inner.high) {
            return Ok(vec![outer.input]);
        }
        if let Some(kind) = clamp_named(bounds) {
            return Ok(vec![b.unary(kind, inner.input)?]);
        }
    }
    let kind = clamp_named((outer.low, outer.high)).ok_or(NoMatch)?;
    matched(b.core_op(root) != Some(&CoreOp::unary(kind)))?;
    Ok(vec![b.unary(kind, outer.input)?])
}
