//! Attributes from their messages.

use litesmith_ir::{Attr, Attrs, Result, bail, error};

use super::tensors::{self, Storage};
use super::types;
use crate::proto::{AttributeKind, AttributeProto, Entry};

/// The value of an attribute that holds no graph.
pub(super) fn value(proto: &AttributeProto, storage: &mut Storage) -> Result<Attr> {
    let missing = || error!("the attribute `{}` has no value", proto.name);
    let list = |items: &mut dyn Iterator<Item = Result<Attr>>| items.collect::<Result<_>>().map(Attr::List);
    match proto.kind() {
        AttributeKind::Float => Ok(proto.f.into()),
        AttributeKind::Int => Ok(proto.i.into()),
        AttributeKind::String => Ok(text(&proto.s)),
        AttributeKind::Floats => Ok(proto.floats.clone().into()),
        AttributeKind::Ints => Ok(proto.ints.clone().into()),
        AttributeKind::Strings => Ok(Attr::List(proto.strings.iter().map(|string| text(string)).collect())),
        AttributeKind::Tensor => tensors::attr(proto.t.as_ref().ok_or_else(missing)?, storage),
        AttributeKind::Tensors => list(&mut proto.tensors.iter().map(|tensor| tensors::attr(tensor, storage))),
        AttributeKind::SparseTensor => tensors::dense_attr(proto.sparse_tensor.as_ref().ok_or_else(missing)?, storage),
        AttributeKind::SparseTensors => list(&mut proto.sparse_tensors.iter().map(|t| tensors::dense_attr(t, storage))),
        AttributeKind::Type => types::from_proto(proto.tp.as_deref()).map(Attr::Type),
        AttributeKind::Types => list(&mut proto.type_protos.iter().map(|t| types::from_proto(Some(t)).map(Attr::Type))),
        AttributeKind::Graph | AttributeKind::Graphs => {
            bail!("the attribute `{}` passes a graph to a function, which is not supported", proto.name)
        }
        AttributeKind::Undefined => Err(missing()),
    }
}

fn text(bytes: &[u8]) -> Attr {
    Attr::String(bytes.to_vec())
}

/// What a message says for people and tools: its texts by name and its metadata, where they are not empty.
pub(super) fn annotations(texts: &[(&str, &[u8])], metadata: &[Entry]) -> Attrs {
    let texts = texts.iter().filter(|(_, value)| !value.is_empty());
    let mut attrs: Attrs = texts.map(|(name, value)| (format!("onnx.{name}"), text(value))).collect();
    if !metadata.is_empty() {
        let entries = metadata.iter().map(|entry| Attr::List(vec![entry.key.as_str().into(), text(&entry.value)]));
        attrs.set("onnx.metadata", Attr::List(entries.collect()));
    }
    attrs
}
