//! Checks that every index in a model refers to something.

use super::{Model, Subgraph};
use litesmith_formats::flatbuffer::{Checked, Damage};

pub(super) fn references(model: &Model, buffers: usize) -> Checked<()> {
    if model.subgraphs.is_empty() {
        return Err(Damage("it has no subgraph".into()));
    }
    within("buffer", buffers, model.metadata.iter().map(|(_, buffer)| *buffer))?;
    within("subgraph", model.subgraphs.len(), model.signatures.iter().map(|signature| signature.subgraph))?;
    for signature in &model.signatures {
        let tensors = signature.inputs.iter().chain(&signature.outputs).map(|(_, tensor)| *tensor);
        within("tensor", model.subgraphs[signature.subgraph].tensors.len(), tensors)?;
    }
    model.subgraphs.iter().try_for_each(|subgraph| subgraph_references(subgraph, model.subgraphs.len(), buffers))
}

fn subgraph_references(subgraph: &Subgraph, subgraphs: usize, buffers: usize) -> Checked<()> {
    let tensors = subgraph.tensors.len();
    within("buffer", buffers, subgraph.tensors.iter().map(|tensor| tensor.buffer))?;
    within("tensor", tensors, subgraph.inputs.iter().chain(&subgraph.outputs).copied())?;
    for blocks in subgraph.tensors.iter().filter_map(|tensor| tensor.quantization.blocks) {
        within("tensor", tensors, blocks.zero_points.into_iter().chain([blocks.scales]))?;
    }
    for operator in &subgraph.operators {
        let used = operator.inputs.iter().flatten().chain(&operator.outputs).chain(&operator.intermediates);
        within("tensor", tensors, used.copied())?;
        let called = operator.code.builtin.options().fields.iter().flat_map(|field| operator.options.subgraphs(field));
        within("subgraph", subgraphs, called.map(|&index| index as u32 as usize))?;
    }
    Ok(())
}

fn within(what: &str, count: usize, mut indices: impl Iterator<Item = usize>) -> Checked<()> {
    match indices.find(|&index| index >= count) {
        Some(index) => Err(Damage(format!("it refers to {what} {}, and has only {count}", index as i32))),
        None => Ok(()),
    }
}
