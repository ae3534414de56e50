//! Tensor lists, and TensorFlow 1's TensorArrays. A TensorArray's `flow` is taken to be the list itself, so each write
//! gives a new one, and its handle means nothing.

mod list;

use litesmith_core::{Builder, Item, Lowering, Rule, SourceOp};
use litesmith_ir::{CoreOp, DType, Dim, Reduction, Result, Value, ensure};

use super::delegate;
use super::plumbing::nothing;
use super::shapes::filled_like;
use crate::conventions::declared_dims;
pub(super) use list::{Layout, List};
use list::{PartialShape, as_size};

const ONE_RANK: &str = "the elements are tensors of one rank";

const fn rule(names: &'static str, lower: fn(&mut Lowering, &SourceOp) -> Result<Vec<Item>>) -> Rule {
    Rule::structural(names, lower).pure()
}

pub(super) const RULES: &[Rule] = &[
    rule("TensorListReserve", |cx, op| {
        let length = as_size(cx, op.input(1)?)?;
        handle(blank(cx, op, length, 0)?)
    })
    .limits(ONE_RANK),
    rule("EmptyTensorList", |cx, op| handle(blank(cx, op, Dim::Known(0), 0)?)).limits(ONE_RANK),
    rule("TensorListFromTensor", |cx, op| declared(cx, List::of_rows(cx, op.input(0)?)?, op.input(1)?)),
    rule("TensorListSplit", |cx, op| {
        let pieces = List::of_pieces(cx, op.input(0)?, op.input(2)?)?;
        declared(cx, pieces, op.input(1)?)
    }),
    rule("TensorListScatter TensorListScatterV2", |cx, op| {
        let length = op.items.get(3).map_or(Ok(Dim::Known(0)), |count| as_size(cx, count.tensor()?))?;
        let blank = blank(cx, op, length, 2)?;
        handle(scatter(cx, op, &blank, [op.input(1)?, op.input(0)?], true)?)
    }),
    rule("TensorListScatterIntoExistingList", |cx, op| {
        handle(scatter(cx, op, list(op, 0)?, [op.input(2)?, op.input(1)?], true)?)
    }),
    rule("TensorListSetItem", |cx, op| set(cx, op, list(op, 0)?, op.get_or("resize_if_index_out_of_bounds", false)?)),
    rule("TensorListPushBack", |cx, op| {
        let last = List::of_one(cx, op.input(1)?)?;
        handle(list(op, 0)?.zip(cx, &last, |b, before, last| b.concat(&[before, last], 0))?)
    }),
    rule("TensorListPopBack", |cx, op| {
        let list = readable(cx, op, 1)?;
        let last = list.length(cx)? - 1;
        let index = cx.dim_value(&last)?;
        Ok(vec![
            Item::new_handle(list.map(cx, |b, part| b.narrow(part, 0, 0, last.clone()))?),
            Item::Tensor(list.element(cx, index)?),
        ])
    }),
    rule("TensorListResize", |cx, op| {
        let length = as_size(cx, op.input(1)?)?;
        handle(list(op, 0)?.resized(cx, &length)?)
    }),
    rule("TensorListGetItem", |cx, op| tensor(readable(cx, op, 2)?.element(cx, op.input(1)?)?)),
    rule("TensorListGather", |cx, op| {
        let list = readable(cx, op, 2)?;
        gather(cx, &list, op.input(1)?)
    }),
    rule("TensorListStack", stack),
    rule("TensorListConcat TensorListConcatV2", |cx, op| {
        Ok(Item::from_values(&readable(cx, op, 1)?.concatenated(cx)?))
    }),
    rule("TensorListLength", |cx, op| length(cx, list(op, 0)?)),
    rule("TensorListElementShape", element_shape),
    rule("TensorArrayV3", |cx, op| {
        let length = as_size(cx, op.input(0)?)?;
        let mut list = List::blank(cx, op.get("dtype")?, length, shape_attr(op))?;
        list.grows = op.get_or("dynamic_size", false)?;
        Ok(vec![Item::new_handle(()), Item::new_handle(list)])
    })
    .limits(ONE_RANK),
    rule("TensorArrayWriteV3", |cx, op| set(cx, op, list(op, 3)?, list(op, 3)?.grows)),
    rule("TensorArrayScatterV3", |cx, op| {
        handle(scatter(cx, op, list(op, 3)?, [op.input(1)?, op.input(2)?], list(op, 3)?.grows)?)
    }),
    rule("TensorArraySplitV3", |cx, op| {
        let pieces = List::of_pieces(cx, op.input(1)?, op.input(2)?)?;
        handle(like(pieces, list(op, 3)?))
    }),
    rule("TensorArrayReadV3", |cx, op| tensor(list(op, 2)?.readable(cx, None)?.element(cx, op.input(1)?)?)),
    rule("TensorArrayGatherV3", |cx, op| {
        let list = list(op, 2)?.readable(cx, shape_attr(op))?;
        gather(cx, &list, op.input(1)?)
    }),
    rule("TensorArrayConcatV3", |cx, op| Ok(Item::from_values(&list(op, 1)?.readable(cx, None)?.concatenated(cx)?))),
    rule("TensorArraySizeV3", |cx, op| length(cx, list(op, 1)?)),
    rule("TensorArrayCloseV3", nothing),
    // The gradient of a branch passes values on as optionals, which are lists of one element or none.
    rule("OptionalFromValue", |cx, op| handle(List::of_one(cx, op.inputs::<1>()?[0])?)).limits("holds one tensor"),
    rule("OptionalNone", |cx, _| handle(List::blank(cx, DType::F32, Dim::Known(0), None)?)),
    rule("OptionalGetValue", |cx, op| {
        let first = cx.int(0);
        tensor(list(op, 0)?.readable(cx, None)?.element(cx, first)?)
    }),
    rule("OptionalHasValue", |cx, op| {
        let length = length(cx, list(op, 0)?)?[0].tensor()?;
        tensor(cx.greater(length, 0)?)
    }),
    // The gradient of a loop uses these two on lists.
    rule("ZerosLike", |cx, op| match op.item(0)?.as_handle::<List>() {
        Some(list) => handle(list.zeroed(cx)?),
        None => tensor(filled_like(cx, op.input(0)?, Builder::zero)?),
    }),
    rule("AddN", |cx, op| match op.item(0)?.as_handle::<List>() {
        Some(first) => handle((1..op.items.len()).try_fold(first.clone(), |sum, term| sum.added(cx, list(op, term)?))?),
        None => tensor(delegate(cx, op, "AccumulateNV2", &op.all_inputs()?)?),
    }),
];

