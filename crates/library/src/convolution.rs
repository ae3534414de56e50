//! Convolutions and 2-D pooling of channels-last tensors, with any padding, dilation and groups.

use litesmith_core::Builder;
use litesmith_ir::{Activation, CoreOp, DType, Padding, Pooling, Result, Tensor, Value, bail, ensure};

use crate::{insert_axes, pad_or_crop, spread};

#[derive(Clone, Debug, PartialEq)]
pub enum Margins {
    Implicit(Padding),
    /// The cells before and after, on each spatial axis. A negative amount crops.
    Explicit(Vec<[i64; 2]>),
}

/// How a window moves over the spatial axes.
#[derive(Clone, Debug, PartialEq)]
pub struct Sliding {
    pub strides: Vec<usize>,
    pub dilations: Vec<usize>,
    pub margins: Margins,
}

impl Sliding {
    /// The number of spatial axes, once all is checked.
    pub(crate) fn rank(&self) -> Result<usize> {
        let rank = self.strides.len();
        ensure!(rank <= 3, "a window over {rank} axes is not supported; the most is 3");
        ensure!(self.dilations.len() == rank, "there are {rank} strides and {} dilations", self.dilations.len());
        let is_valid = |step: &usize| (1..=i32::MAX as usize).contains(step);
        ensure!(self.strides.iter().chain(&self.dilations).all(is_valid), "a stride or a dilation is out of range");
        if let Margins::Explicit(margins) = &self.margins {
            ensure!(margins.len() == rank, "there are {rank} strides and paddings for {} axes", margins.len());
            let is_valid = |&amount: &i64| i32::try_from(amount).is_ok();
            ensure!(margins.as_flattened().iter().all(is_valid), "a padding is out of range");
        }
        Ok(rank)
    }

    /// The strides and dilations of a window over exactly two axes.
    fn planar(&self) -> Result<[[usize; 2]; 2]> {
        ensure!(self.rank()? == 2, "this op needs a window over two axes");
        Ok([&self.strides, &self.dilations].map(|steps| [steps[0], steps[1]]))
    }

    /// Applies explicit margins to `x`, and gives the padding that is left to the core op.
    fn pad(&self, b: &mut Builder, x: Value, value: Option<Value>) -> Result<(Value, Padding)> {
        match &self.margins {
            Margins::Implicit(padding) => Ok((x, *padding)),
            Margins::Explicit(margins) => Ok((pad_or_crop(b, x, &for_all_axes(margins), value)?, Padding::Valid)),
        }
    }
}

fn for_all_axes(spatial: &[[i64; 2]]) -> Vec<[i64; 2]> {
    [&[[0; 2]], spatial, &[[0; 2]]].concat()
}

/// Core ops have at least two spatial axes. Those that are missing are put first, with size 1.
struct Missing(usize);

impl Missing {
    fn of(sliding: &Sliding) -> Result<Missing> {
        Ok(Missing(2usize.saturating_sub(sliding.rank()?)))
    }

    fn steps(&self, steps: &[usize]) -> Vec<usize> {
        [&vec![1; self.0], steps].concat()
    }

    fn insert(&self, b: &mut Builder, x: Value) -> Result<Value> {
        insert_axes(b, x, 1, self.0)
    }

    fn insert_in_shape(&self, b: &mut Builder, shape: Value) -> Result<Value> {
        if self.0 == 0 {
            return Ok(shape);
        }
        let (batch, rest) = (b.narrow(shape, 0, 0, 1)?, b.narrow(shape, 0, 1, 3 - self.0)?);
        let ones = b.usizes(&vec![1; self.0]);
        b.concat(&[batch, ones, rest], 0)
    }

    fn remove(&self, b: &mut Builder, x: Value) -> Result<Value> {
        b.squeeze(x, &(1..=self.0 as i64).collect::<Vec<_>>())
    }
}

/// Convolves `x[N, spatial.., C]` with `filter[O, window.., C / groups]`, over up to three axes.
pub fn convolution(b: &mut Builder, x: Value, filter: Value, sliding: &Sliding) -> Result<Value> {
    let missing = Missing::of(sliding)?;
    let (x, padding) = sliding.pad(b, x, None)?;
    let operands = [missing.insert(b, x)?, missing.insert(b, filter)?];
    let (strides, dilations) = (missing.steps(&sliding.strides), missing.steps(&sliding.dilations));
    let result = b.emit(CoreOp::Conv { strides, dilations, padding, activation: Activation::None }, &operands)?;
    missing.remove(b, result)
}

