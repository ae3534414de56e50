//! Decodes nodes and functions into [`Flow`]s, and only those that are asked for.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use litesmith_formats::tensorflow::proto::*;
use litesmith_ir::{Attr, Attrs, Diagnostic, Result, Type, ensure, error};
use prost::Message;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::attrs::{convert_all, element, with_argument_type};
use super::op_table::{MAX_RESULTS, OpSignature, guessed_result_type};
use crate::conventions::{DETECTION_MARKER, OUTPUT_NAMES};
use crate::flow::{Edge, Flow, Node, split_tensor_name, unknown_tensor};

/// Fewer are decoded sooner than another core wakes.
const NODES_FOR_A_CORE: usize = 100;

pub fn decode<M: Message + Default>(bytes: &Bytes, what: &str) -> Result<M> {
    M::decode(bytes.clone()).map_err(|cause| damaged(format!("{what} cannot be decoded")).note(cause.to_string()))
}

pub fn damaged(fault: impl std::fmt::Display) -> Diagnostic {
    error!("the model is damaged: {fault}").help("copy or export it again")
}

pub struct Reader {
    nodes: Vec<(NodeHeader, Bytes)>,
    node_indices: FxHashMap<Bytes, usize>,
    functions: FxHashMap<Bytes, Bytes>,
    /// The model's own definitions of its ops, which cover custom ones.
    encoded_op_list: Bytes,
    op_list: OnceCell<OpList>,
    custom_ops: Vec<(String, OpSignature)>,
    signatures: RefCell<FxHashMap<String, Option<Rc<OpSignature>>>>,
    pub versions: VersionDef,
}

/// A function's body, with the attributes of the whole, of each argument and of each result.
pub struct FunctionFlow {
    pub flow: Flow,
    pub attrs: Attrs,
    pub argument_attrs: Vec<Attrs>,
    pub result_attrs: Vec<Attrs>,
}

/// A node whose inputs are still names.
struct Unlinked {
    node: Node,
    inputs: Vec<String>,
    signature: Option<Rc<OpSignature>>,
}

impl Reader {
    pub fn new(graph: GraphDef, encoded_op_list: Bytes) -> Result<Reader> {
        let mut nodes = Vec::with_capacity(graph.node.len());
        let mut node_indices = FxHashMap::with_capacity_and_hasher(graph.node.len(), Default::default());
        for encoded in graph.node {
            let header: NodeHeader = decode(&encoded, "a node")?;
            if node_indices.insert(header.name.clone(), nodes.len()).is_some() {
                return Err(damaged(format!("two nodes are called `{}`", String::from_utf8_lossy(&header.name))));
            }
            nodes.push((header, encoded));
        }
        let mut functions = FxHashMap::default();
        for encoded in graph.library.unwrap_or_default().function {
            let header: FunctionHeader = decode(&encoded, "a function")?;
            functions.insert(header.signature.unwrap_or_default().name, encoded);
        }
        let (op_list, signatures, versions) = (OnceCell::new(), RefCell::default(), graph.versions.unwrap_or_default());
        Ok(Reader {
            nodes,
            node_indices,
            functions,
            encoded_op_list,
            op_list,
            custom_ops: Vec::new(),
            signatures,
            versions,
        })
    }

    /// Describes ops that neither TensorFlow nor the model defines.
    pub fn with_custom_ops(self, custom_ops: &[(String, OpSignature)]) -> Reader {
        Reader { custom_ops: custom_ops.to_vec(), ..self }
    }

