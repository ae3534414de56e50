//! Fourier transforms of any length, along any number of last axes.
//!
//! Real transforms whose lengths are powers of two are a core op. A short transform is a product with a matrix, a long
//! one is split into shorter ones, and one of open length computes its matrix at run time.

use std::f64::consts::{PI, TAU};
use std::ops::Mul;

use litesmith_ir::{Binary, CoreOp, DType, Dim, Result, Tensor, Unary, ensure};

use crate::{Expr, dims};

/// The longest transform that is one matrix product. Its matrices take a megabyte.
const MAX_DIRECT: usize = 512;
/// The longest transform of all. Its twiddle factors take 32 megabytes.
const MAX_LENGTH: usize = 1 << 22;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    /// Divides by the length, too.
    Inverse,
}

/// A complex tensor as two real ones.
#[derive(Clone, Copy)]
struct Parts<'a> {
    real: Expr<'a>,
    imag: Expr<'a>,
}

impl<'a> Parts<'a> {
    fn of(x: Expr<'a>) -> Parts<'a> {
        Parts { real: x.unary(Unary::Real), imag: x.unary(Unary::Imag) }
    }

    fn joined(self) -> Expr<'a> {
        self.real.binary(Binary::Complex, self.imag)
    }

    fn map(self, step: &dyn Fn(Expr<'a>) -> Expr<'a>) -> Parts<'a> {
        Parts { real: step(self.real), imag: step(self.imag) }
    }

    fn swapped(self) -> Parts<'a> {
        Parts { real: self.imag, imag: self.real }
    }

    /// The complex product, where `times` multiplies real tensors.
    fn product(self, other: Parts<'a>, times: fn(Expr<'a>, Expr<'a>) -> Expr<'a>) -> Parts<'a> {
        Parts {
            real: times(self.real, other.real) - times(self.imag, other.imag),
            imag: times(self.real, other.imag) + times(self.imag, other.real),
        }
    }

    /// The constant `exp(i * angle(index))`, with the type of `like`.
    fn phases(like: Expr<'a>, shape: &[usize], angle: &dyn Fn(usize) -> f64) -> Parts<'a> {
        let part = |wave: fn(f64) -> f64| {
            let values: Vec<f64> = (0..shape.iter().product()).map(|index| wave(angle(index))).collect();
            like.scope().constant(Tensor::from_f64s(like.dtype(), shape, &values))
        };
        Parts { real: part(libm::cos), imag: part(libm::sin) }
    }
}

/// The matrix of `exp(-2 pi i * row * column / length)`.
fn roots<'a>(like: Expr<'a>, rows: &Dim, columns: &Dim, length: &Dim) -> Parts<'a> {
    if let (Some(rows), Some(columns), Some(length)) = (rows.size(), columns.size(), length.size()) {
        let turn = |index: usize| (index / columns * (index % columns) % length) as f64 / length as f64;
        return Parts::phases(like, &[rows, columns], &|index| -TAU * turn(index));
    }
    let scope = like.scope();
    let angle = (scope.iota(rows).expand(1) * scope.iota(columns) % length).cast_like(like) / length * -TAU;
    Parts { real: angle.cos(), imag: angle.sin() }
}

/// The length, if it is known and too long for one matrix.
fn long(length: &Dim) -> Option<usize> {
    length.size().filter(|&length| length > MAX_DIRECT)
}

/// The forward transform along the last axis.
fn transform(x: Parts) -> Parts {
    let length = x.real.dim(-1);
    let Some(length) = long(&length) else {
        return x.product(roots(x.real, &length, &length, &length), Expr::dense);
    };
    match (2..=length.isqrt()).rev().find(|&factor| length.is_multiple_of(factor)) {
        Some(rows) => transform_as_grid(x, rows, length / rows),
        None => transform_by_convolution(x, length),
    }
}

/// Cooley and Tukey's method: transforms down the columns of a grid, and then along its rows.
fn transform_as_grid(x: Parts, rows: usize, columns: usize) -> Parts {
    let [rows, columns, length] = dims![rows, columns, rows * columns];
    let by_column = transform(x.map(&|part| part.reshape_last(1, &dims![&rows, &columns]).transposed()));
    let twiddled = by_column.product(roots(x.real, &columns, &rows, &length), Expr::mul);
    transform(twiddled.map(&Expr::transposed)).map(&|part| part.transposed().reshape_last(2, &dims![&length]))
}

