//! StableHLO spells out every broadcast, and core ops need none. So elementwise ops work on what their operands repeat,
//! and only a result that something else needs in full is ever broadcast.

use litesmith_core::{Builder, Rule, SourceOp, broadcast_dims};
use litesmith_ir::{CoreOp, Dim, Result, Use, Value, ensure};
use litesmith_library::{insert_axes, other_axes};

use super::operands::{known_dims, result_dims};
use super::{is_elementwise, name_of};

pub const RULES: &[Rule] = &[
    Rule::one("broadcast_in_dim dynamic_broadcast_in_dim", broadcast_in_dim),
    Rule::one("broadcast", |b, op| {
        let x = op.input(0)?;
        let dims = [known_dims(&op.get::<Vec<i64>>("broadcast_sizes")?), b.dims(x)?].concat();
        widen(b, op, x, &dims)
    }),
    Rule::one("iota dynamic_iota", iota),
];

/// Integer tensors of up to this many elements may be shapes, whose contents must stay in sight.
const MAX_SHAPE_LENGTH: i64 = 32;

/// What `x` only repeats, or else `x`.
fn narrowed(b: &mut Builder, x: Value) -> Result<Value> {
    if let Some(element) = b.plain_constant(x).and_then(|constant| constant.splat_value()) {
        let element = element.reshaped([]);
        return Ok(b.constant(element));
    }
    let Some((CoreOp::BroadcastTo, &[source, _])) = b.definition(x) else { return Ok(x) };
    // An open size that differs from the result's may or may not be 1.
    let is_plain = b.dims(source)?.iter().rev().zip(b.dims(x)?.iter().rev()).all(|(from, to)| from.is(1) || from == to);
    Ok(if is_plain { source } else { x })
}

/// Broadcasts `x` as the result of `op`. A constant is not written out where its users will see through the broadcast.
pub fn widen(b: &mut Builder, op: &SourceOp, x: Value, dims: &[Dim]) -> Result<Value> {
    let module = op.module;
    let sees_through = |user: &Use| {
        name_of(module, user.op).is_none_or(|name| is_elementwise(name) || name.ends_with("broadcast_in_dim"))
    };
    let may_be_shape = b.dtype(x).is_integer() && Dim::product(dims).known().is_some_and(|n| n <= MAX_SHAPE_LENGTH);
    let is_deferred = b.as_constant(x).is_some()
        && !may_be_shape
        && b.dims(x)? != dims
        && module.results(op.id).iter().all(|&result| module.uses(result).iter().all(sees_through));
    if !is_deferred {
        return b.broadcast_to(x, dims);
    }
    let operands = [x, b.dims_vector(dims)?];
    let types = litesmith_core::infer(b, &CoreOp::BroadcastTo, &operands)?;
    let broadcast = b.insert(CoreOp::BroadcastTo, &operands, types, &[]);
    Ok(b.result(broadcast))
}

/// Lowers an elementwise op, of which `compute` may take operands of any shapes that broadcast together.
pub fn each<const N: usize>(
    b: &mut Builder,
    op: &SourceOp,
    compute: impl FnOnce(&mut Builder, [Value; N]) -> Result<Value>,
) -> Result<Value> {
    let full: [Value; N] = op.inputs()?;
    let mut narrow = full;
    for operand in &mut narrow {
        *operand = narrowed(b, *operand)?;
    }
    let result = compute(b, narrow)?;
    let dims = covering_dims(b, result, &full)?;
    widen(b, op, result, &dims)
}

/// The dimensions of `result`, with those of the operands where it has none or 1.
fn covering_dims(b: &Builder, result: Value, operands: &[Value]) -> Result<Vec<Dim>> {
    let mut dims = b.dims(result)?;
    for &operand in operands {
        let own = b.dims(operand)?;
        let joined = broadcast_dims(&dims, &own)?;
        let missing = joined.len() - dims.len();
        let choose = |(axis, joined): (usize, Dim)| match axis.checked_sub(missing).map(|axis| &dims[axis]) {
            Some(dim) if !dim.is(1) => dim.clone(),
            _ => joined,
        };
        dims = joined.into_iter().enumerate().map(choose).collect();
    }
    Ok(dims)
}

/// Puts each axis of `x` at its place among `rank` axes. Of the new ones, those in front are left to broadcasting.
pub fn place_axes(b: &mut Builder, x: Value, places: &[usize], rank: usize) -> Result<Value> {
    ensure!(places.len() == b.rank(x)?, "there are {} places for the axes of {}", places.len(), b.ty(x));
    let added = other_axes(rank, places)?;
    let mut order: Vec<usize> = (0..places.len()).collect();
    order.sort_by_key(|&axis| places[axis]);
    let first = places.iter().copied().min().unwrap_or(rank);
    let sorted = b.transpose(x, &order)?;
    added.into_iter().filter(|&axis| axis > first).try_fold(sorted, |x, axis| b.expand_dims(x, (axis - first) as i64))
}

fn broadcast_in_dim(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let (x, dims) = (op.input(0)?, result_dims(b, op, 1)?);
    // In a body, one scalar stands for a whole tensor.
    if dims.is_empty() {
        return Ok(x);
    }
    let places: Vec<usize> = op.get("broadcast_dimensions")?;
    ensure!(places.len() == b.rank(x)?, "there are {} places for the axes of {}", places.len(), b.ty(x));
    let source = narrowed(b, x)?;
    let kept = &places[places.len() - b.rank(source)?..];
    let placed = place_axes(b, source, kept, dims.len())?;
    widen(b, op, placed, &dims)
}

fn iota(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let (dims, axis) = (result_dims(b, op, 0)?, op.get::<usize>("iota_dimension")?);
    ensure!(axis < dims.len(), "there is no axis {axis} to count along");
    let numbers = b.iota(&dims[axis])?;
    let numbers = b.cast(numbers, op.result_dtype(0)?)?;
    let column = insert_axes(b, numbers, 1, dims.len() - 1 - axis)?;
    widen(b, op, column, &dims)
}
