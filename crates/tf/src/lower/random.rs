//! Random numbers from the runtime's own generator, which starts from a seed as TensorFlow's does.

use litesmith_core::{Builder, Rule, SourceOp};
use litesmith_ir::{CoreOp, DType, Diagnostic, Distribution, Result, Value};

use super::operands::{as_declared, as_index_list, as_one_index};

pub(super) const RULES: &[Rule] = &[
    Rule::one("RandomUniform", |b, op| floats(b, op, Distribution::Uniform)).limits(FIRST_CALL),
    Rule::one("RandomStandardNormal", |b, op| floats(b, op, Distribution::Normal)).limits(FIRST_CALL),
    Rule::one("Multinomial", multinomial).limits(FIRST_CALL),
    Rule::one("TruncatedNormal", truncated_normal).limits(OTHER_NUMBERS),
    Rule::one("RandomUniformInt", integers).limits(OTHER_NUMBERS),
    Rule::one("RandomShuffle", shuffle).limits(OTHER_NUMBERS),
];

const FIRST_CALL: &str = "a seed gives TensorFlow's numbers in the first call, in float32";
const OTHER_NUMBERS: &str = "a seed gives other numbers than in TensorFlow, from the same distribution";

fn seeds(op: &SourceOp) -> Result<[i64; 2]> {
    Ok([op.get_or("seed", 0)?, op.get_or("seed2", 0)?])
}

fn warn_of_other_numbers(b: &mut Builder, op: &SourceOp) -> Result<()> {
    if seeds(op)? != [0, 0] {
        b.warn(Diagnostic::warning(OTHER_NUMBERS));
    }
    Ok(())
}

fn draw(b: &mut Builder, op: &SourceOp, distribution: Distribution, shape: Value) -> Result<Value> {
    b.emit(CoreOp::Random { distribution, seeds: seeds(op)? }, &[shape])
}

/// `count` tensors of the shape in operand 0. They come from one op, as two with one seed would draw the same.
fn draw_several(b: &mut Builder, op: &SourceOp, distribution: Distribution, count: i64) -> Result<Vec<Value>> {
    warn_of_other_numbers(b, op)?;
    let (count, shape) = (b.ints(&[count]), b.cast(op.input(0)?, DType::I32)?);
    let shape = b.concat(&[count, shape], 0)?;
    let all = draw(b, op, distribution, shape)?;
    b.unpack(all, 0)
}

fn floats(b: &mut Builder, op: &SourceOp, distribution: Distribution) -> Result<Value> {
    if op.result_dtype(0)? != DType::F32 {
        warn_of_other_numbers(b, op)?;
    }
    let shape = as_index_list(b, op.input(0)?)?;
    let drawn = draw(b, op, distribution, shape)?;
    as_declared(b, op, drawn)
}

fn multinomial(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let count = as_one_index(b, op.input(1)?)?;
    b.emit(CoreOp::Multinomial { index: op.result_dtype(0)?, seeds: seeds(op)? }, &[op.input(0)?, count])
}

/// Takes a draw within two deviations. The chance that six have none, which gives 0, is below float32's resolution.
fn truncated_normal(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let mut result = b.zero(DType::F32);
    for candidate in draw_several(b, op, Distribution::Normal, 6)? {
        let distance = b.abs(candidate)?;
        let is_inside = b.less(distance, 2)?;
        result = b.select(is_inside, candidate, result)?;
    }
    as_declared(b, op, result)
}

/// The remainder of 63 random bits, of which each float gives 21.
fn integers(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    const PART: i64 = 1 << 21;
    let (low, high) = (b.cast(op.input(1)?, DType::I64)?, b.cast(op.input(2)?, DType::I64)?);
    let mut bits = b.zero(DType::I64);
    for fraction in draw_several(b, op, Distribution::Uniform, 3)? {
        let part = b.mul(fraction, PART)?;
        let (shifted, part) = (b.mul(bits, PART)?, b.cast(part, DType::I64)?);
        bits = b.add(shifted, part)?;
    }
    let span = b.sub(high, low)?;
    let offset = b.floor_mod(bits, span)?;
    let result = b.add(offset, low)?;
    as_declared(b, op, result)
}

/// Sorts the rows by random keys.
fn shuffle(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let [x] = op.inputs()?;
    let Some(count) = b.dims(x)?.into_iter().next() else { return Ok(x) };
    warn_of_other_numbers(b, op)?;
    let (k, shape) = (b.dim_value(&count)?, b.dims_vector(&[count])?);
    let keys = draw(b, op, Distribution::Uniform, shape)?;
    let order = b.emit_many(CoreOp::TopK, &[keys, k])?[1];
    b.gather(x, order, 0)
}
