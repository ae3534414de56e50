//! Variables, hash tables, and the subgraph that initializes them.

use litesmith_core::{Item, Lowering, Regions, Rule, SourceOp};
use litesmith_ir::{CoreOp, DType, Dim, Effect, OpId, Result, Table, Tensor, Type, Variable, bail, ensure, error};
use rustc_hash::{FxHashMap, FxHashSet};

use super::control::exact_bodies;

pub(super) const RULES: &[Rule] = &[
    Rule::structural("var_handle", var_handle).pure(),
    Rule::structural("read_variable", read_variable).pure(),
    Rule::structural("assign_variable", assign_variable),
    Rule::structural("call_once", call_once),
    Rule::structural("hashtable", |_, op| {
        Ok(vec![Item::new_handle(TableName(format!("table_{}", op.get_or("table_id", 0i64)?)))])
    })
    .pure(),
    Rule::structural("hashtable_import", import_table).limits("the keys and values must be constants"),
    Rule::structural("hashtable_find", find).pure(),
    Rule::structural("hashtable_size", table_size).pure(),
];

struct VariableName(String);
struct TableName(String);

#[derive(Default)]
struct Resources {
    /// Where each variable stands in the module's list.
    variables: FxHashMap<String, usize>,
    /// The initializer that is being lowered, if any.
    initializer: Option<litesmith_ir::BlockId>,
    /// The assignments that became a variable's initial value.
    absorbed: FxHashSet<OpId>,
}

fn var_handle(_: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let (container, name) = (op.text_or("container", "")?, op.text_or("shared_name", "")?);
    Ok(vec![Item::new_handle(VariableName(if container.is_empty() { name } else { format!("{container}//{name}") }))])
}

/// The variable's place in the module's list, and whether it is new there.
fn declare(cx: &mut Lowering, name: &str, ty: Type) -> (usize, bool) {
    let next = cx.variables.len();
    let index = *cx.state::<Resources>().variables.entry(name.to_owned()).or_insert(next);
    if index == next {
        cx.variables.push(Variable { name: name.to_owned(), ty, initial: None });
    }
    (index, index == next)
}

fn read_variable(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let VariableName(name) = op.item(0)?.handle("a variable")?;
    let mut ty = op.result_type(0)?;
    let (index, _) = declare(cx, name, ty.clone());
    // The kernel takes the shape from its output, unless that has no dimensions.
    if ty.rank().is_none_or(|rank| rank == 0) {
        ty.dims = cx.variables[index].ty.rank().map(|rank| (0..rank).map(|_| Dim::fresh()).collect());
    }
    let read = cx.insert(CoreOp::ReadVariable { name: name.clone() }, &[], vec![ty], &[]);
    Ok(Item::from_values(cx.results(read)))
}

fn assign_variable(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let (VariableName(name), value) = (op.item(0)?.handle("a variable")?, op.input(1)?);
    let given = cx.ty(value).with_fresh_dims();
    let (index, is_new) = declare(cx, name, given.clone());
    let is_initializing = cx.state::<Resources>().initializer == op.module.block_of(op.id);
    if let Some(initial) = cx.as_constant(value).filter(|_| is_new && is_initializing).cloned() {
        cx.variables[index].initial = Some(initial);
        cx.state::<Resources>().absorbed.insert(op.id);
    }
    if !(is_initializing && cx.state::<Resources>().absorbed.contains(&op.id)) {
        widen(&mut cx.variables[index], &given)?;
        cx.emit_many(CoreOp::AssignVariable { name: name.clone() }, &[value])?;
    }
    Ok(Vec::new())
}

/// Opens the dimensions in which `given` differs from what the variable has held so far.
fn widen(variable: &mut Variable, given: &Type) -> Result<()> {
    let Variable { name, ty, .. } = variable;
    let keeps_rank = ty.rank().zip(given.rank()).is_none_or(|(before, after)| before == after);
    ensure!(ty.dtype() == given.dtype() && keeps_rank, "the variable `{name}` holds both {ty} and {given}");
    for (axis, dim) in ty.dims.iter_mut().flatten().enumerate() {
        if given.dims.as_ref().is_none_or(|dims| dims[axis] != *dim) {
            *dim = Dim::fresh();
        }
    }
    Ok(())
}

/// Constants become initial values. Whatever else the initializer does is guarded by a flag.
fn call_once(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let [body] = exact_bodies(op)?;
    let outer = cx.state::<Resources>().initializer.replace(body);
    let rest = cx.region(Vec::new(), |cx, _| cx.lower_block(body, &[]).map(|_| Vec::new()));
    cx.state::<Resources>().initializer = outer;
    let rest = rest?;
    let effects = cx.ops(rest).flat_map(|op| cx.effects(op));
    if effects.into_iter().all(|effect| matches!(effect, Effect::Reads(_) | Effect::Random)) {
        cx.erase_block(rest);
        return Ok(Vec::new());
    }
    let name = format!("initializer_{}_is_due", body.index());
    let (flag, _) = declare(cx, &name, Type::scalar(DType::Bool));
    cx.variables[flag].initial = Some(Tensor::scalar(true).into());
    let (is_due, no) = (cx.emit(CoreOp::ReadVariable { name: name.clone() }, &[])?, cx.zero(DType::Bool));
    let nothing = cx.region(Vec::new(), |_, _| Ok(Vec::new()))?;
    cx.insert(CoreOp::If, &[is_due], Vec::new(), &[rest, nothing]);
    cx.emit_many(CoreOp::AssignVariable { name }, &[no])?;
    Ok(Vec::new())
}

fn import_table(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let TableName(name) = op.item(0)?.handle("a table")?;
    let (Some(keys), Some(values)) = (cx.plain_constant(op.input(1)?), cx.plain_constant(op.input(2)?)) else {
        bail!("the keys and values of a hash table must be constants")
    };
    ensure!(keys.len() == values.len(), "the table has {} keys and {} values", keys.len(), values.len());
    let table = Table { name: name.clone(), keys: keys.reshaped([keys.len()]), values: values.reshaped([keys.len()]) };
    // The runtime ignores every import but the first.
    if cx.table(name).is_err() {
        cx.tables.push(table);
    }
    Ok(Vec::new())
}

fn imported_table<'a>(cx: &'a Lowering, op: &SourceOp) -> Result<&'a Table> {
    let TableName(name) = op.item(0)?.handle("a table")?;
    cx.table(name).map_err(|_| error!("this op uses a hash table before anything fills it"))
}

fn find(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let (name, default) = (imported_table(cx, op)?.name.clone(), cx.reshape(op.input(2)?, &[])?);
    Ok(vec![Item::Tensor(cx.emit(CoreOp::TableFind { name }, &[op.input(1)?, default])?)])
}

fn table_size(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let size = imported_table(cx, op)?.keys.len() as i64;
    Ok(vec![Item::Tensor(cx.constant(Tensor::vector([size])))])
}
