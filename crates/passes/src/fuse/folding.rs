//! Scales, shifts and activations that become part of a neighbouring op. Batch norm is a scale and a shift by now.

use litesmith_core::Miss::{Declined, NoMatch};
use litesmith_core::{Builder, Rewrite, require};
use litesmith_ir::{Activation, CoreOp, Graph, OpId, Padding, Tensor, Value};

use super::layer::{Layer, per_channel};
use crate::affine::{Affine, MAX_MOVED_SHIFT, magnitude, require_smooth_users};
use crate::view::*;

pub const FOLD_INTO_LAYER: Rewrite = Rewrite::new("fold-into-layer", "add sub mul div neg", fold_into_layer);

pub const REWRITES: &[Rewrite] = &[
    FOLD_INTO_LAYER,
    Rewrite::new("fold-into-next-layer", "conv depthwise_conv transpose_conv dense", fold_into_next_layer),
    Rewrite::new("scale-past-shift", "add sub", scale_past_shift),
    Rewrite::new("scale-toward-layer", "mul div", scale_toward_layer),
    Rewrite::new("zero-bias", "conv depthwise_conv transpose_conv dense", zero_bias),
    Rewrite::new("fuse-activation", "relu relu6 relu_n1_to_1 maximum minimum", fuse_activation),
];

/// `layer(x, w, b) * s + t` becomes `layer(x, w * s, b * s + t)`.
fn fold_into_layer(b: &mut Builder, root: OpId) -> Rewritten {
    /// A shift of this size leaves no fraction, which is how some programs round.
    const MAX_BIAS: f32 = (1 << 22) as f32;
    let result = b.result(root);
    let product = Affine::input_of(b, result)?;
    let mut layer = Layer::of(b, product)?;
    require(b.has_one_use(product), "the layer's result is used elsewhere")?;
    let affine = Affine::of(b, result)?;
    let mut bias = layer.bias_values(b)?;
    match layer.op.activation() {
        Activation::None => layer.set_activation(affine.activation),
        activation => require(commutes(activation, &affine), "an activation comes before the scale or shift")?,
    }
    if let Some(scale) = &affine.scale {
        let factors = per_channel(b, scale, product)?;
        let weights = layer.own_weights(b)?.scaled(layer.output_axis(), &factors);
        layer.weights = b.constant(weights);
        bias.iter_mut().zip(factors).for_each(|(bias, factor)| *bias *= factor);
    }
    if let Some(shift) = &affine.shift {
        require(magnitude(shift) < MAX_BIAS, "the shift is so large that regrouping would lose digits")?;
        bias.iter_mut().zip(per_channel(b, shift, product)?).for_each(|(bias, shift)| *bias += shift);
    }
    if layer.bias.is_some() || affine.shift.is_some() {
        layer.bias = Some(b.constant(Tensor::vector(bias)));
    }
    Ok(vec![layer.emit(b)?])
}

/// Whether `affine` may as well come before the activation.
fn commutes(activation: Activation, affine: &Affine) -> bool {
    let is_positive = |scale: &Tensor| scale.as_slice::<f32>().iter().all(|&factor| factor > 0.0);
    (activation, affine.activation) == (Activation::Relu, Activation::None)
        && affine.shift.is_none()
        && affine.scale.as_ref().is_some_and(is_positive)
}

/// `layer(x * s + t, w, b)` becomes `layer(x, w * s, b + layer(t, w))`.
fn fold_into_next_layer(b: &mut Builder, root: OpId) -> Rewritten {
    let mut layer = Layer::of(b, b.result(root))?;
    let x = Affine::input_of(b, layer.input)?;
    matched(b.has_one_use(layer.input))?;
    let affine = Affine::of(b, layer.input)?;
    require(affine.activation == Activation::None, "an activation comes before the layer")?;
    let weights = layer.own_weights(b)?;
    let last = weights.shape().len() - 1;
    let along_weights = |b: &Builder, constant: &Tensor| by_input_channel(b, &layer, per_channel(b, constant, x)?);
    let factors = affine.scale.as_ref().map(|scale| along_weights(b, scale)).transpose()?;
    if let Some(shift) = &affine.shift {
        let bias = shifted_bias(b, &layer, &along_weights(b, shift)?)?;
        layer.bias = Some(b.constant(Tensor::vector(bias)));
    }
    if let Some(factors) = factors {
        layer.weights = b.constant(weights.scaled(last, &factors));
    }
    layer.input = x;
    Ok(vec![layer.emit(b)?])
}

/// `x * s + t` in front of a layer becomes `(x + t / s) * s`. The layer can take the scale even where it cannot take the
/// shift, as when pixels are scaled for a padded convolution.
fn scale_past_shift(b: &mut Builder, root: OpId) -> Rewritten {
    let result = b.result(root);
    let scaled = Affine::input_of(b, result)?;
    let next = only_user(b, result).and_then(|user| b.results(user).first().copied()).ok_or(NoMatch)?;
    let layer = Layer::of(b, next)?;
    matched(layer.input == result && b.has_one_use(scaled) && layer.own_weights(b).is_ok())?;
    let (input, scale, shift) = match Affine::of(b, scaled)?.then(&Affine::of(b, result)?)? {
        Affine { input, scale: Some(scale), shift: Some(shift), activation: Activation::None } => (input, scale, shift),
        _ => return Err(NoMatch),
    };
    // Scales by channel would skew the weights' ranges, which quantization pays for.
    let &[factor] = scale.as_slice::<f32>() else { return Err(NoMatch) };
    let shift = shift.map(|shift: f32| shift / factor);
    matched(factor.abs() != 1.0 && factor != 0.0 && magnitude(&shift) <= MAX_MOVED_SHIFT)?;
    matched(same_dims(b, input, result) && b.dim(input, -1)?.is_known())?;
    let shift = b.constant(shift);
    let shifted = b.add(input, shift)?;
    Ok(vec![b.mul(shifted, f64::from(factor))?])
}

