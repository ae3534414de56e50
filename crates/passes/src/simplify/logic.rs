//! Casts, comparisons and selections, and the dropout that keeps everything.

use litesmith_core::Miss::NoMatch;
use litesmith_core::{Builder, Rewrite, require};
use litesmith_ir::{Binary, CoreOp, DType, Distribution, OpId, Unary, Value};

use crate::view::*;

pub const REWRITES: &[Rewrite] = &[
    Rewrite::new("cast", "cast bitcast", cast),
    Rewrite::new("narrow-indices", "reshape broadcast_to tile slice pad gather", narrow_indices),
    Rewrite::new("compare-flag", "equal not_equal greater", compare_flag),
    Rewrite::new("negated-comparison", "not", negated_comparison),
    Rewrite::new("decided-select", "select", decided_select),
    Rewrite::new("select-operands", "select", select_operands),
    Rewrite::new("idle-dropout", "greater_equal less floor", idle_dropout),
];

/// A cast to the same type goes, and so does a detour through a type that holds every value.
fn cast(b: &mut Builder, root: OpId) -> Rewritten {
    let (middle, to) = (b.operands(root)[0], b.dtype(b.result(root)));
    if b.dtype(middle) == to {
        return Ok(vec![middle]);
    }
    let via = b.dtype(middle);
    made_by::<1>(b, b.result(root), &CoreOp::Cast { to })?;
    let [x] = made_by(b, middle, &CoreOp::Cast { to: via })?;
    let from = b.dtype(x);
    require(holds_all(via, from), "the type in between does not hold every value")?;
    let wraps_alike = via.is_integer() || !to.is_integer() || from.is_float() || holds_all(to, from);
    require(wraps_alike, "an integer that is out of range wraps, and a float does not")?;
    Ok(vec![b.cast(x, to)?])
}

fn holds_all(wide: DType, narrow: DType) -> bool {
    let digits = match wide {
        DType::BF16 => 8,
        DType::F16 => 11,
        DType::F32 => 24,
        DType::F64 => 53,
        _ => 0,
    };
    match (wide.integer_range(), narrow.integer_range()) {
        _ if narrow == DType::Bool => wide.is_integer() || wide.is_float(),
        (Some(wide), Some(narrow)) => wide.0 <= narrow.0 && narrow.1 <= wide.1,
        (None, Some(_)) => narrow.bits() <= digits,
        _ => wide.is_float() && narrow.is_float() && narrow.bits() < wide.bits(),
    }
}

/// Sizes and indices need not be widened to 64 bits.
fn narrow_indices(b: &mut Builder, root: OpId) -> Rewritten {
    let (op, mut operands) = parts(b, root)?;
    matched(operands.len() == 2)?;
    [operands[1]] = made_by(b, operands[1], &CoreOp::Cast { to: DType::I64 })?;
    matched(b.dtype(operands[1]) == DType::I32)?;
    Ok(vec![b.emit(op, &operands)?])
}

/// Comparing a boolean that was made a number gives the boolean back, or its opposite.
fn compare_flag(b: &mut Builder, root: OpId) -> Rewritten {
    let (kind, [number, constant], _) = any_binary(b, b.result(root))?;
    let [flag] = made_by(b, number, &CoreOp::Cast { to: b.dtype(number) })?;
    matched(b.dtype(flag) == DType::Bool && fits_into(b, constant, flag))?;
    match (kind, scalar(b, constant)) {
        (Binary::NotEqual | Binary::Greater, Some(0.0)) | (Binary::Equal, Some(1.0)) => Ok(vec![flag]),
        (Binary::Equal, Some(0.0)) | (Binary::NotEqual, Some(1.0)) => Ok(vec![b.not(flag)?]),
        _ => Err(NoMatch),
    }
}

fn negated_comparison(b: &mut Builder, root: OpId) -> Rewritten {
    use Binary::*;
    const OPPOSITES: [[Binary; 2]; 3] = [[Equal, NotEqual], [Less, GreaterEqual], [Greater, LessEqual]];
    let [comparison] = operands(b, root)?;
    let (kind, [x, y], _) = any_binary(b, comparison)?;
    let pair = OPPOSITES.iter().find(|pair| pair.contains(&kind)).ok_or(NoMatch)?;
    matched(b.has_one_use(comparison) && !b.ty(x).is_quantized())?;
    require(pair[0] == Equal || !b.dtype(x).is_float(), "NaN fails both a comparison and its opposite")?;
    Ok(vec![b.binary(pair[usize::from(pair[0] == kind)], x, y)?])
}

/// A selection that always gives the same operand.
fn decided_select(b: &mut Builder, root: OpId) -> Rewritten {
    let [condition, yes, no] = operands(b, root)?;
    let is_flag = b.dtype(yes) == DType::Bool && (scalar(b, yes), scalar(b, no)) == (Some(1.0), Some(0.0));
    let chosen = match scalar(b, condition) {
        Some(0.0) => no,
        Some(_) => yes,
        None if yes == no => yes,
        None if is_flag => condition,
        None => return Err(NoMatch),
    };
    require(same_dims(b, chosen, b.result(root)), "another operand changes the shape")?;
    Ok(vec![chosen])
}

/// `select(!c, a, b)` becomes `select(c, b, a)`, and an inner selection on the same condition is decided.
fn select_operands(b: &mut Builder, root: OpId) -> Rewritten {
    let [condition, yes, no] = operands(b, root)?;
    if let Ok(opposite) = unary(b, condition, Unary::Not) {
        return Ok(vec![b.select(opposite, no, yes)?]);
    }
    let decide = |value: Value, side: usize| match made_by::<3>(b, value, &CoreOp::Select) {
        Ok(inner) if inner[0] == condition && same_dims(b, inner[side], value) => inner[side],
        _ => value,
    };
    let decided = [decide(yes, 1), decide(no, 2)];
    matched(decided != [yes, no])?;
    Ok(vec![b.select(condition, decided[0], decided[1])?])
}

/// A uniform sample is at least 0 and below 1. So `sample >= 0`, `sample < 1` and `floor(sample + 1)`, the masks of a
/// dropout that keeps everything, are all ones.
fn idle_dropout(b: &mut Builder, root: OpId) -> Rewritten {
    let (op, operands) = parts(b, root)?;
    let result = b.result(root);
    let (sample, bound) = match op {
        CoreOp::Unary { .. } => with_scalar(b, operands[0], Binary::Add)?,
        _ => (operands[0], scalar(b, operands[1]).ok_or(NoMatch)?),
    };
    let (CoreOp::Random { distribution: Distribution::Uniform, .. }, &[shape]) = definition(b, sample)? else {
        return Err(NoMatch);
    };
    matched(same_dims(b, sample, result))?;
    let keeps_all = match op {
        CoreOp::Binary { kind: Binary::GreaterEqual, .. } => bound <= 0.0,
        CoreOp::Binary { .. } => bound >= 1.0,
        _ => bound == 1.0,
    };
    require(keeps_all, "this dropout really drops something")?;
    let one = b.scalar(b.dtype(result), 1.0);
    Ok(vec![b.emit(CoreOp::BroadcastTo, &[one, shape])?])
}
