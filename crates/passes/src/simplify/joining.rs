//! Joining, splitting, padding and reversing that changes nothing, or that undoes the op before.

use litesmith_core::Miss::NoMatch;
use litesmith_core::{Builder, Rewrite, require};
use litesmith_ir::{CoreOp, Dim, OpId, Value};

use crate::edit::reshape_like;
use crate::view::*;

pub const REWRITES: &[Rewrite] = &[
    Rewrite::new("single-part", "concat pack split unpack", single_part),
    Rewrite::new("concat-parts", "concat", concat_parts),
    Rewrite::new("rejoin", "concat pack", rejoin),
    Rewrite::new("resplit", "split unpack", resplit),
    Rewrite::new("idle-move", "pad mirror_pad reverse resize dynamic_update_slice", idle_move),
    Rewrite::new("merge-pads", "pad", merge_pads),
];

/// Joining one part, or splitting into one, is a reshape at most.
fn single_part(b: &mut Builder, root: OpId) -> Rewritten {
    let splits = matches!(b.core_op(root), Some(CoreOp::Split { .. } | CoreOp::Unpack { .. }));
    matched(if splits { b.results(root).len() } else { b.operands(root).len() } == 1)?;
    Ok(vec![reshape_like(b, b.operands(root)[0], b.result(root))?])
}

/// Leaves out empty parts, and takes over the parts of an inner concatenation.
fn concat_parts(b: &mut Builder, root: OpId) -> Rewritten {
    /// XNNPACK takes no more parts than this, and a long chain must not be copied over and over.
    const MAX_PARTS: usize = 5;
    let (op @ CoreOp::Concat { axis }, given) = parts(b, root)? else { return Err(NoMatch) };
    let mut kept = Vec::new();
    for (index, &part) in given.iter().enumerate() {
        let room = MAX_PARTS.saturating_sub(kept.len() + given.len() - index - 1);
        match b.definition(part) {
            _ if dims(b, part)?[axis].is(0) => {}
            Some((inner, parts)) if *inner == op && b.has_one_use(part) && parts.len() <= room => kept.extend(parts),
            _ => kept.push(part),
        }
    }
    matched(!kept.is_empty() && kept != given)?;
    Ok(vec![b.concat(&kept, axis as i64)?])
}

/// The axis along which a split or an unpacking cuts.
fn cut_axis(b: &Builder, op: OpId) -> Match<usize> {
    match (b.core_op(op), b.operands(op)) {
        (Some(CoreOp::Split { .. }), &[x, axis, ..]) => axes(b, axis, x)?.pop().ok_or(NoMatch),
        (Some(&CoreOp::Unpack { axis, .. }), _) => Ok(axis),
        _ => Err(NoMatch),
    }
}

/// All the parts of one tensor, joined again in order.
fn rejoin(b: &mut Builder, root: OpId) -> Rewritten {
    let (CoreOp::Concat { axis } | CoreOp::Pack { axis }, given) = parts(b, root)? else { return Err(NoMatch) };
    let cut = given.first().and_then(|&part| b.producer(part)).ok_or(NoMatch)?;
    matched(b.results(cut) == given && cut_axis(b, cut)? == axis)?;
    Ok(vec![reshape_like(b, b.operands(cut)[0], b.result(root))?])
}

/// A tensor that is cut just where it was joined.
fn resplit(b: &mut Builder, root: OpId) -> Rewritten {
    let (&CoreOp::Concat { axis } | &CoreOp::Pack { axis }, joined) = definition(b, b.operands(root)[0])? else {
        return Err(NoMatch);
    };
    matched(cut_axis(b, root)? == axis && joined.len() == b.results(root).len())?;
    let is_pack = rank(b, joined[0])? < rank(b, b.operands(root)[0])?;
    let pairs: Vec<(Value, Value)> = joined.iter().copied().zip(b.results(root).iter().copied()).collect();
    matched(is_pack || pairs.iter().all(|&(part, result)| same_dims(b, part, result)))?;
    pairs.into_iter().map(|(part, result)| reshape_like(b, part, result)).collect()
}

/// An op that moves no element, or an update that replaces them all.
fn idle_move(b: &mut Builder, root: OpId) -> Rewritten {
    let (op, operands) = parts(b, root)?;
    let x = operands[usize::from(op == CoreOp::DynamicUpdateSlice)];
    matched(same_dims(b, x, b.result(root)) && b.dtype(x) == b.dtype(b.result(root)))?;
    if op == CoreOp::Reverse {
        let sizes = dims(b, x)?;
        matched(axes(b, operands[1], x)?.iter().all(|&axis| sizes[axis].is(1)))?;
    }
    Ok(vec![x])
}

fn merge_pads(b: &mut Builder, root: OpId) -> Rewritten {
    let outer = Padded::of(b, b.result(root))?;
    let inner = Padded::of(b, outer.input)?;
    // Beyond this, two integers could be one `f64`.
    let is_exact = inner.fill.abs() < 2f64.powi(53) || b.dtype(inner.input).is_float();
    require(inner.fill == outer.fill && is_exact, "the two pads fill with different values")?;
    let sum = |(a, b): (&[usize; 2], &[usize; 2])| [0, 1].map(|side| Dim::from(a[side]) + b[side]);
    let amounts: Vec<[Dim; 2]> = inner.amounts.iter().zip(&outer.amounts).map(sum).collect();
    let fill = b.operands(root).get(2).copied();
    Ok(vec![b.pad(inner.input, &amounts, fill)?])
}
