//! Applies rewrites in place, from a worklist, until none fires.

use std::collections::{BTreeMap, VecDeque};

use litesmith_ir::{CoreOp, Diagnostic, Dim, Effect, Module, OpId, Result, Severity, Value, ensure, error};
use rustc_hash::FxHashMap;

use crate::{Builder, Log};

/// Why a rewrite did not fire.
#[derive(Debug)]
pub enum Miss {
    /// The graph does not look like the pattern.
    NoMatch,
    /// It does, and a guard forbids the rewrite. `--explain` shows the reason.
    Declined(&'static str),
    /// The replacement could not be built, so the op stays as it is.
    Failed(Diagnostic),
    /// The model cannot be converted. All such errors are reported together.
    Refused(Diagnostic),
}

impl From<Diagnostic> for Miss {
    fn from(error: Diagnostic) -> Miss {
        Miss::Failed(error)
    }
}

/// A guard.
pub fn require(condition: bool, reason: &'static str) -> Result<(), Miss> {
    if condition { Ok(()) } else { Err(Miss::Declined(reason)) }
}

type Apply = fn(&mut Builder, OpId) -> Result<Vec<Value>, Miss>;

/// A function that builds replacements for the results of a root op, in front of it, and changes nothing else.
///
/// The driver reroutes the uses, erases what died, and undoes whatever a miss left behind.
#[derive(Clone, Copy)]
pub struct Rewrite {
    pub name: &'static str,
    roots: &'static str,
    takes_quantized: bool,
    apply: Apply,
}

impl Rewrite {
    /// `roots` are names or families of core ops, separated by spaces (`"add mul"`, `"binary"`), or `"*"`.
    pub const fn new(name: &'static str, roots: &'static str, apply: Apply) -> Rewrite {
        Rewrite { name, roots, takes_quantized: false, apply }
    }

    /// Lets the rewrite see roots with quantized operands or results.
    pub const fn on_quantized(self) -> Rewrite {
        Rewrite { takes_quantized: true, ..self }
    }
}

impl Builder {
    /// Whether each of `new` has a type that its counterpart in `old` may have.
    pub fn can_replace(&self, old: &[Value], new: &[Value]) -> bool {
        let fits = |(&old, &new): (&Value, &Value)| {
            let (old, new) = (self.ty(old), self.ty(new));
            let agree = |(a, b): (&Vec<Dim>, &Vec<Dim>)| {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.unify(b).is_some())
            };
            old.dtype() == new.dtype() && old.dims.as_ref().zip(new.dims.as_ref()).is_none_or(agree)
        };
        old.len() == new.len() && old.iter().zip(new).all(fits)
    }

    /// A new value takes over what was known of the old one, so that later ops' symbols keep their meaning.
    pub fn inherit(&mut self, old: Value, new: Value) {
        if let Some(dims) = self.ty(old).dims.clone() {
            self.assume_dims(new, &dims);
        }
        if let Some(name) = self.name(old).cloned() {
            self.set_name(new, name);
        }
        if let Some(contents) = self.contents(old).filter(|_| self.as_constant(new).is_none()).map(<[Dim]>::to_vec) {
            self.set_contents(new, Some(contents));
        }
    }
}

/// Erases each op that nothing needs.
pub fn remove_dead_ops(module: &mut Module) {
    for op in module.all_ops().into_iter().rev() {
        if module.block_of(op).is_some() && module.is_dead(op) {
            module.erase(op);
        }
    }
}

/// Applies `rewrites`, earlier ones first, and folds what becomes constant. Says whether anything changed.
pub fn rewrite(module: &mut Module, rewrites: &[&[Rewrite]], log: &mut Log) -> Result<bool> {
    remove_dead_ops(module);
    let mut driver = Driver {
        rewrites: rewrites.iter().copied().flatten().chain([&FOLD]).collect(),
        by_root: FxHashMap::default(),
        queue: VecDeque::new(),
        is_queued: Vec::new(),
        misses: BTreeMap::new(),
        explain: log.explain,
        b: Builder::new(std::mem::take(module)),
    };
    let changed = driver.run();
    let warnings;
    (*module, warnings) = driver.b.finish();
    warnings.into_iter().for_each(|warning| log.warn(warning));
    let misses =
        driver.misses.into_iter().filter(|(op, _)| module.block_of(*op).is_some()).flat_map(|(_, misses)| misses);
    let (errors, remarks): (Vec<_>, Vec<_>) = misses.partition(|miss| miss.severity() == Severity::Error);
    log.remarks.extend(remarks);
    Diagnostic::all(errors).and(changed)
}

const FOLD: Rewrite = Rewrite::new("fold", "*", |b, root| {
    let (operands, op) = (b.operands(root).to_vec(), b.core_op(root).ok_or(Miss::NoMatch)?);
    let all_constant = !operands.is_empty() && operands.iter().all(|&value| b.as_constant(value).is_some());
    if !all_constant || !b.regions(root).is_empty() || op.effect() != Effect::None || *op == CoreOp::Yield {
        return Err(Miss::NoMatch);
    }
    let results = b.emit_many(op.clone(), &operands)?;
    if results.iter().all(|&result| b.as_constant(result).is_some()) { Ok(results) } else { Err(Miss::NoMatch) }
});

