//! Matrix products: those with constant weights become dense layers, and lose the reshapes around them.

use litesmith_core::Miss::{Declined, NoMatch};
use litesmith_core::{Builder, Rewrite, require};
use litesmith_ir::{Activation, CoreOp, Dim, Element, Granularity, Graph, OpId, Quantization, Value};

use super::layer::Layer;
use crate::edit::{move_like, reshape_to};
use crate::permutation::{invert, transpose};
use crate::view::*;

pub const REWRITES: &[Rewrite] = &[
    Rewrite::new("transposed-operand", "matmul", transposed_operand),
    Rewrite::new("matmul-to-dense", "matmul", matmul_to_dense),
    Rewrite::new("reshapes-around-dense", "reshape expand_dims squeeze", reshapes_around_dense),
    Rewrite::new("transpose-into-weights", "dense", transpose_into_weights),
];

fn swap_last_two(rank: usize) -> Vec<usize> {
    (0..rank.saturating_sub(2)).chain((rank.saturating_sub(2)..rank).rev()).collect()
}

/// A transpose of the last two axes becomes the product's own option. XNNPACK has that option for the right operand
/// alone, so on the left it is only ever cleared.
fn transposed_operand(b: &mut Builder, root: OpId) -> Rewritten {
    let (CoreOp::MatMul { transpose_a, transpose_b }, mut operands) = parts(b, root)? else { return Err(NoMatch) };
    let mut flags = [transpose_a, transpose_b];
    for index in usize::from(!transpose_a)..2 {
        if let Ok((x, permutation)) = transposed(b, operands[index])
            && permutation == swap_last_two(permutation.len())
        {
            (operands[index], flags[index]) = (x, !flags[index]);
            return Ok(vec![b.emit(CoreOp::MatMul { transpose_a: flags[0], transpose_b: flags[1] }, &operands)?]);
        }
    }
    Err(NoMatch)
}

fn matmul_to_dense(b: &mut Builder, root: OpId) -> Rewritten {
    let (CoreOp::MatMul { transpose_a, transpose_b }, operands) = parts(b, root)? else { return Err(NoMatch) };
    let (x, weights) = (operands[0], operands[1]);
    let stored = stored_weights(b, weights)?;
    let shape = b.known_shape(stored)?;
    let (batch, matrix) = shape.split_last_chunk::<2>().ok_or(NoMatch)?;
    matched(is_float32(b, x) && !matrix.contains(&0))?;
    require(batch.iter().all(|&size| size == 1) && shape.len() <= rank(b, x)?, "the weights have a batch")?;
    let is_alone = |value| is_used_alike(b, value, root) || matrix[0] * matrix[1] <= SMALL;
    require(transpose_b || is_alone(weights), "the weights are shared, and would be stored twice")?;

    let constant = b.as_constant(stored).ok_or(NoMatch)?.reshaped(*matrix);
    let constant = if transpose_b { constant } else { constant.permuted(&[1, 0]) };
    let weights = if transpose_b && batch.is_empty() {
        weights
    } else {
        require(!has_scales_by_axis(b, stored) || batch.is_empty(), "the weights have scales by axis and a batch")?;
        let moved = b.constant_as(constant, transposed_element(b, stored)?);
        if stored == weights { moved } else { convert_like(b, moved, weights)? }
    };
    let x = if transpose_a { transpose(b, x, &swap_last_two(rank(b, x)?))? } else { x };
    Ok(vec![b.emit(CoreOp::Dense { activation: Activation::None }, &[x, weights])?])
}

/// The constant that `weights` are, perhaps after being dequantized, or rounded with one range for all.
fn stored_weights(graph: &Graph, weights: Value) -> Match<Value> {
    let stored = match definition(graph, weights)? {
        (CoreOp::Dequantize, &[stored]) => stored,
        (CoreOp::FakeQuant { .. }, &[stored, low, _]) if rank(graph, low)? == 0 => stored,
        _ => weights,
    };
    matched(graph.as_constant(stored).is_some()).map(|()| stored)
}

