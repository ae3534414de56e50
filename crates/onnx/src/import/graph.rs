//! Graphs as blocks of source ops.

use litesmith_core::cancel;
use litesmith_ir::{
    Attr, Attrs, BlockId, CoreOp, Location, OpKind, Result, Type, Value, bail, ensure, error, near_names,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Importer, attrs, order, tensors, types};
use crate::conventions::{CALL, NEWEST_OPSET, NO_VALUE, OPSET, REGIONS, named_type, oldest_opset, unknown_type};
use crate::proto::{GraphProto, NodeProto, OperatorSetId, ValueInfo};

/// Graphs and functions are read by recursion, so their nesting has a limit.
const MAX_NESTING: usize = 40;

/// The main graph or a function's body, while it is read.
pub(super) struct Frame<'a> {
    function: Option<&'a str>,
    opsets: FxHashMap<&'a str, i64>,
    /// The values of a function's attributes in this call.
    bound: Attrs,
    /// The tensors of each open graph by name, outermost first.
    scopes: Vec<FxHashMap<&'a str, Value>>,
    /// The graphs and functions around this one.
    depth: usize,
}

impl<'a> Frame<'a> {
    pub fn main(opsets: &'a [OperatorSetId]) -> Frame<'a> {
        Frame { function: None, opsets: versions(opsets).collect(), bound: Attrs::default(), scopes: vec![], depth: 0 }
    }

    /// The frame of a function that this one calls.
    pub fn called(&self, function: &'a str, opsets: &'a [OperatorSetId], bound: Attrs) -> Frame<'a> {
        let mut all = self.opsets.clone();
        all.extend(versions(opsets));
        Frame { function: Some(function), opsets: all, bound, scopes: Vec::new(), depth: self.depth }
    }

    fn find(&self, name: &str) -> Result<Value> {
        self.scopes.iter().rev().find_map(|scope| scope.get(name).copied()).ok_or_else(|| {
            let known = self.scopes.iter().flat_map(|scope| scope.keys().copied());
            error!("nothing computes the tensor `{name}`").note(format!("the nearest are {}", near_names(name, known)))
        })
    }

    fn opset(&self, node: &NodeProto) -> Result<i64> {
        let domain = plain_domain(&node.domain);
        let (version, oldest) = (self.opsets.get(domain).copied(), oldest_opset(&node.op_type));
        let advice = "export the model with another opset, or pass it through `onnx.version_converter`";
        match version {
            _ if !domain.is_empty() => Ok(version.unwrap_or(1)),
            Some(version) if (oldest..=NEWEST_OPSET).contains(&version) => Ok(version),
            Some(version) => {
                Err(error!("the model is of opset {version}, and this op converts from {oldest} to {NEWEST_OPSET}")
                    .help(advice))
            }
            None => Err(error!("the model does not say which opset it is of; it may be cut off")
                .help("copy or export the model again")),
        }
    }
}

fn versions(opsets: &[OperatorSetId]) -> impl Iterator<Item = (&str, i64)> {
    opsets.iter().map(|opset| (plain_domain(&opset.domain), opset.version))
}

/// The standard domain has two spellings.
pub(super) fn plain_domain(domain: &str) -> &str {
    if domain == "ai.onnx" { "" } else { domain }
}

