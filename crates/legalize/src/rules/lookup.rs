//! Tables of any types. LiteRT's own go from strings to int64 and back, and TFLite Micro has none.

use litesmith_core::Miss;
use litesmith_ir::{Constant, CoreOp, DType, Result, Table, Tensor, Value};

use super::{Attempt, when};
use crate::fit::Fitter;
use crate::node::Node;

/// Integer keys are looked up by place if that leaves no more than this many unused places for each key.
const MAX_SPARSENESS: i64 = 8;

fn table(b: &Fitter, node: &Node) -> Result<Table, Miss> {
    let CoreOp::TableFind { name } = &node.op else { return Err(Miss::NoMatch) };
    Ok(b.table(name)?.clone())
}

fn find(b: &mut Fitter, table: Table, keys: Value, default: Value) -> Result<Value> {
    let name = table.name.clone();
    if b.table(&name).is_err() {
        b.tables.push(table);
    }
    b.emit(CoreOp::TableFind { name }, &[keys, default])
}

fn counting(count: usize) -> Constant {
    Tensor::vector((0..count as i64).collect::<Vec<_>>()).into()
}

/// Finds the position of each string among the keys.
pub fn by_position(b: &mut Fitter, node: &Node) -> Attempt {
    let table = table(b, node)?;
    when(table.keys.dtype() == DType::String)?;
    let (name, count) = (format!("{}/positions", table.name), table.keys.len());
    let missing = b.constant(Tensor::scalar(count as i64));
    let positions =
        find(b, Table { name, keys: table.keys.clone(), values: counting(count) }, node.operands[0], missing)?;
    Ok(vec![value_at(b, &table, positions, node.operands[1])?])
}

/// The value at each position, and the default just past the end.
fn value_at(b: &mut Fitter, table: &Table, positions: Value, default: Value) -> Result<Value> {
    let (values, dtype) = (b.constant(table.values.clone()), table.values.dtype());
    if dtype == DType::String && b.as_constant(default).is_none() {
        let name = format!("{}/values", table.name);
        let positions = b.cast(positions, DType::I64)?;
        return find(
            b,
            Table { name, keys: counting(table.values.len()), values: table.values.clone() },
            positions,
            default,
        );
    }
    let default = b.reshape_fixed(default, &[1])?;
    let values = b.concat(&[values, default], 0)?;
    b.gather(values, positions, 0)
}

/// Finds the position of each number among the keys, without a table.
pub fn by_arithmetic(b: &mut Fitter, node: &Node) -> Attempt {
    let table = table(b, node)?;
    let (dtype, count) = (table.keys.dtype(), table.keys.len());
    when(dtype.is_numeric() && !dtype.is_complex())?;
    let (keys, wanted) = (table.keys.values().map_err(litesmith_ir::Diagnostic::from)?, node.operands[0]);
    let positions = if count == 0 {
        let dims = b.dims(wanted)?;
        b.full(DType::I32, &dims, 0.0)?
    } else if let Some(first) = dense_start(&keys) {
        by_place(b, &keys.to_i64s(), first, wanted)?
    } else {
        by_bisection(b, &keys, wanted)?
    };
    Ok(vec![value_at(b, &table, positions, node.operands[1])?])
}

/// The least key, if the keys lie close together and well inside their type.
fn dense_start(keys: &Tensor) -> Option<i64> {
    let numbers = Some(keys).filter(|keys| matches!(keys.dtype(), DType::I32 | DType::I64))?.to_i64s();
    let (&least, &greatest) = numbers.iter().min().zip(numbers.iter().max())?;
    let is_inside = least > -(1 << 30) && greatest < 1 << 30;
    (is_inside && greatest - least < MAX_SPARSENESS * (numbers.len() as i64 + 32)).then_some(least)
}

fn by_place(b: &mut Fitter, keys: &[i64], first: i64, wanted: Value) -> Result<Value> {
    // One place on either side stands for all that lies beyond.
    let (before, after) = (first - 1, keys.iter().max().map_or(first, |last| last + 1));
    let mut places = vec![keys.len() as i64; (after - before + 1) as usize];
    keys.iter().enumerate().for_each(|(position, key)| places[(key - before) as usize] = position as i64);
    let (places, clamped) = (b.ints(&places), b.clamp(wanted, before, after)?);
    let place = b.sub(clamped, before)?;
    b.gather(places, place, 0)
}

/// A binary search, unrolled, for all wanted keys at once.
fn by_bisection(b: &mut Fitter, keys: &Tensor, wanted: Value) -> Result<Value> {
    let count = keys.len() as i64;
    let mut order: Vec<i64> = (0..count).collect();
    if keys.dtype().is_float() {
        let numbers = keys.to_f64s();
        order.sort_by(|&i, &j| numbers[i as usize].total_cmp(&numbers[j as usize]));
    } else {
        let (numbers, offset) = (keys.to_i64s(), if keys.dtype() == DType::U64 { i64::MIN } else { 0 });
        order.sort_by_key(|&i| numbers[i as usize].wrapping_add(offset));
    }
    let (keys, order) = (b.constant(keys.clone()), b.ints(&order));
    let sorted = b.gather(keys, order, 0)?;

    // The last key that is not above the wanted one lies in `low..low + length`, if there is any.
    let (mut low, mut length) = (b.int(0), count);
    while length > 1 {
        let half = length / 2;
        let middle = b.add(low, half)?;
        let key = b.gather(sorted, middle, 0)?;
        let is_further = b.less_equal(key, wanted)?;
        low = b.select(is_further, middle, low)?;
        length -= half;
    }
    let (key, position) = (b.gather(sorted, low, 0)?, b.gather(order, low, 0)?);
    let is_found = b.equal(key, wanted)?;
    b.select(is_found, position, count)
}
