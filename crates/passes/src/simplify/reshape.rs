//! Chains of reshapes and transposes.

use litesmith_core::Miss::NoMatch;
use litesmith_core::{Builder, Rewrite};
use litesmith_ir::{CoreOp, Dim, Graph, OpId, Value};

use crate::edit::{StaticReshape, extra_unit_axes, move_like, reshape_like, reshape_to};
use crate::permutation::{invert, moves_nothing, permute, reshape_first, transpose};
use crate::view::*;

pub const REWRITES: &[Rewrite] = &[
    Rewrite::new("static-reshape", "reshape expand_dims squeeze", static_reshape).on_quantized(),
    Rewrite::new("merge-reshapes", "reshape", merge_reshapes).on_quantized(),
    Rewrite::new("unit-axes", "reshape", unit_axes).on_quantized(),
    Rewrite::new("merge-transposes", "transpose", merge_transposes).on_quantized(),
    Rewrite::new("transposes-across-reshape", "transpose", transposes_across_reshape).on_quantized(),
    Rewrite::new("reshapes-across-transpose", "reshape", reshapes_across_transpose).on_quantized(),
    Rewrite::new("reshape-last", "unary leaky_relu cast binary", reshape_last),
];

/// How many ops a pattern looks along a chain.
const REACH: usize = 6;

/// A chain of reshapes becomes one op that needs no shape at run time, or none.
fn static_reshape(b: &mut Builder, root: OpId) -> Rewritten {
    let result = b.result(root);
    let operand = reshaped(b, result)?;
    let chain: Vec<Value> = std::iter::successors(Some(operand), |&x| reshaped(b, x).ok()).take(REACH).collect();
    let to = dims(b, result)?;
    let plan = |&x: &Value| Some((x, StaticReshape::between(dims(b, x).ok()?, to)?));
    let plans: Vec<_> = chain.iter().filter_map(plan).collect();
    let (x, plan) = plans.iter().find(|(_, plan)| *plan == StaticReshape::Nothing).or(plans.last()).ok_or(NoMatch)?;
    let is_so_already = match (plan, definition(b, result)?) {
        (StaticReshape::To(sizes), (CoreOp::Reshape, &[_, shape])) => integers(b, shape).is_ok_and(|own| own == *sizes),
        (StaticReshape::Squeeze(_), (CoreOp::Squeeze { .. }, _)) => true,
        (StaticReshape::Expand(_), (CoreOp::ExpandDims, _)) => true,
        _ => false,
    };
    matched(*x != operand || !is_so_already)?;
    Ok(vec![reshape_like(b, *x, result)?])
}

fn merge_reshapes(b: &mut Builder, root: OpId) -> Rewritten {
    let result = b.result(root);
    let x = reshaped(b, reshaped(b, result)?)?;
    Ok(vec![move_like(b, x, result)?])
}

/// Adding two axes of size 1 one by one takes fewer ops than computing a shape with several open sizes.
fn unit_axes(b: &mut Builder, root: OpId) -> Rewritten {
    let result = b.result(root);
    let x = reshaped(b, result)?;
    let added = extra_unit_axes(dims(b, result)?, dims(b, x)?).ok_or(NoMatch)?;
    matched(added.len() == 2 && b.as_constant(b.operands(root)[1]).is_none())?;
    Ok(vec![added.into_iter().try_fold(x, |x, axis| StaticReshape::Expand(axis).emit(b, x))?])
}

/// Two transposes are one, and one that leaves every element in its place is a reshape at most.
fn merge_transposes(b: &mut Builder, root: OpId) -> Rewritten {
    let result = b.result(root);
    let (x, permutation) = transposed(b, result)?;
    if transposed(b, x).is_ok() {
        return Ok(vec![transpose(b, x, &permutation)?]);
    }
    matched(moves_nothing(dims(b, x)?, &permutation))?;
    Ok(vec![reshape_like(b, x, result)?])
}

/// Transpose, reshape, transpose: one of the transposes passes the reshape, and joins the other.
fn transposes_across_reshape(b: &mut Builder, root: OpId) -> Rewritten {
    let result = b.result(root);
    let (after, second) = transposed(b, result)?;
    let before = reshaped(b, after)?;
    let (x, first) = transposed(b, before)?;
    matched(b.has_one_use(after))?;
    if let Some((between, passed)) = reshape_first(dims(b, x)?, &first, dims(b, after)?) {
        let x = reshape_to(b, x, &between)?;
        return Ok(vec![transpose(b, x, &permute(&passed, &second))?]);
    }
    // Seen from the result, the inverse of the second transpose comes before a reshape.
    let (_, passed) = reshape_first(dims(b, result)?, &invert(&second), dims(b, before)?).ok_or(NoMatch)?;
    let x = transpose(b, before, &invert(&passed))?;
    Ok(vec![reshape_like(b, x, result)?])
}

