//! Sends the header and the weights to their places in the output, on all cores.

use std::ops::Range;

use litesmith_core::cancel;
use litesmith_ir::{Constant, Result};
use rayon::prelude::*;

use super::Output;
use super::buffers::stored_size;

/// Takes bytes and their position in the file. Every byte of the file comes exactly once, in no particular order.
pub(super) type Sink<'a> = dyn Fn(u64, &[u8]) -> Result<()> + Sync + 'a;

/// Smaller buffers are gathered into writes of about this size.
const BATCH: u64 = 256 << 10;
/// The cores work on a buffer of more elements together, so that only one such source is resident at a time.
const MOST_SIDE_BY_SIDE: usize = 4 << 20;

pub(super) fn write(output: &Output, sink: &Sink) -> Result<()> {
    sink(0, &output.layout.header)?;
    let is_huge = |batch: &Range<usize>| output.contents[batch.start].len() > MOST_SIDE_BY_SIDE;
    let (huge, others): (Vec<_>, Vec<_>) = batches(output).into_iter().partition(is_huge);
    // The cores take pieces in order, so that the file grows from its start. Of several errors the first is told.
    let failure = |batch: Range<usize>| Some((batch.start, write_batch(output, batch, sink).err()?));
    if let Some((_, error)) = others.into_iter().par_bridge().filter_map(failure).min_by_key(|(start, _)| *start) {
        return Err(error);
    }
    huge.into_iter().try_for_each(|batch| write_batch(output, batch, sink))?;
    cancel::check()?;
    let end = end_before(output, output.contents.len());
    sink(end, &vec![0; (output.layout.size - end) as usize])?;
    sink(output.layout.size, &output.archive)
}

/// Runs of small buffers, and each large one alone.
fn batches(output: &Output) -> Vec<Range<usize>> {
    let mut batches: Vec<Range<usize>> = Vec::new();
    for index in 0..output.contents.len() {
        match batches.last_mut() {
            Some(last) if end_before(output, index + 1) - end_before(output, last.start) <= BATCH => last.end += 1,
            _ => batches.push(index..index + 1),
        }
    }
    batches
}

/// Where the contents of the buffer before this one end.
fn end_before(output: &Output, index: usize) -> u64 {
    match index.checked_sub(1) {
        Some(before) => output.layout.starts[before] + stored_size(&output.contents[before]),
        None => output.layout.header.len() as u64,
    }
}

fn write_batch(output: &Output, batch: Range<usize>, sink: &Sink) -> Result<()> {
    cancel::check()?;
    let position = end_before(output, batch.start);
    let mut gathered = Vec::new();
    for index in batch {
        let (vector, start) = (&output.contents[index], output.layout.starts[index]);
        let size = stored_size(vector);
        let length = if output.layout.inline { size as u32 } else { 0 };
        gathered.resize((start - position) as usize - size_of_val(&length), 0);
        gathered.extend(length.to_le_bytes());
        if size > BATCH {
            write_large(vector, start, sink)?;
        } else {
            with_packed(vector.values()?.bytes(), vector.dtype().bits(), |bytes| gathered.extend_from_slice(bytes));
        }
    }
    sink(position, &gathered)
}

fn write_large(vector: &Constant, start: u64, sink: &Sink) -> Result<()> {
    let bits = vector.dtype().bits();
    vector.for_each_band(8usize.div_ceil(bits), &|first, band| {
        cancel::check()?;
        with_packed(band, bits, |bytes| sink(start + first as u64 * bits as u64 / 8, bytes))
    })
}

/// Hands on elements as the file stores them: those narrower than a byte share one, the first in its low bits.
fn with_packed<R>(elements: &[u8], bits: usize, consume: impl FnOnce(&[u8]) -> R) -> R {
    if bits >= 8 {
        return consume(elements);
    }
    let mask = (1 << bits) - 1;
    let pack = |group: &[u8]| group.iter().rev().fold(0, |byte, element| byte << bits | element & mask);
    consume(&elements.chunks(8 / bits).map(pack).collect::<Vec<u8>>())
}
