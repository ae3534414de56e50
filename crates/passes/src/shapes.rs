//! Computes each shape once, and as early as possible.
//!
//! Inference knows the elements of shape tensors as symbols. A tensor whose elements are all sizes of earlier tensors
//! is rebuilt from the first of those, which are mostly the inputs, and equal ones are shared. The arithmetic that led
//! to it dies, and nothing asks for a shape in the middle of the network, where that would split a delegate's partition.

use std::hash::Hash;

use litesmith_core::Builder;
use litesmith_ir::{BlockId, CoreOp, DType, Dim, Module, Result, Value};
use rustc_hash::FxHashMap;

use crate::edit::with_builder;

pub fn rebuild_shapes(module: &mut Module) -> Result<()> {
    let bodies: Vec<BlockId> = module.functions().iter().map(|function| function.body).collect();
    with_builder(module, |b| bodies.into_iter().try_for_each(|body| Shapes::default().block(b, body)))?;
    crate::remove_dead_code(module);
    Ok(())
}

/// A map whose entries are forgotten when the block that added them ends.
struct Scoped<K, V> {
    entries: FxHashMap<K, V>,
    added: Vec<K>,
}

impl<K, V> Default for Scoped<K, V> {
    fn default() -> Self {
        Scoped { entries: FxHashMap::default(), added: Vec::new() }
    }
}

impl<K: Clone + Eq + Hash, V> Scoped<K, V> {
    /// The first value for a key stays.
    fn offer(&mut self, key: &K, value: V) {
        if !self.entries.contains_key(key) {
            self.entries.insert(key.clone(), value);
            self.added.push(key.clone());
        }
    }

    fn truncate(&mut self, count: usize) {
        self.added.drain(count..).for_each(|key| drop(self.entries.remove(&key)));
    }
}

/// All that there is to a small integer tensor.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Contents {
    dtype: DType,
    shape: Vec<usize>,
    elements: Vec<Dim>,
}

impl Contents {
    fn of(b: &Builder, value: Value) -> Option<Contents> {
        let elements = b.contents(value).filter(|_| b.as_constant(value).is_none())?.to_vec();
        Some(Contents { dtype: b.dtype(value), shape: b.ty(value).shape()?, elements })
    }

    fn vector(elements: &[Dim]) -> Contents {
        Contents { dtype: DType::I32, shape: vec![elements.len()], elements: elements.to_vec() }
    }
}

#[derive(Default)]
struct Shapes {
    /// For each open size, the first tensor that has it, and how many sizes were met before.
    sources: Scoped<Dim, (usize, Value)>,
    computed: Scoped<Contents, Value>,
}

impl Shapes {
    fn block(&mut self, b: &mut Builder, block: BlockId) -> Result<()> {
        let marks = (self.sources.added.len(), self.computed.added.len());
        b.arguments(block).iter().for_each(|&argument| self.note(b, argument));
        for op in b.ops(block).collect::<Vec<_>>() {
            let is_superseded = |&result: &Value| Contents::of(b, result).is_some_and(|own| self.can_build(&own));
            if !b.results(op).is_empty() && b.results(op).iter().all(is_superseded) && b.regions(op).is_empty() {
                continue;
            }
            b.insert_before(op);
            for (index, operand) in b.operands(op).to_vec().into_iter().enumerate() {
                if let Some(contents) = Contents::of(b, operand).filter(|contents| self.can_build(contents)) {
                    let rebuilt = self.build(b, &contents)?;
                    b.set_operand(op, index, rebuilt);
                }
            }
            for region in b.regions(op).to_vec() {
                match b.core_op(op) {
                    Some(CoreOp::If | CoreOp::While) => self.block(b, region)?,
                    _ => Shapes::default().block(b, region)?,
                }
            }
            b.results(op).iter().for_each(|&result| self.note(b, result));
        }
        self.sources.truncate(marks.0);
        self.computed.truncate(marks.1);
        Ok(())
    }

