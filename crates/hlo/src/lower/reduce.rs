//! Reductions: the plain ones, JAX's argmax and argmin, and those with any other body.

use litesmith_core::{Builder, Item, Lowering, Regions, Rule, SourceOp};
use litesmith_ir::{Binary, CoreOp, DType, Dim, Extreme, Module, Reduction, Result, Value, ensure};
use litesmith_library::{merge_axes, other_axes, split_axis};

use super::body::Body;
use super::name_of;
use super::operands::signed;

pub const ELEMENTWISE_BODY: &str = "the body is elementwise ops on scalars";

pub const RULES: &[Rule] = &[
    Rule::structural("reduce", reduce).pure().limits(ELEMENTWISE_BODY),
    Rule::structural("map", |cx, op| Ok(Item::from_values(&Body::of(op, 0)?.apply(cx, &op.all_inputs()?)?)))
        .pure()
        .limits(ELEMENTWISE_BODY),
];

/// Joins two lists of tensors, element by element, of which the first is the earlier.
pub type Combine<'f> = &'f dyn Fn(&mut Lowering, &[Value], &[Value]) -> Result<Vec<Value>>;

/// Tensors of one shape and an initial scalar for each, in the types that the body computes in.
pub struct Reducer<'a> {
    pub body: Body<'a>,
    pub inputs: Vec<Value>,
    pub initial: Vec<Value>,
}

