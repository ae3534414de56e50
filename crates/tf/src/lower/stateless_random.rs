//! Random numbers that are a function of their seed. They are TensorFlow's own, as it draws them on a CPU.

use std::f64::consts::TAU;

use litesmith_core::{Rule, SourceOp};
use litesmith_ir::{Binary, CoreOp, DType, Dim, Result, Tensor, bail, ensure};
use litesmith_library::{Expr, dims, philox};

use super::formula::formula;

pub(super) const RULES: &[Rule] = &[
    Rule::one("StatelessRandomGetAlg", |b, _| Ok(b.int(PHILOX))),
    formula!("StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", |_, [seed]| {
        let [key, counter] = scrambled(seed).map(double_words);
        [key, counter, seed.scope().int(PHILOX)]
    }),
    formula!("StatelessRandomUniform StatelessRandomUniformV2", |op, [shape, ref state @ ..]| {
        let draw = Draw::new(shape, state)?;
        draw.shaped(draw.fractions(op)?)
    })
    .limits(FLOAT32),
    formula!("StatelessRandomNormal StatelessRandomNormalV2", |op, [shape, ref state @ ..]| {
        let draw = Draw::new(shape, state)?;
        draw.shaped(box_muller(draw.fractions(op)?))
    })
    .limits(FLOAT32),
    formula!("StatelessRandomUniformFullInt StatelessRandomUniformFullIntV2", |op, [shape, ref state @ ..]| {
        Draw::new(shape, state)?.bits(op)?
    })
    .limits(ONE_GENERATOR),
    formula!("StatelessRandomUniformInt StatelessRandomUniformIntV2", |op, [shape, ref state @ .., low, high]| {
        let bits = Draw::new(shape, state)?.bits(op)?;
        (bits % (high - low).cast_like(bits)).cast_like(low) + low
    })
    .limits(ONE_GENERATOR),
    formula!("StatelessMultinomial", |_, [logits, count, seed]| multinomial(logits, count.to_size(), seed)?)
        .limits("draws as TensorFlow does on one thread"),
];

const FLOAT32: &str = "the Philox generator, in float32";
const ONE_GENERATOR: &str = "the Philox generator";
const PHILOX: i64 = 1;
const DEVICE_DEFAULT: i64 = 3;

/// The bits of some integers, each widened to 64, as a vector of uint32.
fn words(x: Expr) -> Expr {
    let wide = if x.dtype().is_signed_integer() { DType::I64 } else { DType::U64 };
    x.cast(wide).emit(CoreOp::Bitcast { to: DType::U32 }, &[]).flatten()
}

fn in_pairs(vector: Expr) -> Expr {
    vector.reshape(&dims![vector.dim(0).floor_div(2), 2])
}

/// Joins each two uint32 into a uint64.
fn double_words(words: Expr) -> Expr {
    in_pairs(words).emit(CoreOp::Bitcast { to: DType::U64 }, &[])
}

/// The key and the counter that a seed of two integers stands for.
fn scrambled(seed: Expr) -> [Expr; 2] {
    let fixed_key = seed.scope().constant(Tensor::vector([0x3ec8_f720u32, 0x0246_1e29]));
    let [key, upper] = philox(fixed_key, words(seed), &1.into()).flatten().split(0);
    [key, upper.pad(0, dims![2, 0], 0)]
}

/// Two normal numbers from each two uniform ones.
fn box_muller(fractions: Expr) -> Expr {
    let pairs = in_pairs(fractions);
    let (radius, angle) = ((pairs.at(1, 0).maximum(1e-7).log() * -2).sqrt(), pairs.at(1, 1) * TAU);
    (angle.sin() * radius).stack(&[angle.cos() * radius], 1).flatten()
}

/// Finds where uniform numbers fall among the running sums of each row's weights.
fn multinomial<'a>(logits: Expr<'a>, count: Dim, seed: Expr<'a>) -> Result<Expr<'a>> {
    let ([rows, _], [key, counter]) = (logits.dims_array()?, scrambled(seed));
    let draw = Draw { dims: vec![rows, count], key, counter };
    // TensorFlow makes a float64 of the low 20 bits of one word, and all of the next.
    let pairs = in_pairs(draw.words(2));
    let leading = (pairs.at(1, 0) * (1 << 12)).to_float() + pairs.at(1, 1).to_float() * 0.5f64.powi(20);
    let fractions = draw.shaped(leading * 0.5f64.powi(32)).minimum(1.0 - f64::from(f32::EPSILON));
    let logits = logits.to_float();
    let usable = logits.abs().less(f64::INFINITY).select(logits, f64::from(f32::MIN));
    let sums = (usable - usable.max(1).expand(1)).exp().cumsum(1);
    let targets = fractions * sums.at(1, -1).expand(1);
    Ok(sums.expand(1).at_most(targets.expand(2)).to_int().sum(2))
}

/// A request for random numbers.
struct Draw<'a> {
    dims: Vec<Dim>,
    key: Expr<'a>,
    counter: Expr<'a>,
}

impl<'a> Draw<'a> {
    /// `state` is a seed, or a key, a counter and an algorithm.
    fn new(shape: Expr<'a>, state: &[Expr<'a>]) -> Result<Draw<'a>> {
        let [key, counter] = match *state {
            [seed] => scrambled(seed),
            [key, counter, algorithm] => {
                let is_philox = [PHILOX, DEVICE_DEFAULT].contains(&algorithm.constant_int("algorithm")?);
                ensure!(is_philox, "only the Philox generator is supported");
                [words(key), words(counter)]
            }
            _ => bail!("this op needs a seed, or a key and a counter"),
        };
        let count = shape.query(|b, shape| b.known_dim(shape, 0, "rank for its result"))?;
        ensure!(count <= 64, "a result of rank {count} is not supported");
        Ok(Draw { dims: (0..count as i64).map(|axis| shape.at(0, axis).to_size()).collect(), key, counter })
    }

    /// Enough random uint32 for `width` of them to each element.
    fn words(&self, width: i64) -> Expr<'a> {
        philox(self.key, self.counter, &(Dim::product(&self.dims) * width).ceil_div(4)).flatten()
    }

    /// The first of `values`, in the shape that was asked for.
    fn shaped(&self, values: Expr<'a>) -> Expr<'a> {
        values.narrow(0, 0, Dim::product(&self.dims)).reshape(&self.dims)
    }

    /// Floats from 0 up to 1, each made of the low 23 bits of a word.
    fn fractions(&self, op: &SourceOp) -> Result<Expr<'a>> {
        let dtype = op.result_dtype(0)?;
        ensure!(dtype == DType::F32, "stateless random floats are supported in float32, not in {dtype}");
        let raised = self.words(1) * (1 << 9);
        Ok(raised.binary(Binary::ShiftRight, raised.number(9.0)).to_float() * 0.5f64.powi(23))
    }

    /// Unsigned integers that are as wide as the op's result.
    fn bits(&self, op: &SourceOp) -> Result<Expr<'a>> {
        Ok(self.shaped(if op.result_dtype(0)?.bits() == 64 { double_words(self.words(2)) } else { self.words(1) }))
    }
}