/// Spreads one number for each input channel along the last axis of the weights.
fn by_input_channel(graph: &Graph, layer: &Layer, numbers: Vec<f32>) -> Match<Vec<f32>> {
    let size = dims(graph, layer.weights)?.last().and_then(|dim| dim.size()).ok_or(NoMatch)?;
    matched(!numbers.is_empty())?;
    if matches!(layer.op, CoreOp::DepthwiseConv { .. }) {
        return Ok(numbers.iter().flat_map(|&number| std::iter::repeat_n(number, size / numbers.len())).collect());
    }
    let first = numbers.get(..size).filter(|_| size > 0).ok_or(NoMatch)?;
    require(numbers.chunks(size).all(|group| group == first), "the groups of channels differ in their constants")?;
    Ok(first.to_vec())
}

/// The bias that makes up for leaving `shifts` out of the input.
fn shifted_bias(graph: &Graph, layer: &Layer, shifts: &[f32]) -> Match<Vec<f32>> {
    let window = dims(graph, layer.weights)?;
    let reads_padding = match layer.op {
        CoreOp::Conv { padding, .. } | CoreOp::DepthwiseConv { padding, .. } => {
            padding == Padding::Same && !window[1..window.len() - 1].iter().all(|dim| dim.is(1))
        }
        CoreOp::TransposeConv { .. } => true,
        _ => false,
    };
    require(!reads_padding, "the padding would have to be shifted too")?;
    let weights =
        small_constant(graph, layer.weights).map_err(|_| Declined("large weights are not read to fold a shift"))?;
    let mut bias: Vec<f64> = layer.bias_values(graph)?.into_iter().map(f64::from).collect();
    matched(!weights.is_empty())?;
    let (channels, mut magnitudes) = (bias.len(), vec![0.0; bias.len()]);
    for (index, (&weight, &shift)) in weights.as_slice::<f32>().iter().zip(shifts.iter().cycle()).enumerate() {
        let channel = if layer.output_axis() == 0 { index / (weights.len() / channels) } else { index % channels };
        bias[channel] += f64::from(weight) * f64::from(shift);
        magnitudes[channel] += (weight * shift).abs();
    }
    let is_moderate = magnitudes.iter().chain(shifts).all(|size| size.abs() <= MAX_MOVED_SHIFT);
    require(is_moderate, "the shift is so large that regrouping would lose digits")?;
    Ok(bias.into_iter().map(|bias| bias as f32).collect())
}

/// A factor moves up through a matrix product, a transpose or a reshape, if it comes to a layer that can take it. So
/// attention's `1 / sqrt(depth)` ends in the weights of the queries.
fn scale_toward_layer(b: &mut Builder, root: OpId) -> Rewritten {
    let result = b.result(root);
    let passed = Affine::input_of(b, result)?;
    let index = operand_toward_layer(b, passed, 4).ok_or(NoMatch)?;
    let Affine { scale: Some(scale), shift: None, activation: Activation::None, .. } = Affine::of(b, result)? else {
        return Err(NoMatch);
    };
    matched(scale.len() == 1 && same_dims(b, passed, result))?;
    require_smooth_users(b, result)?;
    let (op, mut operands) = parts(b, b.producer(passed).ok_or(NoMatch)?)?;
    let scale = b.constant(scale.reshaped([]));
    operands[index] = b.mul(operands[index], scale)?;
    Ok(vec![b.emit(op, &operands)?])
}

fn operand_toward_layer(graph: &Graph, value: Value, reach: usize) -> Option<usize> {
    use CoreOp::*;
    let (op, operands) = graph.definition(value).filter(|_| graph.has_one_use(value))?;
    let linear = match op {
        MatMul { .. } => 2,
        Transpose | Reshape | ExpandDims | Squeeze { .. } => 1,
        _ => 0,
    };
    operands[..linear].iter().position(|&operand| match Layer::of(graph, operand) {
        Ok(layer) => {
            let is_open = graph.has_one_use(operand) && layer.op.activation() == Activation::None;
            is_open && layer.own_weights(graph).is_ok() && layer.bias_values(graph).is_ok()
        }
        Err(_) => reach > 0 && operand_toward_layer(graph, operand, reach - 1).is_some(),
    })
}

fn zero_bias(b: &mut Builder, root: OpId) -> Rewritten {
    let mut layer = Layer::of(b, b.result(root))?;
    matched(layer.bias.take().is_some_and(|bias| scalar(b, bias) == Some(0.0)))?;
    Ok(vec![layer.emit(b)?])
}

/// A clamp becomes the activation of the op before it.
fn fuse_activation(b: &mut Builder, root: OpId) -> Rewritten {
    let clamp = Clamp::of(b, b.result(root))?;
    let (mut op, operands) = parts(b, b.producer(clamp.input).ok_or(NoMatch)?)?;
    let activation = op.activation_mut().ok_or(NoMatch)?;
    let before = activation.as_unary().and_then(clamp_bounds).unwrap_or((f64::NEG_INFINITY, f64::INFINITY));
    *activation = clamp_named(clamp.after(before)).and_then(Activation::from_unary).ok_or(NoMatch)?;
    require(b.has_one_use(clamp.input), "the result is also used without the activation")?;
    Ok(vec![b.emit(op, &operands)?])
}
