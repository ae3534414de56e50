//! Ops on sparse tensors.

use std::convert::identity;

use litesmith_core::{Rule, SourceOp};
use litesmith_ir::{Binary, Dim, Reduction, Result, ensure};
use litesmith_library::sequence::occurrences;
use litesmith_library::sparse::Sparse;
use litesmith_library::{Expr, dims, id_limit};

use super::formula::{formula, real};

pub(super) const RULES: &[Rule] = &[
    formula!("SparseToDense", |_, [indices, shape, values, filler]| {
        let indices = if indices.rank()? == 2 { indices } else { indices.flatten().expand(1) };
        Sparse { indices, values: values.broadcast_to(&[indices.dim(0)]), shape }.to_dense(filler)?
    }),
    formula!("SparseReorder", |_, [indices, values, shape]| Sparse { indices, values, shape }.sorted()?.parts()),
    formula!("SparseReshape", |_, [indices, shape, new_shape]| {
        let reshaped = Sparse { indices, values: indices, shape }.reshape(new_shape)?;
        [reshaped.indices, reshaped.shape]
    }),
    formula!("SparseSlice", |_, [indices, values, shape, start, size]| {
        Sparse { indices, values, shape }.slice(start, size).parts()
    }),
    formula!("SparseSplit", |op, [axis, indices, values, shape]| split(op, Sparse { indices, values, shape }, axis)?),
    formula!("SparseConcat", |op, ref operands| concat(op, operands)?.parts()),
    formula!("SparseFillEmptyRows", |_, [indices, values, shape, filler]| {
        let (filled, [is_empty, places]) = Sparse { indices, values, shape }.fill_empty_rows(filler);
        [filled.indices, filled.values, is_empty, places]
    }),
    formula!("SparseFillEmptyRowsGrad RaggedFillEmptyRowsGrad", |_, [places, dy]| {
        [dy.gather(places, 0), occurrences(places, &dy.dim(0)).equals(0).select(dy, 0).sum(0)]
    }),
    formula!("SparseTensorDenseAdd", |_, [indices, values, shape, x]| Sparse { indices, values, shape }.added_to(x)?),
    formula!("SparseTensorDenseMatMul", |op, [indices, values, shape, x]| {
        let sparse = Sparse { indices, values: real(values)?, shape };
        let sparse = if op.get_or("adjoint_a", false)? { sparse.transposed() } else { sparse };
        sparse.matmul(if op.get_or("adjoint_b", false)? { x.transposed() } else { x })?
    }),
    formula!("SparseDenseCwiseAdd SparseDenseCwiseMul SparseDenseCwiseDiv", |op, [indices, values, shape, x]| {
        let kind = Binary::from_name(&op.name.trim_start_matches("SparseDenseCwise").to_lowercase());
        values.binary(kind.ok_or_else(|| op.unsupported())?, Sparse { indices, values, shape }.sample(x)?)
    }),
    formula!("SparseAdd", |_, [ref operands @ .., threshold]| {
        let [a, b] = aligned(operands, identity)?;
        let sum = Sparse { values: real(a.values)? + b.values, ..a };
        // The threshold applies to sums alone, and not to an entry that only one tensor has.
        let [in_a, in_b] = aligned(operands, |values| values.zeros_like() + 1)?;
        sum.filter(sum.values.abs().at_least(threshold) | in_a.values.differs(in_b.values)).parts()
    }),
    formula!("SparseSparseMaximum SparseSparseMinimum", |op, ref operands| {
        let [a, b] = aligned(operands, identity)?;
        [a.indices, if op.name.ends_with("Maximum") { a.values.maximum(b.values) } else { a.values.minimum(b.values) }]
    }),
    formula!("SparseSoftmax", |_, [indices, values, shape]| Sparse { indices, values, shape }.softmax()?),
    formula!("SparseReduceSum SparseReduceMax", |op, [indices, values, shape, axes]| {
        reduce(op, Sparse { indices, values, shape }, axes)?.to_dense(values.number(0.0))?
    }),
    formula!("SparseReduceSumSparse SparseReduceMaxSparse", |op, [indices, values, shape, axes]| {
        reduce(op, Sparse { indices, values, shape }, axes)?.parts()
    }),
    formula!("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", |op, [x, indices, ids]| {
        segments(op, x.gather(indices, 0), ids, ids.then(&id_limit))
    }),
    formula!(
        "SparseSegmentSumWithNumSegments SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments",
        |op, [x, indices, ids, count]| segments(op, x.gather(indices, 0), ids, count)
    ),
    formula!("SparseSegmentSumGrad SparseSegmentMeanGrad SparseSegmentSqrtNGrad", |op, [dy, indices, ids, count]| {
        normalized(op, dy, ids).gather(ids, 0).segment_sum(indices, &count.to_size())
    }),
];

