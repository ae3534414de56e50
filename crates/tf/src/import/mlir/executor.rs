//! Graphs of islands become plain lists of ops. One with TensorFlow 1's control flow is structured as a GraphDef is.

use litesmith_ir::{Attrs, BlockId, Element, Module, OpId, Result, Type, Value, ensure, error};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{elements, is_named};
use crate::import::emit::emit;
use crate::import::flow::{Edge, Flow, Node};
use crate::import::op_table::OpSignature;

const GRAPH: &str = "tf_executor.graph";
const ISLAND: &str = "tf_executor.island";
/// The ops that mean just what their one region does.
const WRAPPERS: [&str; 4] = [GRAPH, ISLAND, "tf_device.launch", "tf_device.cluster"];

/// Gives the function's body, which may be a new block.
pub(super) fn flatten(module: &mut Module, mut body: BlockId) -> Result<BlockId> {
    for graph in module.walk(body) {
        let Some(&nodes) = module.regions(graph).first().filter(|_| is_named(module, graph, GRAPH)) else { continue };
        if is_plain(module, nodes) {
            prune(module, nodes);
        } else {
            let location = module.location(graph).clone();
            let flow = FlowReader::read(module, body, graph).map_err(|error| error.at(&location))?;
            body = emit(module, flow)?;
            break;
        }
    }
    for op in module.walk(body) {
        if WRAPPERS.iter().any(|name| is_named(module, op, name)) {
            module.inline_region(op)?;
        }
    }
    Ok(body)
}

/// Whether no node steers the flow of data.
fn is_plain(module: &Module, nodes: BlockId) -> bool {
    let is_plain =
        |op| [ISLAND, "tf_executor.fetch", "tf_executor.ControlTrigger"].iter().any(|name| is_named(module, op, name));
    module.ops(nodes).all(is_plain)
}

/// Erases the islands that the fetch does not wait for, since those never run, and the triggers, which only order.
fn prune(module: &mut Module, nodes: BlockId) {
    let mut needed: FxHashSet<Value> = module.yielded(nodes).iter().copied().collect();
    for op in module.ops(nodes).collect::<Vec<_>>().into_iter().rev().skip(1) {
        let is_needed = module.results(op).iter().any(|result| needed.contains(result));
        if is_needed {
            needed.extend(module.operands(op));
            needed.extend(module.captures(module.regions(op)));
        }
        if !is_needed || !is_named(module, op, ISLAND) {
            module.erase(op);
        }
    }
}

struct FlowReader<'a> {
    module: &'a Module,
    flow: Flow,
    /// Where each value comes from. A token stands for its node.
    edges: FxHashMap<Value, Edge>,
}

