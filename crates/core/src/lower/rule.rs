//! How a front end says what its ops mean.

use std::any::Any;
use std::ops::Deref;
use std::rc::Rc;

use litesmith_ir::{Attrs, BlockId, DType, Diagnostic, Module, OpId, Result, Type, Value, bail, error};

use super::Lowering;
use crate::Builder;

const FOLLOWS_A_FAILURE: &str = "this op depends on one that could not be converted";

/// What a source value became.
#[derive(Clone)]
pub enum Item {
    Tensor(Value),
    /// Something that only its front end understands, such as a list or a variable.
    Handle(Rc<dyn Any>),
    /// Its op could not be lowered. That is an error only if the model needs this value.
    Failed,
}

impl Item {
    pub fn tensor(&self) -> Result<Value> {
        match self {
            Item::Tensor(value) => Ok(*value),
            Item::Handle(_) => bail!("a list, a resource or another handle stands where only a tensor is supported"),
            Item::Failed => bail!("{FOLLOWS_A_FAILURE}"),
        }
    }

    pub fn tensors(items: &[Item]) -> Result<Vec<Value>> {
        items.iter().map(Item::tensor).collect()
    }

    pub fn from_values(values: &[Value]) -> Vec<Item> {
        values.iter().copied().map(Item::Tensor).collect()
    }

    pub fn new_handle(handle: impl Any) -> Item {
        Item::Handle(Rc::new(handle))
    }

    pub fn as_handle<T: Any>(&self) -> Option<&T> {
        if let Item::Handle(handle) = self { handle.downcast_ref() } else { None }
    }

    /// The handle that this must be. `what` names its kind for the user: "a list".
    pub fn handle<T: Any>(&self, what: &str) -> Result<&T> {
        match self {
            Item::Failed => bail!("{FOLLOWS_A_FAILURE}"),
            _ => self.as_handle().ok_or_else(|| error!("this op needs {what} that is known at conversion")),
        }
    }
}

/// Whether an error only repeats an earlier one.
pub(super) fn is_consequence(error: &Diagnostic) -> bool {
    error.message() == FOLLOWS_A_FAILURE
}

/// A source op whose operands are lowered already. It dereferences to its attributes.
pub struct SourceOp<'a> {
    pub module: &'a Module,
    pub id: OpId,
    /// The name without its dialect: `Conv2D`.
    pub name: &'a str,
    pub attrs: &'a Attrs,
    pub items: Vec<Item>,
}

impl<'a> SourceOp<'a> {
    pub fn item(&self, index: usize) -> Result<&Item> {
        self.items.get(index).ok_or_else(|| error!("this op lacks operand {index}"))
    }

    pub fn input(&self, index: usize) -> Result<Value> {
        self.item(index)?.tensor()
    }

    pub fn all_inputs(&self) -> Result<Vec<Value>> {
        Item::tensors(&self.items)
    }

    /// The operands of an op that has exactly `N`.
    pub fn inputs<const N: usize>(&self) -> Result<[Value; N]> {
        self.all_inputs()?.try_into().map_err(|_| error!("this op takes {N} operands, and has {}", self.items.len()))
    }

    pub fn result_count(&self) -> usize {
        self.module.results(self.id).len()
    }

    /// The type that the source declares for a result. Its open dimensions are new symbols.
    pub fn result_type(&self, index: usize) -> Result<Type> {
        let result = self.module.results(self.id).get(index).ok_or_else(|| error!("this op lacks result {index}"))?;
        Ok(self.module.ty(*result).with_fresh_dims())
    }

    pub fn result_dtype(&self, index: usize) -> Result<DType> {
        Ok(self.result_type(index)?.dtype())
    }

    pub fn is_result_used(&self, index: usize) -> bool {
        self.module.results(self.id).get(index).is_some_and(|&result| !self.module.uses(result).is_empty())
    }

    pub fn region(&self, index: usize) -> Result<BlockId> {
        self.module.regions(self.id).get(index).copied().ok_or_else(|| error!("this op lacks region {index}"))
    }