/// The indices of all, then their values, then their shapes.
pub(super) fn by_part<'a>(tensors: &[Sparse<'a>]) -> Vec<Expr<'a>> {
    (0..3).flat_map(|part| tensors.iter().map(move |tensor| tensor.parts()[part])).collect()
}

/// Two tensors, each given as its three parts, with `map` of their values and the same places.
fn aligned<'a>(operands: &[Expr<'a>], map: fn(Expr<'a>) -> Expr<'a>) -> Result<[Sparse<'a>; 2]> {
    ensure!(operands.len() == 6, "this op takes two sparse tensors");
    let [a, b] =
        [0, 3].map(|at| Sparse { indices: operands[at], values: map(operands[at + 1]), shape: operands[at + 2] });
    a.union(b)
}

fn concat<'a>(op: &SourceOp, operands: &[Expr<'a>]) -> Result<Sparse<'a>> {
    let count = operands.len() / 3;
    ensure!(count > 0, "there is nothing to concatenate");
    let tensor =
        |at: usize| Sparse { indices: operands[at], values: operands[count + at], shape: operands[2 * count + at] };
    let axis = operands[0].scope().int(op.get::<i64>("concat_dim")?);
    tensor(0).concat(&(1..count).map(tensor).collect::<Vec<_>>(), axis)
}

/// Where the parts cannot be equal, the first ones are longer by one.
fn split<'a>(op: &SourceOp, x: Sparse<'a>, axis: Expr<'a>) -> Result<Vec<Expr<'a>>> {
    let ([count], is_axis) = (dims![op.result_count() / 3], x.is_axis(axis));
    let bound =
        |part: usize| x.shape.floor_div(&count) * &Dim::from(part) + (x.shape % &count).minimum(&Dim::from(part));
    let part = |part| x.slice(is_axis.select(bound(part), 0), is_axis.select(bound(part + 1) - bound(part), x.shape));
    Ok(by_part(&(0..op.result_count() / 3).map(part).collect::<Vec<_>>()))
}

fn reduce<'a>(op: &SourceOp, x: Sparse<'a>, axes: Expr<'a>) -> Result<Sparse<'a>> {
    let reduced = x.reduce(if op.name.contains("Max") { Reduction::Max } else { Reduction::Sum }, axes)?;
    if op.get_or("keep_dims", false)? {
        return Ok(reduced);
    }
    let kept = (!x.is_axis(axes.flatten().expand(1)).reduce(Reduction::Any, &[0], false)).true_indices();
    Ok(Sparse { indices: reduced.indices.gather(kept, 1), shape: reduced.shape.gather(kept, 0), ..reduced })
}

fn segments<'a>(op: &SourceOp, rows: Expr<'a>, ids: Expr<'a>, count: Expr<'a>) -> Expr<'a> {
    normalized(op, rows.segment_sum(ids, &count.to_size()), ids)
}

/// Divides each row of `sums` by the size of its segment, or by the root of that, as the op's name says.
fn normalized<'a>(op: &SourceOp, sums: Expr<'a>, ids: Expr<'a>) -> Expr<'a> {
    if op.name.starts_with("SparseSegmentSum") {
        return sums;
    }
    let sizes = occurrences(ids, &sums.dim(0)).maximum(1).cast_like(sums).aligned_with(sums);
    sums / if op.name.contains("SqrtN") { sizes.sqrt() } else { sizes }
}
