//! Stable sorting. A comparator that compares keys becomes `top_k` of those, and any other is asked about all pairs.

use litesmith_core::{Builder, Item, Lowering, Rule, SourceOp};
use litesmith_ir::{CoreOp, DType, Dim, Result, Value, ensure};
use litesmith_library::build;

use super::bits::total_order_key;
use super::body::{Body, operator};
use super::reduce::{ELEMENTWISE_BODY, map_values};

pub const RULES: &[Rule] = &[Rule::structural("sort", sort).pure().limits(ELEMENTWISE_BODY)];

/// A comparison of one function of each of two elements.
struct Key {
    /// That function of one of the two, in the source.
    value: Value,
    spelling: String,
    /// As if the first element stood on the left.
    direction: &'static str,
    is_total: bool,
}

impl Key {
    fn of(body: Body, comparison: Value) -> Option<Key> {
        let op = body.module.producer(comparison)?;
        let (name, &[left, right]) = (operator(body.module, op)?, body.module.operands(op)) else { return None };
        let (direction, is_total) = name.strip_suffix(".total").map_or((name.as_str(), false), |plain| (plain, true));
        let directions = [["LT", "GT"], ["GT", "LT"], ["EQ", "EQ"]].into_iter().find(|pair| pair[0] == direction)?;
        // The arguments come in pairs, of the first element and of the second.
        let spell = |value, side: usize| body.spell_with(value, &|index| (index % 2 == side).then_some(index / 2));
        (0..2).find_map(|side| {
            let spelling = spell(left, side).filter(|spelling| spell(right, 1 - side).as_ref() == Some(spelling))?;
            Some(Key { value: left, spelling, direction: directions[side], is_total })
        })
    }

    fn is_strict(&self) -> bool {
        self.direction != "EQ"
    }
}

/// The keys of a comparator of the form `a < a' or (a == a' and ..)`, the most significant first.
fn keys_of(body: Body) -> Option<Vec<Key>> {
    let module = body.module;
    let both_ways = |value: Value, name: &str| {
        let op = module.producer(value).filter(|&op| operator(module, op).as_deref() == Some(name))?;
        let &[a, b] = module.operands(op) else { return None };
        Some([(a, b), (b, a)])
    };
    let (&[mut rest], mut keys) = (body.results(), Vec::new()) else { return None };
    // A comparator that is defined by itself must not keep this going.
    for _ in module.ops(body.block) {
        if let Some(last) = Key::of(body, rest).filter(Key::is_strict) {
            keys.push(last);
            return Some(keys);
        }
        let (key, next) = both_ways(rest, "or")?.into_iter().find_map(|(strict, tied)| {
            let key = Key::of(body, strict).filter(Key::is_strict)?;
            let is_tie = |tie: Key| !tie.is_strict() && (&tie.spelling, tie.is_total) == (&key.spelling, key.is_total);
            let (_, next) =
                both_ways(tied, "and")?.into_iter().find(|&(tie, _)| Key::of(body, tie).is_some_and(is_tie))?;
            Some((key, next))
        })?;
        keys.push(key);
        rest = next;
    }
    None
}

/// Takes the elements at `indices` from each row of `x`.
fn pick(b: &mut Builder, x: Value, indices: Value) -> Result<Value> {
    let axis = b.axis(x, -1)?;
    b.emit(CoreOp::Gather { axis, batch_dims: axis }, &[x, indices])
}

/// The indices of the first `count` keys of each row. Equal keys keep their order.
fn first_indices(b: &mut Builder, keys: Value, is_rising: bool, count: &Dim) -> Result<Value> {
    let keys = if b.dtype(keys) == DType::Bool { b.cast(keys, DType::I32)? } else { keys };
    // Flipping all bits turns the order of integers around, where negation could overflow.
    let keys = match (is_rising, b.dtype(keys).is_integer()) {
        (false, _) => keys,
        (true, true) => b.sub(-1, keys)?,
        (true, false) => b.neg(keys)?,
    };
    let count = b.dim_value(count)?;
    Ok(b.emit_many(CoreOp::TopK, &[keys, count])?[1])
}

/// Sorts by each key in turn, from the least significant on.
fn order_by_keys(cx: &mut Lowering, body: Body, keys: &[Key], rows: &[Value]) -> Result<Option<Value>> {
    let (dims, length) = (cx.dims(rows[0])?, cx.dim(rows[0], -1)?);
    body.test(cx, &rows.iter().flat_map(|&x| [x, x]).collect::<Vec<_>>())?;
    let mut order = None;
    for key in keys.iter().rev() {
        let values = cx.items_of(&[key.value])?[0].tensor()?;
        ensure!(!cx.dtype(values).is_complex(), "sorting by complex numbers is not supported");
        let values = cx.broadcast_to(values, &dims)?;
        let values = if key.is_total { total_order_key(cx, values)? } else { values };
        let values = order.map_or(Ok(values), |order| pick(cx, values, order))?;
        let step = first_indices(cx, values, key.direction == "LT", &length)?;
        order = Some(order.map_or(Ok(step), |order| pick(cx, order, step))?);
    }
    Ok(order)
}

/// An element's place is the number of those that precede it.
fn order_by_pairs(cx: &mut Lowering, body: Body, rows: &[Value]) -> Result<Value> {
    let mut arguments = Vec::new();
    for &x in rows {
        arguments.extend([cx.expand_dims(x, -2)?, cx.expand_dims(x, -1)?]);
    }
    let (is_less, length) = (body.test(cx, &arguments)?, cx.dim(rows[0], -1)?);
    let places = build(cx, &[is_less], &|v| {
        let is_earlier = v[0].indices_along(-1).less(v[0].indices_along(-2));
        Ok(vec![v[0].equals(v[0].transposed()).select(is_earlier, v[0]).to_int().sum(-1)])
    })?;
    first_indices(cx, places[0], true, &length)
}

fn sort(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let (body, axis) = (Body::of(op, 0)?, op.get_or("dimension", -1i64)?);
    if cx.dims(op.input(0)?)?.iter().any(|size| size.is(0)) {
        return Ok(op.items.clone());
    }
    let rows = map_values(cx, &op.all_inputs()?, &|b, x| b.move_axis(x, axis, -1))?;
    let order = match keys_of(body).map(|keys| order_by_keys(cx, body, &keys, &rows)).transpose()?.flatten() {
        Some(order) => order,
        None => order_by_pairs(cx, body, &rows)?,
    };
    let sorted = map_values(cx, &rows, &|b, x| pick(b, x, order).and_then(|x| b.move_axis(x, -1, axis)))?;
    Ok(Item::from_values(&sorted))
}

pub fn top_k(b: &mut Builder, op: &SourceOp) -> Result<Vec<Value>> {
    extremes(b, op.input(0)?, &op.get::<usize>("k")?.into(), op.get_or("largest", true)?)
}

/// The `count` greatest or least elements of each row in the total order, and their indices.
pub fn extremes(b: &mut Builder, x: Value, count: &Dim, are_greatest: bool) -> Result<Vec<Value>> {
    let keys = total_order_key(b, x)?;
    let indices = first_indices(b, keys, !are_greatest, count)?;
    Ok(vec![pick(b, x, indices)?, indices])
}
