//! The general scatter. The axes that updates move along become the rows of a table, and each update names a row.

use litesmith_core::{Builder, Item, Lowering, Regions, Rule, SourceOp};
use litesmith_ir::{Attrs, DType, Dim, Reduction, Result, Value, ensure};
use litesmith_library::{Expr, Scatter, build, inverse_permutation, merge_axes, other_axes, scatter_rows};

use super::body::Body;
use super::reduce::{ELEMENTWISE_BODY, identity, map_values, step_of};

pub const RULES: &[Rule] = &[Rule::structural("scatter", scatter).pure().limits(ELEMENTWISE_BODY)];

/// Where updates begin on an axis of the input.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    Zero,
    /// At this entry of each index vector.
    Index(usize),
    /// At their own place on this axis of the list of index vectors.
    Batch(usize),
}

/// An axis of the input.
struct Axis {
    size: Dim,
    start: Start,
    /// The axis of the updates that runs along it, and the size of that.
    window: Option<(usize, Dim)>,
}

impl Axis {
    /// Whether each update covers all of it.
    fn is_whole(&self) -> bool {
        self.start == Start::Zero && self.window.as_ref().is_some_and(|(_, size)| *size == self.size)
    }
}

fn input_axes(numbers: &Attrs, dims: &[Dim], update_dims: &[Dim]) -> Result<Vec<Axis>> {
    let list = |name: &str| numbers.get_or::<Vec<usize>>(name, Vec::new());
    let (batched, paired) = (list("input_batching_dims")?, list("scatter_indices_batching_dims")?);
    let (indexed, windows) = (list("scatter_dims_to_operand_dims")?, list("update_window_dims")?);
    let spanned = other_axes(dims.len(), &[&list("inserted_window_dims")?[..], &batched].concat())?;
    other_axes(dims.len(), &[&indexed[..], &batched].concat())?;
    other_axes(update_dims.len(), &windows)?;
    ensure!(spanned.len() == windows.len() && batched.len() == paired.len(), "the scatter's axes do not pair up");

    let mut axes: Vec<Axis> =
        dims.iter().map(|size| Axis { size: size.clone(), start: Start::Zero, window: None }).collect();
    let vector_axis: usize = numbers.get("index_vector_dim")?;
    for (&axis, &paired) in batched.iter().zip(&paired) {
        axes[axis].start = Start::Batch(paired - usize::from(paired > vector_axis));
    }
    for (entry, &axis) in indexed.iter().enumerate() {
        axes[axis].start = Start::Index(entry);
    }
    for (&axis, &window) in spanned.iter().zip(&windows) {
        axes[axis].window = Some((window, update_dims[window].clone()));
    }
    Ok(axes)
}

