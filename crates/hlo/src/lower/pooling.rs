//! Sums and extremes over windows, as the pooling of pictures. Any axes may move, two at a time.

use litesmith_core::Builder;
use litesmith_ir::{Activation, Binary, CoreOp, Dim, Padding, Pooling, Reduction, Result, Value};
use litesmith_library::{inverse_permutation, other_axes};

use super::operands::pad;
use super::window::Slide;

/// Reduces floats over windows of known size without dilation. `None` if no pooling computes this kind.
pub fn pool(b: &mut Builder, kind: Reduction, x: Value, slides: &[Slide]) -> Result<Option<Value>> {
    let mut axes: Vec<usize> = (0..slides.len()).filter(|&axis| !slides[axis].is_idle()).collect();
    // A picture needs no transposing, even if its window moves along one side alone.
    if slides.len() == 4 && matches!(axes[..], [1] | [2]) {
        axes = vec![1, 2];
    }
    let all = |b: &mut Builder, reduce, x| axes.chunks(2).try_fold(x, |x, axes| as_picture(b, x, axes, slides, reduce));
    Ok(Some(match kind {
        Reduction::Sum => all(b, Plane::sums as Reduce, x)?,
        Reduction::Max => all(b, Plane::maxima, x)?,
        Reduction::Min => {
            let negated = b.neg(x)?;
            all(b, Plane::maxima, negated).and_then(|greatest| b.neg(greatest))?
        }
        _ => return Ok(None),
    }))
}

/// Gives a pooled picture, and what that is still to be multiplied by: a scalar, or a picture of one channel.
type Reduce = fn(&Plane, &mut Builder, Value) -> Result<(Value, Option<Value>)>;

/// A window over `[batch, height, width, channels]`.
struct Plane {
    window: [usize; 2],
    strides: [usize; 2],
    margins: [[Dim; 2]; 4],
}

/// Reduces along one or two axes. The last of the others is the picture's channels, and the rest are its batch.
fn as_picture(b: &mut Builder, x: Value, axes: &[usize], slides: &[Slide], reduce: Reduce) -> Result<Value> {
    let dims = b.dims(x)?;
    let mut batch = other_axes(dims.len(), axes)?;
    let channels: Vec<usize> = if batch == [0] { Vec::new() } else { batch.pop().into_iter().collect() };
    let sizes = |axes: &[usize]| axes.iter().map(|&axis| dims[axis].clone()).collect::<Vec<_>>();
    let mut shape = [Dim::product(&sizes(&batch)), 1.into(), 1.into(), Dim::product(&sizes(&channels))];
    let mut plane = Plane { window: [1; 2], strides: [1; 2], margins: std::array::from_fn(|_| [0.into(), 0.into()]) };
    for (side, &axis) in (2 - axes.len()..).zip(axes) {
        let slide = &slides[axis];
        (plane.window[side], plane.strides[side]) = (slide.size.size().unwrap_or(1), slide.stride);
        (plane.margins[side + 1], shape[side + 1]) = (slide.margins.clone(), dims[axis].clone());
    }
    let order = [&batch, axes, &channels].concat();
    let picture = b.transpose(x, &order).and_then(|x| b.reshape(x, &shape))?;
    let (pooled, factor) = reduce(&plane, b, picture)?;
    let (places, back) = (b.dims(pooled)?[3 - axes.len()..3].to_vec(), inverse_permutation(&order)?);
    let restore = |b: &mut Builder, picture: Value, [before, after]: [Vec<Dim>; 2]| {
        b.reshape(picture, &[&before[..], &places, &after].concat()).and_then(|x| b.transpose(x, &back))
    };
    let pooled = restore(b, pooled, [sizes(&batch), sizes(&channels)])?;
    // The product comes last, where the division that makes an average of it can undo it.
    let Some(mut factor) = factor else { return Ok(pooled) };
    if b.rank(factor)? > 0 {
        factor = restore(b, factor, [&batch, &channels].map(|axes| vec![Dim::Known(1); axes.len()]))?;
    }
    b.mul(pooled, factor)
}

impl Plane {
    fn emit(&self, b: &mut Builder, kind: Pooling, padding: Padding, x: Value) -> Result<Value> {
        let (window, strides) = (self.window, self.strides);
        b.emit(CoreOp::Pool { kind, window, strides, padding, activation: Activation::None }, &[x])
    }

    fn pool_padded(&self, b: &mut Builder, kind: Pooling, filler: f64, x: Value) -> Result<Value> {
        let dtype = b.dtype(x);
        let filler = b.scalar(dtype, filler);
        let padded = pad(b, x, filler, &[0; 4], &self.margins)?;
        self.emit(b, kind, Padding::Valid, padded)
    }

    fn maxima(&self, b: &mut Builder, x: Value) -> Result<(Value, Option<Value>)> {
        Ok((self.pool_padded(b, Pooling::Max, f64::NEG_INFINITY, x)?, None))
    }

    /// The averages, and the counts of their cells.
    fn sums(&self, b: &mut Builder, x: Value) -> Result<(Value, Option<Value>)> {
        let (area, dtype) = (self.window[0] as f64 * self.window[1] as f64, b.dtype(x));
        let [_, height, width, _] = b.dims_array(x)?;
        let is_padded = !self.margins.as_flattened().iter().all(|margin| margin.is(0));
        if !(is_padded && self.pads_as_same(0, &height) && self.pads_as_same(1, &width)) {
            return Ok((self.pool_padded(b, Pooling::Average, 0.0, x)?, Some(b.scalar(dtype, area))));
        }
        let ones = b.full(dtype, &[1.into(), height, width, 1.into()], 1.0)?;
        let shares = self.pool_padded(b, Pooling::Average, 0.0, ones)?;
        let counts = b.mul(shares, area).and_then(|counts| b.round(counts))?;
        Ok((self.emit(b, Pooling::Average, Padding::Same, x)?, Some(counts)))
    }

    fn pads_as_same(&self, side: usize, size: &Dim) -> bool {
        let stride = self.strides[side];
        let total = ((size.ceil_div(stride) - 1) * stride + self.window[side] - size).maximum(0);
        size.is_known() && self.margins[side + 1] == [total.floor_div(2), &total - total.floor_div(2)]
    }
}

/// The averages that `sums` were made of, if `divisor` is the counts of their cells.
pub fn averages_of(b: &Builder, sums: Value, divisor: Value) -> Option<Value> {
    let (CoreOp::Binary { kind: Binary::Mul, .. }, &[averages, counts]) = b.definition(sums)? else { return None };
    let unmoved = |value: Value| match b.definition(value) {
        Some((CoreOp::Reshape | CoreOp::Transpose, operands)) => operands[0],
        _ => value,
    };
    let (CoreOp::Pool { kind: Pooling::Average, .. }, _) = b.definition(unmoved(unmoved(averages)))? else {
        return None;
    };
    let (counts, divisor) = (b.plain_constant(counts)?, b.plain_constant(divisor)?);
    if counts.shape() != divisor.shape() {
        return None;
    }
    let (counts, divisor) = (counts.values().ok()?.to_f64s(), divisor.values().ok()?.to_f64s());
    let is_count = |(count, divisor): (&f64, f64)| (divisor / count - 1.0).abs() <= 2.0 * f64::from(f32::EPSILON);
    counts.iter().zip(divisor).all(is_count).then_some(averages)
}
