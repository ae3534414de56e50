//! The symbolic elements of small integer tensors, which is how shape arithmetic is seen through.

use std::ops::Range;

use litesmith_ir::{Activation, Binary, CoreOp, DType, Dim, Element, Module, Reduction, Tensor, Type, Unary, Value};

use crate::eval::evaluate;

/// Larger tensors are data, not shapes.
pub(crate) const MAX_CONTENTS: usize = 32;

/// The elements of each result. Booleans are 0 and 1, and are given only when all are known.
pub(crate) fn contents(module: &Module, op: &CoreOp, operands: &[Value], types: &[Type]) -> Option<Vec<Vec<Dim>>> {
    let is_tracked = |ty: &Type| {
        matches!(ty.element, Element::Data(DType::I32 | DType::I64 | DType::Bool))
            && ty.element_count().is_some_and(|count| count <= MAX_CONTENTS)
    };
    if !types.iter().all(is_tracked) {
        return None;
    }
    // Data could overflow, so arithmetic is followed on sizes alone.
    let sizes =
        |index: usize| module.contents(operands[index]).filter(|contents| contents.iter().all(Dim::is_shape_derived));
    let only = match op {
        CoreOp::Shape => module.ty(operands[0]).dims.clone()?,
        CoreOp::Cast { to: DType::I64 } => module.contents(operands[0])?.to_vec(),
        CoreOp::Cast { to: DType::I32 } => sizes(0)?.to_vec(),
        CoreOp::Unary { kind: Unary::Neg } => sizes(0)?.iter().map(|x| -x).collect(),
        CoreOp::Binary { kind, activation: Activation::None } => {
            let (a, b, shape) = (sizes(0)?, sizes(1)?, types[0].shape()?);
            let spread =
                |index: usize| Some(positions(&module.ty(operands[index]).shape()?, 0).broadcast_to(&shape).to_i64s());
            let pairs = spread(0)?.into_iter().zip(spread(1)?);
            pairs.map(|(i, j)| binary(*kind, &a[i as usize], &b[j as usize])).collect::<Option<_>>()?
        }
        CoreOp::Reduce { kind: Reduction::Product, .. } if types[0].element_count() == Some(1) => {
            vec![Dim::product(sizes(0)?)]
        }
        CoreOp::Reduce { kind: Reduction::Sum, .. } if types[0].element_count() == Some(1) => vec![Dim::sum(sizes(0)?)],
        _ => return moved(module, op, operands),
    };
    Some(vec![only])
}

fn binary(kind: Binary, a: &Dim, b: &Dim) -> Option<Dim> {
    let decided = |yes: bool, no: bool| (yes || no).then_some(Dim::Known(yes.into()));
    let less = |a: &Dim, b: &Dim| decided((a + 1).is_at_most(b), b.is_at_most(a));
    // Hashing with a large factor is meant to wrap.
    let is_moderate = |dim: &Dim| dim.terms().iter().all(|term| term.coefficient.unsigned_abs() < 1 << 30);
    let result = match kind {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::FloorDiv => a.floor_div(b),
        Binary::FloorMod => a.floor_mod(b),
        Binary::Div if a.is_nonnegative() && b.is_nonnegative() => a.floor_div(b),
        Binary::Maximum => a.maximum(b),
        Binary::Minimum => a.minimum(b),
        Binary::Equal => decided(a == b, a.differs_from(b))?,
        Binary::NotEqual => decided(a.differs_from(b), a == b)?,
        Binary::Less => less(a, b)?,
        Binary::Greater => less(b, a)?,
        Binary::LessEqual => less(a, &(b + 1))?,
        Binary::GreaterEqual => less(b, &(a + 1))?,
        _ => return None,
    };
    is_moderate(&result).then_some(result)
}

/// A tensor of consecutive integers.
fn positions(shape: &[usize], first: usize) -> Tensor {
    Tensor::new(shape, (first as i64..).take(shape.iter().product()).collect())
}

/// The operands whose elements an op only moves.
fn moved_operands(op: &CoreOp, count: usize) -> Option<Range<usize>> {
    use CoreOp::*;
    match op {
        Reshape
        | ExpandDims
        | Squeeze { .. }
        | Transpose
        | BroadcastTo
        | Split { .. }
        | Unpack { .. }
        | Slice
        | StridedSlice { .. }
        | Tile
        | Reverse
        | Gather { .. }
        | GatherNd
        | Pad => Some(0..1),
        Concat { .. } | Pack { .. } => Some(0..count),
        DynamicUpdateSlice => Some(0..2),
        Select => Some(1..3),
        _ => None,
    }
}

/// Runs the op on the elements' positions in a pool, to see where each lands.
fn moved(module: &Module, op: &CoreOp, operands: &[Value]) -> Option<Vec<Vec<Dim>>> {
    let data = moved_operands(op, operands.len()).filter(|_| *op != CoreOp::Pad || operands.len() == 2)?;
    operands[data.clone()].iter().find(|&&value| module.contents(value).is_some())?;
    // Position 0 is what padding fills in.
    let mut pool = vec![Dim::Known(0)];
    let mut inputs = Vec::new();
    for (index, &value) in operands.iter().enumerate() {
        if !data.contains(&index) {
            inputs.push(module.as_constant(value)?.as_tensor()?.clone());
            continue;
        }
        let count = module.ty(value).element_count().filter(|&count| count <= MAX_CONTENTS)?;
        inputs.push(positions(&module.ty(value).shape()?, pool.len()));
        match module.contents(value) {
            Some(contents) => pool.extend_from_slice(contents),
            None => pool.extend((0..count).map(|_| Dim::opaque())),
        }
    }
    let results = evaluate(op, &inputs.iter().collect::<Vec<_>>()).ok()?;
    Some(
        results
            .iter()
            .map(|result| result.as_slice::<i64>().iter().map(|&i| pool[i as usize].clone()).collect())
            .collect(),
    )
}
