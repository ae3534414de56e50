//! Broadcasts that the next op would do anyway, or that can wait until after it.

use litesmith_core::Miss::NoMatch;
use litesmith_core::{Builder, Rewrite};
use litesmith_ir::{CoreOp, Dim, OpId, Value};

use crate::edit::{move_like, reshape_like};
use crate::view::*;

pub const REWRITES: &[Rewrite] = &[
    Rewrite::new("idle-broadcast", "broadcast_to tile", idle_broadcast),
    Rewrite::new("implicit-broadcast", "binary select broadcast_to", implicit_broadcast),
    Rewrite::new("implicit-batch", "matmul", implicit_batch),
    Rewrite::new("broadcast-last", "unary leaky_relu cast binary select", broadcast_last),
    Rewrite::new("move-of-fill", "reshape expand_dims squeeze transpose gather", move_of_fill),
];

pub const IMPLICIT_UNIT_AXES: Rewrite = Rewrite::new("implicit-unit-axes", "binary select", implicit_unit_axes);

/// What `value` only repeats, as broadcasting would.
fn repeated(b: &Builder, value: Value) -> Match<Value> {
    match definition(b, value)? {
        (CoreOp::BroadcastTo, &[x, _]) => Ok(x),
        (CoreOp::Tile, &[x, _]) => {
            let is_broadcast = dims(b, x)?.iter().zip(dims(b, value)?).all(|(from, to)| from.is(1) || from == to);
            matched(is_broadcast).map(|()| x)
        }
        _ => Err(NoMatch),
    }
}

fn only_adds_leading_units(b: &Builder, before: Value, after: Value) -> bool {
    let added = dims(b, after).ok().zip(dims(b, before).ok()).and_then(|(after, before)| after.strip_suffix(before));
    added.is_some_and(|added| added.iter().all(|dim| dim.is(1)))
}

/// A broadcast or a tiling that repeats nothing is a reshape at most.
fn idle_broadcast(b: &mut Builder, root: OpId) -> Rewritten {
    let (x, result) = (b.operands(root)[0], b.result(root));
    matched(only_adds_leading_units(b, x, result))?;
    Ok(vec![reshape_like(b, x, result)?])
}

/// Takes an operand from before its broadcast, where the other operands give the result its shape.
fn implicit_broadcast(b: &mut Builder, root: OpId) -> Rewritten {
    let (op, operands) = parts(b, root)?;
    let has_own_shape = op == CoreOp::BroadcastTo;
    for (index, &operand) in operands.iter().enumerate().take(if has_own_shape { 1 } else { usize::MAX }) {
        let is_filled = !has_own_shape && b.plain_constant(operand).is_some_and(|constant| constant.len() > 1);
        let mut narrow = operands.clone();
        narrow[index] = match (repeated(b, operand), is_filled.then(|| uniform(b, operand)).flatten()) {
            (Ok(x), _) => x,
            (_, Some(element)) => b.constant(element),
            _ => continue,
        };
        if has_own_shape || broadcast_dims(b, &narrow).as_deref() == Some(dims(b, b.result(root))?) {
            return Ok(vec![b.emit(op, &narrow)?]);
        }
    }
    Err(NoMatch)
}

/// An elementwise op puts axes of size 1 in front of an operand by itself.
fn implicit_unit_axes(b: &mut Builder, root: OpId) -> Rewritten {
    let (op, operands) = parts(b, root)?;
    for (index, &operand) in operands.iter().enumerate() {
        let Ok(x) = reshaped(b, operand) else { continue };
        let mut narrow = operands.clone();
        narrow[index] = x;
        let keeps_shape = broadcast_dims(b, &narrow).as_deref() == Some(dims(b, b.result(root))?);
        if keeps_shape && b.has_one_use(operand) && only_adds_leading_units(b, x, operand) {
            return Ok(vec![b.emit(op, &narrow)?]);
        }
    }
    Err(NoMatch)
}

/// A matrix product broadcasts its leading axes by itself.
fn implicit_batch(b: &mut Builder, root: OpId) -> Rewritten {
    let (op, operands) = parts(b, root)?;
    for index in 0..2 {
        let Ok(x) = repeated(b, operands[index]) else { continue };
        if dims(b, x)?.last_chunk::<2>() == dims(b, operands[index])?.last_chunk() {
            let mut narrow = operands.clone();
            narrow[index] = x;
            let product = b.emit(op.clone(), &narrow)?;
            if same_dims(b, product, b.result(root)) {
                return Ok(vec![product]);
            }
        }
    }
    Err(NoMatch)
}

/// An elementwise op runs on the small tensor, and its result is broadcast.
fn broadcast_last(b: &mut Builder, root: OpId) -> Rewritten {
    let (op, mut operands) = parts(b, root)?;
    let is_broadcast = |&value: &Value| made_by::<2>(b, value, &CoreOp::BroadcastTo).is_ok() && b.has_one_use(value);
    let index = operands.iter().position(is_broadcast).ok_or(NoMatch)?;
    let wide = operands[index];
    matched(same_dims(b, wide, b.result(root)))?;
    operands[index] = repeated(b, wide)?;
    // Were the broadcast to an empty shape, a division would now meet zeros that it never met.
    matched(!b.dtype(wide).is_integer() || !matches!(op, CoreOp::Binary { kind, .. } if divides(kind)))?;
    let narrow = b.emit(op, &operands)?;
    Ok(vec![move_like(b, narrow, wide)?])
}

/// Moving the elements of a filled tensor is filling one of another shape; and one index, repeated, picks one row.
fn move_of_fill(b: &mut Builder, root: OpId) -> Rewritten {
    let (op, operands) = parts(b, root)?;
    let is_lookup = op == CoreOp::Gather { axis: 0, batch_dims: 0 };
    matched(is_lookup || !matches!(op, CoreOp::Gather { .. }))?;
    let filled = operands[usize::from(is_lookup)];
    let [element, _] = made_by(b, filled, &CoreOp::BroadcastTo)?;
    matched(rank(b, element)? == 0 && b.has_one_use(filled))?;
    let to = dims(b, b.result(root))?.to_vec();
    let own = dims(b, filled)?;
    matched(to.iter().all(|dim: &Dim| dim.is_known() || own.contains(dim)))?;
    let element = if is_lookup {
        matched(b.plain_constant(operands[0]).is_some_and(|table| table.len() <= SMALL))?;
        let row = b.gather(operands[0], element, 0)?;
        matched(b.as_constant(row).is_some()).map(|()| row)?
    } else {
        element
    };
    Ok(vec![b.broadcast_to(element, &to)?])
}
