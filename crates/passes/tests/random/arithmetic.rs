//! Motifs of elementwise ops, with the functions that are spelled out in them and near misses of those.

use litesmith_ir::{Binary, CoreOp, DType, Reduction, Result, Unary, Value, ensure};

use crate::program::{Motif, Program};

pub const MOTIFS: &[Motif] = &[
    constants, constants, constants, unary, binary, clamps, gelu, hard_swish, leaky, softmax, l2_norm, layer_norm,
    mean, selection, integers,
];

pub fn constants(p: &mut Program, mut x: Value) -> Result<Value> {
    for _ in 0..p.rng.usize(1..4) {
        let (kind, constant) = (p.pick(&[Binary::Add, Binary::Sub, Binary::Mul, Binary::Div]), p.constant_for(x)?);
        let is_swapped = kind != Binary::Div && p.chance(0.3);
        x = if is_swapped { p.b.binary(kind, constant, x) } else { p.b.binary(kind, x, constant) }?;
        p.perhaps_exposed(x);
    }
    Ok(x)
}

pub fn unary(p: &mut Program, x: Value) -> Result<Value> {
    use Unary::*;
    let kinds = [Neg, Neg, Abs, Square, Tanh, Logistic, Relu, Relu, Relu6, ReluN1To1, Relu0To1];
    (0..p.rng.usize(1..3)).try_fold(x, |x, _| p.b.unary(kinds[p.rng.usize(..kinds.len())], x))
}

pub fn binary(p: &mut Program, x: Value) -> Result<Value> {
    let (kind, y) = (p.pick(&[Binary::Add, Binary::Sub, Binary::Mul, Binary::Maximum]), p.peer(x));
    p.b.binary(kind, x, y)
}

fn clamps(p: &mut Program, mut x: Value) -> Result<Value> {
    for _ in 0..p.rng.usize(1..4) {
        let (kind, bound) = (p.pick(&[Binary::Maximum, Binary::Minimum]), p.pick(&[0.0, 0.0, 1.0, -1.0, 6.0, 0.5]));
        x = p.b.binary(kind, x, bound)?;
    }
    Ok(x)
}

/// The product of three values, grouped at random.
fn product(p: &mut Program, x: Value, gate: Value, factor: f64) -> Result<Value> {
    let factor = p.about(factor);
    let mut parts = [p.lookalike(x), p.perhaps_exposed(gate), p.b.scalar(DType::F32, factor)];
    p.rng.shuffle(&mut parts);
    let first = p.b.mul(parts[0], parts[1])?;
    p.b.mul(first, parts[2])
}

fn gelu(p: &mut Program, x: Value) -> Result<Value> {
    let (slope, one) = (p.about(0.5f64.sqrt()), p.about(1.0));
    let gate = match p.rng.usize(..3) {
        0 => p.b.mul(x, -slope).and_then(|inner| p.b.unary(Unary::Erfc, inner))?,
        1 => {
            let erf = p.b.div(x, slope.recip()).and_then(|inner| p.b.unary(Unary::Erf, inner))?;
            p.b.add(one, erf)?
        }
        _ => {
            let cube =
                if p.chance(0.5) { p.b.pow(x, 3.0) } else { p.b.mul(x, x).and_then(|square| p.b.mul(square, x)) }?;
            let weight = p.about(0.044715);
            let inner = p.b.mul(cube, weight).and_then(|term| p.b.add(x, term))?;
            let tanh = p.b.mul(inner, 0.7978845608).and_then(|inner| p.b.tanh(inner))?;
            p.b.add(tanh, one)?
        }
    };
    product(p, x, gate, 0.5)
}

fn hard_swish(p: &mut Program, x: Value) -> Result<Value> {
    let three = p.about(3.0);
    let gate = p.b.add(x, three).and_then(|shifted| p.b.clamp(shifted, 0.0, 6.0))?;
    product(p, x, gate, 1.0 / 6.0)
}

fn leaky(p: &mut Program, x: Value) -> Result<Value> {
    let (slope, same) = (p.constant_for(x)?, p.lookalike(x));
    let kind = match p.rng.usize(..4) {
        0 => p.pick(&[Binary::Maximum, Binary::Minimum]),
        1 => {
            let comparison = p.pick(&[Binary::Greater, Binary::GreaterEqual, Binary::Less]);
            let (condition, scaled) = (p.b.binary(comparison, x, 0.0)?, p.b.mul(x, slope)?);
            return if p.chance(0.5) { p.b.select(condition, x, scaled) } else { p.b.select(condition, scaled, x) };
        }
        _ => {
            let negative =
                if p.chance(0.5) { p.b.neg(same).and_then(|x| p.b.relu(x)) } else { p.b.minimum(same, 0.0) }?;
            let (kind, positive, negative) =
                (p.pick(&[Binary::Add, Binary::Sub]), p.b.relu(x)?, p.b.mul(negative, slope)?);
            return p.b.binary(kind, positive, negative);
        }
    };
    let scaled = p.b.mul(same, slope)?;
    p.b.binary(kind, scaled, x)
}