impl<'a> Reducer<'a> {
    pub fn new(b: &mut Builder, body: Body<'a>, operands: &[Value]) -> Result<Reducer<'a>> {
        ensure!(operands.len().is_multiple_of(2), "each input needs an initial value");
        let dtypes = body.accumulators(operands.len() / 2)?;
        let promoted = operands.iter().zip(dtypes.iter().cycle()).map(|(&x, &dtype)| b.cast(x, dtype));
        let mut inputs = promoted.collect::<Result<Vec<_>>>()?;
        let initial = inputs.split_off(dtypes.len());
        Ok(Reducer { body, inputs, initial })
    }

    pub fn reduce(&self, cx: &mut Lowering, axes: &[usize]) -> Result<Vec<Value>> {
        let Some(kinds) = self.body.reductions() else {
            let combine: Combine = &|cx, earlier, later| self.body.apply(cx, &[earlier, later].concat());
            return fold(cx, &self.inputs, &self.initial, axes, combine);
        };
        let reduce_one = |(kind, (&x, &initial)): (Reduction, (&Value, &Value))| {
            let reduced = cx.reduce(kind, x, &signed(axes), false)?;
            if is_identity(cx, kind, initial) { Ok(reduced) } else { cx.binary(step_of(kind), reduced, initial) }
        };
        kinds.into_iter().zip(self.inputs.iter().zip(&self.initial)).map(reduce_one).collect()
    }
}

/// The op that a reduction repeats.
pub fn step_of(kind: Reduction) -> Binary {
    match kind {
        Reduction::Sum | Reduction::Mean => Binary::Add,
        Reduction::Product => Binary::Mul,
        Reduction::Max => Binary::Maximum,
        Reduction::Min => Binary::Minimum,
        Reduction::Any => Binary::Or,
        Reduction::All => Binary::And,
    }
}

/// The number that changes no other. The infinities stand for the ends of an integer type's range, too.
pub fn identity(kind: Reduction) -> f64 {
    match kind {
        Reduction::Sum | Reduction::Mean | Reduction::Any => 0.0,
        Reduction::Product | Reduction::All => 1.0,
        Reduction::Max => f64::NEG_INFINITY,
        Reduction::Min => f64::INFINITY,
    }
}

pub fn is_identity(b: &Builder, kind: Reduction, value: Value) -> bool {
    let range = if b.dtype(value) == DType::Bool { Some((0, 1)) } else { b.dtype(value).integer_range() };
    match (kind, range) {
        (Reduction::Max, Some((end, _))) | (Reduction::Min, Some((_, end))) => {
            b.known_ints(value) == Some(vec![end as i64])
        }
        _ => b.known_scalar(value) == Some(identity(kind)),
    }
}

fn reduce(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let reducer = Reducer::new(cx, Body::of(op, 0)?, &op.all_inputs()?)?;
    let mut axes: Vec<usize> = op.get("dimensions")?;
    axes.sort_unstable();
    other_axes(cx.rank(reducer.inputs[0])?, &axes)?;
    let results = match searched_extreme(cx, op, &reducer, &axes) {
        Some(kind) => {
            let (x, axis, index) = (reducer.inputs[0], axes[0] as i64, cx.dtype(reducer.inputs[1]));
            let (operands, written) = ([x, cx.int(axis)], if index == DType::I64 { index } else { DType::I32 });
            let place = cx.emit(CoreOp::ArgReduce { kind, index: written }, &operands)?;
            vec![cx.reduce(reduction_to(kind), x, &[axis], false)?, cx.cast(place, index)?]
        }
        None => reducer.reduce(cx, &axes)?,
    };
    Ok(Item::from_values(&results))
}

fn reduction_to(extreme: Extreme) -> Reduction {
    if extreme == Extreme::Max { Reduction::Max } else { Reduction::Min }
}

/// The extreme whose first place this finds, if it is JAX's argmax or argmin.
fn searched_extreme(b: &Builder, op: &SourceOp, reducer: &Reducer, axes: &[usize]) -> Option<Extreme> {
    let (&[x, indices], &[worst, first], &[axis]) = (&reducer.inputs[..], &reducer.initial[..], axes) else {
        return None;
    };
    let body = reducer.body;
    let spelled: Vec<String> = body.results().iter().map(|&result| body.spell(result)).collect::<Option<_>>()?;
    let (kind, _) = [(Extreme::Max, "GT"), (Extreme::Min, "LT")].into_iter().find(|(_, direction)| {
        let wins = format!("or({direction}(0,2),NE(0,0))");
        spelled == [format!("select({wins},0,2)"), format!("select(or(and(EQ(0,2),LT(1,3)),{wins}),1,3)")]
    })?;
    let (length, (_, greatest)) = (b.dim(x, axis as i64).ok()?, b.dtype(indices).integer_range()?);
    let is_plain = counts_along(op.module, op.module.operands(op.id)[1], axis)
        && (1..=greatest).contains(&length.known().unwrap_or(i32::MAX.into()).into())
        && is_identity(b, reduction_to(kind), worst)
        && b.known_scalar(first) == Some(0.0);
    is_plain.then_some(kind)
}

/// Whether a source value holds each element's index along `axis`.
fn counts_along(module: &Module, value: Value, axis: usize) -> bool {
    let iota_axis = |value: Value| {
        let op = module.producer(value).filter(|&op| matches!(name_of(module, op), Some("iota" | "dynamic_iota")))?;
        module.source_op(op)?.attrs.get::<usize>("iota_dimension").ok()
    };
    let through_broadcast = || {
        let op = module.producer(value).filter(|&op| name_of(module, op) == Some("broadcast_in_dim"))?;
        let &source = module.operands(op).first()?;
        let (own, places) =
            (iota_axis(source)?, module.source_op(op)?.attrs.get::<Vec<usize>>("broadcast_dimensions").ok()?);
        let size = |value: Value, axis: usize| module.ty(value).dims.as_ref()?.get(axis)?.known();
        places.get(own).copied().filter(|&place| size(source, own) == size(value, place))
    };
    iota_axis(value).or_else(through_broadcast) == Some(axis)
}

pub fn map_values(
    b: &mut Builder,
    values: &[Value],
    step: &dyn Fn(&mut Builder, Value) -> Result<Value>,
) -> Result<Vec<Value>> {
    values.iter().map(|&value| step(b, value)).collect()
}

/// Reduces along the rising `axes` with an associative function, and keeps the order of the elements.
pub fn fold(
    cx: &mut Lowering,
    inputs: &[Value],
    initial: &[Value],
    axes: &[usize],
    combine: Combine,
) -> Result<Vec<Value>> {
    let order = [axes, &other_axes(cx.rank(inputs[0])?, axes)?].concat();
    let rows = map_values(cx, inputs, &|b, x| b.transpose(x, &order).and_then(|x| merge_axes(b, x, 0..axes.len())))?;
    let mut dims = cx.dims(rows[0])?;
    let length = dims.remove(0);
    let start = map_values(cx, initial, &|b, x| b.broadcast_to(x, &dims))?;
    match length.known() {
        Some(0) => Ok(start),
        Some(length) => {
            let total = fold_by_halves(cx, rows, length, combine)?;
            combine(cx, &start, &total)
        }
        None => {
            let count = cx.dim_value(&length)?;
            cx.for_loop(count, &start, |cx, index, so_far| {
                let next = map_values(cx, &rows, &|b, x| b.gather(x, index, 0))?;
                combine(cx, so_far, &next)
            })
        }
    }
}

/// Joins neighbouring rows until one is left, in a logarithmic number of steps.
fn fold_by_halves(cx: &mut Lowering, mut rows: Vec<Value>, mut length: i64, combine: Combine) -> Result<Vec<Value>> {
    // The rows that had no neighbour, the last one first.
    let mut left_over = Vec::new();
    while length > 1 {
        if length % 2 == 1 {
            left_over.push(map_values(cx, &rows, &|b, x| b.index(x, 0, length - 1))?);
        }
        length /= 2;
        let paired = map_values(cx, &rows, &|b, x| {
            let even = b.narrow(x, 0, 0, 2 * length)?;
            split_axis(b, even, 0, &[length.into(), Dim::Known(2)])
        })?;
        let earlier = map_values(cx, &paired, &|b, x| b.index(x, 1, 0))?;
        let later = map_values(cx, &paired, &|b, x| b.index(x, 1, 1))?;
        rows = combine(cx, &earlier, &later)?;
    }
    let first = map_values(cx, &rows, &|b, x| b.squeeze(x, &[0]))?;
    left_over.iter().rev().try_fold(first, |so_far, row| combine(cx, &so_far, row))
}
