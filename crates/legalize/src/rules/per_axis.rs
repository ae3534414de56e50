//! Slices, pads and tiles of any rank. These ops treat each axis by itself, so they can take a few at a time.

use litesmith_core::{Miss, slice_ranges};
use litesmith_ir::{CoreOp, Dim, Result, Value};

use super::{Attempt, known, when};
use crate::fit::Fitter;
use crate::node::Node;

/// One axis of a step: an axis of the op, or a run of those that the step leaves alone.
struct Group {
    axis: Option<usize>,
    size: Dim,
}

pub fn few_axes_at_a_time(b: &mut Fitter, node: &Node) -> Attempt {
    let neutral: &[f64] = match node.op {
        CoreOp::Slice => &[0.0, -1.0],
        CoreOp::StridedSlice { .. } => &[0.0, 0.0, 1.0],
        CoreOp::Pad | CoreOp::MirrorPad { .. } => &[0.0],
        CoreOp::Tile => &[1.0],
        _ => return Err(Miss::NoMatch),
    };
    let (mut x, ranks) = (node.operands[0], b.kernel_ranks());
    let mut dims = b.dims(x)?;
    when(dims.len() <= 64)?;
    let touched = touched_axes(b, node, &dims)?;
    let mut pending = &touched[..];
    while !pending.is_empty() {
        let count =
            known((1..=pending.len()).rfind(|&count| groups(&dims, &pending[..count], 0).len() <= *ranks.end()))?;
        let groups = groups(&dims, &pending[..count], *ranks.start());
        pending = &pending[count..];

        let mut operands = node.operands.clone();
        operands[0] = b.reshape(x, &groups.iter().map(|group| group.size.clone()).collect::<Vec<_>>())?;
        for (position, &neutral) in (1..).zip(neutral) {
            operands[position] = entries(b, operands[position], &groups, neutral)?;
        }
        x = b.emit(on_groups(&node.op, &groups), &operands)?;
        let mut sizes = b.dims(x)?.into_iter();
        for group in &groups {
            let size =
                if group.axis.is_some_and(|axis| shrinks(&node.op, axis)) { Some(1.into()) } else { sizes.next() };
            if let Some(axis) = group.axis {
                dims[axis] = known(size)?;
            }
        }
    }
    let kept: Vec<Dim> =
        (0..dims.len()).filter(|&axis| !shrinks(&node.op, axis)).map(|axis| dims[axis].clone()).collect();
    Ok(vec![b.reshape(x, &kept)?])
}

fn shrinks(op: &CoreOp, axis: usize) -> bool {
    matches!(op, CoreOp::StridedSlice { shrink_mask, .. } if shrink_mask >> axis & 1 == 1)
}

/// The axes that the op may change.
fn touched_axes(b: &Fitter, node: &Node, dims: &[Dim]) -> Result<Vec<usize>, Miss> {
    let entry = |position, index: usize| node.contents(b, position).and_then(|entries| entries.get(index));
    let is = |position, index, number| entry(position, index).is_some_and(|entry| entry.is(number));
    let ranges = slice_ranges(b, &node.op, &node.operands).unwrap_or_default();
    let is_whole = |axis: usize| match node.op {
        CoreOp::Slice => is(1, axis, 0) && (is(2, axis, -1) || entry(2, axis) == Some(&dims[axis])),
        CoreOp::Tile => is(1, axis, 1),
        CoreOp::StridedSlice { .. } => {
            ranges.get(axis).is_some_and(|range| range.start.is(0) && range.step.is(1) && range.count == dims[axis])
        }
        _ => is(1, 2 * axis, 0) && is(1, 2 * axis + 1, 0),
    };
    Ok((0..dims.len()).filter(|&axis| !is_whole(axis)).collect())
}

/// The axes of a step that changes `axes`: at least `least` of them, and otherwise as few as can be.
fn groups(dims: &[Dim], axes: &[usize], least: usize) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    for (axis, size) in dims.iter().enumerate() {
        match groups.last_mut() {
            _ if axes.contains(&axis) => groups.push(Group { axis: Some(axis), size: size.clone() }),
            _ if size.is(1) => {}
            Some(Group { axis: None, size: run }) => *run = &*run * size,
            _ => groups.push(Group { axis: None, size: size.clone() }),
        }
    }
    let units = (groups.len()..least).map(|_| Group { axis: None, size: 1.into() });
    units.collect::<Vec<_>>().into_iter().chain(groups).collect()
}

/// From an operand with an entry for each axis, one with an entry for each group.
fn entries(b: &mut Fitter, operand: Value, groups: &[Group], neutral: f64) -> Result<Value> {
    let (dtype, mut dims) = (b.dtype(operand), b.dims(operand)?);
    let rank = b.known_dim(operand, 0, "rank")?;
    dims[0] = 1.into();
    let neutral = b.full(dtype, &dims, neutral)?;
    let all = b.concat(&[operand, neutral], 0)?;
    let positions = b.usizes(&groups.iter().map(|group| group.axis.unwrap_or(rank)).collect::<Vec<_>>());
    b.gather(all, positions, 0)
}

fn on_groups(op: &CoreOp, groups: &[Group]) -> CoreOp {
    let CoreOp::StridedSlice { begin_mask, end_mask, shrink_mask } = *op else { return op.clone() };
    let moved = |mask: u64, otherwise: u64| {
        (0..).zip(groups).map(|(bit, group)| group.axis.map_or(otherwise, |axis| mask >> axis & 1) << bit).sum()
    };
    CoreOp::StridedSlice {
        begin_mask: moved(begin_mask, 1),
        end_mask: moved(end_mask, 1),
        shrink_mask: moved(shrink_mask, 0),
    }
}
