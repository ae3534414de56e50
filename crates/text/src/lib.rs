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

use litesmith_ir::{Element, Module, Result, Type};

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

/// The members of a `tuple<...>`, or what a `!tf_type.resource<...>` or a `!tf_type.variant<...>` is said to hold.
pub fn inner_types(element: &Element) -> Vec<Type> {
    let text = print::element_text(element, None);
    let list = ["tuple", "!tf_type.resource", "!tf_type.variant"].iter().find_map(|name| text.strip_prefix(name));
    let read = |list| parse::Parser::new(&Source::new("a type", list)).list("<>", parse::Parser::ty).ok();
    list.and_then(read).unwrap_or_default()
}

/// The bytes of another dialect's attribute, such as `#tfl<const_bytes : "0x01FF">`.
pub fn opaque_bytes(text: &str) -> Option<Vec<u8>> {
    let string = parse::Parser::new(&Source::new("an attribute", &text[text.find('"')?..])).string().ok()?;
    string.strip_prefix(b"0x").map_or_else(|| Some(string.clone()), numbers::from_hex)
}