/// Reshape, transpose, reshape: one of the reshapes passes the transpose, and joins the other.
fn reshapes_across_transpose(b: &mut Builder, root: OpId) -> Rewritten {
    let result = b.result(root);
    let after = reshaped(b, result)?;
    let (before, permutation) = transposed(b, after)?;
    let x = reshaped(b, before)?;
    matched(b.has_one_use(after))?;
    // A transpose of more axes would be slower, and may be more than a runtime takes.
    let most = permutation.len().max(4);
    let passed = reshape_first(dims(b, before)?, &permutation, dims(b, result)?);
    if let Some((between, passed)) = passed.filter(|(between, _)| between.len() <= most) {
        let x = reshape_to(b, x, &between)?;
        return Ok(vec![transpose(b, x, &passed)?]);
    }
    let (_, passed) = reshape_first(dims(b, after)?, &invert(&permutation), dims(b, x)?).ok_or(NoMatch)?;
    matched(passed.len() <= most)?;
    let x = transpose(b, x, &invert(&passed))?;
    Ok(vec![reshape_like(b, x, result)?])
}

/// An elementwise op goes in front of a reshape, where it meets a layer to join or the reshape meets another.
fn reshape_last(b: &mut Builder, root: OpId) -> Rewritten {
    let (op, mut operands) = parts(b, root)?;
    let result = b.result(root);
    let is_passed = |&value: &Value| reshaped(b, value).is_ok() && b.has_one_use(value) && same_dims(b, value, result);
    let passed = operands.iter().copied().find(is_passed).ok_or(NoMatch)?;
    let x = reshaped(b, passed)?;
    let is_twin = |value: Value| is_passed(&value) && reshaped(b, value).is_ok_and(|own| same_dims(b, own, x));
    let twins: Vec<bool> = operands.iter().map(|&value| is_twin(value)).collect();
    matched(twins == [true, true] || is_layer(b, x) || leads_to_reshape(b, result))?;
    for (operand, is_twin) in operands.iter_mut().zip(twins) {
        *operand = if is_twin { reshaped(b, *operand)? } else { as_before_reshape(b, *operand, x, passed)? };
    }
    let computed = b.emit(op, &operands)?;
    Ok(vec![move_like(b, computed, passed)?])
}

fn is_layer(graph: &Graph, value: Value) -> bool {
    use CoreOp::*;
    graph.has_one_use(value)
        && matches!(
            graph.definition(value),
            Some((Conv { .. } | DepthwiseConv { .. } | TransposeConv { .. } | Dense { .. }, _))
        )
}

fn leads_to_reshape(graph: &Graph, mut value: Value) -> bool {
    use CoreOp::*;
    for _ in 0..REACH {
        let Some(user) = only_user(graph, value) else { return false };
        let has_constant = graph.operands(user).iter().any(|&operand| graph.as_constant(operand).is_some());
        match graph.core_op(user) {
            Some(Reshape | ExpandDims | Squeeze { .. }) => return graph.operands(user)[0] == value,
            Some(Unary { .. } | LeakyRelu { .. } | Cast { .. }) => value = graph.result(user),
            Some(Binary { .. }) if has_constant => value = graph.result(user),
            _ => return false,
        }
    }
    false
}

/// What broadcasts against `before` as `operand` does against `after`, which is `before` reshaped.
fn as_before_reshape(b: &mut Builder, operand: Value, before: Value, after: Value) -> Match<Value> {
    const MAX_SPREAD: usize = 256;
    if rank(b, operand)? == 0 {
        return Ok(operand);
    }
    let constant = b.plain_constant(operand).ok_or(NoMatch)?.clone();
    let varying: Vec<usize> = constant.shape().iter().copied().skip_while(|&size| size == 1).collect();
    let (before, after) = (dims(b, before)?, dims(b, after)?);
    // The constant repeats with some period. Find trailing axes that span one on both sides of the reshape.
    let tail =
        |dims: &[Dim], length: usize| dims[dims.len() - length..].iter().map(Dim::size).collect::<Option<Vec<_>>>();
    let count = |shape: &[usize]| litesmith_tensor::element_count(shape);
    let (spread, shape) = (varying.len()..=after.len())
        .map_while(|length| tail(after, length))
        .find_map(|spread| {
            let mut tails = (0..=before.len()).map_while(|length| tail(before, length));
            tails.find(|shape| count(shape) == count(&spread)).map(|shape| (spread, shape))
        })
        .ok_or(NoMatch)?;
    if count(&shape) == Some(constant.len()) {
        return Ok(b.constant(constant.reshaped(shape)));
    }
    matched(count(&shape).is_some_and(|count| count <= MAX_SPREAD))?;
    let values = small_constant(b, operand)?.reshaped(varying).broadcast_to(&spread);
    Ok(b.constant(values.reshaped(shape)))
}
