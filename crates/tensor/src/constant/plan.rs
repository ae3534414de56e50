//! A constant's steps, arranged so that any range of its elements can be made on its own.
//!
//! Steps that move elements sink to the sources and become strides. What is left runs on one band at a time, while that
//! band is in the cache. The rare step that can't sink has its operand computed in full.

use std::cell::RefCell;
use std::ops::Range;

use bytes::Bytes;

use super::transpose::STRIP;
use super::view::{Axis, View};
use super::{Constant, DataError, Step};
use crate::mapping::note_read;
use crate::{DType, Tensor};

/// A band and its source together should fit a core's own cache.
const BAND_BYTES: usize = 256 << 10;
/// Past this, a transposition is made slower rather than its bands larger.
const MOST_BAND_BYTES: usize = 8 << 20;
/// Bands are multiples of this many elements, so that they hold whole bytes and whole blocks.
const BAND_ALIGNMENT: usize = 32;

pub(super) enum Plan {
    View(View),
    /// Integers narrower than a byte, the first in its low bits.
    Packed(Bytes, DType),
    /// Elements that have two hexadecimal digits for each byte.
    Hex(View),
    /// Float32 elements, each times its counterpart in the view.
    Product(Box<Plan>, View),
    Cast {
        of: Box<Plan>,
        from: DType,
        to: DType,
    },
    /// Float32 elements as the nearest integers of a type.
    Round(Box<Plan>, DType),
    /// One after the other, each with its range.
    Chain(Vec<(Range<usize>, Plan)>),
}

/// Lets a tensor be the owner of `Bytes`.
struct Elements(Tensor);

impl AsRef<[u8]> for Elements {
    fn as_ref(&self) -> &[u8] {
        self.0.bytes()
    }
}

fn view_of(tensor: &Tensor, axes: Vec<Axis>) -> View {
    View { width: tensor.dtype().size(), bytes: Bytes::from_owner(Elements(tensor.clone())), offset: 0, axes }
}

fn in_order(size: usize) -> Vec<Axis> {
    vec![Axis { size, stride: 1 }]
}

fn repeated(size: usize) -> Axis {
    Axis { size, stride: 0 }
}

impl Plan {
    /// Plans a constant of numbers that is not empty, and checks its sources.
    pub fn new(constant: &Constant) -> Result<Plan, DataError> {
        let (shape, dtype) = (constant.shape(), constant.dtype());
        Ok(match &constant.0.step {
            Step::Tensor(tensor) => Plan::whole(tensor),
            Step::Stored(stored) if dtype != DType::Bool => {
                stored.check()?;
                let axes = in_order(constant.len());
                Plan::View(View { bytes: stored.bytes.clone(), width: dtype.size(), offset: 0, axes })
            }
            Step::Packed(stored) => Plan::Packed(stored.bytes.clone(), dtype),
            Step::Hex(stored) => {
                let (bytes, axes) = (stored.bytes.clone(), in_order(constant.len()));
                Plan::Hex(View { bytes, width: 2 * dtype.size(), offset: 0, axes })
            }
            Step::Splat(value) => Plan::View(view_of(value, vec![repeated(constant.len())])),
            Step::Reshape(of) => Plan::new(of)?,
            Step::Permute(of, permutation) => Plan::moved(of, &|view| view.permuted(of.shape(), permutation))?,
            Step::Slice(of, start) => Plan::moved(of, &|view| view.sliced(of.shape(), start, shape))?,
            Step::Concat(parts, axis) if shape[..*axis].iter().all(|&size| size == 1) => {
                let mut end = 0;
                let link = |part: &Constant| {
                    end += part.len();
                    Ok((end - part.len()..end, Plan::new(part)?))
                };
                Plan::Chain(parts.iter().filter(|part| !part.is_empty()).map(link).collect::<Result<_, _>>()?)
            }
            Step::Scale { of, axis, factors } => {
                let own = |(index, &size)| if index == *axis { Axis { size, stride: 1 } } else { repeated(size) };
                Plan::Product(Box::new(Plan::new(of)?), view_of(factors, shape.iter().enumerate().map(own).collect()))
            }
            Step::Cast(of) => Plan::Cast { of: Box::new(Plan::new(of)?), from: of.dtype(), to: dtype },
            Step::Round(of) => Plan::Round(Box::new(Plan::new(of)?), dtype),
            Step::Stored(_) | Step::Concat(..) => Plan::whole(&constant.step_by_step()?),
        })
    }

