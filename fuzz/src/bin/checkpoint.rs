//! A checkpoint's index and data, and each tensor in them.
#![no_main]

use litesmith_formats::tensorflow::Checkpoint;
use litesmith_fuzz::{Bundle, record_panics};

fn read(input: &[u8]) -> Option<()> {
    let folder = Bundle::of(input)?.to_folder();
    let checkpoint = Checkpoint::open(&folder.path().join("variables")).ok()?;
    checkpoint.names().for_each(|name| drop(checkpoint.tensor(name).map(|tensor| tensor.values())));
    Some(())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| record_panics(input, || _ = read(input)));
