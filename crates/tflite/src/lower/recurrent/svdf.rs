//! SVDF: each filter remembers its last responses, and weighs them over time.

use litesmith_ir::{DType, Dim, Result, ensure};
use litesmith_library::Expr;

use super::fixed_point::{Stored, integer_product, quantized, rescaled, saturated};
use super::{Layer, Outcome, real};

const FEATURE_WEIGHTS: usize = 1;
const TIME_WEIGHTS: usize = 2;
const BIAS: usize = 3;
const STATE: usize = 4;

pub(super) fn svdf<'a>(layer: &Layer<'_, 'a>) -> Result<Outcome<'a>> {
    let (x, features, times) = (layer.input(0)?, layer.input(FEATURE_WEIGHTS)?, layer.input(TIME_WEIGHTS)?);
    let (state, bias) = (layer.input(STATE)?, layer.optional(BIAS));
    if x.dtype() == DType::F32 {
        let (sums, state) = remember(layer, layer.product(x, features)?, state, real(times))?;
        return Ok((vec![layer.activated(bias.map_or(sums, |bias| sums + bias))?], vec![state]));
    }
    ensure!(state.dtype() == DType::I16, "an integer SVDF can be run with a 16-bit state alone");
    let (output, state_type) = (&layer.call.result(0)?.element, state.query(|b, it| Ok(b.ty(it).element.clone()))?);
    let [x, features, times, state] = [Stored::of(x)?, Stored::of(features)?, Stored::of(times)?, Stored::of(state)?];
    let responses = rescaled(integer_product(x.centred(), features.values), x.scale * features.scale / state.scale);
    let (mut sums, remembered) = remember(layer, saturated(responses, DType::I16), state.values, times.values)?;
    if let Some(bias) = bias {
        sums = sums + Stored::of(bias)?.values;
    }
    let (scale, zero_point) = Stored::parameters(output)?;
    let result = rescaled(sums, state.scale * times.scale / scale) + zero_point;
    Ok((vec![quantized(result, output)?], vec![quantized(remembered, &state_type)?]))
}

/// Pushes the responses into the state. Gives each unit's weighted sum, and the new state.
fn remember<'a>(layer: &Layer, responses: Expr<'a>, state: Expr<'a>, times: Expr<'a>) -> Result<(Expr<'a>, Expr<'a>)> {
    let ([batch, filters], [_, memory]) = (responses.dims_array()?, times.dims_array()?);
    let rank = Dim::from(layer.call.count("rank")?);
    let state = state.reshape(&[batch.clone(), filters.clone(), memory.clone()]);
    let state = state.narrow(-1, 1i64, memory - Dim::Known(1)).concat(&[responses.expand(-1)], -1);
    Ok(((state * times).sum(-1).reshape(&[batch, filters.floor_div(&rank), rank]).sum(-1), state))
}