    fn note(&mut self, b: &Builder, value: Value) {
        for dim in b.ty(value).dims.iter().flatten().filter(|dim| !dim.is_known()) {
            self.sources.offer(dim, (self.sources.added.len(), value));
        }
        if let Some(contents) = Contents::of(b, value) {
            self.computed.offer(&contents, value);
        }
    }

    fn can_build(&self, contents: &Contents) -> bool {
        let is_at_hand = |dim: &Dim| match dim.known() {
            Some(number) => i32::try_from(number).is_ok(),
            None => self.sources.entries.contains_key(dim),
        };
        self.computed.entries.contains_key(contents)
            || (contents.shape.len() <= 1 && contents.elements.iter().all(is_at_hand))
    }

    fn build(&mut self, b: &mut Builder, contents: &Contents) -> Result<Value> {
        if let Some(&value) = self.computed.entries.get(contents) {
            return Ok(value);
        }
        let value = match (&contents.elements[..], contents.dtype) {
            (_, DType::I64) => {
                let narrow = self.build(b, &Contents { dtype: DType::I32, ..contents.clone() })?;
                b.cast(narrow, DType::I64)?
            }
            ([Dim::Known(number)], _) if contents.shape.is_empty() => b.int(*number),
            ([size], _) if contents.shape.is_empty() => {
                let (source, axis) = self.locate(b, size, None);
                let shape = self.shape_of(b, source)?;
                b.index(shape, 0, axis as i64)?
            }
            (elements, _) => self.vector(b, elements)?,
        };
        self.computed.offer(contents, value);
        Ok(value)
    }

    /// Joins runs of constants and runs of some tensor's shape. LiteRT computes a concatenation of those while it plans
    /// its memory, so the tensors that depend on it need not be allocated at each call.
    fn vector(&mut self, b: &mut Builder, elements: &[Dim]) -> Result<Value> {
        // The last source to appear is the likeliest to have the other sizes too.
        let preferred = elements.iter().filter_map(|dim| self.sources.entries.get(dim)).max().map(|entry| entry.1);
        if let Some(source) = preferred.filter(|&source| b.ty(source).dims.as_deref() == Some(elements)) {
            return self.shape_of(b, source);
        }
        let (mut parts, mut rest) = (Vec::new(), elements);
        while let Some(first) = rest.first() {
            let known: Vec<i64> = rest.iter().map_while(Dim::known).collect();
            let (part, length) =
                if known.is_empty() { self.run(b, first, rest, preferred)? } else { (b.ints(&known), known.len()) };
            parts.push(part);
            rest = &rest[length..];
        }
        if parts.is_empty() { Ok(b.ints(&[])) } else { b.concat(&parts, 0) }
    }

    /// The longest start of `wanted` that is a piece of one tensor's shape, and its length.
    fn run(
        &mut self,
        b: &mut Builder,
        first: &Dim,
        wanted: &[Dim],
        preferred: Option<Value>,
    ) -> Result<(Value, usize)> {
        let (source, axis) = self.locate(b, first, preferred);
        let length = b.dims(source)?[axis..].iter().zip(wanted).take_while(|(own, wanted)| own == wanted).count();
        let shape = self.shape_of(b, source)?;
        let contents = Contents::vector(&wanted[..length]);
        let piece = match self.computed.entries.get(&contents) {
            Some(&piece) => piece,
            None => b.narrow(shape, 0, axis, length)?,
        };
        self.computed.offer(&contents, piece);
        Ok((piece, length))
    }

    /// A tensor that has this size, and the axis.
    fn locate(&self, b: &Builder, size: &Dim, preferred: Option<Value>) -> (Value, usize) {
        let within = |source: Value| Some((source, b.ty(source).dims.as_ref()?.iter().position(|own| own == size)?));
        preferred.and_then(within).or_else(|| within(self.sources.entries[size].1)).expect("a source has its size")
    }

    fn shape_of(&mut self, b: &mut Builder, source: Value) -> Result<Value> {
        let contents = Contents::vector(&b.dims(source)?);
        if let Some(&shape) = self.computed.entries.get(&contents) {
            return Ok(shape);
        }
        let shape = b.shape_of(source)?;
        self.computed.offer(&contents, shape);
        Ok(shape)
    }
}
