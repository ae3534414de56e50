//! Small changes that several passes make.

use litesmith_core::Builder;
use litesmith_core::Miss::NoMatch;
use litesmith_ir::{Activation, CoreOp, Dim, Graph, Module, Result, Value};

use crate::view::{Match, dims};

/// Runs a pass that builds ops by itself.
pub fn with_builder<T>(module: &mut Module, pass: impl FnOnce(&mut Builder) -> T) -> T {
    let mut builder = Builder::new(std::mem::take(module));
    let result = pass(&mut builder);
    *module = builder.finish().0;
    result
}

/// Replaces a value by an equal one, which takes over the source's name if it has none.
pub fn substitute(graph: &mut Graph, old: Value, new: Value) {
    if let (Some(name), None, Some(_)) = (graph.name(old).cloned(), graph.name(new), graph.producer(new)) {
        graph.set_name(new, name);
    }
    graph.replace_uses(old, new);
}

/// Applies an activation as an op of its own.
pub fn activate(b: &mut Builder, x: Value, activation: Activation) -> Result<Value> {
    activation.as_unary().map_or(Ok(x), |kind| b.unary(kind, x))
}

/// Emits an op that only moves the elements of its first operand, so that a quantized type carries over.
pub fn emit_move(b: &mut Builder, op: CoreOp, operands: &[Value]) -> Result<Value> {
    let element = b.ty(operands[0]).element.clone();
    Ok(b.emit_as(op, operands, &[element])?[0])
}

/// One op at most that changes a shape, and computes nothing at run time to do so.
#[derive(PartialEq)]
pub enum StaticReshape {
    Nothing,
    /// With -1 for the open size, if there is one.
    To(Vec<i64>),
    Squeeze(Vec<i64>),
    Expand(i64),
}

impl StaticReshape {
    /// The two shapes must hold the same number of elements.
    pub fn between(from: &[Dim], to: &[Dim]) -> Option<StaticReshape> {
        let open = to.iter().filter(|dim| !dim.is_known()).count();
        if from == to {
            Some(StaticReshape::Nothing)
        } else if open == 0 || (open == 1 && !to.contains(&Dim::Known(0))) {
            Some(StaticReshape::To(to.iter().map(|dim| dim.known().unwrap_or(-1)).collect()))
        } else if let Some(&[axis]) = extra_unit_axes(to, from).as_deref() {
            Some(StaticReshape::Expand(axis))
        } else {
            extra_unit_axes(from, to).map(StaticReshape::Squeeze)
        }
    }

    pub fn emit(self, b: &mut Builder, x: Value) -> Result<Value> {
        let (op, argument) = match self {
            StaticReshape::Nothing => return Ok(x),
            StaticReshape::To(shape) => (CoreOp::Reshape, b.ints(&shape)),
            StaticReshape::Squeeze(axes) => return emit_move(b, CoreOp::Squeeze { axes }, &[x]),
            StaticReshape::Expand(axis) => (CoreOp::ExpandDims, b.int(axis)),
        };
        emit_move(b, op, &[x, argument])
    }
}

/// The axes of size 1 without which `long` is `short`.
pub fn extra_unit_axes(long: &[Dim], short: &[Dim]) -> Option<Vec<i64>> {
    let mut rest = short.iter().peekable();
    let extra: Vec<usize> = (0..long.len()).filter(|&axis| rest.next_if_eq(&&long[axis]).is_none()).collect();
    let fits = rest.next().is_none() && extra.iter().all(|&axis| long[axis].is(1));
    fits.then(|| extra.into_iter().map(|axis| axis as i64).collect())
}

/// Gives `x` these dimensions, if a [`StaticReshape`] can.
pub fn reshape_to(b: &mut Builder, x: Value, to: &[Dim]) -> Match<Value> {
    let reshaped = StaticReshape::between(dims(b, x)?, to).ok_or(NoMatch)?.emit(b, x)?;
    Ok(if reshaped == x { x } else { b.assume_dims(reshaped, to) })
}

/// Gives `x` the dimensions of `like`, if a [`StaticReshape`] can.
pub fn reshape_like(b: &mut Builder, x: Value, like: Value) -> Match<Value> {
    let to = dims(b, like)?.to_vec();
    reshape_to(b, x, &to)
}

/// Applies to `x` the op that computed `moved` from its first operand.
pub fn move_like(b: &mut Builder, x: Value, moved: Value) -> Match<Value> {
    let (op, mut operands) =
        b.definition(moved).map(|(op, operands)| (op.clone(), operands.to_vec())).ok_or(NoMatch)?;
    operands[0] = x;
    Ok(emit_move(b, op, &operands)?)
}
