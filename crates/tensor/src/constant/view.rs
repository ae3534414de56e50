//! Elements in memory, seen in another order, and the copy that brings them into that order.

use std::ops::Range;

use bytes::Bytes;

use super::transpose::Transposition;

/// `size` steps, each of `stride` elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Axis {
    pub size: usize,
    pub stride: usize,
}

/// A sequence of elements: those of `bytes` that a row-major walk over `axes` visits, starting at `offset`.
///
/// The axes need not be those of any tensor's shape, so reshaping a view costs nothing.
#[derive(Clone)]
pub(super) struct View {
    pub bytes: Bytes,
    pub width: usize,
    pub offset: usize,
    pub axes: Vec<Axis>,
}

impl View {
    /// The same elements, which form a tensor of `shape`, in the order of that tensor's transpose.
    pub fn permuted(&self, shape: &[usize], permutation: &[usize]) -> Option<View> {
        let groups = self.grouped(shape)?;
        Some(View { axes: permutation.iter().flat_map(|&axis| groups[axis].clone()).collect(), ..self.clone() })
    }

    pub fn sliced(&self, shape: &[usize], start: &[usize], sizes: &[usize]) -> Option<View> {
        let mut groups = self.grouped(shape)?;
        let mut offset = self.offset;
        for (axis, group) in groups.iter_mut().enumerate().filter(|&(axis, _)| sizes[axis] != shape[axis]) {
            let (outer, inner) = group.split_first_mut()?;
            let step = count(inner);
            if !start[axis].is_multiple_of(step) || !sizes[axis].is_multiple_of(step) {
                return None;
            }
            offset += start[axis] / step * outer.stride;
            outer.size = sizes[axis] / step;
        }
        Some(View { offset, axes: groups.concat(), ..self.clone() })
    }

    /// The axes that make up each dimension of `shape`. `None` where a dimension ends in the middle of a step.
    fn grouped(&self, shape: &[usize]) -> Option<Vec<Vec<Axis>>> {
        let mut axes = merged(&self.axes);
        let mut groups = vec![Vec::new(); shape.len()];
        for (group, &size) in groups.iter_mut().zip(shape).rev() {
            let mut left = size;
            while left > 1 {
                let mut axis = axes.pop()?;
                if axis.size > left {
                    let size = (axis.size % left == 0).then_some(axis.size / left)?;
                    axes.push(Axis { size, stride: axis.stride * left });
                    axis.size = left;
                }
                left = (left % axis.size == 0).then_some(left / axis.size)?;
                group.insert(0, axis);
            }
        }
        Some(groups)
    }

    /// The bytes of a range of the sequence, if they lie side by side.
    pub fn contiguous(&self, range: &Range<usize>) -> Option<&[u8]> {
        let in_order = merged(&self.axes).iter().all(|axis| axis.stride == 1);
        in_order.then(|| &self.bytes[(self.offset + range.start) * self.width..][..range.len() * self.width])
    }

    /// How often each element comes in a row, and the sequence without those repeats.
    pub fn without_repeats(&self) -> (usize, View) {
        let mut axes = merged(&self.axes);
        let repeats = axes.pop_if(|last| last.stride == 0).map_or(1, |last| last.size);
        (repeats, View { axes, ..self.clone() })
    }

    /// How far apart in the sequence neighbours in memory are, unless they are neighbours there too.
    pub fn transposed_columns(&self) -> Option<usize> {
        let axes = merged(&self.axes);
        let across = axes.iter().rposition(|axis| axis.stride == 1)?;
        (across + 1 < axes.len()).then(|| count(&axes[across + 1..]))
    }

    /// Fills `out` with the sequence from `start` on.
    pub fn copy(&self, start: usize, out: &mut [u8]) {
        match self.width {
            1 => self.copy_as::<1>(start, out),
            2 => self.copy_as::<2>(start, out),
            4 => self.copy_as::<4>(start, out),
            8 => self.copy_as::<8>(start, out),
            _ => self.copy_as::<16>(start, out),
        }
    }

    fn copy_as<const WIDTH: usize>(&self, start: usize, out: &mut [u8]) {
        let source = &self.bytes.as_chunks::<WIDTH>().0[self.offset..];
        copy_range::<WIDTH>(source, &merged(&self.axes), start, out.as_chunks_mut().0);
    }
}

fn count(axes: &[Axis]) -> usize {
    axes.iter().map(|axis| axis.size).product()
}

/// The same walk, without axes of one step, and with neighbours joined where one continues the other.
fn merged(axes: &[Axis]) -> Vec<Axis> {
    let mut merged: Vec<Axis> = Vec::with_capacity(axes.len());
    for &axis in axes.iter().filter(|axis| axis.size != 1) {
        match merged.last_mut() {
            Some(outer) if outer.stride == axis.stride * axis.size => {
                *outer = Axis { size: outer.size * axis.size, ..axis }
            }
            _ => merged.push(axis),
        }
    }
    merged
}

/// A range is the end of one step of the outer axis, then whole steps, then the start of another.
fn copy_range<const WIDTH: usize>(source: &[[u8; WIDTH]], axes: &[Axis], start: usize, out: &mut [[u8; WIDTH]]) {
    let Some((outer, inner)) = axes.split_first() else { return out.fill(source[0]) };
    let step = count(inner);
    let (head, rest) = out.split_at_mut((start.next_multiple_of(step) - start).min(out.len()));
    let (whole, tail) = rest.split_at_mut(rest.len() / step * step);
    let (first, steps) = (start.div_ceil(step), whole.len() / step);
    if !head.is_empty() {
        copy_range(&source[start / step * outer.stride..], inner, start % step, head);
    }
    if !whole.is_empty() {
        copy_all(&source[first * outer.stride..], &[&[Axis { size: steps, ..*outer }], inner].concat(), whole);
    }
    if !tail.is_empty() {
        copy_range(&source[(first + steps) * outer.stride..], inner, 0, tail);
    }
}

fn copy_all<const WIDTH: usize>(source: &[[u8; WIDTH]], axes: &[Axis], out: &mut [[u8; WIDTH]]) {
    match *axes {
        [] | [Axis { stride: 0, .. }] => out.fill(source[0]),
        [Axis { size, stride: 1 }] => out.copy_from_slice(&source[..size]),
        [Axis { stride, .. }] => out.iter_mut().zip(source.iter().step_by(stride)).for_each(|(to, from)| *to = *from),
        [Axis { size, stride: 1 }, ref inner @ ..] if inner.last().is_some_and(|last| last.stride > 1) => {
            transpose(source, size, inner, count(inner), out);
        }
        [outer, ref inner @ ..] => {
            for (step, out) in out.chunks_exact_mut(count(inner)).enumerate() {
                copy_all(&source[step * outer.stride..], inner, out);
            }
        }
    }
}

/// Makes `rows` rows, `row_length` apart in `out`, from as many neighbours in `source` at each step of `axes`.
fn transpose<const WIDTH: usize>(
    source: &[[u8; WIDTH]],
    rows: usize,
    axes: &[Axis],
    row_length: usize,
    out: &mut [[u8; WIDTH]],
) {
    match *axes {
        [] => {}
        [Axis { size, stride }] => {
            Transposition { rows, columns: size, source_stride: stride, out_stride: row_length }.run(source, out)
        }
        [outer, ref inner @ ..] => {
            for step in 0..outer.size {
                transpose(&source[step * outer.stride..], rows, inner, row_length, &mut out[step * count(inner)..]);
            }
        }
    }
}
