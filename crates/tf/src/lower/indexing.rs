//! Ops that take or make indices: gathers, scatters, segments and sets.

use litesmith_core::{Builder, Rule, SourceOp};
use litesmith_ir::{CoreOp, DType, Reduction, Result, Value, ensure};
use litesmith_library::{self as library, Scatter};

use super::operands::{as_index, as_index_list, as_one_index, with_indices};

pub(super) const RULES: &[Rule] = &[
    Rule::one("Gather", |b, op| with_indices(b, op, CoreOp::Gather { axis: 0, batch_dims: 0 })),
    Rule::one("GatherV2", gather).limits("the axis is constant"),
    Rule::one("GatherNd", gather_nd).limits(CHECKED),
    Rule::one("OneHot", one_hot),
    Rule::one("Where", |b, op| b.emit(CoreOp::Where, &op.all_inputs()?)),
    Rule::one("ScatterNd", scatter_into_zeros).limits(CHECKED),
    Rule::one("TensorScatterUpdate", |b, op| scatter(b, op, Scatter::Replace, op.input(2)?)).limits(CHECKED),
    Rule::one("TensorScatterAdd ScatterNdNonAliasingAdd", |b, op| scatter(b, op, Scatter::Add, op.input(2)?))
        .limits(CHECKED),
    Rule::one("TensorScatterSub", |b, op| b.neg(op.input(2)?).and_then(|less| scatter(b, op, Scatter::Add, less)))
        .limits(CHECKED),
    Rule::one("TensorScatterMin", |b, op| scatter(b, op, Scatter::Min, op.input(2)?)).limits(CHECKED),
    Rule::one("TensorScatterMax", |b, op| scatter(b, op, Scatter::Max, op.input(2)?)).limits(CHECKED),
    Rule::one("InplaceUpdate", |b, op| update_rows(b, op, Scatter::Replace, op.input(2)?)),
    Rule::one("InplaceAdd", |b, op| update_rows(b, op, Scatter::Add, op.input(2)?)),
    Rule::one("InplaceSub", |b, op| b.neg(op.input(2)?).and_then(|less| update_rows(b, op, Scatter::Add, less))),
    Rule::one("SegmentSum", |b, op| sorted_segments(b, op, Reduction::Sum)),
    Rule::one("SegmentMean", |b, op| sorted_segments(b, op, Reduction::Mean)),
    Rule::one("SegmentProd", |b, op| sorted_segments(b, op, Reduction::Product)),
    Rule::one("SegmentMax", |b, op| sorted_segments(b, op, Reduction::Max)),
    Rule::one("SegmentMin", |b, op| sorted_segments(b, op, Reduction::Min)),
    Rule::one("UnsortedSegmentSum SegmentSumV2", |b, op| counted_segments(b, op, Reduction::Sum)),
    Rule::one("UnsortedSegmentProd SegmentProdV2", |b, op| counted_segments(b, op, Reduction::Product)),
    Rule::one("UnsortedSegmentMax SegmentMaxV2", |b, op| counted_segments(b, op, Reduction::Max)),
    Rule::one("UnsortedSegmentMin SegmentMinV2", |b, op| counted_segments(b, op, Reduction::Min)),
    Rule::many("DynamicPartition", partition),
    Rule::one("DynamicStitch ParallelDynamicStitch", stitch),
    Rule::many("Unique UniqueWithCounts", unique),
    Rule::many("UniqueV2 UniqueWithCountsV2", unique).limits("vectors only"),
    Rule::many("ListDiff", difference),
];

const CHECKED: &str = "`bad_indices_policy` is not IGNORE";

/// LiteRT stops at an index that is out of range, as TensorFlow does by default.
fn check_policy(op: &SourceOp) -> Result<()> {
    let ignores = op.text_or("bad_indices_policy", "")? == "IGNORE";
    ensure!(!ignores, "ignoring indices that are out of range is not supported");
    Ok(())
}

fn gather(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let [x, indices, axis] = op.inputs()?;
    let (axis, batch_dims) = (b.constant_int(axis, "axis")?, op.get_or("batch_dims", 0i64)?);
    let batch_dims = usize::try_from(batch_dims).or_else(|_| b.axis(indices, batch_dims))?;
    let (axis, indices) = (usize::try_from(axis).or_else(|_| b.axis(x, axis))?, as_index(b, indices)?);
    b.emit(CoreOp::Gather { axis, batch_dims }, &[x, indices])
}

fn gather_nd(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    check_policy(op)?;
    with_indices(b, op, CoreOp::GatherNd)
}

fn one_hot(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let [indices, depth, on, off] = op.inputs()?;
    let operands = [as_index(b, indices)?, as_one_index(b, depth)?, on, off];
    b.emit(CoreOp::OneHot { axis: op.get_or("axis", -1)? }, &operands)
}