    fn whole(tensor: &Tensor) -> Plan {
        Plan::View(view_of(tensor, in_order(tensor.len())))
    }

    /// The plan of `of`, with its elements moved as `movement` moves those of a view.
    fn moved(of: &Constant, movement: &dyn Fn(&View) -> Option<View>) -> Result<Plan, DataError> {
        let plan = Plan::new(of)?;
        let computed = || Plan::whole(&plan.to_tensor(of.dtype(), of.shape())).with_views(movement);
        Ok(plan.with_views(movement).or_else(computed).expect("elements that are in order can be moved anywhere"))
    }

    pub fn with_views(&self, change: &dyn Fn(&View) -> Option<View>) -> Option<Plan> {
        Some(match self {
            Plan::View(view) => Plan::View(change(view)?),
            Plan::Product(of, factors) => Plan::Product(Box::new(of.with_views(change)?), change(factors)?),
            Plan::Cast { of, from, to } => Plan::Cast { of: Box::new(of.with_views(change)?), from: *from, to: *to },
            Plan::Round(of, to) => Plan::Round(Box::new(of.with_views(change)?), *to),
            Plan::Hex(digits) => Plan::Hex(change(digits)?),
            Plan::Packed(..) | Plan::Chain(_) => return None,
        })
    }

    /// How many elements of `width` bytes to make at a time.
    pub fn band_length(&self, width: usize) -> usize {
        let width = width.max(self.source_width());
        let grain = self.grain().min(MOST_BAND_BYTES / width).next_multiple_of(BAND_ALIGNMENT);
        (BAND_BYTES / width / grain).max(1) * grain
    }

    /// The length of the shortest ranges that can be made at full speed.
    pub fn grain(&self) -> usize {
        self.transposed_columns().map_or(1, |columns| columns.saturating_mul(STRIP))
    }

    /// The length of the rows, if the source has neighbours in neighbouring rows.
    pub fn transposed_columns(&self) -> Option<usize> {
        match self {
            Plan::View(view) | Plan::Hex(view) => view.transposed_columns(),
            Plan::Packed(..) => None,
            Plan::Product(of, _) | Plan::Cast { of, .. } | Plan::Round(of, _) => of.transposed_columns(),
            Plan::Chain(links) => links.iter().filter_map(|(_, plan)| plan.transposed_columns()).max(),
        }
    }

    /// The most bytes that are read for one element.
    pub fn source_width(&self) -> usize {
        match self {
            Plan::View(view) | Plan::Hex(view) => view.width,
            Plan::Packed(..) => 1,
            Plan::Product(of, _) | Plan::Cast { of, .. } | Plan::Round(of, _) => of.source_width(),
            Plan::Chain(links) => links.iter().map(|(_, plan)| plan.source_width()).max().unwrap_or(1),
        }
    }

    pub fn to_tensor(&self, dtype: DType, shape: &[usize]) -> Tensor {
        use rayon::prelude::*;

        let (width, length) = (dtype.size(), self.band_length(dtype.size()));
        note_read(shape.iter().product::<usize>().saturating_mul(self.source_width()));
        Tensor::filled(dtype, shape, |bytes| {
            if bytes.len() <= length * width {
                return self.fill(0, width, bytes);
            }
            let bands = bytes.par_chunks_mut(length * width).enumerate();
            bands.for_each(|(band, out)| self.fill(band * length, width, out));
        })
    }

    /// Hands on the bytes of a range of elements, straight from the source where nothing is pending on them.
    pub fn with_band<R>(&self, range: Range<usize>, width: usize, consume: impl FnOnce(&[u8]) -> R) -> R {
        if let Plan::View(view) = self
            && let Some(bytes) = view.contiguous(&range)
        {
            return consume(bytes);
        }
        with_scratch(range.len() * width, |band| {
            self.fill(range.start, width, band);
            consume(band)
        })
    }