/// What graphs and functions have in common.
#[derive(Default)]
pub(super) struct Body<'a> {
    pub inputs: Vec<(&'a str, Type)>,
    pub weights: Vec<(&'a str, Attr)>,
    pub nodes: &'a [NodeProto],
    pub outputs: Vec<&'a str>,
    pub declared: FxHashMap<&'a str, &'a ValueInfo>,
}

/// A graph's inputs, without those that only give a name to an initializer, as older files have them.
pub(super) fn true_inputs(graph: &GraphProto) -> Vec<&ValueInfo> {
    let weights = graph.initializer.iter().chain(graph.sparse_initializer.iter().map(|sparse| &sparse.values));
    let weights: FxHashSet<&str> = weights.map(|tensor| tensor.name.as_str()).collect();
    graph.input.iter().filter(|input| !weights.contains(input.name.as_str())).collect()
}

impl<'a> Importer<'a> {
    pub(super) fn graph(&mut self, frame: &mut Frame<'a>, graph: &'a GraphProto) -> Result<BlockId> {
        let mut body = Body { nodes: &graph.node, ..Body::default() };
        for input in true_inputs(graph) {
            body.inputs.push((&input.name, types::from_proto(input.ty.as_ref())?));
        }
        let at = |name: &str| Location::node(name, "initializer", frame.function);
        for tensor in &graph.initializer {
            let value = tensors::attr(tensor, &mut self.storage).map_err(|error| error.at(&at(&tensor.name)))?;
            body.weights.push((&tensor.name, value));
        }
        for sparse in &graph.sparse_initializer {
            let name = &sparse.values.name;
            body.weights.push((name, tensors::dense_attr(sparse, &mut self.storage).map_err(|e| e.at(&at(name)))?));
        }
        body.outputs = graph.output.iter().map(|output| output.name.as_str()).collect();
        body.declared = graph.value_info.iter().chain(&graph.output).map(|info| (info.name.as_str(), info)).collect();
        self.block(frame, body)
    }

    pub(super) fn block(&mut self, frame: &mut Frame<'a>, body: Body<'a>) -> Result<BlockId> {
        ensure!(frame.depth < MAX_NESTING, "functions call themselves, or are nested more than {MAX_NESTING} deep");
        frame.depth += 1;
        frame.scopes.push(FxHashMap::default());
        let block = self.module.new_block([]);
        for (name, ty) in body.inputs {
            let argument = self.module.add_argument(block, ty);
            self.define(frame, name, argument)?;
        }
        for (name, value) in body.weights {
            let ty = if let Attr::Tensor(constant) = &value { Type::of(constant) } else { unknown_type() };
            let kind = OpKind::source("onnx.Constant", Attrs::default().with("value", value));
            let op =
                self.module.append(block, kind, &[], vec![ty], Location::node(name, "initializer", frame.function));
            self.define(frame, name, self.module.result(op))?;
        }
        for node in order::sorted(body.nodes)? {
            cancel::check()?;
            let location = location(node, frame.function);
            self.node(frame, block, node, &body.declared, &location).map_err(|error| error.at(&location))?;
        }
        let results = body.outputs.iter().map(|name| frame.find(name)).collect::<Result<Vec<_>>>()?;
        self.module.append(block, CoreOp::Yield, &results, Vec::new(), Location::Unknown);
        frame.scopes.pop();
        frame.depth -= 1;
        Ok(block)
    }

    fn define(&mut self, frame: &mut Frame<'a>, name: &'a str, value: Value) -> Result<()> {
        let scope = frame.scopes.last_mut().expect("a block is open");
        if !name.is_empty() {
            ensure!(scope.insert(name, value).is_none(), "the graph has two tensors `{name}`");
            // A function's names recur in each call, and would hide those of the graph.
            if frame.function.is_none() {
                self.module.set_name(value, name);
            }
        }
        Ok(())
    }

    fn node(
        &mut self,
        frame: &mut Frame<'a>,
        block: BlockId,
        node: &'a NodeProto,
        declared: &FxHashMap<&str, &ValueInfo>,
        location: &Location,
    ) -> Result<()> {
        let mut operands: Vec<&str> = node.input.iter().map(String::as_str).collect();
        let function = self.functions.called_by(node);
        let (name, attrs, regions) = match function {
            Some(function) => {
                ensure!(operands.len() <= function.input.len(), "this call has more operands than its function");
                operands.resize(function.input.len(), "");
                let passed = self.attributes(frame, node, None)?;
                (CALL.to_owned(), self.call(frame, function, passed)?, Vec::new())
            }
            None => {
                operands.truncate(operands.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1));
                let mut regions = Vec::new();
                let attrs = self.attributes(frame, node, Some(&mut regions))?;
                (op_name(node), attrs.with(OPSET, frame.opset(node)?), regions)
            }
        };
        let notes = attrs::annotations(&[("doc", &node.doc_string)], &node.metadata_props);
        let attrs = notes.iter().fold(attrs, |attrs, (name, value)| attrs.with(name, value.clone()));

        let operand = |name: &&str| if name.is_empty() { Ok(self.no_value(block)) } else { frame.find(name) };
        let operands = operands.iter().map(operand).collect::<Result<Vec<_>>>()?;
        let declared = |name: &String| types::from_proto(declared.get(name.as_str()).and_then(|info| info.ty.as_ref()));
        let types = node.output.iter().map(declared).collect::<Result<_>>()?;
        let op = self.module.append(block, OpKind::source(name, attrs), &operands, types, location.clone());
        regions.into_iter().for_each(|region| self.module.add_region(op, region));
        let results = self.module.results(op).to_vec();
        node.output.iter().zip(results).try_for_each(|(name, result)| self.define(frame, name, result))
    }

    fn no_value(&mut self, block: BlockId) -> Value {
        let kind = OpKind::source(NO_VALUE, Attrs::default());
        let op = self.module.append(block, kind, &[], vec![named_type("none")], Location::Unknown);
        self.module.result(op)
    }

    /// A node's attributes. Those that are graphs go into `regions`, if the node can have any.
    fn attributes(
        &mut self,
        frame: &mut Frame<'a>,
        node: &'a NodeProto,
        mut regions: Option<&mut Vec<BlockId>>,
    ) -> Result<Attrs> {
        let (mut attrs, mut region_names) = (Attrs::default(), Vec::new());
        for attribute in &node.attribute {
            let name = attribute.name.as_str();
            match &mut regions {
                _ if name.starts_with("onnx.") => bail!("an attribute cannot be called `{name}`"),
                // One that the call leaves out is left out here too.
                _ if !attribute.ref_attr_name.is_empty() => {
                    frame.bound.find(&attribute.ref_attr_name).into_iter().for_each(|it| attrs.set(name, it.clone()));
                }
                Some(regions) if attribute.all_graphs().next().is_some() => {
                    for graph in attribute.all_graphs() {
                        regions.push(self.graph(frame, graph)?);
                        region_names.push(name);
                    }
                }
                _ => attrs.set(name, attrs::value(attribute, &mut self.storage)?),
            }
        }
        Ok(if region_names.is_empty() { attrs } else { attrs.with(REGIONS, region_names) })
    }
}

fn op_name(node: &NodeProto) -> String {
    match plain_domain(&node.domain) {
        "" => format!("onnx.{}", node.op_type),
        domain => format!("onnx.{domain}.{}", node.op_type),
    }
}

/// A node without a name goes by that of its first result.
fn location(node: &NodeProto, function: Option<&str>) -> Location {
    let name = std::iter::once(&node.name).chain(&node.output).find(|name| !name.is_empty());
    Location::node(name.map_or("", |name| name), &op_name(node), function)
}
