//! The Python files in which users define ops.
#![no_main]

use litesmith_compose::{Composites, Script};
use litesmith_core::Log;
use litesmith_fuzz::record_panics;

fn compile(input: &[u8]) {
    let script = Script { name: "ops.py".to_owned(), text: String::from_utf8_lossy(input).into_owned() };
    let compiled = Composites::compile(vec![script], &mut Log::default());
    drop(compiled.map(|composites| composites.signatures()).map_err(|error| error.to_string()));
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| record_panics(input, || compile(input)));
