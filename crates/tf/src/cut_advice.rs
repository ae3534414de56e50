//! Finds where to cut a graph that starts with steps which no device runs, such as decoding and parsing.

use litesmith_ir::{BlockId, DType, Diagnostic, Location, Module, OpId, Signature, Value, error};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::DIALECT;

/// Parts of the names of ops that prepare data, if they have no lowering.
const PREPARATION: [&str; 12] = [
    "Decode", "ReadFile", "Parse", "String", "Regex", "Unicode", "Substr", "Iterator", "Queue", "Reader", "Jpeg",
    "Token",
];
/// Ops that make a plain tensor of a sparse or a ragged one.
const DENSIFIERS: [&str; 2] = ["tf.SparseToDense", "tf.RaggedTensorToTensor"];
/// Parts of the names of ops that show that the network has begun.
const LAYERS: [&str; 4] = ["MatMul", "Conv", "Einsum", "ResourceGather"];
const MAX_DEPTH: usize = 100;
const MAX_NODES: usize = 1 << 20;

/// An error with the flags that cut all preparation off, if the model has some and a network after it.
pub fn cut_advice(module: &Module) -> Option<Diagnostic> {
    let unfit = Some(unfit_ops(module)).filter(|unfit| !unfit.is_empty())?;
    let (signature, cut) =
        module.signatures.iter().find_map(|signature| Some((signature, cut_of(module, signature, &unfit)?)))?;
    let chosen = (module.signatures.len() > 1).then(|| format!("--signature {}", quoted(&signature.key)));
    let flags: Vec<String> =
        chosen.into_iter().chain(cut.iter().map(|name| format!("--input {}", quoted(name)))).collect();
    let help = format!("do them in the app, and give the model their results, by adding\n    {}", flags.join(" "));
    Some(error!("the model starts with steps that can't run on a device").help(help))
}

/// As a shell takes it.
fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "_-./:@".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// An op of the graph in which every call is inlined, or an input.
struct Node {
    op: Option<OpId>,
    /// Each is a node, with one of its results.
    inputs: Vec<(usize, Value)>,
}

struct Flat<'a> {
    module: &'a Module,
    nodes: Vec<Node>,
    /// Where each value came from, the last time that its function was inlined.
    sources: FxHashMap<Value, (usize, Value)>,
}

impl Flat<'_> {
    fn sources_of(&self, values: &[Value]) -> Vec<(usize, Value)> {
        values.iter().filter_map(|value| self.sources.get(value).copied()).collect()
    }

    fn push(&mut self, op: Option<OpId>, inputs: Vec<(usize, Value)>, results: &[Value]) {
        self.sources.extend(results.iter().map(|&result| (result, (self.nodes.len(), result))));
        self.nodes.push(Node { op, inputs });
    }

    /// Gives the block's results.
    fn inline(&mut self, block: BlockId, depth: usize) -> Option<Vec<(usize, Value)>> {
        let module = self.module;
        for op in module.ops(block).filter(|&op| Some(op) != module.last_op(block)) {
            let inputs = self.sources_of(&[module.operands(op), &module.captures(module.regions(op))].concat());
            let is_call = kind(module, op).ends_with("Call") && depth < MAX_DEPTH;
            match inner_blocks(module, op)[..] {
                _ if self.nodes.len() > MAX_NODES => return None,
                [body] if is_call => {
                    self.sources.extend(module.arguments(body).iter().copied().zip(inputs));
                    let results = self.inline(body, depth + 1)?;
                    self.sources.extend(module.results(op).iter().copied().zip(results));
                }
                _ => self.push(Some(op), inputs, module.results(op)),
            }
        }
        Some(self.sources_of(module.yielded(block)))
    }

    fn is(&self, node: usize, parts: &[&str]) -> bool {
        self.nodes[node].op.is_some_and(|op| parts.iter().any(|part| kind(self.module, op).contains(part)))
    }

    /// Marks what the marked nodes need.
    fn spread_back(&self, marks: &mut [bool]) {
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if marks[index] {
                node.inputs.iter().for_each(|&(input, _)| marks[input] = true);
            }
        }
    }

    /// Marks each node that has a marked input which `passes` lets through.
    fn spread_on(&self, marks: &mut [bool], passes: impl Fn(usize, Value, usize) -> bool) {
        for (index, node) in self.nodes.iter().enumerate() {
            marks[index] |= node.inputs.iter().any(|&(input, value)| marks[input] && passes(input, value, index));
        }
    }

    /// Whether `--input` can name this value, and an app can supply it.
    fn can_feed(&self, node: usize, value: Value) -> bool {
        let module = self.module;
        let is_data = !matches!(module.ty(value).dtype(), DType::String | DType::Variant | DType::Resource);
        let is_flow = self.is(node, &["TensorArray"]) && !self.is(node, &["Gather", "Read", "Concat"]);
        is_data && !is_flow && self.nodes[node].op.is_some_and(|op| module.regions(op).is_empty())
    }
}

fn kind(module: &Module, op: OpId) -> &str {
    module.source_op(op).map_or("", |kind| &kind.name)
}

