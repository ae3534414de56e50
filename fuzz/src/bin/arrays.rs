//! NumPy's files, also as calibration statistics.
#![no_main]

use litesmith_formats::decode_arrays;
use litesmith_fuzz::{Bundle, record_panics};
use litesmith_quant::Statistics;

fn read(input: &[u8]) -> Option<()> {
    let file = Bundle::of(input).map_or_else(|| input.to_vec(), |bundle| bundle.to_zip());
    let arrays = decode_arrays(file.into(), "input").ok()?;
    for (_, array) in &arrays {
        array.to_tensor();
        array.shape().first().map(|&rows| array.rows(rows / 2..rows));
    }
    let statistics = Statistics::from_arrays(&arrays).ok()??;
    statistics.clone().merged(statistics).to_bytes().ok().map(drop)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| record_panics(input, || _ = read(input)));
