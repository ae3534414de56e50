use litesmith_ir::{DType, Result, Tensor, ensure};
use rustc_hash::FxHashMap;

/// One of a module's tables, indexed by the bytes of its keys.
pub(crate) struct Lookup {
    key_type: DType,
    positions: FxHashMap<Vec<u8>, usize>,
    values: Tensor,
}

fn bytes_of_each(keys: &Tensor) -> impl Iterator<Item = &[u8]> {
    keys.bytes().chunks(keys.dtype().size().max(1)).chain(keys.strings().iter().map(Vec::as_slice))
}

impl Lookup {
    pub fn new(keys: &Tensor, values: Tensor) -> Result<Lookup> {
        ensure!(keys.len() == values.len(), "a table has {} keys, but {} values", keys.len(), values.len());
        let positions = bytes_of_each(keys).map(<[u8]>::to_vec).zip(0..).collect();
        Ok(Lookup { key_type: keys.dtype(), positions, values: values.reshaped([keys.len()]) })
    }

    pub fn find(&self, keys: &Tensor, default: &Tensor) -> Result<Tensor> {
        let (key_type, value_type) = (self.key_type, self.values.dtype());
        ensure!(keys.dtype() == key_type, "the table's keys are {key_type}, not {}", keys.dtype());
        ensure!(default.dtype() == value_type && default.len() == 1, "the table's default must be one {value_type}");
        // The hits are gathered first, so that the whole table need not be copied to stand beside the default.
        let (mut hits, mut picks) = (Vec::new(), Vec::new());
        for key in bytes_of_each(keys) {
            let position = self.positions.get(key);
            hits.extend(position);
            picks.push(position.map_or(0, |_| hits.len()));
        }
        let choices = Tensor::concat(&[&default.reshaped([1]), &self.values.gathered(&[hits.len()], &hits, 1)], 0);
        Ok(choices.gathered(keys.shape(), &picks, 1))
    }
}