    /// The name and the op of each node of the main graph.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        let text = |bytes| str::from_utf8(bytes).unwrap_or_default();
        self.nodes.iter().map(move |(header, _)| (text(&header.name), text(&header.op)))
    }

    /// Whether the main graph has the node that gives this tensor.
    pub fn has(&self, tensor: &str) -> bool {
        self.index(tensor).is_some()
    }

    fn index(&self, reference: &str) -> Option<usize> {
        self.node_indices.get(split_tensor_name(reference.trim_start_matches('^')).0.as_bytes()).copied()
    }

    fn known_index(&self, reference: &str) -> Result<usize> {
        self.index(reference).ok_or_else(|| unknown_tensor(reference, self.headers().map(|(name, _)| name)))
    }

    /// The names of a node's inputs, which costs less than a flow.
    pub fn inputs_of(&self, node: &str) -> Result<Vec<String>> {
        Ok(decode::<NodeDef>(&self.nodes[self.known_index(node)?].1, "a node")?.input)
    }

    /// The part of the main graph that these nodes or tensors depend on, in the file's order.
    pub fn main_graph<'a>(&self, roots: impl IntoIterator<Item = &'a str>) -> Result<Flow> {
        let roots: Vec<&str> = roots.into_iter().collect();
        let mut pending: Vec<usize> = roots.iter().map(|root| self.known_index(root)).collect::<Result<_>>()?;
        let mut positions = vec![None; self.nodes.len()];
        let mut reached = Vec::new();
        while let Some(index) = pending.pop() {
            if positions[index].replace(0).is_none() {
                let unlinked = self.typed(decode_node(&self.nodes[index].1, None)?)?;
                pending.extend(unlinked.inputs.iter().filter_map(|input| self.index(input)));
                reached.push((index, unlinked));
            }
        }
        reached.sort_by_cached_key(|(index, _)| *index);
        reached.iter().enumerate().for_each(|(position, (index, _))| positions[*index] = Some(position));
        let nodes: Vec<Unlinked> = reached.into_iter().map(|(_, unlinked)| unlinked).collect();
        let find = |input: &str| Some(Edge { node: positions[self.index(input)?]?, port: split_tensor_name(input).1 });
        let edges = resolve_inputs(&nodes, find)?;
        let asked = roots.into_iter().filter_map(find).filter(|edge| nodes[edge.node].signature.is_none()).collect();
        Ok(Flow { results: Vec::new(), ..link(nodes, edges, asked)? })
    }

    pub fn has_function(&self, name: &str) -> bool {
        self.functions.contains_key(name.as_bytes())
    }

    fn function_def(&self, name: &str) -> Result<FunctionDef> {
        let encoded = self.functions.get(name.as_bytes());
        decode(encoded.ok_or_else(|| damaged(format!("the function `{name}` is missing")))?, "a function")
    }

    pub fn function(&self, name: &str) -> Result<FunctionFlow> {
        let mut def = self.function_def(name)?;
        let signature = def.signature.unwrap_or_default();
        let function: Arc<str> = name.into();
        let mut nodes = Vec::with_capacity(signature.input_arg.len() + def.node_def.len());
        for argument in &signature.input_arg {
            let node =
                Node { function: Some(function.clone()), ..Node::argument(&argument.name, element(argument.dtype)) };
            nodes.push(Unlinked { node, inputs: Vec::new(), signature: None });
        }
        let decoded = def.node_def.par_iter().with_min_len(NODES_FOR_A_CORE).map(|it| decode_node(it, Some(&function)));
        for node in decoded.collect::<Vec<_>>() {
            nodes.push(self.typed(node?)?);
        }
        name_undefined_outputs(&mut nodes, signature.input_arg.len(), def.ret.values());

        let names = FunctionNames::new(&nodes, signature.input_arg.len());
        let unset = |output: &str| damaged(format!("the function `{name}` does not set its output `{output}`"));
        let result = |output: &ArgDef| names.find(def.ret.get(&output.name)?);
        let results = signature.output_arg.iter().map(|output| result(output).ok_or_else(|| unset(&output.name)));
        let results = results.collect::<Result<_>>()?;
        let targets = def.control_ret.values().map(|node| names.node(node).ok_or_else(|| unset(node)));
        let targets = targets.collect::<Result<_>>()?;
        let edges = resolve_inputs(&nodes, |input| names.find(input))?;

        let mut flow = Flow { targets, ..link(nodes, edges, results)? };
        let mut argument_attrs = Vec::new();
        for (index, argument) in signature.input_arg.iter().enumerate() {
            flow.arguments.push((index, Type::unranked(element(argument.dtype))));
            let attrs = def.arg_attr.remove(&(index as u32)).unwrap_or_default().attr;
            let attrs = with_argument_type(convert_all(attrs)?, argument.dtype);
            argument_attrs.push(attrs.with("name", argument.name.as_str()));
        }
        let result_attrs =
            signature.output_arg.iter().map(|output| Attrs::default().with("name", output.name.as_str()));
        let mut attrs = convert_all(def.attr)?;
        if signature.is_stateful {
            attrs.set("is_stateful", true);
        }
        if !def.control_ret.is_empty() {
            attrs.set("control_ret", def.control_ret.into_values().collect::<Vec<_>>());
        }
        Ok(FunctionFlow { flow, attrs, argument_attrs, result_attrs: result_attrs.collect() })
    }

    /// Adds what the definition of the node's op says.
    fn typed(&self, (mut node, inputs): (Node, Vec<String>)) -> Result<Unlinked> {
        let signature = self.signature(&node.op)?;
        if let Some(signature) = &signature {
            node.results = signature.result_types(&node.attrs).map_err(|error| error.at(&node.location()))?;
            node.reference_inputs = signature.reference_inputs();
            node.returns_reference = signature.returns_reference();
            if !OpSignature::is_builtin(&node.op) && !self.has_function(&node.op) {
                node.attrs.set(OUTPUT_NAMES, signature.output_names(&node.attrs));
            }
        } else {
            node.results = vec![guessed_result_type(&node.attrs); if node.op == DETECTION_MARKER { 4 } else { 1 }];
        }
        // Before there were ops for calls, a function's name served as an op.
        if self.has_function(&node.op) {
            node.attrs.set("f", Attr::symbol(std::mem::replace(&mut node.op, "LegacyCall".to_owned())));
        }
        Ok(Unlinked { node, inputs, signature })
    }

    fn signature(&self, op: &str) -> Result<Option<Rc<OpSignature>>> {
        if let Some(known) = self.signatures.borrow().get(op) {
            return Ok(known.clone());
        }
        let signature = if self.has_function(op) {
            self.function_def(op)?.signature.as_ref().map(OpSignature::from_def)
        } else {
            OpSignature::builtin(op).or_else(|| {
                let list = self.op_list.get_or_init(|| decode(&self.encoded_op_list, "the ops").unwrap_or_default());
                let custom = || self.custom_ops.iter().find(|(name, _)| name == op).map(|(_, custom)| custom.clone());
                list.op.iter().find(|def| def.name == op).map(OpSignature::from_def).or_else(custom)
            })
        };
        Ok(self.signatures.borrow_mut().entry(op.to_owned()).or_insert(signature.map(Rc::new)).clone())
    }
}

