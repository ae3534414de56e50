//! StableHLO's portable artifacts: MLIR bytecode in the versioned dialect VHLO.
//!
//! They are read into the same `stablehlo.*` ops as text is. Large constants stay where they are in the file.

mod attrs;
mod container;
mod cursor;
mod decoder;
mod header;
mod ops;
mod properties;
mod types;

use litesmith_ir::{Element, Module, Result, Type};
use litesmith_tensor::Bytes;

use container::Container;
use decoder::Decoder;

pub fn is_artifact(bytes: &[u8]) -> bool {
    bytes.starts_with(container::MAGIC)
}

/// Adds an artifact's functions to a module, each with `prefix` in front of its name.
pub fn read_functions(bytes: &Bytes, module: &mut Module, prefix: &str) -> Result<()> {
    let container = Container::read(bytes)?;
    ops::Reader::new(Decoder::new(bytes, &container), module, prefix).read_module()
}

/// A token orders effects, and holds no data.
pub fn is_token(ty: &Type) -> bool {
    matches!(&ty.element, Element::NoTensor(text) if **text == *types::TOKEN)
}
