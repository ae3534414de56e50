//! GELU, hard-swish, the logistic function, ELU and the leaky ReLUs.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use litesmith_core::Miss::{Declined, NoMatch};
use litesmith_core::{Builder, Rewrite, require};
use litesmith_ir::{Binary, CoreOp, Graph, OpId, Tensor, Unary, Value};

use super::polynomial::{Polynomial, Variables, ingredients};
use crate::affine::Affine;
use crate::view::*;

pub const REWRITES: &[Rewrite] = &[
    Rewrite::new("gated-activation", "mul add", gated_activation),
    Rewrite::new("logistic", "div", logistic),
    Rewrite::new("leaky-extreme", "maximum minimum", leaky_extreme),
    Rewrite::new("leaky-sum", "add sub", leaky_sum),
    Rewrite::new("selected-activation", "select", selected_activation),
];

/// `activation(x) = x * (outer[0] + outer[1] * gate(inner(x)))`, where `inner` lists coefficients from the constant up.
struct Gated {
    activation: Unary,
    gate: Unary,
    inner: [f64; 4],
    outer: [f64; 2],
}

const SQRT_2_OVER_PI: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;

const GATED: [Gated; 5] = [
    Gated { activation: Unary::Gelu, gate: Unary::Erf, inner: [0.0, FRAC_1_SQRT_2, 0.0, 0.0], outer: [0.5, 0.5] },
    Gated { activation: Unary::Gelu, gate: Unary::Erfc, inner: [0.0, -FRAC_1_SQRT_2, 0.0, 0.0], outer: [0.0, 0.5] },
    Gated {
        activation: Unary::GeluTanh,
        gate: Unary::Tanh,
        inner: [0.0, SQRT_2_OVER_PI, 0.0, 0.044715 * SQRT_2_OVER_PI],
        outer: [0.5, 0.5],
    },
    Gated { activation: Unary::HardSwish, gate: Unary::Relu6, inner: [3.0, 1.0, 0.0, 0.0], outer: [0.0, 1.0 / 6.0] },
    Gated { activation: Unary::HardSwish, gate: Unary::Relu0To1, inner: [0.5, 1.0 / 6.0, 0.0, 0.0], outer: [0.0, 1.0] },
];

/// Any multiple of GELU or hard-swish, however its sums and products are grouped.
fn gated_activation(b: &mut Builder, root: OpId) -> Rewritten {
    let result = b.result(root);
    matched(is_float32(b, result))?;
    let mut miss = NoMatch;
    for t in ingredients(b, &[result]).into_iter().skip(1) {
        match gated_by(b, result, t) {
            Ok((activation, x, factor)) => {
                let activated = b.unary(activation, x)?;
                let is_one = (factor - 1.0).abs() <= f64::from(f32::EPSILON);
                return Ok(vec![if is_one { activated } else { b.mul(activated, factor)? }]);
            }
            Err(NoMatch) => {}
            Err(reason) => miss = reason,
        }
    }
    Err(miss)
}

/// The activation, its input and the factor that make `result`, if `t` is the gate.
fn gated_by(graph: &Graph, result: Value, t: Value) -> Match<(Unary, Value, f64)> {
    let (op, operands) = definition(graph, t)?;
    let gate = match op {
        CoreOp::Unary { kind } => *kind,
        CoreOp::Binary { activation, .. } => activation.as_unary().ok_or(NoMatch)?,
        _ => return Err(NoMatch),
    };
    let mut miss = NoMatch;
    for form in GATED.iter().filter(|form| form.gate == gate) {
        let whole = Polynomial(form.outer.map(|coefficient| [0.0, coefficient, 0.0, 0.0]));
        for x in ingredients(graph, operands) {
            let variables = Variables { graph, x, t };
            let Some(factor) = variables.expand(result).and_then(|found| found.ratio_to(&whole)) else { continue };
            let inner = if let [only] = operands { variables.expand(*only) } else { variables.expand_unactivated(t) };
            if !inner.is_some_and(|inner| inner.is_close_to(&Polynomial([form.inner, [0.0; 4]]))) {
                miss = Declined("the constants are not those of GELU or hard-swish");
                continue;
            }
            require(same_dims(graph, x, result), "a constant changes the shape")?;
            require(graph.has_one_use(t), "the gate is used elsewhere")?;
            return Ok((form.activation, x, factor));
        }
    }
    Err(miss)
}

