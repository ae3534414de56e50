//! Convolutions, pooling and normalization in simpler ops.

use litesmith_core::{Miss, window_output};
use litesmith_ir::{Activation, CoreOp, DType, Dim, Interpolation, Padding, Pooling, Reduction, Result, Value};

use super::empty::identity;
use super::{Attempt, known, when};
use crate::fit::Fitter;
use crate::node::Node;

/// No window is written out place by place, and no convolution group by group, beyond this count.
const MAX_UNROLLED: usize = 1 << 10;

fn is_unfused(node: &Node) -> bool {
    node.op.activation() == Activation::None
}

/// A convolution's kernel insists on a bias.
pub fn with_bias(b: &mut Fitter, node: &Node) -> Attempt {
    when(matches!(node.op, CoreOp::Conv { .. } | CoreOp::DepthwiseConv { .. }) && node.operands.len() == 2)?;
    let channels = b.dim(node.results[0], -1)?;
    when(!channels.is_known())?;
    let dtype = node.dtype(b);
    let bias = b.full(dtype, &[channels], 0.0)?;
    Ok(b.again(node, &[node.operands[0], node.operands[1], bias])?)
}

pub fn add_bias_afterwards(b: &mut Fitter, node: &Node) -> Attempt {
    if !is_unfused(node) {
        return super::elementwise::unfuse(b, node);
    }
    let (factors, bias) = node.split_bias();
    let sums = b.again(node, factors)?[0];
    Ok(vec![b.add(sums, known(bias)?)?])
}

pub fn dense_as_matmul(b: &mut Fitter, node: &Node) -> Attempt {
    when(matches!(node.op, CoreOp::Dense { .. }))?;
    if node.operands.len() > 2 || !is_unfused(node) {
        return add_bias_afterwards(b, node);
    }
    Ok(b.emit_many(CoreOp::MatMul { transpose_a: false, transpose_b: true }, &node.operands)?)
}

pub fn transpose_first_factor(b: &mut Fitter, node: &Node) -> Attempt {
    let CoreOp::MatMul { transpose_b, .. } = node.op else { return Err(Miss::NoMatch) };
    let rows = b.move_axis(node.operands[0], -1, -2)?;
    Ok(b.emit_many(CoreOp::MatMul { transpose_a: false, transpose_b }, &[rows, node.operands[1]])?)
}

pub fn depthwise_as_grouped(b: &mut Fitter, node: &Node) -> Attempt {
    let CoreOp::DepthwiseConv { strides, dilations, padding, activation } = node.op else { return Err(Miss::NoMatch) };
    let mut operands = node.operands.clone();
    operands[1] = b.transpose(operands[1], &[3, 1, 2, 0])?;
    let op = CoreOp::Conv { strides: strides.to_vec(), dilations: dilations.to_vec(), padding, activation };
    Ok(b.emit_many(op, &operands)?)
}

/// One convolution for each group of channels.
pub fn conv_by_groups(b: &mut Fitter, node: &Node) -> Attempt {
    when(matches!(node.op, CoreOp::Conv { .. }))?;
    let channels = |position: usize| b.known_dim(node.operands[position], -1, "channel count");
    let groups = known(channels(0)?.checked_div(channels(1)?))?;
    when((2..=MAX_UNROLLED).contains(&groups))?;
    let axes = [-1, 0, 0];
    let parts =
        node.operands.iter().zip(axes).map(|(&x, axis)| b.split(x, axis, groups)).collect::<Result<Vec<_>>>()?;
    let group = |group: usize| b.emit(node.op.clone(), &parts.iter().map(|parts| parts[group]).collect::<Vec<_>>());
    let results = (0..groups).map(group).collect::<Result<Vec<_>>>()?;
    Ok(vec![b.concat(&results, -1)?])
}

/// A window that slides along one axis.
struct Window {
    axis: usize,
    size: usize,
    stride: usize,
    dilation: usize,
    padding: Padding,
}

