//! Questions that patterns ask of the graph. One that has no answer is a pattern that does not match.

use litesmith_core::Miss::{self, NoMatch};
use litesmith_core::normalize_axis;
use litesmith_ir::{Activation, Binary, CoreOp, DType, Dim, Element, Graph, OpId, Reduction, Tensor, Unary, Value};

pub type Match<T> = Result<T, Miss>;

/// The values that replace the results of a rewrite's root.
pub type Rewritten = Match<Vec<Value>>;

/// Constants with more elements than this are weights: no rewrite reads one, or stores one twice.
pub const SMALL: usize = 1 << 14;

/// A part of the pattern itself, as opposed to a guard: `--explain` has nothing to say when it fails.
pub fn matched(condition: bool) -> Match<()> {
    if condition { Ok(()) } else { Err(NoMatch) }
}

pub fn dims(graph: &Graph, value: Value) -> Match<&[Dim]> {
    graph.ty(value).dims.as_deref().ok_or(NoMatch)
}

pub fn rank(graph: &Graph, value: Value) -> Match<usize> {
    dims(graph, value).map(<[Dim]>::len)
}

/// Whether the two provably have one shape.
pub fn same_dims(graph: &Graph, a: Value, b: Value) -> bool {
    graph.ty(a).dims.is_some() && graph.ty(a).dims == graph.ty(b).dims
}

/// The dimensions that the values broadcast to.
pub fn broadcast_dims(graph: &Graph, values: &[Value]) -> Option<Vec<Dim>> {
    let mut common: Vec<Dim> = Vec::new();
    for &value in values {
        let own = dims(graph, value).ok()?;
        common.splice(..0, vec![Dim::Known(1); own.len().saturating_sub(common.len())]);
        for (dim, own) in common.iter_mut().rev().zip(own.iter().rev()) {
            *dim = dim.broadcast(own)?;
        }
    }
    Some(common)
}

/// Whether broadcasting `whole` with `part` leaves its shape as it is.
pub fn fits_into(graph: &Graph, part: Value, whole: Value) -> bool {
    same_dims(graph, part, whole)
        || broadcast_dims(graph, &[part, whole]).is_some_and(|common| Some(common) == graph.ty(whole).dims)
}

pub fn is_float32(graph: &Graph, value: Value) -> bool {
    graph.ty(value).element == Element::Data(DType::F32)
}

/// The op's meaning and its operands.
pub fn parts(graph: &Graph, op: OpId) -> Match<(CoreOp, Vec<Value>)> {
    Ok((graph.core_op(op).ok_or(NoMatch)?.clone(), graph.operands(op).to_vec()))
}

pub fn operands<const N: usize>(graph: &Graph, op: OpId) -> Match<[Value; N]> {
    graph.operands(op).try_into().map_err(|_| NoMatch)
}

pub fn definition(graph: &Graph, value: Value) -> Match<(&CoreOp, &[Value])> {
    graph.definition(value).ok_or(NoMatch)
}

/// The operands of the op that computes `value`, if it is exactly `op`.
pub fn made_by<const N: usize>(graph: &Graph, value: Value, op: &CoreOp) -> Match<[Value; N]> {
    let (found, operands) = definition(graph, value)?;
    matched(found == op)?;
    operands.try_into().map_err(|_| NoMatch)
}

pub fn unary(graph: &Graph, value: Value, kind: Unary) -> Match<Value> {
    made_by(graph, value, &CoreOp::unary(kind)).map(|[x]| x)
}

/// The operands of a binary op that has no activation.
pub fn binary(graph: &Graph, value: Value, kind: Binary) -> Match<[Value; 2]> {
    made_by(graph, value, &CoreOp::binary(kind))
}

/// The kind, operands and activation of a binary op.
pub fn any_binary(graph: &Graph, value: Value) -> Match<(Binary, [Value; 2], Activation)> {
    match definition(graph, value)? {
        (&CoreOp::Binary { kind, activation }, &[a, b]) => Ok((kind, [a, b], activation)),
        _ => Err(NoMatch),
    }
}

