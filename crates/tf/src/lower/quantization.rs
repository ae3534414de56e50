//! Ops that round floats to a grid, or read the grid's steps back.

use litesmith_core::{Rule, SourceOp};
use litesmith_ir::{CoreOp, Reduction, Result, bail, ensure};
use litesmith_library::{Expr, along_axis};

use super::formula::formula;

pub(super) const RULES: &[Rule] = &[
    formula!("FakeQuantWithMinMaxArgs", |op, [x]| {
        fake_quant(op, x, [x.number(op.get_or("min", -6.0)?), x.number(op.get_or("max", 6.0)?)])?
    }),
    formula!("FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel", |op, [x, min, max]| {
        fake_quant(op, x, [min, max])?
    }),
    formula!("QuantizeAndDequantize", |op, [x]| {
        let range = [x.number(op.get_or("input_min", 0.0)?), x.number(op.get_or("input_max", 0.0)?)];
        round_symmetrically(op, x, op.get_or("range_given", false)?.then_some(range), op.get_or("num_bits", 8)?)?
    }),
    formula!("QuantizeAndDequantizeV2 QuantizeAndDequantizeV4", |op, [x, min, max]| {
        round_symmetrically(op, x, op.get_or("range_given", false)?.then_some([min, max]), op.get_or("num_bits", 8)?)?
    }),
    formula!("QuantizeAndDequantizeV3", |op, [x, min, max, bits]| {
        let range = op.get_or("range_given", true)?.then_some([min, max]);
        round_symmetrically(op, x, range, bits.constant_int("number of bits")?)?
    })
    .limits("the number of bits is constant"),
    formula!("Dequantize", |op, [x, min, max]| dequantize(op, x, per_channel(op, x, [min, max])?)?),
];

/// The least and the greatest value.
type Range<'a> = [Expr<'a>; 2];

/// Shapes a range to broadcast along the op's axis, if it has one.
fn per_channel<'a>(op: &SourceOp, x: Expr<'a>, range: Range<'a>) -> Result<Range<'a>> {
    let axis = op.get_or("axis", -1)?;
    Ok(range.map(|end| end.then(&|b, end| along_axis(b, end, x.value()?, axis))))
}

fn fake_quant<'a>(op: &SourceOp, x: Expr<'a>, range: Range<'a>) -> Result<Expr<'a>> {
    let bits = op.get_or("num_bits", 8)?;
    ensure!((2..=16).contains(&bits), "fake quantization takes 2 to 16 bits, not {bits}");
    Ok(x.emit(CoreOp::FakeQuant { bits, narrow_range: op.get_or("narrow_range", false)? }, &range))
}

/// Rounds to the finest grid through 0 that holds the range, which by default is that of `x`.
fn round_symmetrically<'a>(op: &SourceOp, x: Expr<'a>, range: Option<Range<'a>>, bits: i64) -> Result<Expr<'a>> {
    ensure!((1..=62).contains(&bits), "quantization takes 1 to 62 bits, not {bits}");
    let [min, max] = match range {
        Some(range) => per_channel(op, x, range)?,
        None => {
            let kept = op.get_or("axis", -1i64)?;
            let axes: Vec<i64> = (0..x.rank()? as i64).filter(|&axis| axis != kept).collect();
            [Reduction::Min, Reduction::Max].map(|kind| x.reduce(kind, &axes, true))
        }
    };
    let count = 2f64.powi(bits as i32);
    let (lowest, highest) = match op.get_or("signed_input", true)? {
        true => (f64::from(op.get_or("narrow_range", false)?) - count / 2.0, count / 2.0 - 1.0),
        false => (0.0, count - 1.0),
    };
    // An end of the range that lies on the wrong side of 0 sets no limit.
    let scale_for = |end: Expr<'a>, level: f64| (end * level).greater(0).select(level / end, f64::from(f32::MAX));
    let (low_scale, high_scale) = (scale_for(min, lowest), scale_for(max, highest));
    let step = low_scale.less(high_scale).select(min / lowest, max / highest);
    let inside = if range.is_some() { x.clamp(step * lowest, step * highest) } else { x };
    let levels = inside * low_scale.minimum(high_scale);
    let halves_go_up = op.text_or("round_mode", "HALF_TO_EVEN")? == "HALF_UP";
    Ok(if halves_go_up { (levels + 0.5).floor() } else { levels.round() } * step)
}

fn dequantize<'a>(op: &SourceOp, x: Expr<'a>, [min, max]: Range<'a>) -> Result<Expr<'a>> {
    let Some((lowest, highest)) = x.dtype().integer_range() else { bail!("{} is not quantized", x.dtype()) };
    let (lowest, highest, levels) = (lowest as f64, highest as f64, x.to_float());
    let step = (max - min) / (highest - lowest);
    Ok(match op.text_or("mode", "MIN_COMBINED")?.as_str() {
        "MIN_COMBINED" => (levels - lowest) * step + min,
        "MIN_FIRST" => (levels - lowest) * step + step.equals(0).select(min, (min / step).round_away() * step),
        "SCALED" if lowest == 0.0 => levels * (max / highest),
        "SCALED" => levels * (max / highest).maximum(min / (lowest + f64::from(op.get_or("narrow_range", false)?))),
        other => bail!("the quantization mode `{other}` is not known"),
    })
}