    /// The error for an op that has no lowering.
    pub fn unsupported(&self) -> Diagnostic {
        error!("the op `{}` is not supported", self.module.kind(self.id).full_name()).help(
            "cut the graph before it with `--output` or after it with `--input`; `litesmith ops` lists what converts",
        )
    }
}

impl Deref for SourceOp<'_> {
    type Target = Attrs;

    fn deref(&self) -> &Attrs {
        self.attrs
    }
}

type One = fn(&mut Builder, &SourceOp) -> Result<Value>;
type Many = fn(&mut Builder, &SourceOp) -> Result<Vec<Value>>;
type Structural = fn(&mut Lowering, &SourceOp) -> Result<Vec<Item>>;

#[derive(Clone, Copy)]
enum Body {
    One(One),
    Many(Many),
    Structural(Structural),
}

#[derive(Clone, Copy)]
pub(super) enum Effects {
    None,
    Own,
    /// Those of the op's functions and regions.
    Inner,
}

/// The lowering of some source ops. It may leave out results at the end; using one of those is an error.
#[derive(Clone, Copy)]
pub struct Rule {
    names: &'static str,
    /// What is not supported, in words for users.
    pub limits: &'static str,
    pub(super) effects: Effects,
    body: Body,
}

impl Rule {
    /// For pure ops on tensors with one result. `names` are separated by spaces: `"Add AddV2"`.
    pub const fn one(names: &'static str, lower: One) -> Rule {
        Rule { names, limits: "", effects: Effects::None, body: Body::One(lower) }
    }

    /// For pure ops on tensors with any number of results.
    pub const fn many(names: &'static str, lower: Many) -> Rule {
        Rule { names, limits: "", effects: Effects::None, body: Body::Many(lower) }
    }

    /// For ops with handles, functions, regions or effects. They are lowered even if their results are unused.
    pub const fn structural(names: &'static str, lower: Structural) -> Rule {
        Rule { names, limits: "", effects: Effects::Own, body: Body::Structural(lower) }
    }

    /// Lets a structural op be skipped when its results are unused.
    pub const fn pure(self) -> Rule {
        Rule { effects: Effects::None, ..self }
    }

    /// Says that a structural op does nothing but run its functions and regions, and has only their effects.
    pub const fn transparent(self) -> Rule {
        Rule { effects: Effects::Inner, ..self }
    }

    pub const fn limits(self, limits: &'static str) -> Rule {
        Rule { limits, ..self }
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names.split_ascii_whitespace()
    }

    /// Applies a rule for tensors to an op that another rule has put together.
    pub fn apply_to_tensors(&self, b: &mut Builder, op: &SourceOp) -> Result<Vec<Value>> {
        match self.body {
            Body::One(lower) => Ok(vec![lower(b, op)?]),
            Body::Many(lower) => lower(b, op),
            Body::Structural(_) => bail!("`{}` is not an op on tensors alone", op.name),
        }
    }

    pub fn apply(&self, cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
        match self.body {
            Body::One(lower) => Ok(vec![Item::Tensor(lower(cx, op)?)]),
            Body::Many(lower) => Ok(Item::from_values(&lower(cx, op)?)),
            Body::Structural(lower) => lower(cx, op),
        }
    }
}

/// All that a front end has to say about its ops.
pub struct Dialect {
    /// What its ops' names start with, before the dot.
    pub prefix: &'static str,
    pub rules: &'static [&'static [Rule]],
    /// Runs once, before any signature is lowered.
    pub prepare: fn(&mut Lowering) -> Result<()>,
    /// For ops without a rule. It may return [`SourceOp::unsupported`], or give better advice.
    pub fallback: Structural,
    /// Whether an op without a rule may be skipped when its results are unused.
    pub is_pure: fn(&Module, OpId) -> bool,
}

impl Dialect {
    /// Each op's name, without the prefix, and its rule.
    pub fn ops(&self) -> impl Iterator<Item = (&'static str, &'static Rule)> + use<> {
        self.rules.iter().copied().flatten().flat_map(|rule| rule.names().map(move |name| (name, rule)))
    }
}