/// A node, and the names of its inputs.
fn decode_node(encoded: &Bytes, function: Option<&Arc<str>>) -> Result<(Node, Vec<String>)> {
    let def: NodeDef = decode(encoded, "a node")?;
    let mut node = Node { name: def.name, op: def.op, function: function.cloned(), ..Node::default() };
    node.attrs = convert_all(def.attr).map_err(|error| error.at(&node.location()))?;
    if !def.device.is_empty() {
        node.attrs.set("device", def.device);
    }
    Ok((node, def.input))
}

/// An op that nothing defines has the outputs that its function uses, in the order of their names.
fn name_undefined_outputs<'a>(nodes: &mut [Unlinked], arguments: usize, results: impl Iterator<Item = &'a String>) {
    const MAX_OUTPUTS: usize = 1 << 8;
    let undefined = nodes.iter().enumerate().skip(arguments).filter(|(_, unlinked)| unlinked.signature.is_none());
    let undefined: FxHashMap<&str, usize> = undefined.map(|(at, unlinked)| (unlinked.node.name.as_str(), at)).collect();
    let inputs = nodes.iter().filter(|_| !undefined.is_empty()).flat_map(|unlinked| unlinked.inputs.clone());
    let mut counts: BTreeMap<usize, BTreeMap<String, usize>> = BTreeMap::new();
    for tensor in inputs.chain(results.cloned()) {
        let (rest, index) = split_tensor_name(&tensor);
        if let Some((&node, output)) = rest.rsplit_once(':').and_then(|(node, out)| Some((undefined.get(node)?, out))) {
            let count = counts.entry(node).or_default().entry(output.to_owned()).or_default();
            *count = index.saturating_add(1).max(*count);
        }
    }
    for (node, outputs) in counts {
        let names =
            outputs.iter().flat_map(|(output, &count)| (0..count).map(move |index| format!("{output}:{index}")));
        nodes[node].node.attrs.set(OUTPUT_NAMES, names.take(MAX_OUTPUTS).collect::<Vec<_>>());
    }
}

