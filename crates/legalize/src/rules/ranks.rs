//! Brings an op to a rank that its kernel takes, by merging the axes that it treats alike.

use std::ops::Range;

use litesmith_core::{Miss, broadcast_dims, normalize_axis};
use litesmith_ir::{CoreOp, Dim, Result, Value};

use super::{Attempt, known, when};
use crate::fit::Fitter;
use crate::node::Node;

/// The longest runs of neighbours that `belong` together.
fn runs(count: usize, belong: impl Fn(usize, usize) -> bool) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for index in 0..count {
        match runs.last_mut() {
            Some(run) if belong(index - 1, index) => run.end += 1,
            _ => runs.push(index..index + 1),
        }
    }
    runs
}

fn merged(dims: &[Dim], runs: &[Range<usize>]) -> Vec<Dim> {
    runs.iter().map(|run| Dim::product(&dims[run.clone()])).collect()
}

fn with_rank(dims: Vec<Dim>, rank: usize) -> Vec<Dim> {
    [vec![Dim::Known(1); rank.saturating_sub(dims.len())], dims].concat()
}

fn shaped_as_result(b: &mut Fitter, node: &Node, value: Value) -> Attempt {
    let dims = b.dims(node.results[0])?;
    Ok(vec![b.reshape(value, &dims)?])
}

/// There is nothing to move in a scalar.
pub fn of_scalar(b: &mut Fitter, node: &Node) -> Attempt {
    when(node.rank(b) == Some(0))?;
    match node.op {
        CoreOp::Transpose | CoreOp::Slice | CoreOp::StridedSlice { .. } | CoreOp::Pad => Ok(vec![node.operands[0]]),
        CoreOp::DynamicUpdateSlice => Ok(vec![node.operands[1]]),
        _ => Err(Miss::NoMatch),
    }
}

/// Merges the axes along which the same operands are repeated. If too many are left, repeats the operands beforehand.
pub fn elementwise(b: &mut Fitter, node: &Node) -> Attempt {
    when(node.is_elementwise())?;
    let result = b.dims(node.results[0])?;
    let axes: Vec<usize> = (0..result.len()).filter(|&axis| !result[axis].is(1)).collect();
    let mut shapes: Vec<Vec<Dim>> = Vec::new();
    for &operand in &node.operands {
        let dims = with_rank(b.dims(operand)?, result.len());
        shapes.push(axes.iter().map(|&axis| dims[axis].clone()).collect());
    }
    let is_full = |dims: &[Dim], i: usize| dims[i] == result[axes[i]];
    let alike =
        |i: usize, j: usize| shapes.iter().all(|d| (d[i].is(1) && d[j].is(1)) || (is_full(d, i) && is_full(d, j)));
    let runs = runs(axes.len(), alike);

    let mut operands = Vec::new();
    for (&operand, dims) in node.operands.iter().zip(&shapes) {
        operands.push(if dims.iter().all(|dim| dim.is(1)) {
            b.reshape(operand, &[])?
        } else if runs.len() <= *b.kernel_ranks().end() {
            b.reshape(operand, &merged(dims, &runs))?
        } else {
            let full = b.broadcast_to(operand, &result)?;
            b.reshape(full, &[Dim::product(&result)])?
        });
    }
    let value = b.again(node, &operands)?[0];
    shaped_as_result(b, node, value)
}

/// Drops the axes of size 1 and merges those that stay neighbours. While too many are left, makes two more neighbours.
pub fn transpose(b: &mut Fitter, node: &Node) -> Attempt {
    when(node.op == CoreOp::Transpose)?;
    let (mut x, dims) = (node.operands[0], b.dims(node.operands[0])?);
    let axis = |entry: &Dim| normalize_axis(entry.known()?, dims.len()).ok();
    let mut wanted: Vec<usize> = known(known(node.contents(b, 1))?.iter().map(axis).collect())?;
    wanted.retain(|&axis| !dims[axis].is(1));
    let mut order = wanted.clone();
    order.sort_unstable();
    while order != wanted {
        let step = if blocks(&order, &wanted).len() <= *b.kernel_ranks().end() {
            wanted.clone()
        } else {
            closer(&order, &wanted)
        };
        let (blocks, sizes) = (blocks(&order, &step), order.iter().map(|&axis| dims[axis].clone()).collect::<Vec<_>>());
        let mut permutation: Vec<usize> = (0..blocks.len()).collect();
        permutation.sort_by_key(|&block| step.iter().position(|&axis| axis == order[blocks[block].start]));
        x = b.reshape(x, &merged(&sizes, &blocks))?;
        x = b.transpose(x, &permutation)?;
        order = step;
    }
    shaped_as_result(b, node, x)
}

/// The runs of axes in `from` that are runs in `to` as well.
fn blocks(from: &[usize], to: &[usize]) -> Vec<Range<usize>> {
    runs(from.len(), |i, j| to.windows(2).any(|pair| pair == [from[i], from[j]]))
}

