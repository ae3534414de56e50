//! Ops that treat each row along the last axis as a whole.

use std::f64::consts::PI;

use litesmith_ir::{Result, ensure};
use litesmith_tensor::{Complex64, DType, Number, Tensor};

use super::{Buffers, check, fast};

/// Rewrites each row in float64.
fn map_rows(x: &Tensor, rewrite: &dyn Fn(&mut [f64])) -> Result<Tensor> {
    check::float(x)?;
    let (_, width) = check::split_last(x)?;
    let mut values = x.to_f64s();
    values.chunks_mut(width.max(1)).for_each(rewrite);
    Ok(Tensor::from_f64s(x.dtype(), x.shape(), &values))
}

fn subtract_log_sum_exp(row: &mut [f64]) {
    let top = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let log_sum = row.iter().map(|x| (x - top).exp()).sum::<f64>().ln();
    row.iter_mut().for_each(|x| *x = *x - top - log_sum);
}

pub fn softmax([x]: [&Tensor; 1], beta: f32, buffers: &mut Buffers) -> Result<Tensor> {
    let (_, width) = check::split_last(x)?;
    if let Some(values) = fast::floats(x) {
        return Ok(buffers.tensor(x.shape(), &mut |out| litesmith_kernels::reduce::softmax(values, width, beta, out)));
    }
    map_rows(x, &|row| {
        row.iter_mut().for_each(|x| *x *= f64::from(beta));
        subtract_log_sum_exp(row);
        row.iter_mut().for_each(|x| *x = x.exp());
    })
}

pub fn log_softmax([x]: [&Tensor; 1]) -> Result<Tensor> {
    map_rows(x, &subtract_log_sum_exp)
}

fn sum_of_squares(values: &[f64]) -> f64 {
    values.iter().map(|x| x * x).sum()
}

pub fn l2_normalize([x]: [&Tensor; 1]) -> Result<Tensor> {
    map_rows(x, &|row| {
        let norm = sum_of_squares(row).sqrt().clamp(1e-6, f64::INFINITY);
        row.iter_mut().for_each(|x| *x /= norm);
    })
}

pub fn lrn([x]: [&Tensor; 1], radius: usize, coefficients: [f32; 3]) -> Result<Tensor> {
    let [bias, alpha, beta] = coefficients.map(f64::from);
    map_rows(x, &|row| {
        let given = row.to_vec();
        for (i, x) in row.iter_mut().enumerate() {
            let neighbours = &given[i.saturating_sub(radius)..=i.saturating_add(radius).min(given.len() - 1)];
            *x /= (bias + alpha * sum_of_squares(neighbours)).powf(beta);
        }
    })
}

/// The discrete Fourier transform of one length, which is a power of two.
struct Fourier {
    /// The first half of the roots of unity.
    roots: Vec<Complex64>,
}

impl Fourier {
    fn new(length: usize) -> Fourier {
        Fourier { roots: (0..length / 2).map(|i| Complex64::cis(-2.0 * PI * i as f64 / length as f64)).collect() }
    }

    fn transform(&self, line: &mut [Complex64]) {
        let bits = line.len().trailing_zeros();
        for i in 1..line.len() {
            let mirrored = i.reverse_bits() >> (usize::BITS - bits);
            if i < mirrored {
                line.swap(i, mirrored);
            }
        }
        for half in (0..bits).map(|level| 1 << level) {
            for block in line.chunks_mut(2 * half) {
                let (evens, odds) = block.split_at_mut(half);
                for ((even, odd), root) in
                    evens.iter_mut().zip(odds).zip(self.roots.iter().step_by(self.roots.len() / half))
                {
                    (*even, *odd) = (*even + *odd * root, *even - *odd * root);
                }
            }
        }
    }
}

pub fn rfft2d([x, lengths]: [&Tensor; 2]) -> Result<Tensor> {
    check::float(x)?;
    let lengths = check::counted_sizes(lengths, 2, "the list of lengths")?;
    ensure!(lengths.iter().all(|length| length.is_power_of_two()), "the lengths {lengths:?} must be powers of two");
    ensure!(x.rank() >= 2, "a two-dimensional transform does not fit the shape {:?}", x.shape());
    let (leading, given) = x.shape().split_at(x.rank() - 2);
    let (height, width) = (lengths[0], lengths[1] / 2 + 1);
    let shape = [leading, &[height, width]].concat();
    check::size(DType::C128, &[leading, &lengths].concat())?;
    let dtype = if x.dtype() == DType::F64 { DType::C128 } else { DType::C64 };
    if x.is_empty() {
        return Ok(Tensor::zeros(dtype, shape));
    }
    let (down, across) = (Fourier::new(lengths[0]), Fourier::new(lengths[1]));
    let mut spectra = vec![Complex64::default(); shape.iter().product()];
    for (plane, spectrum) in x.to_f64s().chunks(given[0] * given[1]).zip(spectra.chunks_mut(height * width)) {
        for (row, out) in plane.chunks(given[1]).zip(spectrum.chunks_mut(width)) {
            let mut line: Vec<Complex64> = row.iter().map(Complex64::from).collect();
            line.resize(lengths[1], Complex64::default());
            across.transform(&mut line);
            out.copy_from_slice(&line[..width]);
        }
        for column in (0..width).filter(|_| height > 1) {
            let mut line: Vec<Complex64> = spectrum[column..].iter().step_by(width).copied().collect();
            down.transform(&mut line);
            spectrum[column..].iter_mut().step_by(width).zip(line).for_each(|(out, value)| *out = value);
        }
    }
    Ok(Tensor::from_numbers(dtype, shape, &mut spectra.into_iter().map(Number::Complex)))
}
