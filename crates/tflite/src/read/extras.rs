//! What a file holds beside its graphs: a description, metadata, calibrated ranges and appended files.

use litesmith_core::Log;
use litesmith_ir::{Attr, Attrs, Diagnostic, Result};
use rustc_hash::FxHashMap;

use super::Source;
use crate::carried::{MIN_RUNTIME, model};
use crate::file::{self, Damage};

/// Metadata that describes the file's own layout, and is made anew or not needed.
pub(super) const REMADE: [&str; 2] = [MIN_RUNTIME, "buffer_location"];
/// Metadata that counts tensors or operators, and would be wrong for any other graph.
pub(super) const POSITIONAL: [&str; 3] = ["OfflineMemoryAllocation", "model_control_dependencies", "debug_metadata"];
/// Metadata that says that the buffers hold something other than their tensors' values.
const COMPRESSED: &str = "COMPRESSION_METADATA";

pub(super) fn module_attrs(source: &Source, log: &mut Log) -> Result<Attrs> {
    let mut attrs = Attrs::default();
    if !source.model.description.is_empty() {
        attrs.set(model::DESCRIPTION, source.model.description.as_str());
    }
    for (name, list) in [(model::METADATA, metadata(source, log)?), (model::RANGES, ranges(&source.model))] {
        if !list.is_empty() {
            attrs.set(name, Attr::List(list));
        }
    }
    // Weights that merely look like the end of an archive are no archive.
    let last_buffer = source.extents.iter().flatten().map(|extent| extent.end).max().unwrap_or(0);
    let archive = file::appended_archive(&source.bytes, last_buffer);
    if let Some(archive) = archive.map_err(|cause| Damage(format!("the files appended to it are damaged: {cause}")))? {
        attrs.set(model::ARCHIVE, Attr::String(archive));
    }
    Ok(attrs)
}

fn metadata(source: &Source, log: &mut Log) -> Result<Vec<Attr>> {
    let mut entries = Vec::new();
    let mut allowance = 2 * source.bytes.len();
    for (name, buffer) in source.model.metadata.iter().filter(|(name, _)| !REMADE.contains(&name.as_str())) {
        if name == COMPRESSED {
            return Err(Damage("its weights are compressed for a microcontroller".into()).into());
        }
        if POSITIONAL.contains(&name.as_str()) {
            log.warn(Diagnostic::warning(format!("the metadata `{name}` is left out: it fits the old graph alone")));
            continue;
        }
        let bytes = source.buffer(*buffer).unwrap_or_default();
        allowance = allowance.checked_sub(bytes.len()).ok_or_else(|| Damage("its metadata repeats itself".into()))?;
        entries.push([name.as_str().into(), Attr::String(bytes.to_vec())].into());
    }
    Ok(entries)
}

/// A range follows its tensor by name, so only those of tensors with a name of their own are kept.
fn ranges(model: &file::Model) -> Vec<Attr> {
    let tensors = || model.subgraphs.iter().flat_map(|subgraph| &subgraph.tensors);
    let mut counts: FxHashMap<&str, usize> = FxHashMap::default();
    tensors().for_each(|tensor| *counts.entry(&tensor.name).or_default() += 1);
    let ranged = tensors().filter(|tensor| !tensor.quantization.min.is_empty() && counts[tensor.name.as_str()] == 1);
    let entry = |tensor: &file::Tensor| {
        let file::Quantization { min, max, .. } = tensor.quantization.clone();
        [Attr::from(tensor.name.as_str()), min.into(), max.into()].into()
    };
    ranged.map(entry).collect()
}
