//! The fused steps of optimizers. Each takes its variables, then its parameters and the gradient.

use litesmith_core::{Builder, Item, Lowering, Regions, Rule, SourceOp};
use litesmith_ir::{Result, Value, error};

use super::variables::{read, reference_results, write};
use crate::lower::lists::replace_rows;

pub(super) const RULES: &[Rule] = &[
    Rule::structural("ResourceApplyGradientDescent ApplyGradientDescent", |cx, op| {
        step(cx, op, |b, [weights], [rate, gradient]| Ok([descend(b, weights, rate, gradient)?]))
    }),
    Rule::structural("ResourceApplyMomentum ApplyMomentum ResourceSparseApplyMomentum SparseApplyMomentum", momentum),
    Rule::structural("ResourceApplyKerasMomentum ResourceSparseApplyKerasMomentum", keras_momentum),
    Rule::structural("ResourceApplyAdagrad ApplyAdagrad ResourceSparseApplyAdagrad SparseApplyAdagrad", |cx, op| {
        step(cx, op, |b, variables, [rate, gradient]| adagrad(b, op, variables, [rate, gradient], None))
    }),
    Rule::structural(
        "ResourceApplyAdagradV2 ApplyAdagradV2 ResourceSparseApplyAdagradV2 SparseApplyAdagradV2",
        |cx, op| {
            step(cx, op, |b, variables, [rate, epsilon, gradient]| {
                adagrad(b, op, variables, [rate, gradient], Some(epsilon))
            })
        },
    ),
    Rule::structural("ResourceApplyAdadelta ApplyAdadelta ResourceSparseApplyAdadelta SparseApplyAdadelta", adadelta),
    Rule::structural("ResourceApplyRMSProp ApplyRMSProp ResourceSparseApplyRMSProp SparseApplyRMSProp", |cx, op| {
        step(cx, op, |b, [weights, squares, velocity], [rate, decay, momentum, epsilon, gradient]| {
            let squares = average_square(b, squares, gradient, decay)?;
            let [weights, velocity] = rms_prop(b, [weights, velocity], squares, [rate, momentum, epsilon, gradient])?;
            Ok([weights, squares, velocity])
        })
    }),
    Rule::structural(
        "ResourceApplyCenteredRMSProp ApplyCenteredRMSProp ResourceSparseApplyCenteredRMSProp SparseApplyCenteredRMSProp",
        |cx, op| {
            step(cx, op, |b, [weights, mean, squares, velocity], [rate, decay, momentum, epsilon, gradient]| {
                let (mean, squares) =
                    (average(b, mean, gradient, decay)?, average_square(b, squares, gradient, decay)?);
                let variance = descend(b, squares, mean, mean)?;
                let [weights, velocity] =
                    rms_prop(b, [weights, velocity], variance, [rate, momentum, epsilon, gradient])?;
                Ok([weights, mean, squares, velocity])
            })
        },
    ),
    Rule::structural("ResourceApplyAdam ApplyAdam", |cx, op| {
        step(cx, op, |b, [weights, mean, squares], [power1, power2, rate, beta1, beta2, epsilon, gradient]| {
            let (mean, squares) = (average(b, mean, gradient, beta1)?, average_square(b, squares, gradient, beta2)?);
            let direction = if op.get_or("use_nesterov", false)? { average(b, mean, gradient, beta1)? } else { mean };
            Ok([adam(b, [weights, direction, squares], [power1, power2, rate, epsilon])?, mean, squares])
        })
    }),
    Rule::structural("ResourceApplyAdamWithAmsgrad", |cx, op| {
        step(cx, op, |b, [weights, mean, squares, peak], [power1, power2, rate, beta1, beta2, epsilon, gradient]| {
            let (mean, squares) = (average(b, mean, gradient, beta1)?, average_square(b, squares, gradient, beta2)?);
            let peak = b.maximum(peak, squares)?;
            Ok([adam(b, [weights, mean, peak], [power1, power2, rate, epsilon])?, mean, squares, peak])
        })
    }),
    Rule::structural("ResourceApplyAdaMax ApplyAdaMax", ada_max),
];

/// Reads `V` variables, and writes back what `change` makes of them and of the `P` operands that follow.
fn step<const V: usize, const P: usize>(
    cx: &mut Lowering,
    op: &SourceOp,
    change: impl Fn(&mut Builder, [Value; V], [Value; P]) -> Result<[Value; V]>,
) -> Result<Vec<Item>> {
    let miscounted = || error!("this op does not take {} operands", op.items.len());
    let change = |b: &mut Builder, old: &[Value], parameters: &[Value]| {
        let (old, parameters) = old.try_into().ok().zip(parameters.try_into().ok()).ok_or_else(miscounted)?;
        change(b, old, parameters).map(Vec::from)
    };
    let (variables, parameters) = op.items.split_at_checked(V).ok_or_else(miscounted)?;
    let parameters = Item::tensors(parameters)?;
    let old = variables.iter().map(|variable| read(cx, variable)).collect::<Result<Vec<_>>>()?;
    let new = match op.name.contains("Sparse") {
        true => row_by_row(cx, &old, parameters, &change)?,
        false => change(cx, &old, &parameters)?,
    };
    variables.iter().zip(new).try_for_each(|(variable, value)| write(cx, variable, value))?;
    Ok(reference_results(op))
}

type Change<'a> = &'a dyn Fn(&mut Builder, &[Value], &[Value]) -> Result<Vec<Value>>;

