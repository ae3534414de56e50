//! Finds signatures that do the same, as the `serve` and `serving_default` of every Keras export do. They can share one
//! function, which is then compiled and written once.

use litesmith_ir::{Attr, BlockId, Dim, Module, OpId, OpKind, Signature, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::MAX_NESTING;

/// The module's signatures, each with the function of the first one that is the same but for the names of functions.
pub(super) fn merged_signatures(module: &Module) -> Vec<Signature> {
    let mut merged: Vec<Signature> = Vec::new();
    for signature in &module.signatures {
        let is_twin = |earlier: &&Signature| {
            let mut comparison = Comparison { module, values: FxHashMap::default(), assumed: FxHashSet::default() };
            (&earlier.inputs, &earlier.outputs) == (&signature.inputs, &signature.outputs)
                && comparison.functions(&earlier.function, &signature.function, 0)
        };
        let function = merged.iter().find(is_twin).unwrap_or(signature).function.clone();
        merged.push(Signature { function, ..signature.clone() });
    }
    merged
}

struct Comparison<'a> {
    module: &'a Module,
    /// The counterpart of each value on the first side.
    values: FxHashMap<Value, Value>,
    /// Pairs of functions that are compared already, or right now.
    assumed: FxHashSet<(&'a str, &'a str)>,
}

fn pairwise<T>(
    first: impl IntoIterator<Item = T>,
    second: impl IntoIterator<Item = T>,
    mut same: impl FnMut(T, T) -> bool,
) -> bool {
    let mut second = second.into_iter();
    first.into_iter().all(|a| second.next().is_some_and(|b| same(a, b))) && second.next().is_none()
}

impl<'a> Comparison<'a> {
    fn functions(&mut self, first: &'a str, second: &'a str, depth: usize) -> bool {
        if first == second || !self.assumed.insert((first, second)) {
            return true;
        }
        let (Ok(first), Ok(second)) = (self.module.function(first), self.module.function(second)) else { return false };
        first.attrs == second.attrs && self.blocks(first.body, second.body, depth)
    }

    fn blocks(&mut self, first: BlockId, second: BlockId, depth: usize) -> bool {
        let module = self.module;
        depth < MAX_NESTING
            && self.pair_up(module.arguments(first), module.arguments(second))
            && pairwise(module.ops(first), module.ops(second), |a, b| self.ops(a, b, depth + 1))
    }

    fn pair_up(&mut self, first: &[Value], second: &[Value]) -> bool {
        let sizes = |value| self.module.ty(value).dims.as_ref().map(|dims| Vec::from_iter(dims.iter().map(Dim::known)));
        let same_type =
            |&a: &Value, &b: &Value| self.module.ty(a).element == self.module.ty(b).element && sizes(a) == sizes(b);
        let agree = pairwise(first, second, same_type);
        self.values.extend(first.iter().copied().zip(second.iter().copied()));
        agree
    }

    fn ops(&mut self, first: OpId, second: OpId, depth: usize) -> bool {
        let module = self.module;
        let (OpKind::Source(a), OpKind::Source(b)) = (module.kind(first), module.kind(second)) else {
            let is_end = |op| module.next(op).is_none() && module.results(op).is_empty();
            return is_end(first) && module.kind(first) == module.kind(second) && self.operands(first, second);
        };
        // A result that comes from nowhere may be known by its op's place alone, as a variable is.
        let is_origin = module.operands(first).is_empty() && !module.results(first).is_empty();
        (!is_origin || module.location(first) == module.location(second))
            && a.name == b.name
            && self.operands(first, second)
            && pairwise(a.attrs.iter(), b.attrs.iter(), |a, b| a.0 == b.0 && self.attrs(a.1, b.1, depth))
            && pairwise(module.regions(first), module.regions(second), |&a, &b| self.blocks(a, b, depth))
            && self.pair_up(module.results(first), module.results(second))
    }

    fn operands(&self, first: OpId, second: OpId) -> bool {
        pairwise(self.module.operands(first), self.module.operands(second), |a, b| self.values.get(a) == Some(b))
    }

    fn attrs(&mut self, first: &'a Attr, second: &'a Attr, depth: usize) -> bool {
        match (first, second) {
            (Attr::Symbol(a, own), Attr::Symbol(b, other)) => own == other && self.functions(a, b, depth),
            // Zeros of both signs are equal as numbers.
            (Attr::Float(a), Attr::Float(b)) => a.to_bits() == b.to_bits(),
            _ => first == second,
        }
    }
}
