//! Transposing a matrix in tiles, with vector instructions where the processor has them.

/// Transposing reads this many neighbours at once, so that it uses whole cache lines.
pub(super) const STRIP: usize = 32;
/// The side of the squares in which elements are transposed.
const TILE: usize = 8;

/// The result has `rows` of `columns` elements. Strides are the distances between lines, in elements.
#[derive(Clone, Copy)]
pub(super) struct Transposition {
    pub rows: usize,
    pub columns: usize,
    pub source_stride: usize,
    pub out_stride: usize,
}

impl Transposition {
    pub fn run<const WIDTH: usize>(self, source: &[[u8; WIDTH]], out: &mut [[u8; WIDTH]]) {
        #[cfg(target_arch = "x86_64")]
        if WIDTH == 4 && is_x86_feature_detected!("avx") {
            let (source, out) = (source.as_flattened().as_chunks().0, out.as_flattened_mut().as_chunks_mut().0);
            // SAFETY: the processor has AVX, which is all that the function needs.
            return unsafe { avx::run(self, source, out) };
        }
        self.in_tiles(source, out, |source, out| self.tile(source, out));
    }

    #[inline(always)]
    fn in_tiles<T: Copy>(self, source: &[T], out: &mut [T], tile: impl Fn(&[T], &mut [T])) {
        let Transposition { rows, columns, source_stride, out_stride } = self;
        let (tiled_rows, tiled_columns) = (rows / TILE * TILE, columns / TILE * TILE);
        for strip in (0..tiled_rows).step_by(STRIP) {
            for column in (0..tiled_columns).step_by(TILE) {
                for row in (strip..tiled_rows.min(strip + STRIP)).step_by(TILE) {
                    tile(&source[column * source_stride + row..], &mut out[row * out_stride + column..]);
                }
            }
        }
        for row in 0..rows {
            for column in if row < tiled_rows { tiled_columns } else { 0 }..columns {
                out[row * out_stride + column] = source[column * source_stride + row];
            }
        }
    }

    #[inline(always)]
    fn tile<T: Copy>(self, source: &[T], out: &mut [T]) {
        let lines: [&[T]; TILE] = std::array::from_fn(|line| &source[line * self.source_stride..][..TILE]);
        for row in 0..TILE {
            out[row * self.out_stride..][..TILE].iter_mut().zip(lines).for_each(|(out, line)| *out = line[row]);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx {
    use std::arch::x86_64::{__m256, _mm256_set_m128, _mm256_shuffle_ps, _mm256_unpackhi_ps, _mm256_unpacklo_ps};

    use bytemuck::{bytes_of, pod_read_unaligned};

    use super::{TILE, Transposition};

    type Word = [u8; 4];

    /// Shuffles move bits, so this serves integers and NaNs too.
    #[target_feature(enable = "avx")]
    pub fn run(job: Transposition, source: &[Word], out: &mut [Word]) {
        job.in_tiles(source, out, |source, out| {
            // Each half of a vector holds a square of four by four, and both are transposed at once.
            for first in [0, 4] {
                let half =
                    |line: usize| pod_read_unaligned(source[line * job.source_stride + first..][..4].as_flattened());
                let pair = |line: usize| _mm256_set_m128(half(line + 4), half(line));
                let (a, b, c, d) = (pair(0), pair(1), pair(2), pair(3));
                let mut store = |row: usize, vector: __m256| {
                    out[(first + row) * job.out_stride..][..TILE].as_flattened_mut().copy_from_slice(bytes_of(&vector));
                };
                let (low, high) = (_mm256_unpacklo_ps(a, b), _mm256_unpacklo_ps(c, d));
                store(0, _mm256_shuffle_ps::<0x44>(low, high));
                store(1, _mm256_shuffle_ps::<0xee>(low, high));
                let (low, high) = (_mm256_unpackhi_ps(a, b), _mm256_unpackhi_ps(c, d));
                store(2, _mm256_shuffle_ps::<0x44>(low, high));
                store(3, _mm256_shuffle_ps::<0xee>(low, high));
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<const WIDTH: usize>() {
        let job = Transposition { rows: 43, columns: 19, source_stride: 45, out_stride: 20 };
        let mut random = fastrand::Rng::with_seed(1);
        let source: Vec<[u8; WIDTH]> = (0..19 * 45).map(|_| std::array::from_fn(|_| random.u8(..))).collect();
        let mut out = vec![[0; WIDTH]; 43 * 20];
        job.run(&source, &mut out);
        for (index, element) in out.into_iter().enumerate() {
            let (row, column) = (index / 20, index % 20);
            assert_eq!(element, if column < 19 { source[column * 45 + row] } else { [0; WIDTH] });
        }
    }

    #[test]
    fn tiles_and_edges_are_transposed_and_gaps_left_alone() {
        check::<2>();
        check::<4>();
    }
}