/// Convolves each channel of `x[N, H, W, C]` with its part of `filter[h, w, C, multiplier]`.
pub fn depthwise_convolution(b: &mut Builder, x: Value, filter: Value, sliding: &Sliding) -> Result<Value> {
    let [strides, dilations] = sliding.planar()?;
    let [height, width, channels, multiplier] = b.dims_array(filter)?;
    if let Ok(given) = b.dim(x, 3) {
        ensure!(!given.differs_from(&channels), "the input has {given} channels, and the filter takes {channels}");
    }
    let filter = b.reshape(filter, &[1.into(), height, width, channels * multiplier])?;
    let (x, padding) = sliding.pad(b, x, None)?;
    b.emit(CoreOp::DepthwiseConv { strides, dilations, padding, activation: Activation::None }, &[x, filter])
}

/// The gradient, at `x[N, spatial.., C]`, of a convolution of something of `shape`, which is `[N, spatial.., O]`. The
/// filter is `[O / groups, window.., C]`.
pub fn transposed_convolution(
    b: &mut Builder,
    [x, filter, shape]: [Value; 3],
    groups: usize,
    sliding: &Sliding,
) -> Result<Value> {
    let (rank, shape) = (sliding.rank()?, b.cast(shape, DType::I32)?);
    let filter = (0..rank).try_fold(filter, |filter, i| spread(b, filter, i + 1, sliding.dilations[i] - 1, None))?;
    let (padded_shape, padding) = match &sliding.margins {
        Margins::Implicit(padding) => (shape, *padding),
        Margins::Explicit(margins) => {
            let added: Vec<i64> = for_all_axes(margins).iter().map(|[before, after]| before + after).collect();
            let added = b.ints(&added);
            (b.add(shape, added)?, Padding::Valid)
        }
    };
    let divisors = b.usizes(&[vec![1; rank + 1], vec![groups]].concat());
    let group_shape = if groups == 1 { padded_shape } else { b.floor_div(padded_shape, divisors)? };

    let missing = Missing::of(sliding)?;
    let (x, filter) = (missing.insert(b, x)?, missing.insert(b, filter)?);
    let group_shape = missing.insert_in_shape(b, group_shape)?;
    let op = CoreOp::TransposeConv { strides: missing.steps(&sliding.strides), padding, activation: Activation::None };
    let pairs = b.split(x, -1, groups)?.into_iter().zip(b.split(filter, -1, groups)?);
    let parts = pairs.map(|(x, filter)| b.emit(op.clone(), &[x, filter, group_shape])).collect::<Result<Vec<_>>>()?;
    let joined = b.concat(&parts, -1)?;
    let result = missing.remove(b, joined)?;

    let Margins::Explicit(margins) = &sliding.margins else { return Ok(result) };
    let undone: Vec<[i64; 2]> = for_all_axes(margins).iter().map(|both| both.map(|amount| -amount)).collect();
    pad_or_crop(b, result, &undone, None)
}

/// Pools `x[N, H, W, C]`. Only max pooling takes explicit margins.
pub fn pool_2d(b: &mut Builder, kind: Pooling, x: Value, window: [usize; 2], sliding: &Sliding) -> Result<Value> {
    let [strides, dilations] = sliding.planar()?;
    ensure!(dilations == [1, 1], "dilated pooling is not supported");
    ensure!(b.dtype(x).is_numeric(), "only numbers can be pooled, not {}", b.dtype(x));
    let filler = match (&sliding.margins, kind) {
        (Margins::Implicit(_), _) => None,
        (_, Pooling::Max) => Some(match b.dtype(x).integer_range() {
            Some((least, _)) => b.constant(Tensor::from_i64s(b.dtype(x), [], &[least as i64])),
            None => b.scalar(b.dtype(x), f64::NEG_INFINITY),
        }),
        _ => bail!("only max pooling takes explicit padding"),
    };
    let (x, padding) = sliding.pad(b, x, filler)?;
    b.emit(CoreOp::Pool { kind, window, strides, padding, activation: Activation::None }, &[x])
}
