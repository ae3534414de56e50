//! A partial evaluator that turns source ops into a new module of core ops, with every call inlined.

mod core_ops;
mod rule;
mod standard;
mod twins;

use std::any::{Any, TypeId};
use std::ops::{Deref, DerefMut};
use std::rc::Rc;
use std::sync::Arc;

use litesmith_ir::{
    BlockId, Diagnostic, Effect, Function, Location, Module, OpId, OpKind, Result, Value, ensure, error,
};
pub use rule::{Dialect, Item, Rule, SourceOp};
use rule::{Effects, is_consequence};
use rustc_hash::{FxHashMap, FxHashSet};
pub use standard::{ARITH, FUNC, constant_from_value};

use crate::limits::Allowance;
use crate::{Builder, Log, Regions, cancel, remove_dead_ops};

/// Calls and regions are lowered by recursion, so their nesting has a limit.
const MAX_NESTING: usize = 100;

/// Lowers the function of each signature. All the ops that stand in the way are reported at once.
pub fn lower(source: &Module, dialects: &[&Dialect], log: &mut Log) -> Result<Module> {
    let (mut target, allowance) = (Module::default(), Allowance::of(source)?);
    (target.folding_room, target.most_ops) = (Some(allowance.folding), Some(allowance.built));
    (target.signatures, target.attrs) = (twins::merged_signatures(source), source.attrs.clone());
    (target.variables, target.tables) = (source.variables.clone(), source.tables.clone());
    let mut cx = Lowering {
        source,
        builder: Builder::new(target),
        dialects: dialects.iter().map(|&dialect| (dialect.prefix, (dialect, dialect.ops().collect()))).collect(),
        items: vec![None; source.value_capacity()],
        live_ops: FxHashMap::default(),
        active: Vec::new(),
        steps_left: Some(allowance.steps),
        errors: Vec::new(),
        has_failed: false,
        must_start_over: false,
        effectful_blocks: FxHashMap::default(),
        state: FxHashMap::default(),
    };
    dialects.iter().try_for_each(|dialect| (dialect.prepare)(&mut cx))?;
    while cx.attempt(Lowering::lower_signatures).is_none() {}
    ensure!(cx.steps_left.is_some(), "with its calls inlined, the model is past the limit of {} ops", allowance.steps);
    if cx.has_failed {
        let mut seen = FxHashSet::default();
        Diagnostic::all(cx.errors.into_iter().filter(|error| seen.insert(error.clone())))?;
        return Err(error!("the model needs a value that could not be converted"));
    }
    let (mut module, warnings) = cx.builder.finish();
    warnings.into_iter().for_each(|warning| log.warn(warning));
    remove_dead_ops(&mut module);
    Ok(module)
}

/// The state of a lowering. It dereferences to the builder of the new module.
pub struct Lowering<'a> {
    pub source: &'a Module,
    builder: Builder,
    dialects: FxHashMap<&'static str, (&'a Dialect, FxHashMap<&'static str, &'static Rule>)>,
    /// What each source value became, the last time that its block was lowered.
    items: Vec<Option<Item>>,
    live_ops: FxHashMap<BlockId, Rc<[OpId]>>,
    active: Vec<BlockId>,
    /// How many more ops may be lowered; `None` once too many were.
    steps_left: Option<usize>,
    errors: Vec<Diagnostic>,
    /// Whether the model needs something that failed.
    has_failed: bool,
    must_start_over: bool,
    effectful_blocks: FxHashMap<BlockId, bool>,
    state: FxHashMap<TypeId, Box<dyn Any>>,
}

impl<'a> Lowering<'a> {
    /// `None` if a rule asked to start over.
    fn lower_signatures(&mut self) -> Option<()> {
        let mut functions: Vec<Function> = Vec::new();
        for signature in self.signatures.clone() {
            if functions.iter().any(|function| function.name == signature.function) {
                continue;
            }
            let lowered = self.source.function(&signature.function).and_then(|function| {
                self.location = function.location.clone();
                Ok(Function { body: self.copy_isolated(function.body)?, ..function.clone() })
            });
            match lowered {
                Ok(function) => functions.push(function),
                Err(error) => {
                    self.has_failed = true;
                    self.record(error);
                }
            }
        }
        if std::mem::take(&mut self.must_start_over) {
            functions.iter().for_each(|function| self.erase_block(function.body));
            return None;
        }
        functions.into_iter().for_each(|function| self.add_function(function));
        Some(())
    }