/// An axis, mostly the last, and whether to keep it, mostly yes.
fn reduced_axis(p: &mut Program, x: Value) -> Result<([i64; 1], bool)> {
    let (axis, is_fixed) = (p.axis(x)?, p.b.known_shape(x).is_ok());
    Ok(([if p.chance(0.6) { -1 } else { axis }], !is_fixed || p.chance(0.8)))
}

fn softmax(p: &mut Program, x: Value) -> Result<Value> {
    let (axis, keep) = reduced_axis(p, x)?;
    let mut x = p.b.tanh(x)?;
    if p.chance(0.7) {
        let own = if p.chance(0.2) { [p.axis(x)?] } else { axis };
        x = p.b.reduce(Reduction::Max, x, &own, keep).and_then(|greatest| p.b.sub(x, greatest))?;
    }
    let powers = p.b.exp(x)?;
    let sum = p.b.reduce(Reduction::Sum, powers, &axis, keep)?;
    match p.rng.usize(..4) {
        0 => p.b.log(sum).and_then(|logarithm| p.b.sub(x, logarithm)),
        1 => p.b.emit(CoreOp::Softmax { beta: 1.0 }, &[x]),
        _ => p.b.div(powers, sum),
    }
}

fn l2_norm(p: &mut Program, x: Value) -> Result<Value> {
    let ((axis, keep), least) = (reduced_axis(p, x)?, p.pick(&[1e-12, 1e-12, 0.5]));
    let x = p.b.logistic(x)?;
    let sum = p.b.mul(x, x).and_then(|squares| p.b.reduce(Reduction::Sum, squares, &axis, keep))?;
    let (sum, x) = (p.b.maximum(sum, least)?, p.lookalike(x));
    if p.chance(0.5) {
        p.b.rsqrt(sum).and_then(|factor| p.b.mul(factor, x))
    } else {
        p.b.sqrt(sum).and_then(|norm| p.b.div(x, norm))
    }
}

fn layer_norm(p: &mut Program, x: Value) -> Result<Value> {
    let (axis, keep) = reduced_axis(p, x)?;
    let (gamma, beta) = (p.constant_for(x)?, p.constant_for(x)?);
    let b = &mut p.b;
    let mean = b.reduce(Reduction::Mean, x, &axis, keep)?;
    let squares = b.sub(x, mean).and_then(|centered| b.square(centered))?;
    let variance = b.reduce(Reduction::Mean, squares, &axis, keep).and_then(|variance| b.add(variance, 0.1))?;
    let scale = b.rsqrt(variance).and_then(|factor| b.mul(factor, gamma))?;
    let mean = if p.chance(0.4) { p.b.neg(mean)? } else { mean };
    let (same, kinds) = (p.lookalike(x), [0; 2].map(|_| p.pick(&[Binary::Add, Binary::Add, Binary::Sub])));
    let (scaled, offset) = (p.b.mul(same, scale)?, p.b.mul(mean, scale)?);
    let offset = if p.chance(0.7) { p.b.binary(kinds[0], beta, offset)? } else { offset };
    p.b.binary(kinds[1], scaled, offset)
}

fn mean(p: &mut Program, x: Value) -> Result<Value> {
    let (axis, keep) = (p.axis(x)?, p.chance(0.5));
    let count = p.b.known_dim(x, axis, "count").map(|count| p.about(count as f64))?;
    p.b.reduce(Reduction::Sum, x, &[axis], keep).and_then(|sum| p.b.div(sum, count))
}

/// Conditions come from the inputs alone, where no rounding can change them.
fn selection(p: &mut Program, x: Value) -> Result<Value> {
    let kind = p.pick(&[Binary::Less, Binary::GreaterEqual, Binary::Equal]);
    ensure!(p.b.ty(x) == p.b.ty(p.pool[0]), "the shapes differ");
    let mut condition = p.b.binary(kind, p.pool[0], p.pool[1])?;
    for _ in 0..p.rng.usize(..3) {
        let (kind, number) = (p.pick(&[Binary::Equal, Binary::NotEqual, Binary::Greater]), p.rng.i64(0..2));
        let as_number = p.b.cast(condition, DType::I32)?;
        condition = if p.chance(0.5) { p.b.not(condition) } else { p.b.binary(kind, as_number, number) }?;
    }
    let (other, constant) = (p.peer(x), p.constant_for(x)?);
    let inner = p.b.select(condition, other, constant)?;
    if p.chance(0.5) { p.b.select(condition, inner, x) } else { p.b.select(condition, x, inner) }
}

/// Casts and integer arithmetic, on an input so that no rounding can change them.
fn integers(p: &mut Program, _: Value) -> Result<Value> {
    use DType::*;
    let mut x = p.b.mul(p.pool[0], 128.0).and_then(|scaled| p.b.cast(scaled, I32))?;
    for _ in 0..p.rng.usize(1..5) {
        let (to, kind) =
            (p.pick(&[I8, U8, I16, I32, I64, F32, Bool]), p.pick(&[Binary::Add, Binary::Mul, Binary::FloorDiv]));
        let number = p.pick(&[1, 1, 3, 100]);
        x = if p.b.dtype(x).is_integer() && p.chance(0.5) { p.b.binary(kind, x, number) } else { p.b.cast(x, to) }?;
    }
    p.b.cast(x, F32).and_then(|x| p.b.mul(x, 0.01))
}
