//! The MLIR text form of the IR.
//!
//! Text is parsed into a tree of operations that knows no dialect (`syntax`), which `import` turns into a [`Module`].
//! Printing goes the other way, through `export`. Each custom form is described once, in `forms`, for both directions.
//!
//! Nothing that MLIR would see is lost on the way, apart from the inner structure of locations: an attribute or a type
//! is read as its meaning, and keeps its [`Spelling`](litesmith_ir::Spelling) where that is not the usual one.
//!
//! # What a lowering sees
//!
//! Attributes have the names of the generic form, whichever form the text used, and [`Attrs::get`] reads them as:
//!
//! | Text | Read as |
//! | --- | --- |
//! | `1 : i32`, `0.5 : f16` | any integer or float type |
//! | `array<i64: 1, 2>`, `[1, 2]`, `dense<[[0, 1], [0, 1]]> : tensor<2x2xi64>` | a flat `Vec` of integers or booleans |
//! | `#stablehlo<comparison_direction LT>`, and any other `#dialect<kind CASE>` | the `String` of the case |
//! | `#stablehlo.dot<..>`, `.gather<..>`, `.scatter<..>`, `.conv<..>`, and MHLO's | `Attrs` with every field, by its name in the StableHLO specification |
//! | `dense<..>`, `dense_resource<..>` | a `Constant`, if a tensor can hold that element type |
//! | `@name`, `#tf_type.func<@name, {..}>` | the `String` of the name |
//! | `#tf_type.shape<2x?>` | `Attr::Shape` |
//! | anything else | `Attr::Other`, as text |
//!
//! A region ends in its dialect's own terminator, such as `stablehlo.return`; a function ends in `core.yield`. The short
//! form `stablehlo.reduce .. applies stablehlo.add` gets its region spelled out. A tuple is a type that is no tensor,
//! whose members [`inner_types`] gives. Declarations, inner modules, functions of several blocks and other ops at the
//! top level are source ops in [`Module::globals`].
//!
//! [`Attrs::get`]: litesmith_ir::Attrs::get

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

pub use forms::records::take_record;
pub use print::type_text;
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
