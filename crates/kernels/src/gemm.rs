//! Matrix products.

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_tensor::AsView;

use crate::Clamp;
use crate::machine::{for_chunks, for_rows, vectorized};

/// A matrix within a slice.
#[derive(Clone, Copy)]
pub struct Matrix<'a>(rten_tensor::Matrix<'a, f32>);

impl<'a> Matrix<'a> {
    /// The row-major matrix at the start of `data`.
    pub fn new(data: &'a [f32], rows: usize, columns: usize) -> Matrix<'a> {
        Matrix(rten_tensor::Matrix::from_data([rows, columns], &data[..rows * columns]))
    }

    pub fn transposed(mut self) -> Matrix<'a> {
        self.0.transpose();
        self
    }

    /// Lays out the right operand of a product in the order in which it is read.
    pub fn pack(self) -> Packed {
        Packed(executor().prepack_b(self.0))
    }
}

/// Weights that are ready for many products.
pub struct Packed(PackedBMatrix<f32>);

impl Packed {
    pub(crate) fn rows(&self) -> usize {
        self.0.rows()
    }

    pub(crate) fn columns(&self) -> usize {
        self.0.cols()
    }

    /// `out = x * self`.
    pub(crate) fn multiply(&self, x: &[f32], out: &mut [f32]) {
        product(Matrix::new(x, out.len() / self.columns(), self.rows()), GemmInputB::Packed(&self.0), out);
    }
}

fn executor() -> GemmExecutor {
    GemmExecutor::new()
}

fn product(a: Matrix, b: GemmInputB<f32>, out: &mut [f32]) {
    executor().gemm(out, GemmInputA::Unpacked(a.0), b, GemmOptions::default()).expect("the sizes fit");
}

/// What follows a sum of products: one bias for each output channel, or none, and then a clamp.
#[derive(Clone, Copy)]
pub struct Epilogue<'a> {
    pub bias: &'a [f32],
    pub clamp: Clamp,
}

impl Epilogue<'_> {
    pub(crate) fn apply(self, rows: &mut [f32]) {
        let Epilogue { bias, clamp } = self;
        vectorized(
            #[inline(always)]
            move || {
                if !bias.is_empty() {
                    for row in rows.chunks_mut(bias.len()) {
                        row.iter_mut().zip(bias).for_each(|(x, bias)| *x = clamp.apply(*x + bias));
                    }
                } else if clamp != Clamp::NONE {
                    rows.iter_mut().for_each(|x| *x = clamp.apply(*x));
                }
            },
        );
    }
}

/// Calls `work(first_row, rows)` in parallel on bands of rows that are still in the cache when their epilogue runs.
pub(crate) fn for_bands(out: &mut [f32], width: usize, work: &(dyn Fn(usize, &mut [f32]) + Sync)) {
    /// The rows that the product's inner loop takes at once, and the most that it takes from the cache.
    const TILE: usize = 6;
    const BLOCK: usize = 66;
    /// From this width on, the product of one band shares out its columns evenly by itself.
    const WIDE: usize = 256;
    if let Some(rows) = out.len().checked_div(width).filter(|&rows| rows > 0) {
        let fewest = rows.div_ceil(BLOCK);
        let threads = if fewest == 1 && width >= WIDE { 1 } else { rayon::current_num_threads() };
        let bands = fewest.next_multiple_of(threads).min(rows / (4 * TILE)).max(fewest);
        let band = rows.div_ceil(bands).next_multiple_of(TILE);
        for_chunks(out, band * width, &|index, out| work(index * band, out));
    }
}

/// `out = x * weights`, then the epilogue.
pub fn dense(x: &[f32], weights: &Packed, epilogue: Epilogue, out: &mut [f32]) {
    for_bands(out, weights.columns(), &|first, out| {
        weights.multiply(&x[first * weights.rows()..], out);
        epilogue.apply(out);
    });
}

/// The product of each pair of matrices, one after the other.
pub fn matmul(pairs: &[[Matrix; 2]], out: &mut [f32]) {
    let size = out.len() / pairs.len().max(1);
    for_rows(out, size, size, &|first, out| {
        for (&[a, b], out) in pairs[first..].iter().zip(out.chunks_mut(size)) {
            product(a, GemmInputB::Unpacked(b.0), out);
        }
    });
}