/// Tries a pattern on two operands, and then on the two swapped. A guard's reason outranks a mismatch.
pub fn either_way<T>([a, b]: [Value; 2], pattern: impl Fn(Value, Value) -> Match<T>) -> Match<T> {
    pattern(a, b).or_else(|first| pattern(b, a).map_err(|second| if matches!(first, NoMatch) { second } else { first }))
}

/// The elements of a constant that is neither large nor quantized.
pub fn small_constant(graph: &Graph, value: Value) -> Match<Tensor> {
    let constant = graph.as_constant(value).filter(|_| !graph.ty(value).is_quantized()).ok_or(NoMatch)?;
    // A vector is as large as one row of the weights that it goes with.
    matched(constant.len() <= SMALL || (constant.shape().contains(&constant.len()) && constant.len() <= SMALL << 6))?;
    constant.values().map_err(|_| NoMatch)
}

/// The one element that fills a constant, as a tensor of rank 0.
pub fn uniform(graph: &Graph, value: Value) -> Option<Tensor> {
    let constant = graph.as_constant(value).filter(|_| !graph.ty(value).is_quantized())?;
    if constant.is_empty() || !constant.dtype().is_numeric() {
        return None;
    }
    if let Some(element) = constant.splat_value() {
        return Some(element.clone());
    }
    let values = small_constant(graph, value).ok()?;
    let first = &values.bytes()[..values.dtype().size()];
    let is_uniform = values.bytes().chunks_exact(first.len()).all(|element| element == first);
    is_uniform.then(|| Tensor::from_bytes(values.dtype(), [], first))?
}

/// The real number that fills a constant, whatever its shape.
pub fn scalar(graph: &Graph, value: Value) -> Option<f64> {
    uniform(graph, value).filter(|element| !element.dtype().is_complex())?.to_f64s().pop()
}

/// The other operand of a commutative op, and the number that fills this one without widening the result.
pub fn with_scalar(graph: &Graph, value: Value, kind: Binary) -> Match<(Value, f64)> {
    either_way(binary(graph, value, kind)?, |x, constant| {
        Ok((x, scalar(graph, constant).filter(|_| fits_into(graph, constant, x)).ok_or(NoMatch)?))
    })
}

/// Whether a constant in a model is the one in a formula, as far as people write them out.
pub fn is_close(found: f64, wanted: f64) -> bool {
    (found - wanted).abs() <= 1e-5 * wanted.abs()
}

pub fn integers(graph: &Graph, value: Value) -> Match<Vec<i64>> {
    small_constant(graph, value).map(|tensor| tensor.to_i64s())
}

/// Constant axes of `of`, counted from the front, in the order given.
pub fn axes(graph: &Graph, axes: Value, of: Value) -> Match<Vec<usize>> {
    let rank = rank(graph, of)?;
    integers(graph, axes)?.into_iter().map(|axis| normalize_axis(axis, rank).map_err(|_| NoMatch)).collect()
}

/// The operand of an op that changes the shape alone.
pub fn reshaped(graph: &Graph, value: Value) -> Match<Value> {
    match definition(graph, value)? {
        (CoreOp::Reshape | CoreOp::ExpandDims | CoreOp::Squeeze { .. }, &[x, ..]) => same_element(graph, x, value),
        _ => Err(NoMatch),
    }
}

/// The operand of a transpose, and its constant permutation.
pub fn transposed(graph: &Graph, value: Value) -> Match<(Value, Vec<usize>)> {
    let [x, permutation] = made_by(graph, value, &CoreOp::Transpose)?;
    Ok((same_element(graph, x, value)?, axes(graph, permutation, x)?))
}

/// `x`, if its elements mean what those of `moved` do wherever they stand.
fn same_element(graph: &Graph, x: Value, moved: Value) -> Match<Value> {
    matched(graph.ty(x).element == graph.ty(moved).element && !has_scales_by_axis(graph, x)).map(|()| x)
}

pub fn has_scales_by_axis(graph: &Graph, value: Value) -> bool {
    let quantization = graph.ty(value).element.quantization();
    quantization.is_some_and(|quantization| quantization.granularity != litesmith_ir::Granularity::Tensor)
}

/// A reduction over constant axes.
pub struct Reduced {
    pub kind: Reduction,
    pub input: Value,
    /// Sorted, and distinct.
    pub axes: Vec<usize>,
    pub keep_dims: bool,
}

