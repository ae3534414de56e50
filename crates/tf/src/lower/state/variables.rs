//! Variables. Each is taken to be a constant until a signature is seen to write it.

use litesmith_core::{Item, Lowering, Rule, SourceOp};
use litesmith_ir::{Constant, CoreOp, Diagnostic, Dim, Result, Tensor, Type, Value, Variable, ensure, error};
use rustc_hash::FxHashMap;

use super::{Initializing, constant_of, name_of_resource};
use crate::conventions::{UNSAVED, declared_type};
use crate::lower::delegate;

pub(super) const RULES: &[Rule] = &[
    Rule::structural("VarHandleOp VariableV2 Variable", open).pure(),
    Rule::structural("ReadVariableOp", |cx, op| Ok(vec![Item::Tensor(read(cx, op.item(0)?)?)])).pure(),
    Rule::structural("VariableShape", |cx, op| {
        let value = read(cx, op.item(0)?)?;
        let shape = cx.shape_of(value)?;
        Ok(vec![Item::Tensor(cx.cast(shape, op.result_dtype(0)?)?)])
    })
    .pure(),
    Rule::structural("VarIsInitializedOp IsVariableInitialized", is_initialized).pure(),
    Rule::structural("ResourceGather", |cx, op| {
        let (value, axis) = (read(cx, op.item(0)?)?, cx.int(op.get_or("batch_dims", 0)?));
        Ok(vec![Item::Tensor(delegate(cx, op, "GatherV2", &[value, op.input(1)?, axis])?)])
    })
    .pure(),
    Rule::structural("ResourceGatherNd", |cx, op| {
        let value = read(cx, op.item(0)?)?;
        Ok(vec![Item::Tensor(delegate(cx, op, "GatherNd", &[value, op.input(1)?])?)])
    })
    .pure(),
    Rule::structural("AssignVariableOp Assign", assign),
    Rule::structural("AssignAddVariableOp AssignAdd", |cx, op| update(cx, op, |cx, old| cx.add(old, op.input(1)?))),
    Rule::structural("AssignSubVariableOp AssignSub", |cx, op| update(cx, op, |cx, old| cx.sub(old, op.input(1)?))),
    Rule::structural(
        "ResourceScatterUpdate ResourceScatterAdd ResourceScatterSub ResourceScatterMin ResourceScatterMax \
         ScatterUpdate ScatterAdd ScatterSub ScatterMin ScatterMax",
        |cx, op| update(cx, op, |cx, old| scatter_rows(cx, op, old)),
    ),
    Rule::structural("ResourceScatterMul ResourceScatterDiv ScatterMul ScatterDiv", |cx, op| {
        update(cx, op, |cx, old| scale_rows(cx, op, old))
    }),
    Rule::structural(
        "ResourceScatterNdUpdate ResourceScatterNdAdd ResourceScatterNdSub ResourceScatterNdMin ResourceScatterNdMax \
         ScatterNdUpdate ScatterNdAdd ScatterNdSub ScatterNdMin ScatterNdMax",
        |cx, op| update(cx, op, |cx, old| scatter(cx, op, [old, op.input(1)?, op.input(2)?])),
    ),
    Rule::structural("ResourceStridedSliceAssign StridedSliceAssign", |cx, op| {
        update(cx, op, |cx, old| {
            let operands = [&[old], &Item::tensors(&op.items[1..])?[..]].concat();
            delegate(cx, op, "TensorStridedSliceUpdate", &operands)
        })
    }),
];

#[derive(Default)]
struct Variables {
    slots: Vec<Slot>,
    indices: FxHashMap<String, usize>,
}

struct Slot {
    name: String,
    ty: Type,
    /// The first value, or why an initializer could not compute it.
    initial: Option<Result<Constant>>,
    /// Whether the first value is only the one that training would have started from.
    is_unsaved: bool,
    is_written: bool,
    /// Whether a read has been made a constant.
    is_frozen: bool,
}

struct Handle {
    index: usize,
    /// TensorFlow 1's kind, which stands for its value where a tensor is wanted.
    is_reference: bool,
}

