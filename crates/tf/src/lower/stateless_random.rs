//! Random numbers that are a function of their seed. They are TensorFlow's own, as it draws them on a CPU.

use std::f64::consts::TAU;

use litesmith_core::{Builder, Rule, SourceOp};
use litesmith_ir::{Binary, CoreOp, DType, Dim, Result, Tensor, Value, ensure};
use litesmith_library::philox;

use super::operands::as_declared;

pub(super) const RULES: &[Rule] = &[
    Rule::one("StatelessRandomGetAlg", |b, _| Ok(b.int(PHILOX))),
    Rule::many("StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", key_and_counter),
    Rule::one("StatelessRandomUniform StatelessRandomUniformV2", uniform).limits(FLOAT32),
    Rule::one("StatelessRandomNormal StatelessRandomNormalV2", normal).limits(FLOAT32),
    Rule::one("StatelessRandomUniformInt StatelessRandomUniformIntV2", integers_between).limits("Philox only"),
    Rule::one("StatelessRandomUniformFullInt StatelessRandomUniformFullIntV2", integers).limits("Philox only"),
];

const FLOAT32: &str = "Philox and float32 only";
const PHILOX: i64 = 1;
const DEVICE_DEFAULT: i64 = 3;

/// The bits of an integer tensor, as a vector of uint32.
fn words(b: &mut Builder, x: Value) -> Result<Value> {
    let wide = b.cast(x, if b.dtype(x).is_signed_integer() { DType::I64 } else { DType::U64 })?;
    let halves = b.emit(CoreOp::Bitcast { to: DType::U32 }, &[wide])?;
    b.reshape_fixed(halves, &[-1])
}

/// Joins each two uint32 into a uint64.
fn double_words(b: &mut Builder, words: Value) -> Result<Value> {
    let pairs = b.reshape_fixed(words, &[-1, 2])?;
    b.emit(CoreOp::Bitcast { to: DType::U64 }, &[pairs])
}

/// The key and the counter that a seed of two integers stands for.
fn scrambled(b: &mut Builder, seed: Value) -> Result<[Value; 2]> {
    let (fixed_key, counter) = (b.constant(Tensor::vector([0x3ec8_f720u32, 0x0246_1e29])), words(b, seed)?);
    let block = philox(b, fixed_key, counter, &1.into())?;
    let halves = b.reshape_fixed(block, &[2, 2])?;
    let (key, upper) = (b.index(halves, 0, 0)?, b.index(halves, 0, 1)?);
    Ok([key, b.pad(upper, &[[2.into(), 0.into()]], None)?])
}

fn key_and_counter(b: &mut Builder, op: &SourceOp) -> Result<Vec<Value>> {
    let [key, counter] = scrambled(b, op.input(0)?)?;
    Ok(vec![double_words(b, key)?, double_words(b, counter)?, b.int(PHILOX)])
}

/// Enough random uint32 to give each element of the op's result `width` of them, and how many elements there are.
fn random_words(b: &mut Builder, op: &SourceOp, width: i64) -> Result<(Value, Dim)> {
    let [key, counter] = if op.name.ends_with("V2") {
        let algorithm = b.constant_int(op.input(3)?, "algorithm")?;
        ensure!([PHILOX, DEVICE_DEFAULT].contains(&algorithm), "only the Philox generator is supported");
        [words(b, op.input(1)?)?, words(b, op.input(2)?)?]
    } else {
        scrambled(b, op.input(1)?)?
    };
    let zero = b.zero(DType::Bool);
    let template = b.emit(CoreOp::BroadcastTo, &[zero, op.input(0)?])?;
    let count = Dim::product(&b.dims(template)?);
    let blocks = philox(b, key, counter, &(&count * width).ceil_div(4))?;
    Ok((b.reshape_fixed(blocks, &[-1])?, count))
}

/// The first `count` of `values`, in the shape that the op asks for.
fn shaped(b: &mut Builder, op: &SourceOp, values: Value, count: Dim) -> Result<Value> {
    let used = b.narrow(values, 0, 0, count)?;
    b.emit(CoreOp::Reshape, &[used, op.input(0)?])
}

/// Floats from 0 up to 1, each made of the low 23 bits of a word.
fn fractions(b: &mut Builder, op: &SourceOp) -> Result<(Value, Dim)> {
    let dtype = op.result_dtype(0)?;
    ensure!(dtype == DType::F32, "stateless random floats are supported in float32, not in {dtype}");
    let (words, count) = random_words(b, op, 1)?;
    let raised = b.mul(words, 1 << 9)?;
    let low_bits = b.binary(Binary::ShiftRight, raised, 9)?;
    let whole = b.cast(low_bits, DType::F32)?;
    Ok((b.mul(whole, 0.5f64.powi(23))?, count))
}

fn uniform(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let (values, count) = fractions(b, op)?;
    shaped(b, op, values, count)
}

/// The Box-Muller transform, of each two fractions.
fn normal(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let (values, count) = fractions(b, op)?;
    let pairs = b.reshape_fixed(values, &[-1, 2])?;
    let pair = b.unpack(pairs, 1)?;
    let (positive, angle) = (b.maximum(pair[0], 1e-7)?, b.mul(pair[1], TAU)?);
    let log = b.log(positive)?;
    let square = b.mul(log, -2)?;
    let (radius, sin, cos) = (b.sqrt(square)?, b.sin(angle)?, b.cos(angle)?);
    let pair = [b.mul(sin, radius)?, b.mul(cos, radius)?];
    let pairs = b.pack(&pair, 1)?;
    let values = b.reshape_fixed(pairs, &[-1])?;
    shaped(b, op, values, count)
}

/// Random unsigned integers as wide as the op's result, in its shape.
fn random_bits(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let is_wide = op.result_dtype(0)?.bits() == 64;
    let (words, count) = random_words(b, op, if is_wide { 2 } else { 1 })?;
    let values = if is_wide { double_words(b, words)? } else { words };
    shaped(b, op, values, count)
}

fn integers(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let bits = random_bits(b, op)?;
    as_declared(b, op, bits)
}

fn integers_between(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let (bits, last) = (random_bits(b, op)?, op.items.len() - 1);
    let (low, high) = (op.input(last - 1)?, op.input(last)?);
    let span = b.sub(high, low)?;
    let span = b.cast(span, b.dtype(bits))?;
    let offset = b.floor_mod(bits, span)?;
    let offset = as_declared(b, op, offset)?;
    b.add(offset, low)
}