/// The row of each cell of each update, as a vector. As in XLA, an update that does not fit as a whole is dropped, which
/// the row -1 stands for.
fn row_ids<'a>(starts: Expr<'a>, moving: &[&Axis]) -> Result<Expr<'a>> {
    let scope = starts.scope();
    let starts = if starts.dtype().bits() < 32 { starts.to_int() } else { starts };
    let (mut first, mut offsets, mut fits) = (scope.int(0), scope.ints(&[Dim::Known(0)]), None);
    for axis in moving {
        let extent = axis.window.as_ref().map_or(Dim::Known(1), |(_, size)| size.clone());
        let start = match axis.start {
            Start::Zero => scope.int(0),
            Start::Batch(paired) => starts.indices_along(paired as i64).squeeze(-1),
            Start::Index(entry) => {
                let start = starts.at(-1, entry as i64);
                let is_inside = start.is_within(&(&axis.size - &extent + 1));
                fits = Some(fits.map_or(is_inside, |fits: Expr<'a>| fits & is_inside));
                start.to_int()
            }
        };
        first = first * &axis.size + start;
        offsets = (offsets.expand(1) * &axis.size + scope.iota(extent)).flatten();
    }
    let mut listed = starts.dims()?;
    listed.pop();
    let ids = first.broadcast_to(&listed).expand(-1) + offsets;
    Ok(fits.map_or(ids, |fits| fits.expand(-1).select(ids, -1)).flatten())
}

fn scatter(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let (mut operands, body, numbers) =
        (op.all_inputs()?, Body::of(op, 0)?, op.get::<Attrs>("scatter_dimension_numbers")?);
    let count = operands.len() / 2;
    ensure!(operands.len() == 2 * count + 1, "a scatter needs indices, and updates for each input");
    let (dtypes, indices) = (body.accumulators(count)?, operands.remove(count));
    for (x, &dtype) in operands.iter_mut().zip(dtypes.iter().cycle()) {
        *x = cx.cast(*x, dtype)?;
    }
    let (inputs, updates) = operands.split_at(count);
    let (dims, update_dims) = (cx.dims(inputs[0])?, cx.dims(updates[0])?);
    let axes = input_axes(&numbers, &dims, &update_dims)?;
    if dims.iter().chain(&update_dims).any(|size| size.is(0)) {
        return Ok(Item::from_values(inputs));
    }

    let (whole, moving): (Vec<usize>, Vec<usize>) = (0..axes.len()).partition(|&axis| axes[axis].is_whole());
    let order = [&moving[..], &whole].concat();
    let windows: Vec<usize> = order.iter().filter_map(|&axis| Some(axes[axis].window.as_ref()?.0)).collect();
    let update_order = [other_axes(update_dims.len(), &windows)?, windows].concat();
    let as_rows = |b: &mut Builder, x: Value, order: &[usize]| {
        b.transpose(x, order).and_then(|x| merge_axes(b, x, 0..order.len() - whole.len()))
    };
    let tables = map_values(cx, inputs, &|b, x| as_rows(b, x, &order))?;
    let updates = map_values(cx, updates, &|b, x| as_rows(b, x, &update_order))?;

    let vector_axis: usize = numbers.get("index_vector_dim")?;
    let starts = match vector_axis == cx.rank(indices)? {
        true => cx.expand_dims(indices, -1)?,
        false => cx.move_axis(indices, vector_axis as i64, -1)?,
    };
    let moving: Vec<&Axis> = moving.iter().map(|&axis| &axes[axis]).collect();
    let ids = build(cx, &[starts], &|v| Ok(vec![row_ids(v[0], &moving)?]))?[0];
    let (named, given) = (cx.dim(ids, 0)?, cx.dim(updates[0], 0)?);
    ensure!(!named.differs_from(&given), "the indices name {named} rows, and the updates have {given}");

    let tables = update_rows(cx, body, &tables, ids, &updates, op.get_or("unique_indices", false)?)?;
    let (arranged, back): (Vec<Dim>, _) =
        (order.iter().map(|&axis| dims[axis].clone()).collect(), inverse_permutation(&order)?);
    let results = map_values(cx, &tables, &|b, x| b.reshape(x, &arranged).and_then(|x| b.transpose(x, &back)))?;
    Ok(Item::from_values(&results))
}

/// Combines each row of `updates` into the row of `tables` that the vector `ids` names, if that is not -1.
pub fn update_rows(
    cx: &mut Lowering,
    body: Body,
    tables: &[Value],
    ids: Value,
    updates: &[Value],
    are_distinct: bool,
) -> Result<Vec<Value>> {
    let replace = |cx: &mut Lowering, rows: &[Value]| {
        tables.iter().zip(rows).map(|(&table, &rows)| scatter_rows(cx, Scatter::Replace, table, ids, rows)).collect()
    };
    if body.results() == &body.module.arguments(body.block)[tables.len()..] {
        return replace(cx, updates);
    }
    if let Some(kinds) = body.reductions() {
        let triples = kinds.into_iter().zip(tables).zip(updates);
        return triples.map(|((kind, &table), &rows)| reduce_into(cx, kind, [table, ids, rows])).collect();
    }
    let places = cx.maximum(ids, 0)?;
    if are_distinct {
        let old = map_values(cx, tables, &|b, table| b.gather(table, places, 0))?;
        let new = body.apply(cx, &[&old, updates].concat())?;
        return replace(cx, &new);
    }
    let count = cx.dim(ids, 0).and_then(|count| cx.dim_value(&count))?;
    cx.for_loop(count, tables, |cx, index, tables| {
        let (id, place) = (cx.gather(ids, index, 0)?, cx.gather(places, index, 0)?);
        let old = map_values(cx, tables, &|b, table| b.gather(table, place, 0))?;
        let given = map_values(cx, updates, &|b, rows| b.gather(rows, index, 0))?;
        let new = body.apply(cx, &[&old[..], &given].concat())?;
        let write = |((&table, old), new): ((&Value, Value), Value)| {
            let written = build(cx, &[table, place, id, new, old], &|v| {
                Ok(vec![v[0].with_entry(v[1], v[2].at_least(0).select(v[3], v[4]))])
            })?;
            Ok(written[0])
        };
        tables.iter().zip(old).zip(new).map(write).collect()
    })
}

fn reduce_into(b: &mut Builder, kind: Reduction, [table, ids, rows]: [Value; 3]) -> Result<Value> {
    let dtype = b.dtype(table);
    let how = match kind {
        Reduction::Max | Reduction::Min if dtype.is_float() => {
            let extremes =
                build(b, &[table, ids, rows], &|v| Ok(vec![float_extremes(kind, v[2], v[1], &v[0].dim(0))]))?;
            return b.binary(step_of(kind), table, extremes[0]);
        }
        Reduction::Sum | Reduction::Mean => Scatter::Add,
        Reduction::Product => Scatter::Mul,
        Reduction::Max | Reduction::Any => Scatter::Max,
        Reduction::Min | Reduction::All => Scatter::Min,
    };
    let working = if dtype == DType::Bool { DType::I32 } else { dtype };
    let (table, rows) = (b.cast(table, working)?, b.cast(rows, working)?);
    let result = scatter_rows(b, how, table, ids, rows)?;
    b.cast(result, dtype)
}

/// The core op starts from a finite number and loses NaN, so a sum finds where it has no say.
fn float_extremes<'a>(kind: Reduction, rows: Expr<'a>, ids: Expr<'a>, count: &Dim) -> Expr<'a> {
    let votes = rows.equals(rows).select(rows.differs(identity(kind)).cast_like(rows), rows).segment_sum(ids, count);
    votes.greater(0.0).select(rows.segment_reduce(kind, ids, count), votes.equals(0.0).select(identity(kind), votes))
}
