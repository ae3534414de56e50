//! The LSTM with 8-bit inputs and weights and a 16-bit memory, rounding as LiteRT's kernel does.

use litesmith_ir::{DType, Result, Type, ensure};
use litesmith_library::Expr;

use super::fixed_point::{self, Stored, integer_product, quantized, rescaled, saturated, shifted_right};
use super::lstm::Gate;
use super::{Cell, Layer, Outcome, Positions};
use crate::carried;

const AT: Positions = Positions { weights: 1, state: 18, auxiliary_weights: None, norms: Some(20) };
/// Before its activation, a gate has 3 integer bits and 12 fractional ones.
const GATE_INTEGER_BITS: u32 = 3;
const GATE_SCALE: f32 = 1.0 / 4096.0;
/// After it, all 15 bits are fractional.
const FRACTION_BITS: i32 = 15;

pub(super) fn integer_lstm<'a>(layer: &Layer<'_, 'a>) -> Result<Outcome<'a>> {
    let inner: Vec<Type> = layer.call.get_or(carried::op::INTERMEDIATES, Vec::new())?;
    ensure!(inner.len() == 5, "an integer LSTM can be run only with the scales of 5 inner values");
    let (x, last, memory) = (layer.input(0)?, layer.input(AT.state)?, layer.input(AT.state + 1)?);
    let (x, state) = (Stored::of(x)?, [Stored::of(last)?, Stored::of(memory)?]);
    let memory_exponent = state[1].scale.log2().round() as i32;
    ensure!((-FRACTION_BITS..=-9).contains(&memory_exponent), "the scale of the LSTM's memory is out of range");

    let cell = IntegerLstm { layer, inner, x, last: state[0], memory_exponent };
    let (outputs, state) = layer.scan(&cell, x.centred(), None, state.map(|state| state.values), false)?;
    let like = |values, old: Expr<'a>| quantized(values, &old.query(|b, old| Ok(b.ty(old).element.clone()))?);
    Ok((
        vec![quantized(outputs, &layer.call.result(0)?.element)?],
        vec![like(state[0], last)?, like(state[1], memory)?],
    ))
}

struct IntegerLstm<'l, 'a> {
    layer: &'l Layer<'l, 'a>,
    /// The types of the four gates before their norms, and that of the output before its projection.
    inner: Vec<Type>,
    x: Stored<'a>,
    last: Stored<'a>,
    /// The memory's scale is 2 to this power.
    memory_exponent: i32,
}