/// `order` with the first axis that is out of place, and those that rightly follow it, moved to their place.
fn closer(order: &[usize], wanted: &[usize]) -> Vec<usize> {
    let settled = order.iter().zip(wanted).take_while(|(own, wanted)| own == wanted).count();
    let start = order.iter().position(|&axis| axis == wanted[settled]).unwrap_or(settled);
    let length = order[start..].iter().zip(&wanted[settled..]).take_while(|(own, wanted)| own == wanted).count();
    let mut step = order.to_vec();
    step[settled..start + length].rotate_right(length);
    step
}

pub fn reduce(b: &mut Fitter, node: &Node) -> Attempt {
    let CoreOp::Reduce { kind, .. } = node.op else { return Err(Miss::NoMatch) };
    let (mut x, axes, dims) = (node.operands[0], known(node.axes(b, 1))?, b.dims(node.operands[0])?);
    let mut order: Vec<usize> = (0..dims.len()).collect();
    let alike = |order: &[usize]| runs(order.len(), |i, j| axes.contains(&order[i]) == axes.contains(&order[j]));
    if alike(&order).len() > *b.kernel_ranks().end() {
        order.sort_by_key(|axis| axes.contains(axis));
        x = b.transpose(x, &order)?;
    }
    let (runs, dims) = (alike(&order), b.dims(x)?);
    let reduced: Vec<i64> =
        (0..).zip(&runs).filter(|(_, run)| axes.contains(&order[run.start])).map(|(i, _)| i).collect();
    let x = b.reshape(x, &merged(&dims, &runs))?;
    let value = b.reduce(kind, x, &reduced, false)?;
    shaped_as_result(b, node, value)
}

/// Treats the data as `[before, axis, after]`.
pub fn along_axis(b: &mut Fitter, node: &Node) -> Attempt {
    let (op, axis) = match node.op {
        CoreOp::Concat { axis } => (CoreOp::Concat { axis: 1 }, axis),
        CoreOp::Pack { axis } => (CoreOp::Pack { axis: 1 }, axis),
        CoreOp::Unpack { axis, count } => (CoreOp::Unpack { axis: 1, count }, axis),
        CoreOp::Split { .. } | CoreOp::Cumsum { .. } | CoreOp::ArgReduce { .. } => {
            (node.op.clone(), *known(known(node.axes(b, 1))?.first())?)
        }
        _ => return Err(Miss::NoMatch),
    };
    let width = usize::from(!matches!(op, CoreOp::Pack { .. }));
    let dims = b.dims(node.operands[0])?;
    let (before, after) = (&dims[..axis], &dims[axis + width..]);
    let mut operands = node.operands.clone();
    for (position, operand) in operands.iter_mut().enumerate() {
        if node.is_data(position) {
            let own = b.dims(*operand)?;
            let dims = [&[Dim::product(before)], &own[axis..axis + width], &[Dim::product(after)]].concat();
            *operand = b.reshape(*operand, &dims)?;
        } else if position == 1 {
            *operand = b.int(1);
        }
    }
    let restore = |b: &mut Fitter, value| {
        let own = b.dims(value)?;
        Ok(b.reshape(value, &[before, &own[1..own.len() - 1], after].concat())?)
    };
    b.emit_many(op, &operands)?.into_iter().map(|value| restore(b, value)).collect()
}

/// Treats the data as rows.
pub fn along_last_axis(b: &mut Fitter, node: &Node) -> Attempt {
    use CoreOp::*;
    when(matches!(node.op, Softmax { .. } | LogSoftmax | L2Normalize | Lrn { .. } | Dense { .. }))?;
    let dims = b.dims(node.operands[0])?;
    let (last, leading) = known(dims.split_last())?;
    let dims = with_rank(vec![Dim::product(leading), last.clone()], *b.kernel_ranks().start());
    let mut operands = node.operands.clone();
    operands[0] = b.reshape(operands[0], &dims)?;
    let value = b.again(node, &operands)?[0];
    shaped_as_result(b, node, value)
}

/// Merges all leading axes into one. A factor that is the same for all of them stays one matrix.
pub fn matmul(b: &mut Fitter, node: &Node) -> Attempt {
    when(matches!(node.op, CoreOp::MatMul { .. }))?;
    let leading = |dims: Vec<Dim>| dims[..dims.len() - 2].to_vec();
    let batch = broadcast_dims(&leading(b.dims(node.operands[0])?), &leading(b.dims(node.operands[1])?))?;
    let value = b.again_with_data(node, |b, x| -> Result<Value> {
        let dims = b.dims(x)?;
        let (own, matrix) = dims.split_at(dims.len() - 2);
        if own.iter().all(|dim| dim.is(1)) {
            return b.reshape(x, matrix);
        }
        let is_full = with_rank(own.to_vec(), batch.len()) == batch;
        let full = if is_full { x } else { b.broadcast_to(x, &[&batch, matrix].concat())? };
        b.reshape(full, &[&[Dim::product(&batch)], matrix].concat())
    })?[0];
    shaped_as_result(b, node, value)
}
