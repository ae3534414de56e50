//! A file to a module of `tfl.*` source ops.
//!
//! Each signature becomes a function, and so does each subgraph that an operator calls.

mod extras;
mod function;
mod interface;
mod mlir;
mod tensors;

use std::collections::BTreeSet;

use bytes::Bytes;
use litesmith_core::Log;
use litesmith_ir::{Diagnostic, Module, Result, Signature};

use crate::file::{self, Extents, IDENTIFIER};
use function::FunctionReader;
pub use mlir::adopt_mlir;

/// Whether the bytes claim to be a `.tflite`.
pub fn recognizes(bytes: &[u8]) -> bool {
    bytes.get(4..8) == Some(IDENTIFIER.as_bytes())
}

/// Verifies a file and reads its graphs. Constants point into `bytes`.
pub fn import(bytes: Bytes, log: &mut Log) -> Result<Module> {
    let (model, extents) = file::decode(&bytes)?;
    let states_ranks = model.subgraphs.iter().flat_map(|subgraph| &subgraph.tensors).any(|tensor| tensor.has_rank);
    let source = Source { model, extents, bytes, states_ranks };
    let mut module = Module::default();
    module.attrs = extras::module_attrs(&source, log)?;

    let mut read = BTreeSet::new();
    let mut called = Vec::new();
    for entry in interface::entries(&source.model)? {
        let (inputs, _): (_, Vec<usize>) = entry.inputs.into_iter().unzip();
        let (outputs, tensors): (_, Vec<usize>) = entry.outputs.into_iter().unzip();
        let function = format!("signature_{}", module.signatures.len());
        called.extend(FunctionReader::new(&source, entry.subgraph, &mut module).read(&function, &tensors)?);
        module.signatures.push(Signature { key: entry.key, function, inputs, outputs });
        read.insert(entry.subgraph);
    }
    let mut functions = BTreeSet::new();
    while let Some(index) = called.pop() {
        if functions.insert(index) {
            let outputs = &source.model.subgraphs[index].outputs;
            called.extend(FunctionReader::new(&source, index, &mut module).read(&function_name(index), outputs)?);
        }
    }
    for (index, subgraph) in source.model.subgraphs.iter().enumerate() {
        if !read.contains(&index) && !functions.contains(&index) {
            let message = format!("subgraph {index} (`{}`) is left out: nothing in the model calls it", subgraph.name);
            log.warnings.push(Diagnostic::warning(message));
        }
    }
    Ok(module)
}

/// A verified file.
struct Source {
    model: file::Model,
    extents: Extents,
    bytes: Bytes,
    /// Whether the file is new enough to tell scalars from tensors of unknown rank.
    states_ranks: bool,
}

impl Source {
    fn buffer(&self, index: usize) -> Option<Bytes> {
        self.extents[index].clone().map(|range| self.bytes.slice(range))
    }
}

/// The function that a called subgraph becomes.
fn function_name(subgraph: usize) -> String {
    format!("subgraph_{subgraph}")
}