struct Driver<'a> {
    b: Builder,
    rewrites: Vec<&'a Rewrite>,
    by_root: FxHashMap<&'static str, Vec<&'a Rewrite>>,
    queue: VecDeque<OpId>,
    is_queued: Vec<bool>,
    /// What was said of each op when it was last visited.
    misses: BTreeMap<OpId, Vec<Diagnostic>>,
    explain: bool,
}

impl<'a> Driver<'a> {
    fn run(&mut self) -> Result<bool> {
        self.b.all_ops().into_iter().for_each(|op| self.enqueue(op));
        let (mut fired, limit) = (0, 10_000 + 200 * self.queue.len());
        while let Some(op) = self.queue.pop_front() {
            crate::cancel::check()?;
            crate::limits::check_room(&self.b)?;
            self.is_queued[op.index()] = false;
            if self.b.block_of(op).is_some()
                && let Some(name) = self.visit(op)?
            {
                fired += 1;
                ensure!(fired < limit, "the rewrite `{name}` does not come to an end; this is a bug in litesmith");
            }
        }
        Ok(fired > 0)
    }

    fn enqueue(&mut self, op: OpId) {
        self.is_queued.resize(self.b.op_capacity(), false);
        if !std::mem::replace(&mut self.is_queued[op.index()], true) {
            self.queue.push_back(op);
        }
    }

    /// Patterns are a few ops deep, so a change concerns the users of a value, and theirs.
    fn enqueue_users(&mut self, value: Value, depth: usize) {
        const FAN_OUT: usize = 16;
        let uses = self.b.uses(value);
        if uses.len() > FAN_OUT {
            return;
        }
        for user in uses.iter().map(|used| used.op).collect::<Vec<_>>() {
            self.enqueue(user);
            if let (1.., &[result]) = (depth, self.b.results(user)) {
                self.enqueue_users(result, depth - 1);
            }
        }
    }

    fn candidates(&mut self, root: OpId) -> Vec<&'a Rewrite> {
        let Some(op) = self.b.core_op(root) else { return Vec::new() };
        let is_root = |name: &str| name == "*" || name == op.name() || name == op.family();
        let matching =
            || self.rewrites.iter().copied().filter(|r| r.roots.split_ascii_whitespace().any(is_root)).collect();
        let is_quantized =
            self.b.operands(root).iter().chain(self.b.results(root)).any(|&v| self.b.ty(v).is_quantized());
        let all = self.by_root.entry(op.name()).or_insert_with(matching);
        all.iter().copied().filter(|rewrite| rewrite.takes_quantized || !is_quantized).collect()
    }

    /// Tries the rewrites on one op, and names the one that fired.
    fn visit(&mut self, root: OpId) -> Result<Option<&'static str>> {
        self.misses.remove(&root);
        for rewrite in self.candidates(root) {
            let mark = self.b.op_capacity();
            self.b.insert_before(root);
            let miss = match (rewrite.apply)(&mut self.b, root) {
                Ok(replacements) => {
                    return self.commit(root, &replacements, mark, rewrite.name).map(|()| Some(rewrite.name));
                }
                Err(miss) => miss,
            };
            self.b.ops_since(mark).into_iter().rev().for_each(|op| self.b.erase(op));
            let remark = |reason: &str| Diagnostic::new(Severity::Remark, format!("{}: {reason}", rewrite.name));
            let diagnostic = match miss {
                Miss::Refused(error) => error,
                Miss::Declined(reason) if self.explain => remark(reason),
                Miss::Failed(error) if self.explain => remark(error.message()),
                _ => continue,
            };
            self.misses.entry(root).or_default().push(diagnostic.at(self.b.location(root)));
        }
        Ok(None)
    }

    fn commit(&mut self, root: OpId, replacements: &[Value], mark: usize, name: &str) -> Result<()> {
        let results = self.b.results(root).to_vec();
        if !self.b.can_replace(&results, replacements) {
            return Err(
                error!("the rewrite `{name}` changes a type; this is a bug in litesmith").at(self.b.location(root))
            );
        }
        let created = self.b.ops_since(mark);
        created.iter().for_each(|&op| self.enqueue(op));
        for (&old, &new) in results.iter().zip(replacements) {
            if self.b.producer(new).is_some_and(|producer| producer.index() >= mark) {
                self.b.inherit(old, new);
            }
            self.b.uses(old).to_vec().into_iter().for_each(|used| self.enqueue(used.op));
            self.enqueue_users(old, 2);
            self.b.replace_uses(old, new);
        }
        self.erase_with_dead_producers(root, created);
        Ok(())
    }

    fn erase_with_dead_producers(&mut self, root: OpId, mut suspects: Vec<OpId>) {
        let mut freed = Vec::new();
        suspects.push(root);
        while let Some(op) = suspects.pop() {
            if self.b.block_of(op).is_some() && (op == root || self.b.is_dead(op)) {
                let used = [self.b.operands(op), &self.b.captures(self.b.regions(op))].concat();
                self.b.erase(op);
                suspects.extend(used.iter().filter_map(|&value| self.b.producer(value)));
                freed.extend(used);
            }
        }
        // A value that is down to one use may now be fused into its user.
        for value in freed {
            if self.b.has_one_use(value) {
                self.enqueue_users(value, 1);
            }
        }
    }
}