/// `1 / (1 + exp(-x))`. The negation that this leaves cancels, or joins a layer.
fn logistic(b: &mut Builder, root: OpId) -> Rewritten {
    let result = b.result(root);
    let [one, sum] = binary(b, result, Binary::Div)?;
    let (power, added) = with_scalar(b, sum, Binary::Add)?;
    let negated = unary(b, power, Unary::Exp)?;
    matched(scalar(b, one) == Some(1.0) && added == 1.0 && is_float32(b, result) && same_dims(b, negated, result))?;
    require(b.has_one_use(sum) && b.has_one_use(power), "the exponential is used elsewhere")?;
    let x = b.neg(negated)?;
    Ok(vec![b.logistic(x)?])
}

fn pure_scale(affine: Affine) -> Match<(Value, Tensor)> {
    matched(affine.shift.is_none() && affine.activation.as_unary().is_none())?;
    Ok((affine.input, affine.scale.ok_or(NoMatch)?))
}

/// The constant by which `product` is a multiple of `x`.
fn slope_of(graph: &Graph, product: Value, x: Value) -> Match<Tensor> {
    matched(Affine::input_of(graph, product)? == x)?;
    Ok(pure_scale(Affine::of(graph, product)?)?.1)
}

fn emit_leaky(b: &mut Builder, root: OpId, x: Value, slope: Tensor) -> Rewritten {
    require(same_dims(b, x, b.result(root)), "the slope changes the shape")?;
    Ok(vec![match *slope.as_slice::<f32>() {
        [alpha] => b.emit(CoreOp::LeakyRelu { alpha }, &[x])?,
        _ => {
            let slope = b.constant(slope);
            b.binary(Binary::Prelu, x, slope)?
        }
    }])
}

/// `max(x, a * x)` for slopes up to 1, and `min(x, a * x)` for slopes from 1 on.
fn leaky_extreme(b: &mut Builder, root: OpId) -> Rewritten {
    let (kind, pair, _) = any_binary(b, b.result(root))?;
    let (x, slope) = either_way(pair, |x, product| Ok((x, slope_of(b, product, x)?)))?;
    let keeps_positive = |&slope: &f32| if kind == Binary::Maximum { slope <= 1.0 } else { slope >= 1.0 };
    require(slope.as_slice().iter().all(keeps_positive), "this slope applies to the positive side")?;
    emit_leaky(b, root, x, slope)
}

/// `relu(x) + a * min(x, 0)` and `relu(x) - a * relu(-x)`.
fn leaky_sum(b: &mut Builder, root: OpId) -> Rewritten {
    let (kind, ..) = any_binary(b, b.result(root))?;
    let pattern = |positive, negative| {
        let x = unary(b, positive, Unary::Relu)?;
        let (clamped, slope) = pure_scale(Affine::of(b, negative)?)?;
        let Clamp { input, low, high } = Clamp::of(b, clamped)?;
        let is_mirrored = (low, high) == (0.0, f64::INFINITY) && slope_of(b, input, x)? == Tensor::scalar(-1f32);
        matched(is_mirrored || (input, low, high) == (x, f64::NEG_INFINITY, 0.0))?;
        Ok((x, if is_mirrored == (kind == Binary::Sub) { slope } else { slope.map(|slope: f32| -slope) }))
    };
    let [left, right] = binary(b, b.result(root), kind)?;
    let (x, slope) = if kind == Binary::Add { either_way([left, right], pattern) } else { pattern(left, right) }?;
    emit_leaky(b, root, x, slope)
}

/// `x` where it is positive, and elsewhere `a * x` or `exp(x) - 1`.
fn selected_activation(b: &mut Builder, root: OpId) -> Rewritten {
    let [condition, yes, no] = operands(b, root)?;
    let (kind, [x, zero], _) = any_binary(b, condition)?;
    let negative = match kind {
        Binary::Greater | Binary::GreaterEqual if yes == x => no,
        Binary::Less | Binary::LessEqual if no == x => yes,
        _ => return Err(NoMatch),
    };
    matched(is_float32(b, x) && scalar(b, zero) == Some(0.0))?;
    if let Ok(slope) = slope_of(b, negative, x) {
        return emit_leaky(b, root, x, slope);
    }
    let Affine { input, scale: None, shift: Some(shift), .. } = Affine::of(b, negative)? else { return Err(NoMatch) };
    let is_plain = definition(b, negative)?.0.activation().as_unary().is_none() && same_dims(b, x, b.result(root));
    matched(is_plain && unary(b, input, Unary::Exp)? == x && shift.as_slice::<f32>() == [-1.0])?;
    Ok(vec![b.unary(Unary::Elu, x)?])
}
