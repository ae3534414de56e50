//! Loops, branches and tuples. A tuple or a token exists only during lowering; control flow carries its tensors.

use std::cell::RefCell;

use litesmith_core::{Item, Lowering, Regions, Rule, SourceOp};
use litesmith_ir::{BlockId, Result, Value, ensure, error};

pub const RULES: &[Rule] = &[
    Rule::structural("while", while_loop).transparent(),
    Rule::structural("if", if_else).transparent(),
    Rule::structural("case", case).transparent(),
    Rule::structural("tuple", |_, op| Ok(vec![Tuple::of(op.items.clone())?])).pure().limits(INSIDE),
    Rule::structural("get_tuple_element", member).pure().limits(INSIDE),
    Rule::structural("create_token after_all", |_, _| Ok(vec![Tuple::of(Vec::new())?])).pure().limits(INSIDE),
    Rule::structural("optimization_barrier", |_, op| Ok(op.items.clone())).pure(),
];

const INSIDE: &str = "the model's own inputs and outputs are tensors";

/// Tuples are walked by recursion, and may hold one member many times.
const MAX_TUPLE_SIZE: usize = 2048;

/// A token is a tuple of nothing.
struct Tuple {
    members: Vec<Item>,
    /// How many tensors and tuples it holds, at any depth.
    size: usize,
}

impl Tuple {
    fn of(members: Vec<Item>) -> Result<Item> {
        let size = members.iter().map(|member| 1 + member.as_handle::<Tuple>().map_or(0, |inner| inner.size)).sum();
        ensure!(size <= MAX_TUPLE_SIZE, "a tuple holds more than {MAX_TUPLE_SIZE} values");
        Ok(Item::new_handle(Tuple { members, size }))
    }
}

fn member(_: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let (tuple, index) = (op.item(0)?.handle::<Tuple>("a tuple")?, op.get::<usize>("index")?);
    Ok(vec![tuple.members.get(index).ok_or_else(|| error!("the tuple has no member {index}"))?.clone()])
}

/// The tensors of items and of their members, in order.
fn flatten(items: &[Item]) -> Result<Vec<Value>> {
    let mut values = Vec::new();
    for item in items {
        match item.as_handle::<Tuple>() {
            Some(tuple) => values.extend(flatten(&tuple.members)?),
            None => values.push(item.tensor()?),
        }
    }
    Ok(values)
}

/// Items that are grouped like `pattern`, and hold `values`.
fn regroup(pattern: &[Item], values: &mut dyn Iterator<Item = Value>) -> Result<Vec<Item>> {
    let like = |item: &Item| match item.as_handle::<Tuple>() {
        Some(tuple) => Tuple::of(regroup(&tuple.members, values)?),
        None => values.next().map(Item::Tensor).ok_or_else(|| error!("a region gives too few values")),
    };
    pattern.iter().map(like).collect()
}

/// JAX passes weights and sizes through its loops. Those stay outside, where their values are known.
fn while_loop(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let (condition, body) = (op.region(0)?, op.region(1)?);
    let (arguments, yielded) = (op.module.arguments(body), op.module.yielded(body));
    ensure!(
        arguments.len() == op.items.len() && yielded.len() == op.items.len(),
        "the loop's body changes the number of values"
    );
    let changing: Vec<usize> = (0..op.items.len()).filter(|&index| arguments[index] != yielded[index]).collect();
    let carried = |items: &[Item]| changing.iter().map(|&index| items[index].clone()).collect::<Vec<_>>();
    let initial = carried(&op.items);
    let all_items = |values: &[Value]| -> Result<Vec<Item>> {
        let mut items = op.items.clone();
        for (&index, item) in changing.iter().zip(regroup(&initial, &mut values.iter().copied())?) {
            items[index] = item;
        }
        Ok(items)
    };
    let results = cx.while_loop(
        &flatten(&initial)?,
        |cx, values| match &cx.lower_block(condition, &all_items(values)?)?[..] {
            [holds] => holds.tensor(),
            _ => Err(error!("a loop's condition must give one value")),
        },
        |cx, values| flatten(&carried(&cx.lower_block(body, &all_items(values)?)?)),
    )?;
    all_items(&results)
}

/// Lowers branches, and remembers how their results are grouped.
#[derive(Default)]
struct Branches(RefCell<Vec<Item>>);

impl Branches {
    fn lower(&self, cx: &mut Lowering, block: BlockId) -> Result<Vec<Value>> {
        self.0.replace(cx.lower_block(block, &[])?);
        flatten(&self.0.borrow())
    }

    fn results(&self, values: Vec<Value>) -> Result<Vec<Item>> {
        regroup(&self.0.borrow(), &mut values.into_iter())
    }

    /// Finds the block by bisection. The first is number `first`, and an index beyond an end takes the block there.
    fn search(&self, cx: &mut Lowering, index: Value, first: usize, blocks: &[BlockId]) -> Result<Vec<Value>> {
        if let &[only] = blocks {
            return self.lower(cx, only);
        }
        let (low, high) = blocks.split_at(blocks.len() / 2);
        let middle = first + low.len();
        let is_low = cx.less(index, middle as i64)?;
        cx.if_else(is_low, |cx| self.search(cx, index, first, low), |cx| self.search(cx, index, middle, high))
    }
}

fn if_else(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let (branches, then, otherwise) = (Branches::default(), op.region(0)?, op.region(1)?);
    let values = cx.if_else(op.input(0)?, |cx| branches.lower(cx, then), |cx| branches.lower(cx, otherwise))?;
    branches.results(values)
}

/// An index that names no branch takes the last.
fn case(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let (branches, blocks, index) = (Branches::default(), op.module.regions(op.id), op.input(0)?);
    ensure!(!blocks.is_empty(), "there is no branch to take");
    let values = if let &[first, second] = blocks {
        let is_first = cx.equal(index, 0)?;
        cx.if_else(is_first, |cx| branches.lower(cx, first), |cx| branches.lower(cx, second))?
    } else {
        let is_negative = cx.less(index, 0)?;
        let index = cx.select(is_negative, blocks.len() as i64, index)?;
        branches.search(cx, index, 0, blocks)?
    };
    branches.results(values)
}
