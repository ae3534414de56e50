//! Text that goes in, and the text or the error that comes out.

mod core_ops;
mod dialects;
mod errors;

use litesmith_ir::Module;
use litesmith_text::{PrintOptions, Source, parse, print};

fn read(text: &str) -> Module {
    parse(&Source::new("test.mlir", text)).unwrap_or_else(|error| panic!("{error}\nin:\n{text}"))
}

fn custom(module: &Module) -> String {
    print(module, PrintOptions::default()).unwrap()
}

fn generic(module: &Module) -> String {
    print(module, PrintOptions { generic: true, ..PrintOptions::default() }).unwrap()
}

/// The text prints as itself, and its generic form is the same module.
#[track_caller]
fn assert_stable(text: &str) -> Module {
    let module = read(text);
    assert_eq!(custom(&module), text);
    assert_eq!(custom(&read(&generic(&module))), text);
    module
}
