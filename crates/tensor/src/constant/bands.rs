//! Going through all the elements of a constant without ever holding them all.

use rayon::prelude::*;

use super::plan::Plan;
use super::{Constant, DataError};
use crate::mapping::note_read;

/// Takes the index of a band's first element, and the band's bytes.
pub type BandConsumer<'a, E> = dyn Fn(usize, &[u8]) -> Result<(), E> + Sync + 'a;

/// Each band of a transposed matrix touches all of its source. So one of more elements than this is made in slabs of
/// columns, each of which has its source in one place.
const MOST_WITHOUT_SLABS: usize = if cfg!(test) { 1 << 10 } else { 24 << 20 };
const SLAB_ELEMENTS: usize = MOST_WITHOUT_SLABS / 3;
/// A slab is handed on row by row, so a narrower one would take too many writes.
const LEAST_SLAB_COLUMNS: usize = if cfg!(test) { 32 } else { 256 };

impl Constant {
    /// Hands on all the elements of a numeric constant: in bands, in no particular order, from all cores. Each band
    /// starts at a multiple of `alignment` elements, which must divide 32. The source is checked first.
    pub fn for_each_band<E>(&self, alignment: usize, consume: &BandConsumer<E>) -> Result<(), E>
    where
        E: From<DataError> + Send,
    {
        if self.is_empty() {
            return Ok(());
        }
        let (plan, width, count) = (Plan::new(self)?, self.dtype().size(), self.len());
        let Some((columns, slabs)) = slabs(&plan, count, alignment) else { return bands(&plan, count, width, consume) };
        slabs.iter().try_for_each(|slab| {
            bands(&slab.plan, count / columns * slab.columns, width, &|start, band| {
                split_rows(start, band, slab.columns, width)
                    .try_for_each(|(row, column, piece)| consume(row * columns + slab.first_column + column, piece))
            })
        })
    }

    /// Whether two numeric constants have the same type and the same bytes.
    pub fn has_contents_of(&self, other: &Constant) -> Result<bool, DataError> {
        if (self.dtype(), self.len()) != (other.dtype(), other.len()) || self.is_empty() {
            return Ok((self.dtype(), self.len()) == (other.dtype(), other.len()));
        }
        let (own, theirs, width) = (Plan::new(self)?, Plan::new(other)?, self.dtype().size());
        // A transposed one is quick only in bands of its own choice.
        let (leader, follower) = if own.grain() >= theirs.grain() { (self, theirs) } else { (other, own) };
        let compared = leader.for_each_band(1, &|start, band| {
            let is_equal = follower.with_band(start..start + band.len() / width, width, |same| same == band);
            if is_equal { Ok(()) } else { Err(None) }
        });
        compared.map(|()| true).or_else(|error: Option<DataError>| error.map_or(Ok(false), Err))
    }
}

/// Cuts a band of a matrix at the ends of its rows. Each piece comes with its row and its first column.
pub fn split_rows(
    mut start: usize,
    mut band: &[u8],
    columns: usize,
    width: usize,
) -> impl Iterator<Item = (usize, usize, &[u8])> {
    std::iter::from_fn(move || {
        let (row, column) = (start / columns, start % columns);
        let piece = band.split_off(..band.len().min((columns - column) * width)).filter(|piece| !piece.is_empty())?;
        start += piece.len() / width;
        Some((row, column, piece))
    })
}

fn bands<E: Send>(plan: &Plan, count: usize, width: usize, consume: &BandConsumer<E>) -> Result<(), E> {
    let length = plan.band_length(width);
    (0..count.div_ceil(length)).into_par_iter().try_for_each(|band| {
        let range = band * length..count.min((band + 1) * length);
        note_read(range.len() * plan.source_width());
        plan.with_band(range.clone(), width, |bytes| consume(range.start, bytes))
    })
}

struct Slab {
    plan: Plan,
    first_column: usize,
    columns: usize,
}

/// The columns and the slabs of a large transposed matrix.
fn slabs(plan: &Plan, count: usize, alignment: usize) -> Option<(usize, Vec<Slab>)> {
    let all = plan.transposed_columns().filter(|all| count > MOST_WITHOUT_SLABS && all.is_multiple_of(alignment))?;
    let rows = count / all;
    let step = (SLAB_ELEMENTS / rows).max(1).next_multiple_of(LEAST_SLAB_COLUMNS);
    let slab = |first_column: usize| {
        let columns = step.min(all - first_column);
        let plan = plan.with_views(&|view| view.sliced(&[rows, all], &[0, first_column], &[rows, columns]))?;
        Some(Slab { plan, first_column, columns })
    };
    Some((all, (0..all).step_by(step).map(slab).collect::<Option<_>>()?))
}
