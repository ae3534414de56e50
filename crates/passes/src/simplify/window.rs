//! Slices that take everything, and slices of what was just joined, padded or sliced.

use litesmith_core::Miss::NoMatch;
use litesmith_core::{Builder, Rewrite, slice_ranges};
use litesmith_ir::{CoreOp, Dim, OpId, Value};

use crate::edit::reshape_like;
use crate::view::*;

pub const REWRITES: &[Rewrite] = &[
    Rewrite::new("whole-slice", "slice strided_slice gather", whole_slice),
    Rewrite::new("slice-of-part", "slice strided_slice gather", slice_of_part),
    Rewrite::new("slice-of-pack", "slice strided_slice gather", slice_of_pack),
];

/// A block of a tensor, whichever op cuts it out.
struct Window {
    input: Value,
    starts: Vec<Dim>,
    sizes: Vec<Dim>,
    /// The axes of size 1 that the result lacks, as bits.
    dropped: u64,
}

impl Window {
    fn of(b: &Builder, value: Value) -> Match<Window> {
        let (op, operands) = definition(b, value)?;
        let input = *operands.first().ok_or(NoMatch)?;
        let whole = dims(b, input)?;
        matched(whole.len() < 64)?;
        let mut window = Window { input, starts: vec![Dim::Known(0); whole.len()], sizes: whole.to_vec(), dropped: 0 };
        match *op {
            CoreOp::Slice => {
                window.starts = b.contents(operands[1]).ok_or(NoMatch)?.to_vec();
                window.sizes = dims(b, value)?.to_vec();
            }
            CoreOp::StridedSlice { shrink_mask, .. } => {
                let ranges = slice_ranges(b, op, operands).ok_or(NoMatch)?;
                matched(ranges.iter().all(|range| range.step.is(1) || range.count.is(1)))?;
                (window.starts, window.sizes) = ranges.into_iter().map(|range| (range.start, range.count)).unzip();
                window.dropped = shrink_mask;
            }
            CoreOp::Gather { axis, batch_dims: 0 } if rank(b, operands[1])? <= 1 => {
                let indices = integers(b, operands[1])?;
                let first = *indices.first().ok_or(NoMatch)?;
                matched(first >= 0 && indices.array_windows().all(|[a, b]| a.checked_add(1) == Some(*b)))?;
                (window.starts[axis], window.sizes[axis]) = (first.into(), indices.len().into());
                window.dropped = u64::from(rank(b, operands[1])? == 0) << axis;
            }
            _ => return Err(NoMatch),
        }
        matched(window.starts.len() == whole.len() && window.sizes.len() == whole.len()).map(|()| window)
    }

    fn takes_all(&self, axis: usize, size: &Dim) -> bool {
        self.starts[axis].is(0) && self.sizes[axis] == *size
    }

    /// Cuts this window out of `x`, in which it lies `offsets` nearer to the origin, by one op with constant bounds.
    fn cut(&self, b: &mut Builder, x: Value, offsets: &[Dim]) -> Match<Value> {
        let (mut begins, mut ends, mut whole) = (Vec::new(), Vec::new(), 0);
        for (axis, size) in dims(b, x)?.iter().enumerate() {
            let start = &self.starts[axis] - &offsets[axis];
            let end = &start + &self.sizes[axis];
            matched(start.is_nonnegative() && end.is_at_most(size))?;
            whole |= u64::from(end == *size && self.dropped >> axis & 1 == 0) << axis;
            begins.push(start.known().ok_or(NoMatch)?);
            ends.push(end.known().or((whole >> axis & 1 == 1).then_some(0)).ok_or(NoMatch)?);
        }
        let [begins, ends, steps] = [&begins, &ends, &vec![1; begins.len()]].map(|bounds| b.ints(bounds));
        let op = CoreOp::StridedSlice { begin_mask: 0, end_mask: whole, shrink_mask: self.dropped };
        Ok(b.emit(op, &[x, begins, ends, steps])?)
    }
}

fn whole_slice(b: &mut Builder, root: OpId) -> Rewritten {
    let window = Window::of(b, b.result(root))?;
    matched(dims(b, window.input)?.iter().enumerate().all(|(axis, size)| window.takes_all(axis, size)))?;
    Ok(vec![reshape_like(b, window.input, b.result(root))?])
}

/// A slice that lies within one part of a concatenation, within what was padded, or within another slice.
fn slice_of_part(b: &mut Builder, root: OpId) -> Rewritten {
    /// Looking through more parts would be quadratic in a concatenation that is sliced as often.
    const MAX_PARTS: usize = 64;
    let window = Window::of(b, b.result(root))?;
    let mut offsets = vec![Dim::Known(0); window.starts.len()];
    let part = match definition(b, window.input)? {
        (&CoreOp::Concat { axis }, parts) => {
            let mut found = None;
            for &part in parts.iter().take(MAX_PARTS) {
                let end = &offsets[axis] + &dims(b, part)?[axis];
                if !end.is_at_most(&window.starts[axis]) {
                    found = Some(part);
                    break;
                }
                offsets[axis] = end;
            }
            found.ok_or(NoMatch)?
        }
        (CoreOp::Pad, _) => {
            let padded = Padded::of(b, window.input)?;
            offsets = padded.amounts.iter().map(|amounts| amounts[0].into()).collect();
            padded.input
        }
        (CoreOp::Slice | CoreOp::StridedSlice { .. }, _) => {
            let outer = Window::of(b, window.input)?;
            matched(outer.dropped == 0)?;
            offsets = outer.starts.iter().map(|start| -start).collect();
            outer.input
        }
        _ => return Err(NoMatch),
    };
    Ok(vec![window.cut(b, part, &offsets)?])
}

/// One whole entry of a stack.
fn slice_of_pack(b: &mut Builder, root: OpId) -> Rewritten {
    let window = Window::of(b, b.result(root))?;
    let (&CoreOp::Pack { axis }, parts) = definition(b, window.input)? else { return Err(NoMatch) };
    let mut sizes = dims(b, window.input)?.iter().enumerate();
    matched(window.sizes[axis].is(1) && sizes.all(|(other, size)| other == axis || window.takes_all(other, size)))?;
    let part = *window.starts[axis].size().and_then(|index| parts.get(index)).ok_or(NoMatch)?;
    Ok(vec![reshape_like(b, part, b.result(root))?])
}
