//! Motifs with weights and windows, and what may be folded into them.

use litesmith_ir::{Activation, CoreOp, Dim, Padding, Pooling, Result, Value, ensure};

use crate::arithmetic::{constants, unary};
use crate::movement::{reshape_to, transpose};
use crate::program::{Motif, Program};

pub const MOTIFS: &[Motif] =
    &[matmul, matmul, tensordot, flatten, attention, convolution, convolution, padded, padded, dilated, channels_first];

const NONE: Activation = Activation::None;

/// Perhaps scales, shifts and activations.
fn dressed(p: &mut Program, x: Value) -> Result<Value> {
    (0..p.rng.usize(..3)).try_fold(x, |x, _| p.pick(&[constants, constants, unary])(p, x))
}

fn matmul(p: &mut Program, x: Value) -> Result<Value> {
    let x = dressed(p, x)?;
    let (transpose_a, transpose_b) = (p.chance(0.15), p.chance(0.3));
    let mut shape = vec![p.b.known_dim(x, if transpose_a { -2 } else { -1 }, "depth")?, p.rng.usize(1..5)];
    shape.rotate_left(usize::from(transpose_b));
    if p.chance(0.2) {
        shape.insert(0, 1);
    }
    let weights = p.weights(&shape);
    let product = p.b.emit(CoreOp::MatMul { transpose_a, transpose_b }, &[x, weights])?;
    dressed(p, product)
}

fn tensordot(p: &mut Program, x: Value) -> Result<Value> {
    let (depth, width, mut dims) = (p.b.known_dim(x, -1, "depth")?, 2 * p.rng.usize(1..3), p.b.dims(x)?);
    dims.pop();
    let (flat, weights) = (reshape_to(p, x, &[Dim::product(&dims), depth.into()])?, p.weights(&[depth, width]));
    let product = p.b.matmul(flat, weights)?;
    dims.extend(if p.chance(0.7) { vec![width.into()] } else { vec![Dim::Known(2), (width / 2).into()] });
    reshape_to(p, product, &dims).and_then(|result| dressed(p, result))
}

fn flatten(p: &mut Program, x: Value) -> Result<Value> {
    let x = transpose(p, x)?;
    let (kept, dims) = (p.axis(x)? as usize, p.b.dims(x)?);
    let flat = reshape_to(p, x, &[&dims[..kept], &[Dim::product(&dims[kept..])]].concat())?;
    let weights = p.b.known_dim(flat, -1, "depth").map(|depth| p.weights(&[3, depth]))?;
    p.b.emit(CoreOp::Dense { activation: NONE }, &[flat, weights])
}

fn attention(p: &mut Program, x: Value) -> Result<Value> {
    let weights = p.b.known_dim(x, -1, "depth").map(|depth| p.weights(&[depth, depth]))?;
    let (queries, keys) = (p.b.matmul(x, weights)?, p.peer(x));
    let keys = p.b.move_axis(keys, -1, -2)?;
    p.b.matmul(queries, keys).and_then(|scores| dressed(p, scores))
}

/// A convolution of some kind, on a picture.
fn convolve(p: &mut Program, x: Value, window: [usize; 2], strides: [usize; 2], padding: Padding) -> Result<Value> {
    let (channels, [height, width]) = (p.b.known_dim(x, 3, "channel count")?, window);
    let groups = if channels % 2 == 0 && p.chance(0.3) { 2 } else { 1 };
    let outputs = p.rng.usize(1..3);
    let (op, shape) = if p.chance(0.6) {
        let op = CoreOp::Conv { strides: strides.to_vec(), dilations: vec![1, 1], padding, activation: NONE };
        (op, [outputs * groups, height, width, channels / groups])
    } else {
        (
            CoreOp::DepthwiseConv { strides, dilations: [1, 1], padding, activation: NONE },
            [1, height, width, channels * outputs],
        )
    };
    let weights = p.weights(&shape);
    p.b.emit(op, &[x, weights])
}

fn window(p: &mut Program) -> ([usize; 2], [usize; 2]) {
    ([0; 2].map(|_| p.rng.usize(1..4)), [0; 2].map(|_| p.pick(&[1, 1, 2])))
}

