//! Reads and writes slices.

use litesmith_core::{Builder, Rule, SliceRange, SourceOp, slice_ranges};
use litesmith_ir::{CoreOp, Dim, Result, Value, ensure};
use litesmith_library::{self as library, Scatter};

use super::operands::{as_index, sizes_in, with_indices};

pub(super) const RULES: &[Rule] = &[
    Rule::one("Slice", |b, op| with_indices(b, op, CoreOp::Slice)),
    Rule::one("StridedSlice", |b, op| read_slice(b, op, op.input(0)?)).limits(KNOWN_RANK),
    Rule::one("TensorStridedSliceUpdate", |b, op| write_slice(b, op, op.input(0)?, op.input(4)?)).limits(KNOWN_RANK),
];

const KNOWN_RANK: &str = "the rank and the number of subscripts are known";

/// Python's subscripts, restated with one entry for each axis.
struct Subscripts {
    op: CoreOp,
    bounds: [Value; 3],
    /// The axes of the result that the subscripts insert, in rising order.
    new_axes: Vec<i64>,
}

impl Subscripts {
    /// Reads the masks of `op`, and its operands 1 to 3.
    fn of(b: &mut Builder, op: &SourceOp, x: Value) -> Result<Subscripts> {
        let (rank, count) = (b.rank(x)?, b.known_dim(op.input(1)?, 0, "number of subscripts")?);
        ensure!(rank < 64 && count < 64, "a slice of more than 63 axes is not supported");
        let mask = |name| op.get_or(name, 0u64).map(|mask| mask & ((1 << count) - 1));
        let ellipsis = mask("ellipsis_mask")?;
        ensure!(ellipsis.count_ones() <= 1, "a slice has more than one ellipsis");
        let inserts = mask("new_axis_mask")? & !ellipsis;
        let named = count - (ellipsis | inserts).count_ones() as usize;
        ensure!(named <= rank, "{named} subscripts are too many for {}", b.ty(x));

        // For each axis, the subscript that cuts it.
        let mut sources: Vec<Option<usize>> = Vec::new();
        let (shrinks, mut new_axes, mut dropped) = (mask("shrink_axis_mask")?, Vec::new(), 0);
        for subscript in 0..count {
            if has_bit(ellipsis, subscript) {
                sources.extend(vec![None; rank - named]);
            } else if has_bit(inserts, subscript) {
                new_axes.push((sources.len() + new_axes.len() - dropped) as i64);
            } else {
                sources.push(Some(subscript));
                dropped += usize::from(has_bit(shrinks, subscript));
            }
        }
        sources.resize(rank, None);

        let by_axis = |mask: u64, when_uncut: bool| {
            let bits = sources.iter().map(|source| source.map_or(when_uncut, |subscript| has_bit(mask, subscript)));
            bits.rev().fold(0, |bits, bit| bits << 1 | u64::from(bit))
        };
        // An index counts even where a mask says to ignore it.
        let (begin_mask, end_mask) = (mask("begin_mask")? & !shrinks, mask("end_mask")? & !shrinks);
        let (begin_mask, end_mask) = (by_axis(begin_mask, true), by_axis(end_mask, true));
        let mut bound = |index, filler| bounds_by_axis(b, op.input(index)?, count, &sources, filler);
        Ok(Subscripts {
            op: CoreOp::StridedSlice { begin_mask, end_mask, shrink_mask: by_axis(shrinks, false) },
            bounds: [bound(1, 0)?, bound(2, 0)?, bound(3, 1)?],
            new_axes,
        })
    }

    fn operands(&self, x: Value) -> [Value; 4] {
        [x, self.bounds[0], self.bounds[1], self.bounds[2]]
    }

    fn read(&self, b: &mut Builder, x: Value) -> Result<Value> {
        let is_whole = |(range, dim): (&SliceRange, Dim)| !range.shrinks && range.step.is(1) && range.count == dim;
        let (ranges, dims) = (slice_ranges(b, &self.op, &self.operands(x)), b.dims(x)?);
        let takes_all = ranges.is_some_and(|ranges| ranges.iter().zip(dims).all(is_whole));
        let cut = if takes_all { x } else { b.emit(self.op.clone(), &self.operands(x))? };
        self.new_axes.iter().try_fold(cut, |x, &axis| b.expand_dims(x, axis))
    }
}

fn has_bit(mask: u64, index: usize) -> bool {
    mask >> index & 1 == 1
}

/// Picks from the `count` entries of `bounds` for each axis, with `filler` for the axes that have no subscript.
fn bounds_by_axis(
    b: &mut Builder,
    bounds: Value,
    count: usize,
    sources: &[Option<usize>],
    filler: i64,
) -> Result<Value> {
    let bounds = as_index(b, bounds)?;
    ensure!(!b.dim(bounds, 0)?.differs_from(&count.into()), "the bounds of a slice differ in length");
    if sources.iter().copied().eq((0..count).map(Some)) {
        return Ok(bounds);
    }
    if let Some(sizes) = sizes_in(b, bounds).filter(|sizes| sizes.len() == count) {
        // No axis is longer than the greatest int32, so a bound beyond it means the same.
        let narrowed =
            |size: &Dim| size.known().map_or(size.clone(), |n| n.clamp(i32::MIN.into(), i32::MAX.into()).into());
        let picked = sources.iter().map(|source| source.map_or(filler.into(), |subscript| narrowed(&sizes[subscript])));
        return b.dims_vector(&picked.collect::<Vec<_>>());
    }
    let filler = b.ints(&[filler]);
    let filler = b.cast(filler, b.dtype(bounds))?;
    let pool = b.concat(&[bounds, filler], 0)?;
    let places = b.usizes(&sources.iter().map(|source| source.unwrap_or(count)).collect::<Vec<_>>());
    b.gather(pool, places, 0)
}

/// The slice of `x` that the masks of `op` and its operands 1 to 3 describe.
pub(super) fn read_slice(b: &mut Builder, op: &SourceOp, x: Value) -> Result<Value> {
    Subscripts::of(b, op, x)?.read(b, x)
}

/// `x`, with `update` broadcast into the slice that [`read_slice`] reads.
pub(super) fn write_slice(b: &mut Builder, op: &SourceOp, x: Value, update: Value) -> Result<Value> {
    let (subscripts, dims) = (Subscripts::of(b, op, x)?, b.dims(x)?);
    let old = subscripts.read(b, x)?;
    let update = b.broadcast_to(update, &b.dims(old)?)?;
    let is_block =
        |range: &SliceRange| range.step.is(1) && range.start.is_shape_derived() && range.count.is_shape_derived();
    if let Some(ranges) =
        slice_ranges(b, &subscripts.op, &subscripts.operands(x)).filter(|all| all.iter().all(is_block))
    {
        let (starts, counts): (Vec<Dim>, Vec<Dim>) = ranges.into_iter().map(|range| (range.start, range.count)).unzip();
        let operands = [x, b.reshape(update, &counts)?, b.dims_vector(&starts)?];
        return b.emit(CoreOp::DynamicUpdateSlice, &operands);
    }
    let places = b.iota(Dim::product(&dims))?;
    let places = b.reshape(places, &dims)?;
    let (places, flat) = (subscripts.read(b, places)?, library::merge_axes(b, x, 0..dims.len())?);
    let result = library::scatter_rows(b, Scatter::Replace, flat, places, update)?;
    b.reshape(result, &dims)
}
