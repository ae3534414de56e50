//! The contents of a file's buffers. Each is stored once, and read only when the file is written.

use std::hash::BuildHasher;

use litesmith_ir::{Constant, DType, Result, Tensor, ensure, error};
use rustc_hash::{FxBuildHasher, FxHashMap};

/// Buffer `i + 1` holds the vector `contents[i]`.
#[derive(Default)]
pub(super) struct Buffers {
    contents: Vec<Constant>,
    by_origin: FxHashMap<Constant, usize>,
}

impl Buffers {
    pub fn add(&mut self, constant: &Constant) -> Result<usize> {
        let flat = match constant.dtype() {
            DType::String => Tensor::vector(string_table(constant.values()?.strings())?).into(),
            dtype => {
                ensure!(constant.len() <= MOST_ELEMENTS, "a constant of shape {:?} is too large", constant.shape());
                ensure!(dtype.is_numeric(), "a .tflite can't hold a constant {dtype}");
                constant.reshaped([constant.len()])
            }
        };
        Ok(*self.by_origin.entry(flat).or_insert_with_key(|flat| {
            self.contents.push(flat.clone());
            self.contents.len()
        }))
    }

    pub fn add_bytes(&mut self, bytes: &[u8]) -> Result<usize> {
        self.add(&Tensor::vector(bytes).into())
    }

    /// Merges the buffers that have different origins and equal contents. Returns those that are left, and the new
    /// index of each old one.
    pub fn finish(self) -> Result<(Vec<Constant>, Vec<usize>)> {
        // A few elements tell most weights apart, so that only likely twins are read here.
        let samples: Vec<_> = self.contents.iter().map(|vector| (vector.len(), vector.sample())).collect();
        let mut alike: FxHashMap<_, usize> = FxHashMap::default();
        samples.iter().for_each(|sample| *alike.entry(sample).or_default() += 1);

        let (mut kept, mut indices) = (Vec::<Constant>::new(), vec![0]);
        let mut candidates: FxHashMap<_, Vec<usize>> = FxHashMap::default();
        'vectors: for (vector, sample) in self.contents.iter().zip(&samples) {
            if alike[sample] > 1 {
                let is_hashed = stored_size(vector) <= MOST_HASHED;
                let hash = if is_hashed { FxBuildHasher.hash_one(vector.values()?.bytes()) } else { 0 };
                let earlier = candidates.entry((sample, hash)).or_default();
                for &index in &*earlier {
                    if kept[index].has_contents_of(vector)? {
                        indices.push(index + 1);
                        continue 'vectors;
                    }
                }
                earlier.push(kept.len());
            }
            kept.push(vector.clone());
            indices.push(kept.len());
        }
        Ok((kept, indices))
    }
}

/// Larger buffers are few, so each is compared with the others up to the first difference.
const MOST_HASHED: u64 = 8 << 20;
/// Kernels count elements in 32 bits, signed or not.
const MOST_ELEMENTS: usize = u32::MAX as usize;

/// The bytes that a vector takes in the file, where integers narrower than a byte are packed.
pub(super) fn stored_size(vector: &Constant) -> u64 {
    (vector.len() as u64 * vector.dtype().bits() as u64).div_ceil(8)
}

/// The number of strings, where each starts and the last ends, and then their bytes.
fn string_table(strings: &[Vec<u8>]) -> Result<Vec<u8>> {
    let word = |value| i32::try_from(value).map_err(|_| error!("a constant holds more than 2 GiB of strings"));
    let mut table = word(strings.len())?.to_le_bytes().to_vec();
    let mut offset = 4 * (strings.len() + 2);
    for length in strings.iter().map(Vec::len).chain([0]) {
        table.extend(word(offset)?.to_le_bytes());
        offset += length;
    }
    table.extend(strings.iter().flatten());
    Ok(table)
}
