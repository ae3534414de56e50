//! The MLIR text form of the IR.
//!
//! Text is parsed into a tree of operations that knows no dialect (`syntax`), which `import` turns into a [`Module`].
//! Printing goes the other way, through `export`. Each custom form is described once, in `forms`, for both directions.
//!
//! Nothing that MLIR would see is lost on the way, apart from the inner structure of locations: an attribute or a type
//! is read as its meaning, and keeps its [`Spelling`](litesmith_ir::Spelling) where that is not the usual one.

mod export;
mod forms;
mod import;
mod numbers;
mod parse;
mod print;
mod signatures;
mod source;
mod syntax;
mod type_names;

use litesmith_ir::{Module, Result};

pub use source::Source;

/// The newest version of the format that this release reads, and the one that it writes.
pub const FORMAT_VERSION: i64 = 1;

/// How deep regions, types, attributes and aliases may nest, all counted together.
pub const MAX_NESTING: usize = 100;

/// Reads a module, and verifies its structure.
pub fn parse(source: &Source) -> Result<Module> {
    let tree = parse::Parser::new(source).file()?;
    import::import(source, tree)
}

#[derive(Clone, Copy, Debug, Default)]
pub struct PrintOptions {
    /// Every op in MLIR's generic form, which any MLIR tool reads.
    pub generic: bool,
    /// Positions in files too. The names of nodes are always printed.
    pub positions: bool,
}

/// Writes a module as text. This reads its constants, and fails if one of them is damaged.
pub fn print(module: &Module, options: PrintOptions) -> Result<String> {
    print::Printer::new(options).file(&export::export(module))
}
