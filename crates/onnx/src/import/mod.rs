//! Reads an ONNX file into source ops, by the rules in [`crate::conventions`].

mod attrs;
mod external;
mod functions;
mod graph;
mod order;
mod tensors;
mod types;

use std::path::Path;

use bytes::Bytes;
use litesmith_core::Log;
use litesmith_ir::{Attr, Attrs, Diagnostic, Function, Module, Result, Signature, ensure, error};
use prost::Message;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
pub use types::type_inner_tensors;

use self::functions::Functions;
use self::graph::{Frame, true_inputs};
use self::tensors::Storage;
use crate::proto::{GraphProto, ModelProto, ValueInfo};

const MAIN: &str = "main";

/// Whether a file starts as an ONNX model does, even if it is cut off.
///
/// Its first field is the version of the format, a number from 3 on. A GraphDef has nodes in that field, and a
/// SavedModel the number 1.
pub fn recognizes(mut bytes: &[u8]) -> bool {
    let (mut has_version, mut has_other_field) = (false, false);
    while let Ok((number, wire_type)) = decode_key(&mut bytes) {
        match (number, wire_type) {
            (1, WireType::Varint) if matches!(decode_varint(&mut &*bytes), Ok(3..100)) => has_version = true,
            (5, WireType::Varint) | (2..=4 | 6..=8 | 14 | 25, WireType::LengthDelimited) => has_other_field = true,
            _ => return false,
        }
        if has_version && has_other_field {
            return true;
        }
        if skip_field(wire_type, number, &mut bytes, DecodeContext::default()).is_err() {
            return false;
        }
    }
    false
}

/// Reads a model that messages call `name`. External data is looked for beside `file`, if the bytes come from one.
pub fn import(bytes: Bytes, name: &Path, file: Option<&Path>, log: &mut Log) -> Result<Module> {
    let damaged = || error!("`{}` is cut off or damaged", name.display()).help("copy or export the model again");
    let model = ModelProto::decode(bytes).map_err(|cause| damaged().note(cause.to_string()))?;
    let graph = model.graph.as_ref().ok_or_else(|| damaged().note("it has no graph"))?;
    ensure!(!graph.output.is_empty(), "the graph in `{}` has no outputs", name.display());
    let mut importer = Importer {
        module: Module::default(),
        storage: file.map(Storage::beside).unwrap_or_default(),
        functions: Functions::new(&model.functions),
    };
    importer.main(&model, graph)?;
    for input in true_inputs(graph).iter().filter(|input| input.ty.as_ref().is_some_and(|ty| ty.optional.is_some())) {
        let warning = Diagnostic::warning(format!("the optional input `{}` must always be given", input.name));
        log.warn(warning.note("LiteRT has no optional inputs"));
    }
    Ok(importer.module)
}

struct Importer<'a> {
    module: Module,
    storage: Storage,
    functions: Functions<'a>,
}

impl<'a> Importer<'a> {
    fn main(&mut self, model: &'a ModelProto, graph: &'a GraphProto) -> Result<()> {
        let body = self.graph(&mut Frame::main(&model.opset_import), graph)?;
        let (inputs, outputs) = (true_inputs(graph), graph.output.iter().collect::<Vec<_>>());
        let texts = [("name", &*graph.name), ("doc", &graph.doc_string)];
        self.module.add_function(Function {
            attrs: attrs::annotations(&texts, &graph.metadata_props),
            argument_attrs: interface_attrs(&inputs),
            result_attrs: interface_attrs(&outputs),
            ..Function::new(MAIN, body)
        });
        let [inputs, outputs] = [inputs, outputs].map(|side| side.iter().map(|info| info.name.clone()).collect());
        self.module.signatures.push(Signature {
            key: "serving_default".into(),
            function: MAIN.into(),
            inputs,
            outputs,
        });
        self.module.attrs = model_attrs(model);
        Ok(())
    }
}

fn interface_attrs(side: &[&ValueInfo]) -> Vec<Attrs> {
    let attrs: Vec<Attrs> = side.iter().map(|info| types::interface_attrs(info)).collect();
    if attrs.iter().all(Attrs::is_empty) { Vec::new() } else { attrs }
}

fn model_attrs(model: &ModelProto) -> Attrs {
    let texts = [
        ("producer_name", &*model.producer_name),
        ("producer_version", &model.producer_version),
        ("domain", &model.domain),
        ("doc", &model.doc_string),
    ];
    let opsets = model.opset_import.iter().map(|it| Attr::List(vec![it.domain.as_str().into(), it.version.into()]));
    attrs::annotations(&texts, &model.metadata_props)
        .with("onnx.ir_version", model.ir_version)
        .with("onnx.model_version", model.model_version)
        .with("onnx.opsets", Attr::List(opsets.collect()))
}
