//! Computes an op in another type, the carrier, with exact conversions around it.

use litesmith_core::Miss;
use litesmith_ir::{CoreOp, DType, Dim, Module, Reduction, Result, Tensor, Value};

use super::{Attempt, floats, known, when};
use crate::fit::Fitter;
use crate::node::{Action, Node, is_other_float};

/// Constants with more elements than this are not read for their bounds.
const MAX_SCANNED: usize = 1 << 12;
/// How many ops back the bounds of a value are looked for.
const MAX_STEPS: usize = 4;

/// The integers that a type holds exactly.
fn capacity(dtype: DType) -> Option<(i128, i128)> {
    match dtype {
        DType::Bool => Some((0, 1)),
        DType::F32 => Some((-(1 << 24), 1 << 24)),
        _ => dtype.integer_range(),
    }
}

fn contains(outer: Option<(i128, i128)>, inner: Option<(i128, i128)>) -> bool {
    outer.zip(inner).is_some_and(|(outer, inner)| outer.0 <= inner.0 && inner.1 <= outer.1)
}

/// Bounds on the elements of an integer or boolean value.
pub fn bounds(module: &Module, value: Value) -> Option<(i128, i128)> {
    bounds_within(module, value, MAX_STEPS)
}

fn bounds_within(module: &Module, value: Value, steps: usize) -> Option<(i128, i128)> {
    let dtype = module.ty(value).dtype();
    let own = capacity(dtype).filter(|_| !dtype.is_float())?;
    let closer = match module.definition(value) {
        Some((CoreOp::Const { value }, _)) if value.len() <= MAX_SCANNED && dtype != DType::U64 => {
            let numbers = value.values().ok()?.to_i64s();
            numbers.iter().min().zip(numbers.iter().max()).map(|(&low, &high)| (low.into(), high.into()))
        }
        Some((CoreOp::Cast { .. } | CoreOp::Reshape | CoreOp::Transpose | CoreOp::BroadcastTo, operands))
            if steps > 0 =>
        {
            bounds_within(module, operands[0], steps - 1)
        }
        Some((CoreOp::ArgReduce { .. } | CoreOp::Where, _)) => Some((0, i32::MAX.into())),
        _ if module.contents(value).is_some_and(|dims| dims.iter().all(is_size)) => Some((0, i32::MAX.into())),
        _ => None,
    };
    Some(closer.filter(|&closer| contains(Some(own), Some(closer))).unwrap_or(own))
}

fn is_size(dim: &Dim) -> bool {
    dim.as_atom().is_some() && dim.is_shape_derived() && dim.is_nonnegative()
}

/// The value in another type, without the detour of an earlier cast that changed nothing.
pub fn converted(b: &mut Fitter, value: Value, to: DType) -> Result<Value> {
    let source = match b.definition(value) {
        Some((CoreOp::Cast { to: via }, &[source])) => {
            let keeps_floats = b.dtype(source) == DType::F32 && *via == DType::F64;
            let is_exact = keeps_floats || contains(capacity(*via), bounds(b, source));
            if is_exact || b.carried(value).is_some() { source } else { value }
        }
        _ => value,
    };
    if b.dtype(value) == to { Ok(value) } else { b.cast(source, to) }
}

/// The same bits under another type of the same width.
pub fn reinterpreted(b: &mut Fitter, value: Value, to: DType) -> Result<Value> {
    match b.definition(value) {
        _ if b.dtype(value) == to => Ok(value),
        Some((CoreOp::Bitcast { .. }, &[source])) if b.dtype(source) == to => Ok(source),
        _ => b.emit(CoreOp::Bitcast { to }, &[value]),
    }
}

/// Casts back from a carrier. If that `is_exact`, later ops may go on in the carrier.
pub fn restored(b: &mut Fitter, value: Value, to: DType, is_exact: bool) -> Result<Value> {
    let result = b.cast(value, to)?;
    if is_exact && result != value {
        b.mark_restored(result);
    }
    Ok(result)
}

/// The signed integer type with the same bits, where the op does not mind the difference.
fn same_bits(node: &Node, dtype: DType) -> Option<DType> {
    let signed = match dtype {
        DType::U16 => DType::I16,
        DType::U32 => DType::I32,
        DType::U64 | DType::F64 | DType::C64 => DType::I64,
        _ => return None,
    };
    (node.action() == Action::Moves || (node.action() == Action::Wraps && dtype.is_integer())).then_some(signed)
}

/// Whether the op can be computed in `carrier` on the true values of its data.
fn holds(b: &Fitter, node: &Node, carrier: DType) -> bool {
    let dtype = node.dtype(b);
    let stays_in_range = matches!(node.action(), Action::Moves | Action::Orders);
    let is_wider = carrier.is_integer() && carrier.bits() >= 32 && carrier.bits() > dtype.bits();
    // An empty segment gets the carrier's last number, which only a wider carrier can be cut back from.
    let has_identity = matches!(node.op, CoreOp::SegmentReduce { .. }) && !contains(capacity(carrier), capacity(dtype));
    (is_wider || (stays_in_range && !has_identity))
        && carrier != dtype
        && node.data().all(|value| contains(capacity(carrier), bounds(b, value)))
}

fn can_be_carried(node: &Node) -> bool {
    !matches!(node.op, CoreOp::Cast { .. } | CoreOp::Bitcast { .. } | CoreOp::TableFind { .. })
}

