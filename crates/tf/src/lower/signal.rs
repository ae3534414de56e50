//! Fourier transforms, audio features and rolling.

use litesmith_core::{Rule, SourceOp};
use litesmith_ir::{Dim, Result, ensure};
use litesmith_library::Expr;
use litesmith_library::signal::{self, Direction, MelBands};

use super::formula::formula;

pub(super) const RULES: &[Rule] = &[
    formula!("FFT FFT2D FFT3D IFFT IFFT2D IFFT3D", |op, [x]| complex_fft(op, x)?),
    formula!("RFFT RFFT2D RFFT3D", |op, [x, lengths]| signal::real_fft(x, &fft_lengths(op, lengths)?)?),
    formula!("IRFFT IRFFT2D IRFFT3D", |op, [x, lengths]| signal::inverse_real_fft(x, &fft_lengths(op, lengths)?)?),
    formula!("FFTND IFFTND RFFTND IRFFTND", |op, [x, lengths, axes]| fft_along(op, x, &lengths.to_sizes()?, axes)?)
        .limits("the axes are constant"),
    formula!("AudioSpectrogram", |op, [samples]| {
        let magnitudes = signal::spectrogram(samples, op.get("window_size")?, op.get("stride")?)?;
        if op.get_or("magnitude_squared", false)? { magnitudes.square() } else { magnitudes }
    }),
    formula!("Mfcc", |op, [power, sample_rate]| {
        let bands = MelBands {
            lowest_hertz: op.get_or("lower_frequency_limit", 20.0)?,
            highest_hertz: op.get_or("upper_frequency_limit", 4000.0)?,
            count: op.get_or("filterbank_channel_count", 40)?,
        };
        signal::mel_cepstrum(power, sample_rate, &bands, op.get_or("dct_coefficient_count", 13)?)?
    }),
    formula!("Roll", |_, [x, shifts, axes]| roll(x, shifts, axes)?),
];

fn fft_rank(op: &SourceOp) -> usize {
    ["2D", "3D"].iter().position(|suffix| op.name.ends_with(suffix)).map_or(1, |index| index + 2)
}

fn fft_lengths(op: &SourceOp, lengths: Expr) -> Result<Vec<Dim>> {
    let (lengths, rank) = (lengths.to_sizes()?, fft_rank(op));
    ensure!(lengths.len() == rank, "the transform has {rank} axes, and {} lengths", lengths.len());
    Ok(lengths)
}

fn complex_fft<'a>(op: &SourceOp, x: Expr<'a>) -> Result<Expr<'a>> {
    let lengths: Vec<Dim> = (-(fft_rank(op) as i64)..0).map(|axis| x.dim(axis)).collect();
    signal::fft(x, &lengths, if op.name.starts_with('I') { Direction::Inverse } else { Direction::Forward })
}

fn fft_along<'a>(op: &SourceOp, x: Expr<'a>, lengths: &[Dim], axes: Expr<'a>) -> Result<Expr<'a>> {
    let axes = axes.constant_ints("axes")?.into_iter().map(|axis| x.query(|b, x| b.axis(x, axis)));
    let axes = axes.collect::<Result<Vec<_>>>()?;
    ensure!(axes.len() == lengths.len(), "there must be one length for each axis");
    let order: Vec<usize> = (0..x.rank()?).filter(|axis| !axes.contains(axis)).chain(axes.iter().copied()).collect();
    let mut back: Vec<usize> = (0..order.len()).collect();
    back.sort_by_key(|&place| order[place]);
    let x = x.transpose(&order);
    let y = match op.name {
        "FFTND" => signal::fft(x, lengths, Direction::Forward),
        "IFFTND" => signal::fft(x, lengths, Direction::Inverse),
        "RFFTND" => signal::real_fft(x, lengths),
        _ => signal::inverse_real_fft(x, lengths),
    };
    Ok(y?.transpose(&back))
}

fn roll<'a>(x: Expr<'a>, shifts: Expr<'a>, axes: Expr<'a>) -> Result<Expr<'a>> {
    let (shifts, axes, dims) = (shifts.flatten(), axes.flatten(), x.dims()?);
    ensure!(!shifts.dim(0).differs_from(&axes.dim(0)), "there must be one shift for each axis");
    ensure!(!dims.is_empty(), "a scalar cannot be rolled");
    let axes = axes % &Dim::from(dims.len());
    let along = |x: Expr<'a>, (axis, size): (i32, &Dim)| {
        let shift = (axes.equals(axis).select(shifts, 0).sum(0) % &size.maximum(1)).to_int();
        match (shift.known_scalar().map(|shift| shift as i64), i64::from(axis)) {
            (Some(0), _) => x,
            (Some(shift), axis) => x.narrow(axis, size - shift, shift).concat(&[x.narrow(axis, 0, size - shift)], axis),
            (None, axis) => x.gather((x.scope().iota(size) - shift) % &size.maximum(1), axis),
        }
    };
    Ok((0..).zip(&dims).fold(x, along))
}
