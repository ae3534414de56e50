//! Dead code: ops that nothing needs, and the results of branches and loops that nothing needs.
//!
//! Liveness spreads from the results and the effects, so a loop value that only feeds itself dies too.

use litesmith_ir::{BlockId, CoreOp, Effect, Graph, Module, OpId, Value};
use rustc_hash::FxHashMap;

use crate::control::keep_results;

pub fn remove_dead_code(module: &mut Module) {
    let ops = module.all_ops();
    let live = Liveness::of(module, &ops);
    // Erasing comes first, so that no use is left of the results and arguments that go next.
    for &op in ops.iter().rev() {
        if !live.ops[op.index()] && !is_last(module, op) {
            module.erase(op);
        }
    }
    let is_control = |op: &OpId| matches!(module.core_op(*op), Some(CoreOp::If | CoreOp::While));
    let kept = |op: OpId| module.results(op).iter().map(|result| live.values[result.index()]).collect::<Vec<_>>();
    let narrowed: Vec<_> = ops.iter().copied().filter(is_control).map(|op| (op, kept(op))).collect();
    keep_results(module, narrowed);
}

fn is_last(graph: &Graph, op: OpId) -> bool {
    graph.next(op).is_none()
}

struct Liveness {
    ops: Vec<bool>,
    values: Vec<bool>,
}

enum Needed {
    Op(OpId),
    Value(Value),
}

impl Liveness {
    fn of(module: &Module, ops: &[OpId]) -> Liveness {
        let mut live =
            Liveness { ops: vec![false; module.op_capacity()], values: vec![false; module.value_capacity()] };
        let slots = slots(module, ops);
        let has_effect = |op: &&OpId| {
            module.core_op(**op).is_none_or(|core| matches!(core.effect(), Effect::Writes(_) | Effect::Unknown))
        };
        let mut pending: Vec<Needed> = ops.iter().filter(has_effect).map(|&op| Needed::Op(op)).collect();
        pending.extend(module.functions().iter().flat_map(|function| module.last_op(function.body)).map(Needed::Op));
        while let Some(needed) = pending.pop() {
            match needed {
                Needed::Op(op) if !std::mem::replace(&mut live.ops[op.index()], true) => {
                    pending.extend(module.block_of(op).and_then(|block| module.parent(block)).map(Needed::Op));
                    pending.extend(always_needed(module, op).into_iter().map(Needed::Value));
                }
                Needed::Value(value) if !std::mem::replace(&mut live.values[value.index()], true) => {
                    pending.extend(module.producer(value).map(Needed::Op));
                    if let Some(&(op, index)) = slots.get(&value) {
                        pending.extend(needed_by_slot(module, op, index).into_iter().map(Needed::Value));
                    }
                }
                _ => {}
            }
        }
        live
    }
}

/// For each result of a branch or a loop, and each argument of a loop's regions: the op, and the position.
fn slots(graph: &Graph, ops: &[OpId]) -> FxHashMap<Value, (OpId, usize)> {
    let mut slots = FxHashMap::default();
    for &op in ops.iter().filter(|&&op| matches!(graph.core_op(op), Some(CoreOp::If | CoreOp::While))) {
        let arguments = graph.regions(op).iter().map(|&region| graph.arguments(region));
        for values in arguments.chain([graph.results(op)]) {
            slots.extend(values.iter().enumerate().map(|(index, &value)| (value, (op, index))));
        }
    }
    slots
}

/// What an op needs whichever of its results is wanted.
fn always_needed(graph: &Graph, op: OpId) -> Vec<Value> {
    let yielded = |region: &BlockId| graph.yielded(*region).iter().copied();
    match graph.core_op(op) {
        Some(CoreOp::If) => graph.operands(op).to_vec(),
        Some(CoreOp::While) => yielded(&graph.regions(op)[0]).collect(),
        _ => graph.operands(op).iter().copied().chain(graph.regions(op).iter().flat_map(yielded)).collect(),
    }
}

fn needed_by_slot(graph: &Graph, op: OpId, index: usize) -> Vec<Value> {
    let yielded = |region: usize| graph.yielded(graph.regions(op)[region])[index];
    match graph.core_op(op) {
        Some(CoreOp::If) => vec![yielded(0), yielded(1)],
        _ => vec![graph.operands(op)[index], yielded(1), graph.results(op)[index]],
    }
}
