//! A model of any format, from its bytes to those of the `.tflite`. The seeds decide which parser is reached.
#![no_main]

use litesmith::{ConvertOptions, Model, Result, Selection};
use litesmith_fuzz::{Bundle, mutate_structure, record_panics};

/// Writing more would only be slow.
const MOST_WRITTEN: u64 = 1 << 22;

fn convert(input: &[u8]) -> Result<()> {
    let folder = Bundle::of(input).map(|bundle| bundle.to_folder());
    let model = match &folder {
        Some(folder) => Model::open(folder.path())?,
        None => Model::from_bytes(input.to_vec(), &Selection::default())?,
    };
    let options = ConvertOptions::default();
    let conversion = model.convert(&options)?;
    if conversion.size() <= MOST_WRITTEN {
        conversion.to_bytes()?;
        // Only this reads a task's metadata.
        if memchr::memmem::find(input, b"TFLITE_METADATA").is_some() {
            model.inspect(&options)?;
        }
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| record_panics(input, || drop(convert(input).map_err(|e| e.to_string()))));

libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], size: usize, room: usize, seed: u32| {
    let mutated = (seed % 2 == 0).then(|| mutate_structure(&buffer[..size], seed)).flatten();
    match mutated.filter(|mutated| mutated.len() <= room) {
        Some(mutated) => {
            buffer[..mutated.len()].copy_from_slice(&mutated);
            mutated.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(buffer, size, room),
    }
});