impl Variables {
    fn add(&mut self, Variable { name, ty, initial }: Variable) -> usize {
        *self.indices.entry(name.clone()).or_insert_with(|| {
            let initial = initial.map(Ok);
            self.slots.push(Slot { name, ty, initial, is_unsaved: false, is_written: false, is_frozen: false });
            self.slots.len() - 1
        })
    }
}

/// Takes over the source's variables, unless core ops use them. Those that are written go back into the module.
pub(super) fn adopt(cx: &mut Lowering) {
    let source = cx.source;
    let is_core = |op| matches!(source.core_op(op), Some(CoreOp::ReadVariable { .. } | CoreOp::AssignVariable { .. }));
    if source.variables.is_empty() || source.all_ops().into_iter().any(is_core) {
        return;
    }
    for variable in std::mem::take(&mut cx.variables) {
        cx.state::<Variables>().add(variable);
    }
}

fn open(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let variable = Variable { name: name_of_resource(cx, op), ty: declared_type(op.attrs)?, initial: None };
    let index = cx.state::<Variables>().add(variable);
    Ok(vec![Item::new_handle(Handle { index, is_reference: op.name != "VarHandleOp" })])
}

fn slot<'a>(cx: &'a mut Lowering, variable: &Item) -> Result<&'a mut Slot> {
    let index = variable.handle::<Handle>("a variable")?.index;
    Ok(&mut cx.state::<Variables>().slots[index])
}

impl Slot {
    fn unsaved(&self) -> Diagnostic {
        error!("the variable `{}` has no saved value", self.name)
            .help("convert the SavedModel, or the .meta file beside the checkpoint, or freeze the graph first")
    }

    fn first_value(&self) -> Result<Constant> {
        let explain = |cause: Diagnostic| format!("its initializer is {}, but {}", cause.location(), cause.message());
        self.initial.clone().ok_or_else(|| self.unsaved())?.map_err(|cause| self.unsaved().note(explain(cause)))
    }

    /// The type of all its values. One that the graph leaves open keeps the rank of the first.
    fn lasting_type(&self, first: &Type) -> Type {
        match first.shape() {
            Some(shape) if self.ty.dims.is_none() || !self.ty.admits(&shape) => {
                first.with_dims(shape.iter().map(|_| Dim::fresh()).collect::<Vec<_>>())
            }
            _ => self.ty.clone(),
        }
    }
}

/// A reference becomes its variable's value. Anything else stays as it is.
pub(in crate::lower) fn dereference(cx: &mut Lowering, item: &Item) -> Result<Item> {
    match item.as_handle::<Handle>() {
        Some(handle) if handle.is_reference => read(cx, item).map(Item::Tensor),
        _ => Ok(item.clone()),
    }
}

pub(super) fn read(cx: &mut Lowering, variable: &Item) -> Result<Value> {
    let is_initializing = cx.state::<Initializing>().0;
    let slot = slot(cx, variable)?;
    let name = slot.name.clone();
    if slot.is_written {
        return cx.emit(CoreOp::ReadVariable { name }, &[]);
    }
    slot.is_frozen |= !is_initializing;
    // A weight that was never saved must not pass for a trained one.
    if slot.is_unsaved && !is_initializing {
        return Err(slot.unsaved());
    }
    let value = slot.first_value()?;
    let constant = cx.constant(value);
    cx.set_name(constant, name);
    Ok(constant)
}

pub(super) fn write(cx: &mut Lowering, variable: &Item, value: Value) -> Result<()> {
    if cx.state::<Initializing>().0 {
        return initialize(cx, variable, &Item::Tensor(value), false);
    }
    let given = cx.ty(value).clone();
    let slot = slot(cx, variable)?;
    let name = slot.name.clone();
    if !slot.is_written {
        // A variable that nothing initializes can still be written first and read afterwards.
        let initial = slot.initial.is_some().then(|| slot.first_value()).transpose()?;
        slot.ty = slot.lasting_type(&initial.as_ref().map_or(given.clone(), Type::of));
        slot.is_written = true;
        let (ty, was_frozen) = (slot.ty.clone(), slot.is_frozen);
        if was_frozen && (slot.is_unsaved || initial.is_none()) {
            let result =
                if initial.is_some() { "it starts from its initializer" } else { "a read fails until it is written" };
            cx.warn(Diagnostic::warning(format!("the variable `{name}` has no saved value, so {result}")));
        }
        cx.variables.push(Variable { name: name.clone(), ty, initial });
        if was_frozen {
            cx.start_over();
        }
    }
    let ty = &cx.variable(&name)?.ty;
    let agree = |(a, b): (&Dim, &Dim)| !a.differs_from(b);
    let dims = ty.dims.as_ref().zip(given.dims.as_ref());
    let fits =
        ty.dtype() == given.dtype() && dims.is_none_or(|(a, b)| a.len() == b.len() && a.iter().zip(b).all(agree));
    ensure!(fits, "the variable `{name}` is {ty}, and is given {given}");
    cx.emit_many(CoreOp::AssignVariable { name }, &[value]).map(drop)
}