/// A sparse step has the numbers of some rows after their gradients. A row may come twice, so each takes its turn.
fn row_by_row(b: &mut Builder, old: &[Value], mut parameters: Vec<Value>, change: Change) -> Result<Vec<Value>> {
    let gradient = parameters.iter().skip(1).position(|&parameter| b.dtype(parameter).is_integer());
    let gradient = gradient.ok_or_else(|| error!("this op lacks the indices of its gradient"))?;
    let (gradients, rows) = (parameters[gradient], parameters.remove(gradient + 1));
    let [count] = b.dims_array(rows)?;
    let count = b.dim_value(&count)?;
    b.for_loop(count, old, |b, turn, variables| {
        let row = b.gather(rows, turn, 0)?;
        parameters[gradient] = b.gather(gradients, turn, 0)?;
        let old = variables.iter().map(|&variable| b.gather(variable, row, 0)).collect::<Result<Vec<_>>>()?;
        let new = change(b, &old, &parameters)?;
        let put_back = |(&variable, new): (&Value, Value)| {
            let new = b.expand_dims(new, 0)?;
            replace_rows(b, variable, new, row)
        };
        variables.iter().zip(new).map(put_back).collect()
    })
}

/// `x - rate * direction`.
fn descend(b: &mut Builder, x: Value, rate: Value, direction: Value) -> Result<Value> {
    let change = b.mul(direction, rate)?;
    b.sub(x, change)
}

/// `x * factor + addend`.
fn scale_and_add(b: &mut Builder, x: Value, factor: Value, addend: Value) -> Result<Value> {
    let scaled = b.mul(x, factor)?;
    b.add(scaled, addend)
}

/// A moving average that keeps the share `decay` of its old value.
fn average(b: &mut Builder, old: Value, new: Value, decay: Value) -> Result<Value> {
    let (difference, share) = (b.sub(new, old)?, b.sub(1.0, decay)?);
    scale_and_add(b, difference, share, old)
}

fn average_square(b: &mut Builder, old: Value, new: Value, decay: Value) -> Result<Value> {
    let square = b.square(new)?;
    average(b, old, square, decay)
}

/// `x / (sqrt(squares) + epsilon)`.
fn normalize(b: &mut Builder, x: Value, squares: Value, epsilon: Option<Value>) -> Result<Value> {
    let root = b.sqrt(squares)?;
    let divisor = epsilon.map_or(Ok(root), |epsilon| b.add(root, epsilon))?;
    b.div(x, divisor)
}

fn momentum(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    step(cx, op, |b, [weights, sum], [rate, gradient, momentum]| {
        let sum = scale_and_add(b, sum, momentum, gradient)?;
        let direction =
            if op.get_or("use_nesterov", false)? { scale_and_add(b, sum, momentum, gradient)? } else { sum };
        Ok([descend(b, weights, rate, direction)?, sum])
    })
}

fn keras_momentum(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    step(cx, op, |b, [weights, velocity], [rate, gradient, momentum]| {
        let advance = |b: &mut Builder, velocity| {
            let kept = b.mul(velocity, momentum)?;
            descend(b, kept, rate, gradient)
        };
        let velocity = advance(b, velocity)?;
        let change = if op.get_or("use_nesterov", false)? { advance(b, velocity)? } else { velocity };
        Ok([b.add(weights, change)?, velocity])
    })
}

fn adagrad(
    b: &mut Builder,
    op: &SourceOp,
    [weights, squares]: [Value; 2],
    [rate, gradient]: [Value; 2],
    epsilon: Option<Value>,
) -> Result<[Value; 2]> {
    let squares =
        if op.get_or("update_slots", true)? { scale_and_add(b, gradient, gradient, squares)? } else { squares };
    let direction = normalize(b, gradient, squares, epsilon)?;
    Ok([descend(b, weights, rate, direction)?, squares])
}

fn adadelta(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    step(cx, op, |b, [weights, squares, steps], [rate, decay, epsilon, gradient]| {
        let squares = average_square(b, squares, gradient, decay)?;
        let (past, present) = (b.add(steps, epsilon)?, b.add(squares, epsilon)?);
        let size = b.sqrt(past)?;
        let size = normalize(b, size, present, None)?;
        let direction = b.mul(size, gradient)?;
        Ok([descend(b, weights, rate, direction)?, squares, average_square(b, steps, direction, decay)?])
    })
}

fn rms_prop(
    b: &mut Builder,
    [weights, velocity]: [Value; 2],
    spread: Value,
    [rate, momentum, epsilon, gradient]: [Value; 4],
) -> Result<[Value; 2]> {
    let (push, spread) = (b.mul(gradient, rate)?, b.add(spread, epsilon)?);
    let push = normalize(b, push, spread, None)?;
    let velocity = scale_and_add(b, velocity, momentum, push)?;
    Ok([b.sub(weights, velocity)?, velocity])
}

fn adam(
    b: &mut Builder,
    [weights, direction, squares]: [Value; 3],
    [power1, power2, rate, epsilon]: [Value; 4],
) -> Result<Value> {
    let (bias1, bias2) = (b.sub(1.0, power1)?, b.sub(1.0, power2)?);
    let root = b.sqrt(bias2)?;
    let rate = b.mul(rate, root)?;
    let (rate, direction) = (b.div(rate, bias1)?, normalize(b, direction, squares, Some(epsilon))?);
    descend(b, weights, rate, direction)
}

fn ada_max(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    step(cx, op, |b, [weights, mean, peak], [power1, rate, beta1, beta2, epsilon, gradient]| {
        let (decayed, size) = (b.mul(peak, beta2)?, b.abs(gradient)?);
        let (mean, peak) = (average(b, mean, gradient, beta1)?, b.maximum(decayed, size)?);
        let (bias, divisor) = (b.sub(1.0, power1)?, b.add(peak, epsilon)?);
        let (rate, direction) = (b.div(rate, bias)?, b.div(mean, divisor)?);
        Ok([descend(b, weights, rate, direction)?, mean, peak])
    })
}
