use litesmith_ir::Value;
use rustc_hash::FxHashMap;

/// Disjoint sets of values. A value that was never joined is a set of its own.
#[derive(Default)]
pub(crate) struct Sets {
    parents: FxHashMap<Value, Value>,
    sizes: FxHashMap<Value, usize>,
}

impl Sets {
    /// The value that stands for the set.
    pub fn root(&self, value: Value) -> Value {
        std::iter::successors(Some(value), |value| self.parents.get(value).copied()).last().unwrap_or(value)
    }

    /// Joins two sets, and returns the root of the whole.
    pub fn join(&mut self, a: Value, b: Value) -> Value {
        let size = |root| self.sizes.get(&root).copied().unwrap_or(1);
        let (a, b) = (self.root(a), self.root(b));
        let (total, root, other) =
            if size(a) >= size(b) { (size(a) + size(b), a, b) } else { (size(a) + size(b), b, a) };
        if a != b {
            self.parents.insert(other, root);
            self.sizes.insert(root, total);
        }
        root
    }
}