fn list<'a>(op: &'a SourceOp, index: usize) -> Result<&'a List> {
    op.item(index)?.handle("a list")
}

fn handle(list: List) -> Result<Vec<Item>> {
    Ok(vec![Item::new_handle(list)])
}

fn tensor(value: Value) -> Result<Vec<Item>> {
    Ok(vec![Item::Tensor(value)])
}

/// `list`, with what was declared for `model`.
fn like(mut list: List, model: &List) -> List {
    (list.declared, list.grows) = (model.declared.clone(), model.grows);
    list
}

/// An `element_shape` operand is -1 for any shape, or a vector in which -1 is any size.
fn shape_operand(b: &Builder, shape: Value) -> PartialShape {
    let [rank] = b.ty(shape).shape()?[..] else { return None };
    let size = |size: &Dim| (size.is_shape_derived() && size.is_nonnegative()).then(|| size.clone());
    b.contents(shape).map(|sizes| sizes.iter().map(size).collect()).or((rank < 64).then(|| vec![None; rank]))
}

fn shape_attr(op: &SourceOp) -> PartialShape {
    declared_dims(op.attrs, "element_shape")
        .map(|dims| dims.into_iter().map(|dim| dim.is_known().then_some(dim)).collect())
}

fn blank(b: &mut Builder, op: &SourceOp, length: Dim, shape: usize) -> Result<List> {
    List::blank(b, op.get("element_dtype")?, length, shape_operand(b, op.input(shape)?))
}