impl Window {
    /// For each place in the window, what lies there at all the window's positions.
    fn taps(&self, b: &mut Fitter, x: Value, filler: Option<Value>) -> Result<Vec<Value>, Miss> {
        when((1..=MAX_UNROLLED).contains(&self.size))?;
        let (dims, axis) = (b.dims(x)?, self.axis);
        let count = window_output(&dims[axis], &self.size.into(), self.stride, self.dilation, self.padding);
        let span = (count - 1) * self.stride + 1;
        let mut paddings = vec![[Dim::Known(0), Dim::Known(0)]; dims.len()];
        if self.padding == Padding::Same {
            let total = (&span + Dim::from(self.size - 1) * self.dilation - &dims[axis]).maximum(0);
            paddings[axis] = [total.floor_div(2), &total - total.floor_div(2)];
        }
        let padded = b.pad(x, &paddings, filler)?;
        let whole = (1 << dims.len()) - 1;
        let steps: Vec<usize> = (0..dims.len()).map(|other| if other == axis { self.stride } else { 1 }).collect();
        let tap = |place: usize| {
            let part = b.narrow(padded, axis as i64, Dim::from(place) * self.dilation, &span)?;
            if self.stride == 1 {
                return Ok(part);
            }
            let (zeros, steps) = (b.ints(&vec![0; dims.len()]), b.usizes(&steps));
            let op = CoreOp::StridedSlice { begin_mask: whole, end_mask: whole, shrink_mask: 0 };
            Ok(b.emit(op, &[part, zeros, zeros, steps])?)
        };
        (0..self.size).map(tap).collect()
    }
}

/// A convolution over three axes, as a sum of convolutions over two, with the depth folded into the batch.
pub fn conv_by_planes(b: &mut Fitter, node: &Node) -> Attempt {
    let CoreOp::Conv { strides, dilations, padding, activation: Activation::None } = &node.op else {
        return Err(Miss::NoMatch);
    };
    when(strides.len() == 3)?;
    let (filter, padding) = (node.operands[1], *padding);
    let size = b.known_dim(filter, 1, "depth of the filter")?;
    let window = Window { axis: 1, size, stride: strides[0], dilation: dilations[0], padding };
    let (strides, dilations) = (strides[1..].to_vec(), dilations[1..].to_vec());
    let (op, mut sum) = (CoreOp::Conv { strides, dilations, padding, activation: Activation::None }, None);
    for (place, tap) in (0..).zip(window.taps(b, node.operands[0], None)?) {
        let [batch, depth, height, width, channels] = b.dims_array(tap)?;
        let mut operands = vec![b.reshape(tap, &[batch * depth, height, width, channels])?, b.index(filter, 1, place)?];
        operands.extend(node.split_bias().1.filter(|_| place == 0));
        let term = b.emit(op.clone(), &operands)?;
        sum = Some(sum.map_or(Ok(term), |sum: Value| b.add(sum, term))?);
    }
    let dims = b.dims(node.results[0])?;
    Ok(vec![b.reshape(known(sum)?, &dims)?])
}

pub fn pool(b: &mut Fitter, node: &Node) -> Attempt {
    let CoreOp::Pool { kind, window, strides, padding, activation: Activation::None } = node.op else {
        return Err(Miss::NoMatch);
    };
    let (mut x, dtype) = (node.operands[0], node.dtype(b));
    let fold = |b: &mut Fitter, mut x: Value, kind: Reduction| -> Result<Value, Miss> {
        let filler = identity(b, kind, dtype, f64::INFINITY);
        for axis in [1, 2] {
            let window = Window { axis, size: window[axis - 1], stride: strides[axis - 1], dilation: 1, padding };
            let taps = window.taps(b, x, Some(filler))?;
            let combine =
                |x: Value, &tap: &Value| if kind == Reduction::Max { b.maximum(x, tap) } else { b.add(x, tap) };
            x = taps[1..].iter().try_fold(taps[0], combine)?;
        }
        Ok(x)
    };
    x = match kind {
        Pooling::Max => fold(b, x, Reduction::Max)?,
        Pooling::Average => {
            when(dtype.is_integer())?;
            let [_, height, width, _] = b.dims_array(x)?;
            let ones = b.full(dtype, &[1.into(), height, width, 1.into()], 1.0)?;
            let (sums, counts) = (fold(b, x, Reduction::Sum)?, fold(b, ones, Reduction::Sum)?);
            // Halves of integers go away from zero.
            let (half, sign) = (b.div(counts, 2)?, b.sign(sums)?);
            let nudge = b.mul(half, sign)?;
            let nudged = b.add(sums, nudge)?;
            b.div(nudged, counts)?
        }
        Pooling::L2 => {
            let op = CoreOp::Pool { kind: Pooling::Average, window, strides, padding, activation: Activation::None };
            let squares = b.square(x)?;
            let means = b.emit(op, &[squares])?;
            b.sqrt(means)?
        }
    };
    Ok(vec![x])
}