/// Operand `index` as `[.., depth]`. For a scatter, a vector lists indices of one coordinate each.
fn scatter_indices(b: &mut Builder, op: &SourceOp, index: usize) -> Result<Value> {
    check_policy(op)?;
    let indices = as_index(b, op.input(index)?)?;
    if b.ty(indices).rank() == Some(1) { b.expand_dims(indices, 1) } else { Ok(indices) }
}

fn scatter_into_zeros(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let operands = [scatter_indices(b, op, 0)?, op.input(1)?, as_index_list(b, op.input(2)?)?];
    b.emit(CoreOp::ScatterNd, &operands)
}

fn scatter(b: &mut Builder, op: &SourceOp, how: Scatter, updates: Value) -> Result<Value> {
    let indices = scatter_indices(b, op, 1)?;
    library::scatter_nd(b, how, op.input(0)?, indices, updates)
}

/// Rows are counted around, so -1 is the last.
fn update_rows(b: &mut Builder, op: &SourceOp, how: Scatter, updates: Value) -> Result<Value> {
    let x = op.input(0)?;
    let count = b.dim_value(&b.dim(x, 0)?)?;
    let rows = b.floor_mod(op.input(1)?, count)?;
    library::scatter_rows(b, how, x, rows, updates)
}

fn sorted_segments(b: &mut Builder, op: &SourceOp, kind: Reduction) -> Result<Value> {
    let (x, ids) = (op.input(0)?, as_index(b, op.input(1)?)?);
    let count = library::id_limit(b, ids)?;
    library::reduce_segments(b, kind, x, ids, count)
}

fn counted_segments(b: &mut Builder, op: &SourceOp, kind: Reduction) -> Result<Value> {
    let [x, ids, count] = op.inputs()?;
    let operands = [x, as_index(b, ids)?, as_one_index(b, count)?];
    b.emit(CoreOp::SegmentReduce { kind }, &operands)
}

/// The indices at which a vector is true.
fn true_places(b: &mut Builder, flags: Value) -> Result<Value> {
    let places = b.emit(CoreOp::Where, &[flags])?;
    b.squeeze(places, &[1])
}

/// `ids` as a vector, and `data` with one row for each of them.
fn as_rows(b: &mut Builder, ids: Value, data: Value) -> Result<(Value, Value)> {
    let listed = 0..b.rank(ids)?;
    Ok((library::merge_axes(b, ids, listed.clone())?, library::merge_axes(b, data, listed)?))
}

fn partition(b: &mut Builder, op: &SourceOp) -> Result<Vec<Value>> {
    let (ids, rows) = as_rows(b, op.input(1)?, op.input(0)?)?;
    let part = |id| {
        let belongs = b.equal(ids, id)?;
        let places = true_places(b, belongs)?;
        b.gather(rows, places, 0)
    };
    (0..op.result_count() as i64).map(part).collect()
}

fn stitch(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let operands = op.all_inputs()?;
    let (ids, data) = operands.split_at(operands.len() / 2);
    let pairs = ids.iter().zip(data).map(|(&ids, &data)| as_rows(b, ids, data));
    let (ids, rows): (Vec<Value>, Vec<Value>) = pairs.collect::<Result<_>>()?;
    let (ids, rows) = (b.concat(&ids, 0)?, b.concat(&rows, 0)?);
    let count = library::id_limit(b, ids)?;
    let sources = library::last_occurrences(b, ids, count)?;
    // A row that no index names may hold anything.
    let sources = b.maximum(sources, 0)?;
    b.gather(rows, sources, 0)
}

fn unique(b: &mut Builder, op: &SourceOp) -> Result<Vec<Value>> {
    let (x, index) = (op.input(0)?, op.result_dtype(1)?);
    ensure!(b.rank(x)? == 1, "finding the unique slices of {} is not supported, only those of a vector", b.ty(x));
    let mut results = b.emit_many(CoreOp::Unique { index }, &[x])?;
    if op.is_result_used(2) {
        let (ids, count) = (b.cast(results[1], DType::I32)?, b.dim_value(&b.dim(results[0], 0)?)?);
        let counts = library::occurrences(b, ids, count)?;
        results.push(b.cast(counts, index)?);
    }
    Ok(results)
}

/// The entries of one vector that another lacks, and their indices.
fn difference(b: &mut Builder, op: &SourceOp) -> Result<Vec<Value>> {
    let [x, removed] = op.inputs()?;
    let column = b.expand_dims(x, 1)?;
    let differs = b.not_equal(column, removed)?;
    let stays = b.reduce(Reduction::All, differs, &[1], false)?;
    let places = true_places(b, stays)?;
    Ok(vec![b.gather(x, places, 0)?, b.cast(places, op.result_dtype(1)?)?])
}