/// Inside a function a tensor is `argument` or `node:output_name:index`. An argument and a node may share a name.
struct FunctionNames<'a> {
    all: &'a [Unlinked],
    arguments: FxHashMap<&'a str, usize>,
    nodes: FxHashMap<&'a str, usize>,
}

impl<'a> FunctionNames<'a> {
    fn new(all: &'a [Unlinked], arguments: usize) -> FunctionNames<'a> {
        let by_name =
            |range: std::ops::Range<usize>| range.map(|index| (all[index].node.name.as_str(), index)).collect();
        FunctionNames { all, arguments: by_name(0..arguments), nodes: by_name(arguments..all.len()) }
    }

    fn node(&self, name: &str) -> Option<usize> {
        self.nodes.get(name).or_else(|| self.arguments.get(name)).copied()
    }

    fn find(&self, input: &str) -> Option<Edge> {
        if let Some(control) = input.strip_prefix('^') {
            return self.node(control).map(Edge::first);
        }
        let (rest, index) = split_tensor_name(input);
        let Some((name, output)) = rest.rsplit_once(':') else {
            return Some(Edge { node: *self.arguments.get(rest)?, port: index });
        };
        let node = *self.nodes.get(name)?;
        let first = match &self.all[node].signature {
            Some(signature) => signature.output_position(output, &self.all[node].node.attrs)?,
            None => {
                let names: Vec<String> = self.all[node].node.attrs.get(OUTPUT_NAMES).ok()?;
                names.iter().position(|name| name.strip_suffix(":0") == Some(output))?
            }
        };
        Some(Edge { node, port: first.checked_add(index)? })
    }
}

/// The data inputs and the control inputs of a node.
type Inputs = (Vec<Edge>, Vec<usize>);

fn resolve_inputs(nodes: &[Unlinked], find: impl Fn(&str) -> Option<Edge>) -> Result<Vec<Inputs>> {
    let resolve = |unlinked: &Unlinked| {
        let (mut data, mut controls) = (Vec::new(), Vec::new());
        for input in &unlinked.inputs {
            let missing = || damaged(format!("the input `{input}` does not exist")).at(&unlinked.node.location());
            let edge = find(input).ok_or_else(missing)?;
            if input.starts_with('^') { controls.push(edge.node) } else { data.push(edge) }
        }
        let expected = unlinked.signature.as_ref().and_then(|signature| signature.input_count(&unlinked.node.attrs));
        match expected.filter(|&expected| expected != data.len()) {
            Some(count) => Err(unlinked.node.error(format!("this op takes {count} inputs, and has {}", data.len()))),
            None => Ok((data, controls)),
        }
    };
    nodes.iter().map(resolve).collect()
}

/// Checks that every port exists. An op that nothing defines has as many as are used.
fn link(mut nodes: Vec<Unlinked>, inputs: Vec<Inputs>, results: Vec<Edge>) -> Result<Flow> {
    for edge in inputs.iter().flat_map(|(data, _)| data).chain(&results) {
        let Unlinked { node, signature, .. } = &mut nodes[edge.node];
        if signature.is_none() && (node.results.len()..MAX_RESULTS).contains(&edge.port) {
            node.results.resize(edge.port + 1, guessed_result_type(&node.attrs));
        }
        ensure!(edge.port < node.results.len(), "{} has no output {}", node.location(), edge.port);
    }
    let nodes =
        nodes.into_iter().zip(inputs).map(|(unlinked, (inputs, controls))| Node { inputs, controls, ..unlinked.node });
    Ok(Flow { nodes: nodes.collect(), results, ..Flow::default() })
}