    /// Has the signatures lowered again, because something that was assumed so far has turned out false. The front
    /// end's [`Lowering::state`] is kept, and must see to it that this happens a finite number of times.
    pub fn start_over(&mut self) {
        self.must_start_over = true;
    }

    /// A front end's own notes, which last for the whole lowering.
    pub fn state<T: Any + Default>(&mut self) -> &mut T {
        let state = self.state.entry(TypeId::of::<T>()).or_insert_with(|| Box::new(T::default()));
        state.downcast_mut().expect("it is stored under its type")
    }

    /// Lowers a source function in line.
    pub fn call(&mut self, function: &str, arguments: &[Item]) -> Result<Vec<Item>> {
        self.lower_block(self.source.function(function)?.body, arguments)
    }

    /// Lowers a source block in line. An op that fails gives [`Item::Failed`], and the others go on.
    pub fn lower_block(&mut self, block: BlockId, arguments: &[Item]) -> Result<Vec<Item>> {
        let parameters = self.source.arguments(block);
        ensure!(
            parameters.len() == arguments.len(),
            "{} arguments are passed for {}",
            arguments.len(),
            parameters.len()
        );
        ensure!(!self.active.contains(&block), "a function calls itself, and LiteRT has no recursion");
        ensure!(self.active.len() < MAX_NESTING, "calls and regions are nested more than {MAX_NESTING} deep");
        let ops = self.live_ops(block);
        self.steps_left = self.steps_left.and_then(|left| left.checked_sub(ops.len() + 1));
        ensure!(self.steps_left.is_some(), "the model is too large with its calls inlined");
        parameters.iter().zip(arguments).for_each(|(&parameter, item)| self.bind(parameter, item.clone()));
        let location = self.location.clone();
        self.active.push(block);
        let lowered = ops.iter().try_for_each(|&op| cancel::check().map(|()| self.lower_op(op)));
        self.active.pop();
        self.location = location;
        lowered.and_then(|()| self.items_of(self.source.yielded(block)))
    }

    /// Tries something that may be done another way. If it gives `None`, its errors are forgotten.
    pub fn attempt<T>(&mut self, body: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let (count, had_failed) = (self.errors.len(), self.has_failed);
        let result = body(self);
        if result.is_none() {
            self.errors.truncate(count);
            self.has_failed = had_failed;
        }
        result
    }

    /// What source values that are in scope became.
    pub fn items_of(&self, values: &[Value]) -> Result<Vec<Item>> {
        let item =
            |value: &Value| self.items[value.index()].clone().ok_or_else(|| error!("a value is used before it exists"));
        values.iter().map(item).collect()
    }

    fn bind(&mut self, value: Value, item: Item) {
        if let Item::Tensor(lowered) = item
            && self.name(lowered).is_none()
            && let Some(name) = self.source_name(value)
        {
            self.builder.set_name(lowered, name);
        }
        self.items[value.index()] = Some(item);
    }

    /// A result without a name of its own goes by that of its node, as in TensorFlow.
    fn source_name(&self, value: Value) -> Option<Arc<str>> {
        let source = self.source;
        source.name(value).cloned().or_else(|| {
            let op = source.producer(value).filter(|&op| source.source_op(op).is_some())?;
            let Location::Node { name, .. } = source.location(op) else { return None };
            let index = source.results(op).binary_search(&value).ok()?;
            Some(if index == 0 { name.clone() } else { format!("{name}:{index}").into() })
        })
    }

    /// The dialect of a source op, its name within that, and its rule.
    fn look_up(&self, name: &'a str) -> Option<(&'a Dialect, &'a str, Option<&'static Rule>)> {
        let (prefix, name) = name.split_once('.')?;
        let (dialect, rules) = self.dialects.get(prefix)?;
        Some((dialect, name, rules.get(name).copied()))
    }

    /// The regions of an op, and the bodies of the functions that it names.
    fn inner_blocks(&self, op: OpId) -> Vec<BlockId> {
        let source = self.source;
        let attrs = source.source_op(op).into_iter().flat_map(|kind| kind.attrs.iter());
        let called = attrs.flat_map(|(_, attr)| attr.symbols()).filter_map(|name| source.function(name).ok());
        called.map(|function| function.body).chain(source.regions(op).iter().copied()).collect()
    }

