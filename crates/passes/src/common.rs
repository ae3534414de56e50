//! Common subexpressions: equal constants, equal pure ops, and reads of a variable whose value is at hand.
//!
//! Constants that are still in their file are compared by origin, and never read.

use std::hash::{Hash, Hasher};

use litesmith_ir::{BlockId, CoreOp, Effect, Graph, Module, OpId, Value};
use rustc_hash::{FxHashMap, FxHasher};

use crate::edit::substitute;

/// How many ops of one hash are tried, which keeps the pass linear whatever collides.
const CANDIDATES: usize = 8;

pub fn merge_common_subexpressions(module: &mut Module) {
    for body in module.functions().iter().map(|function| function.body).collect::<Vec<_>>() {
        Merger::default().block(module, body, None);
    }
}

/// The ops that are in scope, by their hashes.
#[derive(Default)]
struct Merger {
    seen: FxHashMap<u64, Vec<OpId>>,
}

impl Merger {
    /// `outermost` is the op of the function's body that holds this block.
    fn block(&mut self, graph: &mut Graph, block: BlockId, outermost: Option<OpId>) {
        let mut variables = Variables::default();
        let mut local = Vec::new();
        for op in graph.ops(block).collect::<Vec<_>>() {
            for region in graph.regions(op).to_vec() {
                match graph.core_op(op) {
                    Some(CoreOp::If | CoreOp::While) => self.block(graph, region, outermost.or(Some(op))),
                    Some(CoreOp::Composite { .. }) => Merger::default().block(graph, region, None),
                    _ => {}
                }
            }
            if !is_mergeable(graph, op) {
                variables.visit(graph, op);
                continue;
            }
            let key = hash(graph, op);
            let equals = self.seen.entry(key).or_default();
            if let Some(&earlier) = equals.iter().rev().take(CANDIDATES).find(|&&other| are_equal(graph, op, other)) {
                replace_op(graph, op, graph.results(earlier).to_vec());
                continue;
            }
            equals.push(op);
            // One op for each constant of a function lets its uses show whether it is shared.
            match (graph.core_op(op), outermost.and_then(|outer| graph.block_of(outer))) {
                (Some(CoreOp::Const { .. }), Some(body)) => graph.move_to(op, body, outermost),
                _ => local.push(key),
            }
        }
        for key in local {
            self.seen.get_mut(&key).and_then(Vec::pop);
        }
    }
}

fn is_mergeable(graph: &Graph, op: OpId) -> bool {
    let is_pure = |core: &CoreOp| core.effect() == Effect::None && *core != CoreOp::Yield;
    graph.regions(op).is_empty() && graph.core_op(op).is_some_and(is_pure)
}

/// The operands, in one order where the order makes no difference.
fn ordered_operands(graph: &Graph, op: OpId) -> Vec<Value> {
    let mut operands = graph.operands(op).to_vec();
    if matches!(graph.core_op(op), Some(CoreOp::Binary { kind, .. }) if kind.is_commutative()) {
        operands.sort();
    }
    operands
}

/// Hashes what an op is, apart from its operands.
pub fn hash_kind(graph: &Graph, op: OpId, hasher: &mut FxHasher) {
    match graph.core_op(op) {
        Some(CoreOp::Const { value }) => value.hash(hasher),
        core => core.map(CoreOp::name).hash(hasher),
    }
}

fn hash(graph: &Graph, op: OpId) -> u64 {
    let mut hasher = FxHasher::default();
    hash_kind(graph, op, &mut hasher);
    ordered_operands(graph, op).hash(&mut hasher);
    hasher.finish()
}

fn are_equal(graph: &Graph, a: OpId, b: OpId) -> bool {
    let elements = |op| graph.results(op).iter().map(|&result| &graph.ty(result).element);
    graph.kind(a) == graph.kind(b)
        && ordered_operands(graph, a) == ordered_operands(graph, b)
        && elements(a).eq(elements(b))
}

fn replace_op(graph: &mut Graph, op: OpId, values: Vec<Value>) {
    for (old, new) in graph.results(op).to_vec().into_iter().zip(values) {
        substitute(graph, old, new);
    }
    graph.erase(op);
}

/// What is known of the variables at some point of one block.
#[derive(Default)]
struct Variables {
    values: FxHashMap<String, Value>,
    /// The writes that nothing can have read yet.
    unread: FxHashMap<String, OpId>,
}

impl Variables {
    fn visit(&mut self, graph: &mut Graph, op: OpId) {
        match graph.core_op(op).cloned() {
            Some(CoreOp::ReadVariable { name }) => {
                let read = graph.result(op);
                match self.values.get(&name) {
                    Some(&known) if graph.ty(known).element == graph.ty(read).element => {
                        replace_op(graph, op, vec![known]);
                    }
                    _ => {
                        self.unread.remove(&name);
                        self.values.insert(name, read);
                    }
                }
            }
            Some(CoreOp::AssignVariable { name }) => {
                self.values.insert(name.clone(), graph.operands(op)[0]);
                if let Some(overwritten) = self.unread.insert(name, op) {
                    graph.erase(overwritten);
                }
            }
            _ => graph.effects(op).into_iter().for_each(|effect| self.forget(effect)),
        }
    }

    fn forget(&mut self, effect: Effect) {
        match effect {
            Effect::Reads(name) => drop(self.unread.remove(name)),
            Effect::Writes(name) => drop(self.values.remove(name)),
            Effect::Unknown => *self = Variables::default(),
            Effect::None | Effect::Random => {}
        }
    }
}
