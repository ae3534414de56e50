//! Fourier transforms, and the audio features that are built on them.

mod audio;
mod fourier;

pub use audio::{MelBands, mel_cepstrum, spectrogram};
pub use fourier::{Direction, fft, inverse_real_fft, real_fft};