/// The op's regions, and the bodies of the functions that it runs.
fn inner_blocks(module: &Module, op: OpId) -> Vec<BlockId> {
    let attrs = module.source_op(op).into_iter().flat_map(|kind| kind.attrs.iter());
    let names = attrs.filter(|(name, _)| !name.starts_with('_')).flat_map(|(_, attr)| attr.symbols());
    let bodies = names.filter_map(|name| Some(module.function(name).ok()?.body));
    bodies.chain(module.regions(op).iter().copied()).collect()
}

/// The ops that prepare data in a way that has no lowering, and those that run such an op.
fn unfit_ops(module: &Module) -> FxHashSet<OpId> {
    let lowered: FxHashSet<&str> = DIALECT.ops().map(|(name, _)| name).collect();
    let (mut pending, mut runners) = (Vec::new(), FxHashMap::<BlockId, Vec<OpId>>::default());
    for op in module.all_ops() {
        let name = kind(module, op).trim_start_matches("tf.");
        if PREPARATION.iter().any(|part| name.contains(part)) && !lowered.contains(name) {
            pending.push(op);
        }
        inner_blocks(module, op).into_iter().for_each(|block| runners.entry(block).or_default().push(op));
    }
    let mut unfit = FxHashSet::default();
    while let Some(op) = pending.pop() {
        unfit.insert(op);
        pending.extend(module.block_of(op).and_then(|block| runners.remove(&block)).unwrap_or_default());
    }
    unfit
}

/// The names of the tensors that lead from the preparation into the rest.
fn cut_of(module: &Module, signature: &Signature, unfit_ops: &FxHashSet<OpId>) -> Option<Vec<String>> {
    let body = module.entry(signature).ok()?;
    let mut flat = Flat { module, nodes: Vec::new(), sources: FxHashMap::default() };
    module.arguments(body).iter().for_each(|&input| flat.push(None, Vec::new(), &[input]));
    let results = flat.inline(body, 0)?;
    let marked = |is_marked: &dyn Fn(usize) -> bool| Vec::from_iter((0..flat.nodes.len()).map(is_marked));

    let is_result = |node| results.iter().any(|&(result, _)| result == node);
    let gives_numbers = |node| results.iter().any(|&(result, value)| result == node && flat.can_feed(node, value));
    let mut leads_to_numbers = marked(&gives_numbers);
    flat.spread_back(&mut leads_to_numbers);
    let is_unfit = |node: usize| flat.nodes[node].op.is_some_and(|op| unfit_ops.contains(&op));
    let unfit = marked(&|node| leads_to_numbers[node] && is_unfit(node));

    // The preparation goes on until its results are plain tensors.
    let mut precedes_layers = unfit.clone();
    flat.spread_on(&mut precedes_layers, |_, _, user| !flat.is(user, &LAYERS));
    let mut is_off = marked(&|node| unfit[node] || (precedes_layers[node] && flat.is(node, &DENSIFIERS)));
    flat.spread_back(&mut is_off);
    let is_text =
        |node: usize| module.arguments(body).get(node).is_some_and(|&it| module.ty(it).dtype() == DType::String);
    let mut is_lost = marked(&|node| unfit[node] || (is_off[node] && is_text(node)));
    flat.spread_on(&mut is_lost, |_, _, user| is_off[user]);
    flat.spread_on(&mut is_lost, |node, value, _| !flat.can_feed(node, value));
    let mut is_needed = marked(&is_result);
    for (index, node) in flat.nodes.iter().enumerate().rev().filter(|(index, _)| !is_lost[*index]) {
        node.inputs.iter().for_each(|&(input, _)| is_needed[input] |= is_needed[index]);
    }

    let kept = flat.nodes.iter().enumerate().filter(|(index, _)| is_needed[*index] && !is_lost[*index]);
    let mut seen = FxHashSet::default();
    let edges = kept.flat_map(|(_, node)| &node.inputs).filter(|&&(input, value)| is_lost[input] && seen.insert(value));
    let names: Vec<String> = edges.map(|&(node, value)| name_of(&flat, node, value)).collect::<Option<_>>()?;
    (!names.is_empty() && results.iter().all(|&(node, value)| !is_lost[node] || seen.contains(&value))).then_some(names)
}

/// `NODE[@FUNCTION][:PORT]`. `None` in a function that runs twice, which can't be cut.
fn name_of(flat: &Flat, node: usize, value: Value) -> Option<String> {
    let (module, op) = (flat.module, flat.nodes[node].op?);
    let Location::Node { name, function, .. } = module.location(op) else { return None };
    let namesakes = module.all_ops().into_iter().filter(|&other| module.location(other).node_name() == Some(name));
    let function = function.as_ref().filter(|_| namesakes.count() > 1).map(|function| format!("@{function}"));
    let port = module.results(op).iter().position(|&result| result == value).filter(|&port| port > 0);
    let runs_once = flat.nodes.iter().filter(|other| other.op == Some(op)).count() == 1;
    let port = port.map(|port| format!(":{port}"));
    runs_once.then(|| format!("{name}{}{}", function.unwrap_or_default(), port.unwrap_or_default()))
}