    fn has_effects(&mut self, op: OpId, depth: usize) -> bool {
        let source = self.source;
        let OpKind::Source(kind) = source.kind(op) else {
            return source.effects(op).iter().any(|effect| matches!(effect, Effect::Writes(_) | Effect::Unknown));
        };
        let Some((dialect, _, rule)) = self.look_up(&kind.name) else { return true };
        match rule.map(|rule| rule.effects) {
            None => !(dialect.is_pure)(source, op),
            Some(Effects::None) => false,
            Some(Effects::Own) => true,
            Some(Effects::Inner) => self.inner_blocks(op).into_iter().any(|block| self.is_effectful(block, depth + 1)),
        }
    }

    fn is_effectful(&mut self, block: BlockId, depth: usize) -> bool {
        if let Some(&known) = self.effectful_blocks.get(&block) {
            return known;
        }
        let found = depth > MAX_NESTING || self.source.ops(block).any(|op| self.has_effects(op, depth));
        self.effectful_blocks.insert(block, found);
        found
    }

    /// The ops of a block that its results or effects depend on, without its last.
    fn live_ops(&mut self, block: BlockId) -> Rc<[OpId]> {
        if let Some(ops) = self.live_ops.get(&block) {
            return ops.clone();
        }
        let source = self.source;
        let mut needed: FxHashSet<Value> = source.yielded(block).iter().copied().collect();
        let mut live = Vec::new();
        for op in std::iter::successors(source.last_op(block), |&op| source.previous(op)).skip(1) {
            if source.results(op).iter().any(|result| needed.contains(result)) || self.has_effects(op, 0) {
                needed.extend(source.operands(op));
                needed
                    .extend(source.regions(op).iter().flat_map(|&r| source.walk(r)).flat_map(|op| source.operands(op)));
                live.push(op);
            }
        }
        self.live_ops.entry(block).or_insert(live.into_iter().rev().collect()).clone()
    }

    fn lower_op(&mut self, op: OpId) {
        let (location, results) = (self.source.location(op), self.source.results(op));
        self.location = location.clone();
        let items = self.items_of(self.source.operands(op)).and_then(|items| self.apply(op, items));
        let items = items.unwrap_or_else(|error| {
            self.has_failed |= self.has_effects(op, 0);
            self.record(error.at(location));
            self.record_unsupported_inside(op);
            vec![Item::Failed; results.len()]
        });
        for (index, &result) in results.iter().enumerate() {
            if index >= items.len() && !self.source.uses(result).is_empty() {
                self.record(error!("result {index} of this op is not supported").at(location));
            }
            self.bind(result, items.get(index).cloned().unwrap_or(Item::Failed));
        }
    }

    fn apply(&mut self, id: OpId, items: Vec<Item>) -> Result<Vec<Item>> {
        let module = self.source;
        let kind = match module.kind(id) {
            OpKind::Core(op) => return Ok(Item::from_values(&self.copy_core_op(id, op, &Item::tensors(&items)?)?)),
            OpKind::Source(kind) => kind,
        };
        let found = self.look_up(&kind.name);
        let op = SourceOp { module, id, name: found.map_or(&kind.name, |found| found.1), attrs: &kind.attrs, items };
        match found {
            Some((_, _, Some(rule))) => rule.apply(self, &op),
            Some((dialect, _, None)) => (dialect.fallback)(self, &op),
            None => Err(op.unsupported()),
        }
    }

    fn record(&mut self, error: Diagnostic) {
        if !is_consequence(&error) {
            self.errors.push(error);
        }
    }

    /// Finds the unsupported ops in the functions and regions of an op that failed before it reached them.
    fn record_unsupported_inside(&mut self, failed: OpId) {
        let source = self.source;
        let (mut pending, mut seen) = (vec![failed], FxHashSet::default());
        while let Some(op) = pending.pop() {
            for block in self.inner_blocks(op).into_iter().filter(|&block| seen.insert(block)) {
                pending.extend(self.live_ops(block).iter().rev());
            }
            let lacks_rule =
                source.source_op(op).is_some_and(|kind| self.look_up(&kind.name).is_none_or(|f| f.2.is_none()));
            if lacks_rule
                && op != failed
                && let Err(error) = self.apply(op, vec![Item::Failed; source.operands(op).len()])
            {
                self.record(error.at(source.location(op)));
            }
        }
    }
}

impl Regions for Lowering<'_> {
    fn builder(&mut self) -> &mut Builder {
        &mut self.builder
    }
}

impl Deref for Lowering<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for Lowering<'_> {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}
