//! Reading a tensor as if it had a larger shape.

use crate::machine::for_rows;

/// The elements of a tensor, repeated to fill a shape that it broadcasts to.
pub struct Spread<'a, T> {
    data: &'a [T],
    /// The size and the stride of the axes, innermost first. Neighbours are joined if both repeat or neither does.
    axes: Vec<(usize, usize)>,
}

impl<'a, T: Copy> Spread<'a, T> {
    pub fn new(data: &'a [T], shape: &[usize], whole: &[usize]) -> Spread<'a, T> {
        let (mut axes, mut stride) = (Vec::<(usize, usize)>::new(), 1);
        let own_sizes = shape.iter().rev().chain(std::iter::repeat(&1));
        for (&size, &own) in whole.iter().rev().zip(own_sizes).filter(|(size, _)| **size != 1) {
            match axes.last_mut() {
                Some(inner) if (inner.1 == 0) == (own == 1) => inner.0 *= size,
                _ => axes.push((size, if own == 1 { 0 } else { stride })),
            }
            stride *= own;
        }
        if axes.is_empty() {
            axes.push((1, 1));
        }
        Spread { data, axes }
    }

    fn offset(&self, mut position: usize) -> usize {
        let mut offset = 0;
        for &(size, stride) in &self.axes {
            (offset, position) = (offset + position % size * stride, position / size);
        }
        offset
    }

    /// As many elements as `buffer` holds, from the row-major position `start`. They are copied only if need be.
    pub fn read<'b>(&'b self, start: usize, buffer: &'b mut [T]) -> &'b [T] {
        let (run, step) = self.axes[0];
        let (mut within, mut offset) = (start % run, self.offset(start));
        if step == 1 && buffer.len() <= run - within {
            return &self.data[offset..][..buffer.len()];
        }
        let (runs, run_stride) = self.axes.get(1).copied().unwrap_or((1, 0));
        let (mut done, mut runs_left) = (0, runs - start / run % runs);
        while done < buffer.len() {
            let count = (run - within).min(buffer.len() - done);
            match step {
                0 => buffer[done..][..count].fill(self.data[offset]),
                _ => buffer[done..][..count].copy_from_slice(&self.data[offset..][..count]),
            }
            (done, runs_left) = (done + count, runs_left - 1);
            offset = offset - within * step + run_stride;
            within = 0;
            if runs_left == 0 {
                (offset, runs_left) = (self.offset(start + done), runs);
            }
        }
        buffer
    }
}

/// Surrounds `x`, which is not empty, with `margins[axis]` cells of `filler` before and after each axis.
pub fn pad(x: &[f32], shape: &[usize], margins: &[[usize; 2]], filler: f32, out: &mut [f32]) {
    let Some(last) = margins.iter().rposition(|sides| *sides != [0, 0]) else { return out.copy_from_slice(x) };
    let cell: usize = shape[last + 1..].iter().product();
    let ([before, after], run) = (margins[last].map(|size| size * cell), shape[last] * cell);
    let source_row = |mut row: usize| {
        let (mut source, mut stride) = (0, 1);
        for (&size, &[before, after]) in shape[..last].iter().zip(margins).rev() {
            let index = (row % (before + size + after)).checked_sub(before).filter(|&index| index < size)?;
            (source, stride, row) = (source + index * stride, stride * size, row / (before + size + after));
        }
        Some(source)
    };
    let width = before + run + after;
    for_rows(out, width, width, &|first, rows| {
        for (row, out) in (first..).zip(rows.chunks_exact_mut(width)) {
            let Some(source) = source_row(row) else {
                out.fill(filler);
                continue;
            };
            out[..before].fill(filler);
            out[before..][..run].copy_from_slice(&x[source * run..][..run]);
            out[before + run..].fill(filler);
        }
    });
}
