//! Ops that round floats to a grid, or read the grid's steps back.

use litesmith_core::{Builder, Rule, SourceOp};
use litesmith_ir::{CoreOp, DType, Reduction, Result, Value, bail, ensure};
use litesmith_library::along_axis;

use super::operands::as_declared;

pub(super) const RULES: &[Rule] = &[
    Rule::one("FakeQuantWithMinMaxArgs", |b, op| {
        let [min, max] = stated_range(b, op, DType::F32, [("min", -6.0), ("max", 6.0)])?;
        fake_quant(b, op, &[op.input(0)?, min, max])
    }),
    Rule::one("FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel", |b, op| {
        fake_quant(b, op, &op.all_inputs()?)
    }),
    Rule::one("QuantizeAndDequantize QuantizeAndDequantizeV2 QuantizeAndDequantizeV4", |b, op| {
        round_symmetrically(b, op, op.get_or("num_bits", 8)?, op.get_or("range_given", false)?)
    }),
    Rule::one("QuantizeAndDequantizeV3", |b, op| {
        round_symmetrically(b, op, b.constant_int(op.input(3)?, "number of bits")?, op.get_or("range_given", true)?)
    })
    .limits("the number of bits is constant"),
    Rule::one("Dequantize", dequantize),
];

/// Two scalars from attributes, each given by its name and its default.
fn stated_range(b: &mut Builder, op: &SourceOp, dtype: DType, [min, max]: [(&str, f64); 2]) -> Result<[Value; 2]> {
    Ok([b.scalar(dtype, op.get_or(min.0, min.1)?), b.scalar(dtype, op.get_or(max.0, max.1)?)])
}

/// Operands 1 and 2, shaped to broadcast along the op's axis, if it has one.
fn given_range(b: &mut Builder, op: &SourceOp) -> Result<[Value; 2]> {
    let (x, axis) = (op.input(0)?, op.get_or("axis", -1)?);
    Ok([along_axis(b, op.input(1)?, x, axis)?, along_axis(b, op.input(2)?, x, axis)?])
}

fn fake_quant(b: &mut Builder, op: &SourceOp, operands: &[Value]) -> Result<Value> {
    let bits = op.get_or("num_bits", 8)?;
    ensure!((2..=16).contains(&bits), "fake quantization takes 2 to 16 bits, not {bits}");
    b.emit(CoreOp::FakeQuant { bits, narrow_range: op.get_or("narrow_range", false)? }, operands)
}

/// Rounds to the finest grid through 0 on which one end of the range fits exactly.
fn round_symmetrically(b: &mut Builder, op: &SourceOp, bits: i64, is_range_given: bool) -> Result<Value> {
    ensure!((1..=62).contains(&bits), "quantization takes 1 to 62 bits, not {bits}");
    let mut x = op.input(0)?;
    let [min, max] = match (is_range_given, op.items.len()) {
        (true, 1) => stated_range(b, op, b.dtype(x), [("input_min", 0.0), ("input_max", 0.0)])?,
        (true, _) => given_range(b, op)?,
        (false, _) => {
            let kept = op.get_or("axis", -1i64)?;
            let axes: Vec<i64> = (0..b.rank(x)? as i64).filter(|&axis| axis != kept).collect();
            [b.reduce(Reduction::Min, x, &axes, true)?, b.reduce(Reduction::Max, x, &axes, true)?]
        }
    };
    let (lowest, highest) = match op.get_or("signed_input", true)? {
        true => (i64::from(op.get_or("narrow_range", false)?) - (1 << (bits - 1)), (1 << (bits - 1)) - 1),
        false => (0, (1 << bits) - 1),
    };
    let ([low_scale, low_step], [high_scale, high_step]) = (grid_to(b, min, lowest)?, grid_to(b, max, highest)?);
    let low_decides = b.less(low_scale, high_scale)?;
    let (scale, step) = (b.select(low_decides, low_scale, high_scale)?, b.select(low_decides, low_step, high_step)?);
    if is_range_given {
        let (bottom, top) = (b.mul(step, lowest)?, b.mul(step, highest)?);
        x = b.clamp(x, bottom, top)?;
    }
    let scaled = b.mul(x, scale)?;
    let halves_go_up = op.text_or("round_mode", "HALF_TO_EVEN")? == "HALF_UP";
    let rounded = if halves_go_up { round_half_up(b, scaled)? } else { b.round(scaled)? };
    b.mul(rounded, step)
}

/// The scale that takes `end` to `level`, or the greatest float if their signs differ, and the step of that grid.
fn grid_to(b: &mut Builder, end: Value, level: i64) -> Result<[Value; 2]> {
    let product = b.mul(end, level)?;
    let (same_side, scale) = (b.greater(product, 0)?, b.div(level, end)?);
    Ok([b.select(same_side, scale, f64::from(f32::MAX))?, b.div(end, if level == 0 { 1 } else { level })?])
}

fn round_half_up(b: &mut Builder, x: Value) -> Result<Value> {
    let raised = b.add(x, 0.5)?;
    b.floor(raised)
}

fn dequantize(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let (x, [min, max]) = (op.input(0)?, given_range(b, op)?);
    let Some((lowest, highest)) = b.dtype(x).integer_range() else { bail!("{} is not quantized", b.ty(x)) };
    let (lowest, highest, levels) = (lowest as f64, highest as f64, b.cast(x, DType::F32)?);
    let result = match op.text_or("mode", "MIN_COMBINED")?.as_str() {
        "SCALED" => {
            let mut step = b.div(max, highest)?;
            if lowest < 0.0 {
                let low_step = b.div(min, lowest + f64::from(op.get_or("narrow_range", false)?))?;
                step = b.maximum(step, low_step)?;
            }
            b.mul(levels, step)?
        }
        mode @ ("MIN_COMBINED" | "MIN_FIRST") => {
            let span = b.sub(max, min)?;
            let (step, steps) = (b.div(span, highest - lowest)?, b.sub(levels, lowest)?);
            let start = if mode == "MIN_FIRST" { on_grid(b, min, step)? } else { min };
            let rise = b.mul(steps, step)?;
            b.add(rise, start)?
        }
        other => bail!("the quantization mode `{other}` is not known"),
    };
    as_declared(b, op, result)
}

/// The multiple of `step` that is nearest to `x`, with halves going away from zero; `x` itself if the step is 0.
fn on_grid(b: &mut Builder, x: Value, step: Value) -> Result<Value> {
    let (magnitude, sign) = (b.abs(x)?, b.sign(x)?);
    let steps = b.div(magnitude, step)?;
    let (steps, signed_step) = (round_half_up(b, steps)?, b.mul(sign, step)?);
    let (has_step, rounded) = (b.not_equal(step, 0)?, b.mul(steps, signed_step)?);
    b.select(has_step, rounded, x)
}