    /// Fills `out` with the elements from `start` on, each of `width` bytes.
    fn fill(&self, start: usize, width: usize, out: &mut [u8]) {
        let range = start..start + out.len() / width;
        match self {
            Plan::View(view) => view.copy(start, out),
            Plan::Packed(bytes, dtype) => {
                out.iter_mut().zip(range).for_each(|(out, index)| *out = unpacked(bytes, *dtype, index));
            }
            Plan::Hex(view) => with_scratch(2 * out.len(), |digits| {
                view.copy(start, digits);
                decode_hex(digits, out);
            }),
            Plan::Round(of, to) => of.with_band(range, size_of::<f32>(), |bytes| {
                let round = rounded(*to);
                out.iter_mut().zip(bytes.as_chunks().0).for_each(|(out, x)| *out = round(f32::from_le_bytes(*x)));
            }),
            Plan::Product(of, factors) => {
                of.fill(start, width, out);
                multiply(out, factors, start);
            }
            Plan::Cast { of, from, to } => of.with_band(range.clone(), from.size(), |bytes| {
                let band = Tensor::from_bytes(*from, [range.len()], bytes).expect("a band holds whole elements");
                out.copy_from_slice(band.cast(*to).bytes());
            }),
            Plan::Chain(links) => {
                let first = links.partition_point(|(own, _)| own.end <= start);
                for (own, plan) in links[first..].iter().take_while(|(own, _)| own.start < range.end) {
                    let (from, to) = (own.start.max(start), own.end.min(range.end));
                    plan.fill(from - own.start, width, &mut out[(from - start) * width..(to - start) * width]);
                }
            }
        }
    }
}

/// The element at `index`, as the byte that it is in a tensor.
pub(super) fn unpacked(bytes: &[u8], dtype: DType, index: usize) -> u8 {
    let (bits, position) = (dtype.bits(), index * dtype.bits());
    let on_top = bytes[position / 8] << (8 - bits - position % 8);
    if dtype.is_signed_integer() { (on_top as i8 >> (8 - bits)) as u8 } else { on_top >> (8 - bits) }
}

pub(super) fn decode_hex(digits: &[u8], out: &mut [u8]) {
    // Letters of either case have bit 6 set, and count from 1 in their low bits.
    let value = |digit: u8| (digit & 15) + 9 * (digit >> 6);
    out.iter_mut().zip(digits.as_chunks().0).for_each(|(out, &[high, low])| *out = value(high) << 4 | value(low));
}

/// Gives the nearest integer of a type, as the byte that it is in a tensor.
pub(super) fn rounded(dtype: DType) -> impl Fn(f32) -> u8 {
    // Adding this leaves the integer in the low bits, which unlike a cast vectorizes on any processor.
    const NO_FRACTION: f32 = 12_582_912.0;
    let bound = f32::from(1u8 << (dtype.bits() - 1));
    move |x| (x.max(-bound).min(bound - 1.0) + NO_FRACTION).to_bits() as u8
}

/// Multiplies float32 `values` by the factors from `start` on.
fn multiply(values: &mut [u8], factors: &View, start: usize) {
    let mut values = values.as_chunks_mut().0;
    let scale = |value: &mut [u8; 4], factor: [u8; 4]| {
        *value = (f32::from_le_bytes(*value) * f32::from_le_bytes(factor)).to_le_bytes();
    };
    let (repeats, factors) = factors.without_repeats();
    let mut own = vec![[0; 4]; (start + values.len()).div_ceil(repeats) - start / repeats];
    factors.copy(start / repeats, own.as_flattened_mut());
    if repeats == 1 {
        return values.iter_mut().zip(own).for_each(|(value, factor)| scale(value, factor));
    }
    let mut length = repeats - start % repeats;
    for factor in own {
        let (run, rest) = values.split_at_mut(length.min(values.len()));
        run.iter_mut().for_each(|value| scale(value, factor));
        (values, length) = (rest, repeats);
    }
}

/// Lends memory that this thread has used before, which is warm and already has its pages.
fn with_scratch<R>(size: usize, work: impl FnOnce(&mut [u8]) -> R) -> R {
    thread_local! {
        /// A step that changes the width borrows a second one.
        static SCRATCH: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
    }
    let mut scratch = SCRATCH.with_borrow_mut(Vec::pop).unwrap_or_default();
    if scratch.len() < size {
        scratch = vec![0; size];
    }
    let result = work(&mut scratch[..size]);
    SCRATCH.with_borrow_mut(|spare| spare.push(scratch));
    result
}