fn convolution(p: &mut Program, x: Value) -> Result<Value> {
    let (x, (window, strides)) = (dressed(p, x)?, window(p));
    let [batch, height, width, _] = p.b.dims_array(x)?;
    let result = if p.chance(0.2) {
        let weights =
            p.b.known_dim(x, 3, "channel count").map(|channels| p.weights(&[2, window[0], window[1], channels]))?;
        let shape = p.b.dims_vector(&[batch, height * strides[0], width * strides[1], Dim::Known(2)])?;
        p.b.emit(
            CoreOp::TransposeConv { strides: strides.to_vec(), padding: Padding::Same, activation: NONE },
            &[x, weights, shape],
        )?
    } else {
        let is_valid = height.is_known() && width.is_known() && p.chance(0.5);
        convolve(p, x, window, strides, if is_valid { Padding::Valid } else { Padding::Same })?
    };
    dressed(p, result)
}

/// Makes a picture of a sequence, runs `layer`, and makes a sequence again.
fn as_picture(
    p: &mut Program,
    x: Value,
    layer: impl FnOnce(&mut Program, Value, usize) -> Result<Value>,
) -> Result<Value> {
    if p.b.rank(x)? == 4 {
        return layer(p, x, usize::MAX);
    }
    let result = p.b.expand_dims(x, 1).and_then(|picture| layer(p, picture, 1))?;
    p.b.squeeze(result, &[1])
}

fn padded(p: &mut Program, x: Value) -> Result<Value> {
    let (x, (window, strides)) = (dressed(p, x)?, window(p));
    let rank = p.b.rank(x)?;
    ensure!(rank == 3 || rank == 4, "this is no picture");
    let mut amounts = vec![[Dim::Known(0), Dim::Known(0)]; rank];
    for (amount, size) in amounts[1..].iter_mut().zip(&window[4 - rank..]) {
        let before = p.pick(&[(size - 1) / 2, (size - 1) / 2, (size - 1) / 2, 0]);
        *amount = [before.into(), (size - 1 - before + usize::from(p.chance(0.1))).into()];
    }
    let fill = p.chance(0.15).then(|| p.weights(&[]));
    let padded = p.b.pad(x, &amounts, fill)?;
    as_picture(p, padded, |p, picture, tallest| {
        let (window, kind) = ([window[0].min(tallest), window[1]], p.pick(&[Pooling::Max, Pooling::Average]));
        let pool = CoreOp::Pool { kind, window, strides, padding: Padding::Valid, activation: NONE };
        if p.chance(0.4) { p.b.emit(pool, &[picture]) } else { convolve(p, picture, window, strides, Padding::Valid) }
    })
}

fn dilated(p: &mut Program, x: Value) -> Result<Value> {
    let (dims, (window, _)) = (p.b.dims(x)?, window(p));
    ensure!(dims.len() == 3 || dims.len() == 4, "this is no picture");
    let (mut block, mut paddings, mut crops) = (Vec::new(), Vec::new(), Vec::new());
    for (size, window) in dims[1..].iter().zip(&window[4 - dims.len()..]) {
        let (rate, extra) = (p.rng.i64(1..4), i64::from(p.chance(0.1)));
        let needed = rate * (*window as i64 - 1);
        let rest = (-&(size + needed)).floor_mod(rate);
        block.push(rate);
        paddings.extend([Dim::Known(needed / 2), &rest + (needed - needed / 2) + extra * rate]);
        crops.extend([Dim::Known(extra), rest]);
    }
    let mut margins = |amounts: &[Dim]| p.b.dims_vector(amounts).and_then(|flat| p.b.reshape_fixed(flat, &[-1, 2]));
    let (paddings, crops, block) = (margins(&paddings)?, margins(&crops)?, p.b.ints(&block));
    let spread = p.b.emit(CoreOp::SpaceToBatch, &[x, block, paddings])?;
    let layer = |p: &mut Program, picture, tallest| {
        convolve(p, picture, [window[0].min(tallest), window[1]], [1, 1], Padding::Valid)
    };
    let convolved = as_picture(p, spread, layer)?;
    p.b.emit(CoreOp::BatchToSpace, &[convolved, block, crops]).and_then(|result| dressed(p, result))
}

fn channels_first(p: &mut Program, mut x: Value) -> Result<Value> {
    for _ in 0..2 {
        let picture = p.b.transpose(x, &[0, 2, 3, 1])?;
        let convolved = convolve(p, picture, [2, 1], [1, 1], Padding::Same)?;
        x = p.b.transpose(convolved, &[0, 3, 1, 2]).and_then(|result| dressed(p, result))?;
    }
    Ok(x)
}