impl FlowReader<'_> {
    fn read(module: &Module, body: BlockId, graph: OpId) -> Result<Flow> {
        let is_whole = module.ops(body).next() == Some(graph) && module.next(graph) == module.last_op(body);
        ensure!(is_whole, "a graph with Switch or Merge nodes must be the only op of its function");
        let mut reader = FlowReader { module, flow: Flow::default(), edges: FxHashMap::default() };
        for (index, &argument) in module.arguments(body).iter().enumerate() {
            let ty = module.ty(argument);
            let node = reader.flow.push(Node::argument(&format!("arg{index}"), ty.element.plain().clone()));
            reader.flow.arguments.push((node, Type { element: ty.element.plain().clone(), ..ty.clone() }));
            reader.edges.insert(argument, Edge::first(node));
        }
        let nodes = module.regions(graph)[0];
        for op in module.ops(nodes).filter(|&op| module.next(op).is_some()) {
            reader.add(op).map_err(|error| error.at(module.location(op)))?;
        }
        let (fetched, targets) = reader.inputs(module.yielded(nodes))?;
        reader.edges.extend(module.results(graph).iter().copied().zip(fetched));
        (reader.flow.results, reader.flow.targets) = (reader.inputs(module.yielded(body))?.0, targets);
        let lacks_input = |node: &&Node| node.op == "NextIteration" && node.inputs.len() != 1;
        if let Some(source) = reader.flow.nodes.iter().find(lacks_input) {
            return Err(source.error("this source of the next iteration needs one sink"));
        }
        reader.flow.prune();
        Ok(reader.flow)
    }

    /// The data among these values, and the nodes whose tokens the others are.
    fn inputs(&self, values: &[Value]) -> Result<(Vec<Edge>, Vec<usize>)> {
        let (mut data, mut controls) = (Vec::new(), Vec::new());
        for value in values {
            let &edge = self.edges.get(value).ok_or_else(|| error!("a value is used before it exists"))?;
            match self.module.ty(*value).element {
                Element::NoTensor(_) => controls.push(edge.node),
                _ => data.push(edge),
            }
        }
        Ok((data, controls))
    }

    fn add(&mut self, op: OpId) -> Result<()> {
        let module = self.module;
        let (inputs, mut controls) = self.inputs(module.operands(op))?;
        match module.kind(op).full_name().strip_prefix("tf_executor.") {
            Some("island") => self.island(op, controls),
            Some("NextIteration.Sink") => {
                let source = controls.first().filter(|&&node| self.flow.nodes[node].op == "NextIteration");
                let &source = source.ok_or_else(|| error!("this sink has no source"))?;
                self.flow.nodes[source].inputs.extend(inputs);
                self.flow.nodes[source].controls = controls.split_off(1);
                Ok(())
            }
            Some(name) => self.node(op, name.trim_end_matches(".Source"), inputs, controls).map(drop),
            None => Err(error!("this op must stand inside an island")),
        }
    }

    /// The ops of an island run in order, and its token stands for the last.
    fn island(&mut self, island: OpId, mut controls: Vec<usize>) -> Result<()> {
        let module = self.module;
        let &[body] = module.regions(island) else { return Err(error!("an island has one region")) };
        for op in module.ops(body).filter(|&op| module.next(op).is_some()) {
            let name = module.kind(op).full_name();
            let name = name.strip_prefix("tf.").filter(|_| module.regions(op).is_empty());
            let name = name
                .ok_or_else(|| error!("beside Switch and Merge nodes, only `tf` ops without regions are supported"))?;
            controls = vec![self.node(op, name, self.inputs(module.operands(op))?.0, controls)?];
        }
        let last = match controls[..] {
            [last] => last,
            _ => self.flow.push(Node { name: "island".into(), op: "NoOp".into(), controls, ..Node::default() }),
        };
        let results = self.inputs(module.yielded(body))?.0;
        ensure!(
            results.len() == elements(module, module.results(island)).len(),
            "this island yields too few or too many values"
        );
        self.edges.extend(module.results(island).iter().copied().zip(results.into_iter().chain([Edge::first(last)])));
        Ok(())
    }

    fn node(&mut self, op: OpId, name: &str, inputs: Vec<Edge>, controls: Vec<usize>) -> Result<usize> {
        let module = self.module;
        let mut attrs: Attrs = module.source_op(op).map(|kind| kind.attrs.clone()).unwrap_or_default();
        attrs.forget_spellings();
        let own_name = module.location(op).node_name().map_or_else(|| format!("{name}_{}", op.index()), str::to_owned);
        let results = elements(module, module.results(op));
        let mut node =
            Node { name: own_name, op: name.to_owned(), inputs, controls, attrs, results, ..Node::default() };
        if let Some(signature) = OpSignature::builtin(name) {
            signature.derive(&mut node.attrs, &elements(module, module.operands(op)), &node.results);
            let has_inputs = name == "NextIteration" || signature.input_count(&node.attrs) == Some(node.inputs.len());
            let has_results = signature.result_types(&node.attrs)?.len() == node.results.len();
            ensure!(has_inputs && has_results, "`{name}` has the wrong number of operands or results");
            (node.reference_inputs, node.returns_reference) =
                (signature.reference_inputs(), signature.returns_reference());
        }
        let index = self.flow.push(node);
        let ports = module.results(op).iter().scan(0, |next, &result| {
            let is_data = !matches!(module.ty(result).element, Element::NoTensor(_));
            Some((result, Edge { node: index, port: std::mem::replace(next, *next + usize::from(is_data)) }))
        });
        self.edges.extend(ports);
        Ok(index)
    }
}
