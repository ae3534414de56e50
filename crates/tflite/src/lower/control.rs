//! The operators that call subgraphs.

use litesmith_core::{Item, Lowering, Regions, Rule, SourceOp};
use litesmith_ir::{Attr, Attrs, BlockId, Result, Value, ensure, error};

use crate::carried;
use crate::schema::Builtin;

pub(super) const RULES: &[Rule] = &[
    Rule::structural("if", branch),
    Rule::structural("while", repeat),
    Rule::structural("stablehlo_composite", composite),
];

/// The blocks that an operator calls, in the order of its options: its regions, or the functions that it names.
pub(super) fn bodies(op: &SourceOp) -> Result<Vec<BlockId>> {
    let fields = Builtin::from_name(op.name).map_or(&[][..], |builtin| builtin.options().fields);
    let names = fields.iter().filter_map(|field| op.find(field.name)).flat_map(Attr::symbols);
    let called = names.map(|name| Ok(op.module.function(name)?.body));
    op.module.regions(op.id).iter().copied().map(Ok).chain(called).collect()
}

pub(super) fn exact_bodies<const N: usize>(op: &SourceOp) -> Result<[BlockId; N]> {
    bodies(op)?.try_into().map_err(|_| error!("this op must call {N} subgraphs"))
}

fn branch(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let ([then, otherwise], condition) = (exact_bodies(op)?, op.input(0)?);
    let run = |body| move |cx: &mut Lowering| Item::tensors(&cx.lower_block(body, &op.items[1..])?);
    Ok(Item::from_values(&cx.if_else(condition, run(then), run(otherwise))?))
}

/// What the body hands back untouched is no loop value here, so that constants and handles stay known inside.
fn repeat(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let [condition, body] = exact_bodies(op)?;
    let (before, after) = (op.module.arguments(body), op.module.yielded(body));
    let count = op.items.len();
    ensure!(before.len() == count && after.len() == count, "the loop's body must take and give {count} values");
    let changing: Vec<usize> = (0..count).filter(|&position| before[position] != after[position]).collect();
    let with = |values: &[Value]| {
        let mut items = op.items.clone();
        changing.iter().zip(values).for_each(|(&position, &value)| items[position] = Item::Tensor(value));
        items
    };
    let changed =
        |items: &[Item]| changing.iter().map(|&position| items[position].tensor()).collect::<Result<Vec<_>>>();
    let results = cx.while_loop(
        &changed(&op.items)?,
        |cx, values| match &cx.lower_block(condition, &with(values))?[..] {
            [holds] => holds.tensor(),
            _ => Err(error!("a loop's condition must give one value")),
        },
        |cx, values| changed(&cx.lower_block(body, &with(values))?),
    )?;
    Ok(with(&results))
}

fn composite(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let [body] = exact_bodies(op)?;
    let attrs = Attrs::default()
        .with(carried::op::COMPOSITE_ATTRIBUTES, Attr::String(carried::bytes(op, "composite_attributes")?.to_vec()))
        .with(carried::op::COMPOSITE_VERSION, op.get_or("version", 0i64)?);
    let name: String = op.get("name")?;
    Ok(Item::from_values(&cx.composite(&name, attrs, &op.all_inputs()?, |cx, inputs| cx.copy_block(body, inputs))?))
}