impl Reduced {
    pub fn of(graph: &Graph, value: Value) -> Match<Reduced> {
        let (&CoreOp::Reduce { kind, keep_dims }, &[input, listed]) = definition(graph, value)? else {
            return Err(NoMatch);
        };
        let mut axes = axes(graph, listed, input)?;
        axes.sort_unstable();
        axes.dedup();
        Ok(Reduced { kind, input, axes, keep_dims })
    }

    /// Whether the result, broadcast against the input, meets the elements that it was made of.
    pub fn lines_up(&self) -> bool {
        self.keep_dims || self.axes.iter().copied().eq(0..self.axes.len())
    }
}

/// The amounts before and after each axis of a constant or symbolic `[rank, 2]` operand.
pub fn margins(graph: &Graph, value: Value) -> Match<Vec<[Dim; 2]>> {
    Ok(graph.contents(value).ok_or(NoMatch)?.as_chunks().0.to_vec())
}

/// A pad by constant amounts of one number.
pub struct Padded {
    pub input: Value,
    pub amounts: Vec<[usize; 2]>,
    pub fill: f64,
}

impl Padded {
    pub fn of(graph: &Graph, value: Value) -> Match<Padded> {
        let (CoreOp::Pad, &[input, amounts, ref fill @ ..]) = definition(graph, value)? else { return Err(NoMatch) };
        let fill = fill.first().map_or(Some(0.0), |&fill| scalar(graph, fill)).ok_or(NoMatch)?;
        let amounts: Result<Vec<usize>, _> = integers(graph, amounts)?.into_iter().map(usize::try_from).collect();
        let amounts = amounts.map_err(|_| NoMatch)?.as_chunks().0.to_vec();
        matched(amounts.len() == rank(graph, input)?)?;
        Ok(Padded { input, amounts, fill })
    }
}

/// `clamp(input, low, high)` on floats, in any of its spellings.
#[derive(Clone, Copy)]
pub struct Clamp {
    pub input: Value,
    pub low: f64,
    pub high: f64,
}

/// The clamps that are one op.
pub const NAMED_CLAMPS: [(Unary, f64, f64); 4] = [
    (Unary::Relu, 0.0, f64::INFINITY),
    (Unary::Relu6, 0.0, 6.0),
    (Unary::ReluN1To1, -1.0, 1.0),
    (Unary::Relu0To1, 0.0, 1.0),
];

pub fn clamp_bounds(kind: Unary) -> Option<(f64, f64)> {
    NAMED_CLAMPS.iter().find(|clamp| clamp.0 == kind).map(|&(_, low, high)| (low, high))
}

impl Clamp {
    pub fn of(graph: &Graph, value: Value) -> Match<Clamp> {
        matched(is_float32(graph, value))?;
        let (input, (low, high)) = match definition(graph, value)? {
            (&CoreOp::Unary { kind }, &[x]) => (x, clamp_bounds(kind).ok_or(NoMatch)?),
            (&CoreOp::Binary { kind: kind @ (Binary::Maximum | Binary::Minimum), .. }, _) => {
                let (x, bound) = with_scalar(graph, value, kind)?;
                (x, if kind == Binary::Maximum { (bound, f64::INFINITY) } else { (f64::NEG_INFINITY, bound) })
            }
            _ => return Err(NoMatch),
        };
        matched(low <= high)?;
        Ok(Clamp { input, low, high })
    }

    /// The bounds of this clamp when it is applied to the result of another.
    pub fn after(&self, (low, high): (f64, f64)) -> (f64, f64) {
        (low.clamp(self.low, self.high), high.clamp(self.low, self.high))
    }
}

pub fn clamp_named(bounds: (f64, f64)) -> Option<Unary> {
    NAMED_CLAMPS.iter().find(|&&(_, low, high)| (low, high) == bounds).map(|clamp| clamp.0)
}

/// The op that alone uses a value.
pub fn only_user(graph: &Graph, value: Value) -> Option<OpId> {
    if let [used] = graph.uses(value) { Some(used.op) } else { None }
}

/// Whether the op fails on some integers.
pub fn divides(kind: Binary) -> bool {
    matches!(kind, Binary::Div | Binary::FloorDiv | Binary::FloorMod | Binary::Pow)
}
