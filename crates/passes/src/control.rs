//! Branches and loops: what they hand through unchanged, and what a loop computes anew in every turn.

use litesmith_ir::{Binary, BlockId, CoreOp, Graph, Module, OpId, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::view::{binary, broadcast_dims, dims, divides, scalar};

/// Replaces the branches whose condition is known, and bypasses the values that branches and loops leave unchanged.
pub fn bypass_decided(module: &mut Module) {
    for op in module.all_ops() {
        match module.core_op(op) {
            Some(CoreOp::If) => simplify_branch(module, op),
            Some(CoreOp::While) => simplify_loop(module, op),
            _ => {}
        }
    }
}

fn simplify_branch(graph: &mut Graph, op: OpId) {
    let (results, regions) = (graph.results(op).to_vec(), graph.regions(op).to_vec());
    let (Some(condition), Some(block)) = (scalar(graph, graph.operands(op)[0]), graph.block_of(op)) else {
        for (index, result) in results.into_iter().enumerate() {
            // Both regions can only see one value if it comes from outside.
            let value = graph.yielded(regions[0])[index];
            if value == graph.yielded(regions[1])[index] {
                graph.replace_uses(result, value);
            }
        }
        return;
    };
    let taken = regions[usize::from(condition == 0.0)];
    for (result, value) in results.into_iter().zip(graph.yielded(taken).to_vec()) {
        graph.replace_uses(result, value);
    }
    for inner in body_ops(graph, taken) {
        graph.move_to(inner, block, Some(op));
    }
    graph.erase(op);
}

fn simplify_loop(graph: &mut Graph, op: OpId) {
    let &[condition, body] = graph.regions(op) else { return };
    let slot = |graph: &Graph, index: usize| {
        [graph.arguments(condition), graph.arguments(body), graph.results(op)].map(|values| values[index])
    };
    // TensorFlow's loops count their turns twice.
    let mut counters: FxHashMap<(Value, Value), usize> = FxHashMap::default();
    for index in 0..graph.operands(op).len() {
        let (initial, current, next) =
            (graph.operands(op)[index], graph.arguments(body)[index], graph.yielded(body)[index]);
        let replacements = match binary(graph, next, Binary::Add) {
            _ if next == current || next == initial => [initial; 3],
            Ok([counted, step]) if counted == current && graph.as_constant(step).is_some() => {
                slot(graph, *counters.entry((initial, step)).or_insert(index))
            }
            _ => continue,
        };
        slot(graph, index).into_iter().zip(replacements).for_each(|(old, new)| graph.replace_uses(old, new));
    }
}

/// The ops of a block, without the one that ends it.
fn body_ops(graph: &Graph, block: BlockId) -> Vec<OpId> {
    graph.ops(block).filter(|&op| graph.next(op).is_some()).collect()
}

/// Moves in front of each loop what it would compute from outer values alone.
pub fn hoist_loop_invariants(module: &mut Module) {
    // Inner loops come first, so that an op can leave several.
    for op in module.all_ops().into_iter().rev() {
        let (Some(CoreOp::While), Some(block)) = (module.core_op(op), module.block_of(op)) else { continue };
        for region in module.regions(op).to_vec() {
            let mut varying: FxHashSet<Value> = module.arguments(region).iter().copied().collect();
            for inner in body_ops(module, region) {
                let is_invariant = module.operands(inner).iter().all(|operand| !varying.contains(operand));
                if is_invariant && cannot_fail(module, inner) {
                    module.move_to(inner, block, Some(op));
                } else {
                    varying.extend(module.results(inner));
                }
            }
        }
    }
}

/// Whether the op is pure and succeeds on any data, so that it may run though its loop never turns.
fn cannot_fail(graph: &Graph, op: OpId) -> bool {
    use CoreOp::*;
    let operands = graph.operands(op);
    let rest_is_constant = || operands.iter().skip(1).all(|&operand| graph.as_constant(operand).is_some());
    let is_fixed = |value: &Value| graph.ty(*value).shape().is_some();
    let shapes_fit = || {
        let fits = |whole: &Value| {
            let is_part = |part: &Value| dims(graph, *part).is_ok_and(|dims| dims.iter().all(|dim| dim.is(1)));
            operands.iter().all(|part| is_part(part) || dims(graph, *part).ok() == dims(graph, *whole).ok())
        };
        broadcast_dims(graph, operands).is_some() && (operands.iter().all(is_fixed) || operands.iter().any(fits))
    };
    match graph.core_op(op) {
        Some(Const { .. } | Unary { .. } | LeakyRelu { .. } | Cast { .. } | Shape | Quantize | Dequantize) => true,
        Some(Binary { kind, .. }) => shapes_fit() && !(divides(*kind) && graph.ty(operands[0]).dtype().is_integer()),
        Some(Select) => shapes_fit(),
        Some(Transpose | ExpandDims | Reduce { .. } | Reverse | Pad | Tile | StridedSlice { shrink_mask: 0, .. }) => {
            rest_is_constant()
        }
        Some(Dense { .. }) => rest_is_constant() && dims(graph, operands[0]).is_ok_and(|d| d[d.len() - 1].is_known()),
        Some(Reshape | BroadcastTo | Slice | StridedSlice { .. } | Split { .. } | Conv { .. }) => {
            rest_is_constant() && operands.iter().all(is_fixed)
        }
        Some(Concat { .. } | Pack { .. } | Unpack { .. } | Squeeze { .. } | MatMul { .. }) => {
            operands.iter().all(is_fixed)
        }
        _ => false,
    }
}

/// Narrows each branch or loop to the results that are marked. The others may only be used by each other.
pub fn keep_results(graph: &mut Graph, mut marks: Vec<(OpId, Vec<bool>)>) {
    marks.retain(|(_, kept)| kept.contains(&false));
    for (op, kept) in &marks {
        let is_loop = graph.core_op(*op) == Some(&CoreOp::While);
        let yields = graph.regions(*op).iter().skip(usize::from(is_loop)).flat_map(|&region| graph.last_op(region));
        for user in yields.chain(is_loop.then_some(*op)).collect::<Vec<_>>() {
            let operands = marked(graph.operands(user), kept);
            graph.set_operands(user, &operands);
        }
    }
    for (op, kept) in marks {
        let Some(block) = graph.block_of(op) else { continue };
        let results = marked(graph.results(op), &kept);
        let types = results.iter().map(|&result| graph.ty(result).clone()).collect();
        let (kind, operands, location) =
            (graph.kind(op).clone(), graph.operands(op).to_vec(), graph.location(op).clone());
        let narrow = graph.append(block, kind, &operands, types, location);
        graph.move_to(narrow, block, Some(op));
        for region in graph.take_regions(op) {
            for index in (0..graph.arguments(region).len()).rev().filter(|&index| !kept[index]) {
                graph.remove_argument(region, index);
            }
            graph.add_region(narrow, region);
        }
        for (old, new) in results.into_iter().zip(graph.results(narrow).to_vec()) {
            graph.set_contents(new, graph.contents(old).map(<[_]>::to_vec));
            crate::edit::substitute(graph, old, new);
        }
        graph.erase(op);
    }
}

fn marked(values: &[Value], marks: &[bool]) -> Vec<Value> {
    values.iter().zip(marks).filter(|(_, marked)| **marked).map(|(value, _)| *value).collect()
}