impl<'a> IntegerLstm<'_, 'a> {
    fn stored(&self, index: usize) -> Result<Stored<'a>> {
        Stored::of(self.layer.input(index)?)
    }

    fn optional(&self, index: Option<usize>) -> Result<Option<Stored<'a>>> {
        index.and_then(|index| self.layer.optional(index)).map(Stored::of).transpose()
    }

    fn gate(&self, gate: Gate, x: Expr<'a>, last: Expr<'a>, memory: Expr<'a>) -> Result<Expr<'a>> {
        let (gain, bias) = (self.optional(AT.of_norm(gate))?, self.stored(AT.of_bias(gate))?.values);
        let scale = if gain.is_some() { Stored::parameters(&self.inner[gate as usize].element)?.0 } else { GATE_SCALE };
        let (weights, recurrence) = (self.stored(AT.of_input(gate))?, self.stored(AT.of_recurrence(gate))?);

        let product = integer_product(x, weights.values);
        let product = if gain.is_some() { product } else { product + bias };
        let mut sum = saturated(rescaled(product, weights.scale * self.x.scale / scale), DType::I16);
        let mut add = |term, factor| sum = saturated(sum + rescaled(term, factor), DType::I16);
        add(
            integer_product(last - self.last.zero_point, recurrence.values),
            recurrence.scale * self.last.scale / scale,
        );
        if let Some(peephole) = self.optional(AT.of_peephole(gate))? {
            add(memory * peephole.values, 2f32.powi(self.memory_exponent) * peephole.scale / scale);
        }
        let sum = gain.map_or(Ok(sum), |gain| normalized(sum, gain, bias))?;
        Ok(if gate == Gate::Candidate { fixed_point::tanh(sum, GATE_INTEGER_BITS) } else { fixed_point::logistic(sum) })
    }

    fn clipped(&self, x: Expr<'a>, option: &str, scale: f32, dtype: DType) -> Result<Expr<'a>> {
        let limit = f64::from((self.layer.call.get_or(option, 0f32)? / scale).trunc());
        let limit = limit.min(dtype.integer_range().map_or(0, |range| range.1) as f64);
        Ok(if limit > 0.0 { x.clamp(-limit, limit) } else { x })
    }

    fn output(&self, gate: Expr<'a>, memory: Expr<'a>) -> Result<Expr<'a>> {
        let (scale, zero_point) = Stored::parameters(&self.inner[4].element)?;
        let squashed = fixed_point::tanh(memory, (FRACTION_BITS + self.memory_exponent) as u32);
        let hidden = rescaled(gate * squashed, 2f32.powi(-2 * FRACTION_BITS) / scale);
        let Some(projection) = self.optional(Some(AT.of_projection()))? else {
            return Ok(saturated(hidden + zero_point, DType::I8));
        };
        // The kernel applies the zero point with this sign where there is a projection.
        let hidden = saturated(hidden - zero_point, DType::I8) + zero_point;
        let product = integer_product(hidden, projection.values);
        let product = self.optional(Some(AT.of_projection() + 1))?.map_or(product, |bias| product + bias.values);
        let output = rescaled(product, projection.scale * scale / self.last.scale) + self.last.zero_point;
        let output_scale = Stored::parameters(&self.layer.call.result(0)?.element)?.0;
        self.clipped(saturated(output, DType::I8), "proj_clip", output_scale, DType::I8)
    }
}

impl<'a> Cell<'a> for IntegerLstm<'_, 'a> {
    fn step(&self, x: Expr<'a>, _: Option<Expr<'a>>, [last, memory]: [Expr<'a>; 2]) -> Result<[Expr<'a>; 2]> {
        let forget = self.gate(Gate::Forget, x, last, memory)?;
        let is_coupled = self.layer.optional(AT.of_input(Gate::Input)).is_none();
        let admit = if is_coupled { f64::from(i16::MAX) - forget } else { self.gate(Gate::Input, x, last, memory)? };
        let candidate = self.gate(Gate::Candidate, x, last, memory)?;

        let kept = shifted_right(forget * memory, FRACTION_BITS);
        let admitted = shifted_right(admit * candidate, 2 * FRACTION_BITS + self.memory_exponent);
        let memory = saturated(kept + admitted, DType::I16);
        let memory = self.clipped(memory, "cell_clip", 2f32.powi(self.memory_exponent), DType::I16)?;
        Ok([self.output(self.gate(Gate::Output, x, last, memory)?, memory)?, memory])
    }
}

/// Layer normalization, with 10 more bits of precision inside. Integers divide toward zero.
fn normalized<'a>(x: Expr<'a>, gain: Stored<'a>, bias: Expr<'a>) -> Result<Expr<'a>> {
    const PRECISION: i32 = 1 << 10;
    const SQUARED: i32 = PRECISION * PRECISION;

    let count = x.query(|b, x| b.known_dim(x, -1, "number of cells"))?.clamp(1, i32::MAX as usize) as i32;
    let mean = x.sum_keeping(-1) * PRECISION / count;
    let variance = ((x * x).sum_keeping(-1) * (SQUARED / count) - mean * mean) / SQUARED;
    let variance = variance.less(1).select(((10_000.0 * gain.scale) as i32).max(1), variance);
    let scaled = fixed_point::divided_by_root(x * PRECISION - mean, variance) * gain.values + bias;
    Ok(saturated(rescaled(shifted_right(scaled, 10), gain.scale / GATE_SCALE), DType::I16))
}