/// The element type of a matrix once its two axes are swapped.
fn transposed_element(graph: &Graph, matrix: Value) -> Match<Element> {
    let element = &graph.ty(matrix).element;
    match element.quantization().map(|quantization| (quantization, quantization.granularity)) {
        Some((own, Granularity::Axis(axis))) => {
            require(axis == 1, "the weights have a scale for each input channel")?;
            Ok(Quantization { granularity: Granularity::Axis(0), ..own.clone() }.into())
        }
        Some((_, Granularity::Blocks(_))) => Err(Declined("the weights are quantized in blocks")),
        _ => Ok(element.clone()),
    }
}

/// Applies to `stored` the op that made `weights` of another constant.
fn convert_like(b: &mut Builder, stored: Value, weights: Value) -> Match<Value> {
    let (op, mut operands) = parts(b, b.producer(weights).ok_or(NoMatch)?)?;
    operands[0] = stored;
    Ok(b.emit(op, &operands)?)
}

/// Whether the weights serve only as the right operand of products that will all want them transposed.
fn is_used_alike(graph: &Graph, weights: Value, root: OpId) -> bool {
    const LOOKED_AT: usize = 32;
    graph.uses(weights).iter().take(LOOKED_AT).all(|used| {
        used.op == root
            || (used.index == 1 && matches!(graph.core_op(used.op), Some(CoreOp::MatMul { transpose_b: false, .. })))
    })
}

/// A dense layer takes any rank, so the reshapes on its two sides can be one, or none.
fn reshapes_around_dense(b: &mut Builder, root: OpId) -> Rewritten {
    let result = b.result(root);
    let product = reshaped(b, result)?;
    let mut layer = Layer::of(b, product)?;
    matched(matches!(layer.op, CoreOp::Dense { .. }))?;
    let (x, depth) = (reshaped(b, layer.input)?, b.dim(layer.input, -1)?);
    require(b.has_one_use(product), "the layer's result is used elsewhere")?;
    let mut to = b.dims(result)?;
    if dims(b, x)?.last() != Some(&depth) {
        let width = to.pop();
        matched(width.as_ref() == dims(b, product)?.last() && width.is_some_and(|width| !width.is(0)))?;
        to.push(depth);
        layer.input = reshape_to(b, x, &to)?;
        return Ok(vec![layer.emit(b)?]);
    }
    layer.input = x;
    let product = layer.emit(b)?;
    Ok(vec![match reshape_to(b, product, &to) {
        Err(NoMatch) if b.core_op(root) == Some(&CoreOp::Reshape) => move_like(b, product, result)?,
        reshaped => reshaped?,
    }])
}

/// Flattening a transposed picture for a dense layer is flattening it as it is, with the weights' columns reordered.
fn transpose_into_weights(b: &mut Builder, root: OpId) -> Rewritten {
    let mut layer = Layer::of(b, b.result(root))?;
    let flat = layer.input;
    let picture = reshaped(b, flat)?;
    let (x, permutation) = transposed(b, picture)?;
    let (_, batch) = dims(b, flat)?.split_last().ok_or(NoMatch)?;
    let features = dims(b, picture)?.strip_prefix(batch).ok_or(NoMatch)?;
    let features: Vec<usize> = features.iter().map(Dim::size).collect::<Option<_>>().ok_or(NoMatch)?;
    matched(permutation.iter().copied().take(batch.len()).eq(0..batch.len()))?;
    matched(b.has_one_use(flat) && b.has_one_use(picture))?;
    let weights = layer.own_weights(b)?;
    matched(litesmith_tensor::element_count(&features) == weights.shape().last().copied())?;

    let back = invert(&permutation[batch.len()..]);
    let order: Vec<usize> = std::iter::once(0).chain(back.iter().map(|axis| axis + 1)).collect();
    let unflattened = weights.reshaped([&weights.shape()[..1], &features].concat());
    layer.weights = b.constant(unflattened.permuted(&order).reshaped(weights.shape()));
    let to = dims(b, flat)?.to_vec();
    layer.input = reshape_to(b, x, &to)?;
    Ok(vec![layer.emit(b)?])
}