/// In a type that the op's own kernel takes.
pub fn in_kernel_type(b: &mut Fitter, node: &Node) -> Attempt {
    let dtype = node.dtype(b);
    when(can_be_carried(node))?;
    if let Some(signed) = same_bits(node, dtype).filter(|&signed| b.kernel_takes(node, signed)) {
        return by_bits(b, node, signed);
    }
    let is_usable = |&carrier: &DType| b.kernel_takes(node, carrier) && holds(b, node, carrier);
    let narrow = (dtype == DType::Bool).then_some(DType::I8);
    let carrier = known(narrow.into_iter().chain([DType::I32, DType::I64, DType::F32]).find(is_usable))?;
    by_value(b, node, carrier)
}

/// In int32 or int64, for which other rules are written.
pub fn in_machine_type(b: &mut Fitter, node: &Node) -> Attempt {
    let dtype = node.dtype(b);
    when(can_be_carried(node) && dtype != DType::I32)?;
    match same_bits(node, dtype) {
        Some(signed @ (DType::I32 | DType::I64)) => by_bits(b, node, signed),
        _ => {
            let carrier = known([DType::I32, DType::I64].into_iter().find(|&carrier| holds(b, node, carrier)))?;
            by_value(b, node, carrier)
        }
    }
}

fn by_bits(b: &mut Fitter, node: &Node, carrier: DType) -> Attempt {
    let results = b.again_with_data(node, |b, value| reinterpreted(b, value, carrier))?;
    let back = |(&old, new): (&Value, Value)| {
        let dtype = b.dtype(old);
        let result = reinterpreted(b, new, dtype)?;
        if result != new {
            b.mark_restored(result);
        }
        Ok(result)
    };
    node.results.iter().zip(results).map(back).collect()
}

pub fn by_value(b: &mut Fitter, node: &Node, carrier: DType) -> Attempt {
    let mut results = b.again_with_data(node, |b, value| converted(b, value, carrier))?;
    if let (CoreOp::SegmentReduce { kind }, Some((low, high))) = (&node.op, capacity(node.dtype(b))) {
        match kind {
            Reduction::Max => results[0] = b.maximum(results[0], low as i64)?,
            Reduction::Min => results[0] = b.minimum(results[0], high as i64)?,
            _ => {}
        }
    }
    let is_exact = matches!(node.action(), Action::Moves | Action::Orders);
    let back = |(&old, new): (&Value, Value)| {
        let dtype = b.dtype(old);
        Ok(restored(b, new, dtype, is_exact)?)
    };
    node.results.iter().zip(results).map(back).collect()
}

/// Skips the way back from a carrier, for an op that would fit as it is.
pub fn stay_in_carrier(b: &mut Fitter, node: &Node) -> Attempt {
    let (way_back, source) = known(node.data().find_map(|value| b.carried(value)))?;
    let (by_cast, carrier) = (matches!(way_back, CoreOp::Cast { .. }), b.dtype(source));
    match node.op {
        CoreOp::Shape => Ok(b.again(node, &[source])?),
        CoreOp::Cast { to } if by_cast => {
            // An integer wraps where a float that stands for it would saturate.
            let is_disguised = carrier.is_float() && !node.dtype(b).is_float();
            when(!(is_disguised && to.is_integer()) || contains(capacity(to), bounds(b, node.operands[0])))?;
            let stays_float = is_other_float(to) && !to.is_complex() && b.dtype(source) == DType::F32;
            Ok(vec![restored(b, source, to, stays_float)?])
        }
        _ if by_cast && is_other_float(node.dtype(b)) => floats::in_float32(b, node),
        _ if node.action() != Action::Moves || !b.kernel_takes(node, carrier) => Err(Miss::NoMatch),
        _ if !by_cast => by_bits(b, node, carrier),
        _ => when(holds(b, node, carrier) || node.data().count() == 1).and_then(|()| by_value(b, node, carrier)),
    }
}

/// Index operands as int32. Where a number may be out of range on purpose, as the end of a slice, it saturates.
pub fn int32_indices(b: &mut Fitter, node: &Node) -> Attempt {
    use CoreOp::*;
    let may_overshoot =
        matches!(node.op, StridedSlice { .. } | DynamicUpdateSlice | OneHot { .. } | SegmentReduce { .. });
    let (low, high) = (i64::from(i32::MIN), i64::from(i32::MAX));
    let mut operands = node.operands.clone();
    for (_, operand) in operands.iter_mut().enumerate().filter(|(position, _)| node.is_index(*position)) {
        let fits = contains(capacity(DType::I32), bounds(b, *operand));
        if let Some(numbers) = b.known_ints(*operand).filter(|_| !fits && b.dtype(*operand) == DType::I64) {
            let clamped: Vec<i64> = numbers.iter().map(|number| *number.clamp(&low, &high)).collect();
            let shape = b.known_shape(*operand)?;
            *operand = b.constant(Tensor::from_i64s(DType::I32, shape, &clamped));
        } else if may_overshoot && !fits {
            let low = if b.dtype(*operand).is_signed_integer() { low } else { 0 };
            *operand = b.clamp(*operand, low, high)?;
        }
        *operand = converted(b, *operand, DType::I32)?;
    }
    let elements: Vec<_> = node.results.iter().map(|&result| b.ty(result).element.clone()).collect();
    Ok(b.emit_as(node.op.clone(), &operands, &elements)?)
}