/// Interpolates integers in float32, and rounds halves away from zero.
pub fn resize_in_float(b: &mut Fitter, node: &Node) -> Attempt {
    let dtype = node.dtype(b);
    when(matches!(node.op, CoreOp::Resize { method: Interpolation::Bilinear, .. }) && dtype.is_integer())?;
    let resized = b.again_with_data(node, |b, x| super::carriers::converted(b, x, DType::F32))?[0];
    let sign = b.sign(resized)?;
    let half = b.mul(sign, 0.5)?;
    let nudged = b.add(resized, half)?;
    Ok(vec![b.cast(nudged, dtype)?])
}

pub fn scale_before_softmax(b: &mut Fitter, node: &Node) -> Attempt {
    let CoreOp::Softmax { beta } = node.op else { return Err(Miss::NoMatch) };
    let scaled = b.mul(node.operands[0], f64::from(beta))?;
    Ok(b.emit_many(CoreOp::Softmax { beta: 1.0 }, &[scaled])?)
}

pub fn normalization(b: &mut Fitter, node: &Node) -> Attempt {
    when(node.dtype(b).is_float())?;
    let x = *known(node.operands.first())?;
    let result = match node.op {
        CoreOp::LogSoftmax => {
            let greatest = b.reduce(Reduction::Max, x, &[-1], true)?;
            let shifted = b.sub(x, greatest)?;
            let weights = b.exp(shifted)?;
            let total = b.reduce(Reduction::Sum, weights, &[-1], true)?;
            let logarithm = b.log(total)?;
            b.sub(shifted, logarithm)?
        }
        CoreOp::L2Normalize => {
            let squares = b.square(x)?;
            let total = b.reduce(Reduction::Sum, squares, &[-1], true)?;
            let norm = b.sqrt(total)?;
            let norm = b.maximum(norm, 1e-6)?;
            b.div(x, norm)?
        }
        CoreOp::Lrn { radius, bias, alpha, beta } => {
            let (squares, axis) = (b.square(x)?, known(b.rank(x)?.checked_sub(1))?);
            let size = radius.saturating_mul(2).saturating_add(1);
            let taps = Window { axis, size, stride: 1, dilation: 1, padding: Padding::Same }.taps(b, squares, None)?;
            let total = taps[1..].iter().try_fold(taps[0], |total, &tap| b.add(total, tap))?;
            let scaled = b.mul(total, f64::from(alpha))?;
            let base = b.add(scaled, f64::from(bias))?;
            let factor = b.pow(base, -f64::from(beta))?;
            b.mul(x, factor)?
        }
        _ => return Err(Miss::NoMatch),
    };
    Ok(vec![result])
}

/// RFFT2D is wrong for rows of length 1. With a zero behind it, each row has the same first frequency.
pub fn transform_one_column(b: &mut Fitter, node: &Node) -> Attempt {
    when(node.op == CoreOp::Rfft2d)?;
    let [height, 1] = known(b.known_ints(node.operands[1]))?[..] else { return Err(Miss::NoMatch) };
    let (column, lengths) = (b.narrow(node.operands[0], -1, 0, 1)?, b.ints(&[height, 2]));
    let spectrum = b.again(node, &[column, lengths])?[0];
    Ok(vec![b.narrow(spectrum, -1, 0, 1)?])
}