/// Bluestein's method for a prime length: a convolution with a chirp, through transforms of a power of two.
fn transform_by_convolution(x: Parts, length: usize) -> Parts {
    let padded = (2 * length).next_power_of_two();
    let angle = |index: usize| PI * (index * index % (2 * length)) as f64 / length as f64;
    let chirp = Parts::phases(x.real, &[length], &|index| -angle(index));
    let filter = transform(Parts::phases(x.real, &[padded], &|index| angle(index.min(padded - index))));
    let spectrum = transform(x.product(chirp, Expr::mul).map(&|part| part.fit(-1, &padded.into(), 0)));
    let convolved = inverse_transform(spectrum.product(filter, Expr::mul));
    convolved.map(&|part| part.narrow(-1, 0, length)).product(chirp, Expr::mul)
}

fn inverse_transform(x: Parts) -> Parts {
    transform(x.swapped()).swapped().map(&|part| part / &part.dim(-1))
}

/// Transforms along each of `axes`.
fn transform_axes(x: Parts, axes: std::ops::Range<i64>, direction: Direction) -> Parts {
    let along_last = if direction == Direction::Forward { transform } else { inverse_transform };
    axes.fold(x, |x, axis| along_last(x.map(&|part| part.move_axis(axis, -1))).map(&|part| part.move_axis(-1, axis)))
}

/// Cuts or pads the last axes to `lengths`.
fn fit_last<'a>(x: Expr<'a>, lengths: &[Dim]) -> Expr<'a> {
    (-(lengths.len() as i64)..).zip(lengths).fold(x, |x, (axis, length)| x.fit(axis, length, 0))
}

/// The last length, once all are checked.
fn checked_last(lengths: &[Dim]) -> Result<&Dim> {
    ensure!(!lengths.is_empty(), "a Fourier transform needs an axis");
    for length in lengths.iter().filter_map(Dim::size) {
        ensure!((1..=MAX_LENGTH).contains(&length), "a Fourier transform has 1 to {MAX_LENGTH} points, not {length}");
    }
    Ok(&lengths[lengths.len() - 1])
}

/// The transform of a complex tensor along its last axes, which are first cut or padded to `lengths`.
pub fn fft<'a>(x: Expr<'a>, lengths: &[Dim], direction: Direction) -> Result<Expr<'a>> {
    checked_last(lengths)?;
    let x = Parts::of(x).map(&|part| fit_last(part, lengths));
    Ok(transform_axes(x, -(lengths.len() as i64)..0, direction).joined())
}

/// As [`fft`] for a real tensor. The last axis keeps `length / 2 + 1` frequencies.
pub fn real_fft<'a>(x: Expr<'a>, lengths: &[Dim]) -> Result<Expr<'a>> {
    let length = checked_last(lengths)?;
    let (scope, bins) = (x.scope(), length.floor_div(2) + 1);
    let is_power_of_two = |length: &Dim| length.size().is_some_and(|length| length > 1 && length.is_power_of_two());
    if x.dtype() == DType::F32 && lengths.iter().all(is_power_of_two) {
        match lengths {
            [_] => return Ok(x.expand(-2).emit(CoreOp::Rfft2d, &[scope.ints(&dims![1, length])]).squeeze(-2)),
            [_, _] => return Ok(x.emit(CoreOp::Rfft2d, &[scope.ints(lengths)])),
            _ => {}
        }
    }
    let x = fit_last(x, lengths);
    let half = match long(length) {
        Some(_) => transform(Parts { real: x, imag: x.zeros_like() }).map(&|part| part.narrow(-1, 0, &bins)),
        None => roots(x, &bins, length, length).map(&|matrix| x.dense(matrix)),
    };
    Ok(transform_axes(half, -(lengths.len() as i64)..-1, Direction::Forward).joined())
}

/// The real tensor of `lengths` whose [`real_fft`] is `x`.
pub fn inverse_real_fft<'a>(x: Expr<'a>, lengths: &[Dim]) -> Result<Expr<'a>> {
    let length = checked_last(lengths)?;
    let bins = length.floor_div(2) + 1;
    let stored = [&lengths[..lengths.len() - 1], &dims![&bins]].concat();
    let half = Parts::of(x).map(&|part| fit_last(part, &stored));
    let half = transform_axes(half, -(lengths.len() as i64)..-1, Direction::Inverse);

    // Each frequency stands for its mirror image too, unless it is its own.
    let is_own_mirror = (x.scope().iota(&bins) * 2 % length).equals(0);
    let weights = is_own_mirror.select(half.real.number(1.0), 2.0) / length;
    if long(length).is_some() {
        return Ok(transform(half.map(&|part| (part * weights).fit(-1, length, 0)).swapped()).imag);
    }
    let matrix = roots(half.real, length, &bins, length).map(&|part| part * weights);
    Ok(half.real.dense(matrix.real) + half.imag.dense(matrix.imag))
}