fn initialize(cx: &mut Lowering, variable: &Item, value: &Item, is_unsaved: bool) -> Result<()> {
    let initial = constant_of(cx, value);
    let slot = slot(cx, variable)?;
    if let Ok(value) = &initial {
        ensure!(
            value.dtype() == slot.ty.dtype(),
            "the variable `{}` is {}, and is given {}",
            slot.name,
            slot.ty,
            Type::of(value)
        );
    }
    (slot.initial, slot.is_unsaved) = (Some(initial), is_unsaved);
    Ok(())
}

/// An op on a reference gives the reference again.
pub(super) fn reference_results(op: &SourceOp) -> Vec<Item> {
    op.items.iter().take(op.result_count()).cloned().collect()
}

fn assign(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    match cx.state::<Initializing>().0 {
        true => initialize(cx, op.item(0)?, op.item(1)?, op.find(UNSAVED).is_some())?,
        false => write(cx, op.item(0)?, op.input(1)?)?,
    }
    Ok(reference_results(op))
}

fn update(
    cx: &mut Lowering,
    op: &SourceOp,
    change: impl FnOnce(&mut Lowering, Value) -> Result<Value>,
) -> Result<Vec<Item>> {
    let old = read(cx, op.item(0)?)?;
    let new = change(cx, old)?;
    write(cx, op.item(0)?, new)?;
    Ok(reference_results(op))
}

fn is_initialized(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let is_initializing = cx.state::<Initializing>().0;
    let slot = slot(cx, op.item(0)?)?;
    let has_value = slot.initial.is_some();
    ensure!(
        has_value || is_initializing,
        "whether the variable `{}` is initialized is not known at conversion",
        slot.name
    );
    Ok(vec![Item::Tensor(cx.constant(Tensor::scalar(has_value)))])
}

/// Lowers the op of the same ending that works on tensors.
fn scatter(cx: &mut Lowering, op: &SourceOp, operands: [Value; 3]) -> Result<Value> {
    let ending = op.name.rsplit_once("Scatter").map_or("", |(_, ending)| ending.trim_start_matches("Nd"));
    delegate(cx, op, &format!("TensorScatter{ending}"), &operands)
}

/// The indices of a scatter along the first axis, and its updates, which may be one scalar for all.
fn rows_and_updates(cx: &mut Lowering, op: &SourceOp, old: Value) -> Result<(Value, Value)> {
    let indices = op.input(1)?;
    let dims = [cx.dims(indices)?, cx.dims(old)?.into_iter().skip(1).collect()].concat();
    Ok((indices, if cx.rank(op.input(2)?)? == 0 { cx.broadcast_to(op.input(2)?, &dims)? } else { op.input(2)? }))
}

fn scatter_rows(cx: &mut Lowering, op: &SourceOp, old: Value) -> Result<Value> {
    let (rows, updates) = rows_and_updates(cx, op, old)?;
    let indices = cx.expand_dims(rows, -1)?;
    scatter(cx, op, [old, indices, updates])
}

fn scale_rows(cx: &mut Lowering, op: &SourceOp, old: Value) -> Result<Value> {
    let (rows, updates) = rows_and_updates(cx, op, old)?;
    let count = cx.dim(old, 0)?;
    let count = cx.dim_value(&count)?;
    let factors = delegate(cx, op, "UnsortedSegmentProd", &[updates, rows, count])?;
    if op.name.ends_with("Mul") { cx.mul(old, factors) } else { cx.div(old, factors) }
}
