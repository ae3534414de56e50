//! Signatures that compute the same thing share one function. Keras 3 exports every model twice, as `serve` and as
//! `serving_default`.

use std::hash::{Hash, Hasher};

use litesmith_ir::{BlockId, CoreOp, Dim, Function, Graph, Module, Value};
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

pub fn merge_equal_functions(module: &mut Module) {
    let entries: FxHashSet<&str> = module.signatures.iter().map(|signature| signature.function.as_str()).collect();
    let mut first_by_hash: FxHashMap<u64, &Function> = FxHashMap::default();
    let mut replacements: FxHashMap<String, String> = FxHashMap::default();
    for function in
        module.functions().iter().filter(|function| entries.len() > 1 && entries.contains(function.name.as_str()))
    {
        let first = *first_by_hash.entry(hash(module, function.body)).or_insert(function);
        if first.name != function.name && Pairing::default().blocks(module, first.body, function.body) {
            replacements.insert(function.name.clone(), first.name.clone());
        }
    }
    for signature in &mut module.signatures {
        if let Some(first) = replacements.get(&signature.function) {
            signature.function.clone_from(first);
        }
    }
    let replaced = module.functions().iter().filter(|function| replacements.contains_key(&function.name));
    replaced.map(|function| function.body).collect::<Vec<_>>().into_iter().for_each(|body| module.erase_block(body));
    module.retain_functions(|function| !replacements.contains_key(&function.name));
}

fn hash(graph: &Graph, body: BlockId) -> u64 {
    let mut hasher = FxHasher::default();
    graph.arguments(body).iter().for_each(|&argument| graph.ty(argument).to_string().hash(&mut hasher));
    graph.walk(body).into_iter().for_each(|op| crate::common::hash_kind(graph, op, &mut hasher));
    hasher.finish()
}

/// What each value and each open size of one function stands for in the other.
#[derive(Default)]
struct Pairing {
    values: FxHashMap<Value, Value>,
    dims: FxHashMap<Dim, Dim>,
}

impl Pairing {
    fn blocks(&mut self, graph: &Graph, a: BlockId, b: BlockId) -> bool {
        let pairs =
            self.define(graph, graph.arguments(a), graph.arguments(b)) && graph.ops(a).count() == graph.ops(b).count();
        pairs
            && graph.ops(a).zip(graph.ops(b)).all(|(a, b)| {
                // An opaque op may have state of its own.
                let is_known = !matches!(graph.core_op(a), None | Some(CoreOp::Opaque { .. }));
                is_known
                    && graph.kind(a) == graph.kind(b)
                    && graph
                        .operands(a)
                        .iter()
                        .map(|operand| self.values.get(operand))
                        .eq(graph.operands(b).iter().map(Some))
                    && graph.regions(a).iter().zip(graph.regions(b)).all(|(&a, &b)| self.blocks(graph, a, b))
                    && self.define(graph, graph.results(a), graph.results(b))
            })
    }

    /// Pairs the values, and says whether their types agree.
    fn define(&mut self, graph: &Graph, a: &[Value], b: &[Value]) -> bool {
        self.values.extend(a.iter().copied().zip(b.iter().copied()));
        a.len() == b.len()
            && a.iter().zip(b).all(|(&a, &b)| {
                let (a, b) = (graph.ty(a), graph.ty(b));
                let mut dims = a.dims.iter().flatten().zip(b.dims.iter().flatten());
                a.element == b.element
                    && a.rank() == b.rank()
                    && dims.all(|(a, b)| {
                        a.known() == b.known()
                            && (a.is_known() || self.dims.entry(a.clone()).or_insert_with(|| b.clone()) == b)
                    })
            })
    }
}
