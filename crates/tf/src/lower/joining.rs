//! Ops that join, split, repeat, pad and reverse.

use litesmith_core::{Builder, Rule, SourceOp};
use litesmith_ir::{CoreOp, Mirror, Result, Value, bail};

use super::operands::{as_index, as_index_list, as_one_index, with_indices};

pub(super) const RULES: &[Rule] = &[
    Rule::one("Concat", |b, op| concat(b, op, 0)).limits(CONSTANT_AXIS),
    Rule::one("ConcatV2", |b, op| concat(b, op, op.items.len().saturating_sub(1))).limits(CONSTANT_AXIS),
    Rule::one("ParallelConcat", |b, op| b.concat(&op.all_inputs()?, 0)),
    Rule::one("Pack", |b, op| b.pack(&op.all_inputs()?, op.get_or("axis", 0)?)),
    Rule::many("Unpack", unpack),
    Rule::many("Split", split),
    Rule::many("SplitV", split_by_sizes),
    Rule::one("Tile", |b, op| with_indices(b, op, CoreOp::Tile)),
    Rule::one("Pad", |b, op| with_indices(b, op, CoreOp::Pad)),
    Rule::one("PadV2", pad_with_value),
    Rule::one("MirrorPad", |b, op| mirror_pad(b, op, op.input(0)?, op.input(1)?)),
    Rule::one("Reverse", reverse_flagged).limits("the axes are constant"),
    Rule::one("ReverseV2", reverse),
    Rule::one("ReverseSequence", reverse_sequence),
];

const CONSTANT_AXIS: &str = "the axis is constant";

fn concat(b: &mut Builder, op: &SourceOp, axis_at: usize) -> Result<Value> {
    let (axis, mut parts) = (b.constant_int(op.input(axis_at)?, "axis")?, op.all_inputs()?);
    parts.remove(axis_at);
    b.concat(&parts, axis)
}

fn unpack(b: &mut Builder, op: &SourceOp) -> Result<Vec<Value>> {
    let ([x], axis) = (op.inputs()?, op.get_or("axis", 0)?);
    let axis = usize::try_from(axis).or_else(|_| b.axis(x, axis))?;
    b.emit_many(CoreOp::Unpack { axis, count: op.result_count() }, &[x])
}

fn split(b: &mut Builder, op: &SourceOp) -> Result<Vec<Value>> {
    let [axis, x] = op.inputs()?;
    let axis = as_one_index(b, axis)?;
    b.emit_many(CoreOp::Split { count: op.result_count() }, &[x, axis])
}

fn split_by_sizes(b: &mut Builder, op: &SourceOp) -> Result<Vec<Value>> {
    let [x, sizes, axis] = op.inputs()?;
    let (axis, sizes) = (as_one_index(b, axis)?, as_index_list(b, sizes)?);
    b.emit_many(CoreOp::Split { count: op.result_count() }, &[x, axis, sizes])
}

fn pad_with_value(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let [x, paddings, value] = op.inputs()?;
    let paddings = as_index(b, paddings)?;
    if b.known_scalar(value).is_some_and(|value| value.to_bits() == 0) {
        return b.emit(CoreOp::Pad, &[x, paddings]);
    }
    b.emit(CoreOp::Pad, &[x, paddings, value])
}

pub(super) fn mirror_pad(b: &mut Builder, op: &SourceOp, x: Value, paddings: Value) -> Result<Value> {
    let mode = match op.get::<String>("mode")?.as_str() {
        "REFLECT" => Mirror::Reflect,
        "SYMMETRIC" => Mirror::Symmetric,
        other => bail!("the padding mode `{other}` is not known"),
    };
    let paddings = as_index(b, paddings)?;
    b.emit(CoreOp::MirrorPad { mode }, &[x, paddings])
}

fn reverse_flagged(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let [x, flags] = op.inputs()?;
    let flagged = (0..).zip(b.constant_ints(flags, "axes")?).filter(|(_, flag)| *flag != 0);
    b.reverse(x, &flagged.map(|(axis, _)| axis).collect::<Vec<_>>())
}

fn reverse(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let (x, axes) = (op.input(0)?, as_index_list(b, op.input(1)?)?);
    if b.ty(axes).element_count() == Some(0) { Ok(x) } else { b.emit(CoreOp::Reverse, &[x, axes]) }
}

fn reverse_sequence(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let x = op.input(0)?;
    let (sequence_axis, batch_axis) = (b.axis(x, op.get("seq_dim")?)?, b.axis(x, op.get_or("batch_dim", 0)?)?);
    with_indices(b, op, CoreOp::ReverseSequence { sequence_axis, batch_axis })
}