fn declared(b: &Builder, mut list: List, shape: Value) -> Result<Vec<Item>> {
    list.declared = shape_operand(b, shape);
    handle(list)
}

/// The list of an op that reads it, and that may have an `element_shape` at the position `shape`.
fn readable(b: &mut Builder, op: &SourceOp, shape: usize) -> Result<List> {
    let asked = if shape < op.items.len() { shape_operand(b, op.input(shape)?) } else { shape_attr(op) };
    list(op, 0)?.readable(b, asked)
}

fn length(b: &mut Builder, list: &List) -> Result<Vec<Item>> {
    let length = list.length(b)?;
    tensor(b.dim_value(&length)?)
}

fn element_shape(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let shape = match &list(op, 0)?.declared {
        Some(axes) => {
            cx.dims_vector(&axes.iter().map(|size| size.clone().unwrap_or(Dim::Known(-1))).collect::<Vec<_>>())?
        }
        None => cx.int(-1),
    };
    tensor(cx.cast(shape, op.result_dtype(0)?)?)
}

fn stack(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    tensor(readable(cx, op, 1)?.stacked(cx)?)
}

/// Operands 1 and 2 are the index and the element.
fn set(b: &mut Builder, op: &SourceOp, list: &List, grows: bool) -> Result<Vec<Item>> {
    let (index, element) = (b.reshape(op.input(1)?, &[])?, List::of_one(b, op.input(2)?)?);
    let list = if grows { list.reaching(b, index)? } else { list.clone() };
    handle(list.zip(b, &element, |b, all, one| replace_rows(b, all, one, index))?)
}

/// Writes `rows` into `all`, from the scalar index `first` on.
pub(super) fn replace_rows(b: &mut Builder, all: Value, rows: Value, first: Value) -> Result<Value> {
    let zeros = std::iter::repeat_n(b.zero(b.dtype(first)), b.rank(all)?.saturating_sub(1));
    let start = b.pack(&std::iter::once(first).chain(zeros).collect::<Vec<_>>(), 0)?;
    b.emit(CoreOp::DynamicUpdateSlice, &[all, rows, start])
}

/// Whether the indices are provably 0, 1, 2 and so on.
fn counts_from_zero(b: &Builder, indices: Value) -> bool {
    match b.definition(indices) {
        Some((CoreOp::Range, &[start, _, step])) => {
            b.known_scalar(start) == Some(0.0) && b.known_scalar(step) == Some(1.0)
        }
        _ => b.known_ints(indices).is_some_and(|indices| (0..).zip(indices).all(|(position, index)| position == index)),
    }
}

fn gather(b: &mut Builder, list: &List, indices: Value) -> Result<Vec<Item>> {
    let [count] = b.dims_array(indices)?;
    let chosen = match counts_from_zero(b, indices) {
        true => list.map(b, |b, part| b.narrow(part, 0, 0, count.clone()))?,
        false => list.map(b, |b, part| b.gather(part, indices, 0))?,
    };
    tensor(chosen.stacked(b)?)
}

fn scatter(b: &mut Builder, op: &SourceOp, list: &List, [indices, elements]: [Value; 2], grows: bool) -> Result<List> {
    let new = List::of_rows(b, elements)?;
    ensure!(b.dtype(indices) == DType::I32 && b.rank(indices)? == 1, "a list's indices must be a vector of int32");
    if list.is_blank() && counts_from_zero(b, indices) {
        let length = if grows { list.length(b)?.maximum(new.length(b)?) } else { list.length(b)? };
        return Ok(like(new.resized(b, &length)?, list));
    }
    let last = b.reduce(Reduction::Max, indices, &[0], false)?;
    let list = if grows { list.reaching(b, last)? } else { list.clone() };
    let indices = b.expand_dims(indices, 1)?;
    list.zip(b, &new, |b, all, new| delegate(b, op, "TensorScatterUpdate", &[all, indices, new]))
}
