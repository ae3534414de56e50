//! Running products, searching and counting.

use std::ops::Mul;

use litesmith_core::{Rule, SourceOp};
use litesmith_ir::{Dim, Reduction, Result, Tensor, ensure};
use litesmith_library::sequence::{Scan, Side, bin_sums, occurrences, search_sorted};
use litesmith_library::special::log_add_exp;
use litesmith_library::{Expr, dims, ragged};

use super::formula::formula;

const CONSTANT_AXIS: &str = "the axis is constant";

pub(super) const RULES: &[Rule] = &[
    formula!("Cumprod", |op, [x, axis]| scan(op, axis)?.run(x, 1.0, Mul::mul)?).limits(CONSTANT_AXIS),
    formula!("CumulativeLogsumexp", |op, [x, axis]| scan(op, axis)?.run(x, f64::NEG_INFINITY, log_add_exp)?)
        .limits(CONSTANT_AXIS),
    formula!("LowerBound", |_, [table, values]| search_sorted(table, values, Side::Before)?),
    formula!("UpperBound", |_, [table, values]| search_sorted(table, values, Side::After)?),
    formula!("Bucketize", |op, [x]| {
        let table = x.scope().constant(Tensor::vector(op.get_or::<Vec<f32>>("boundaries", Vec::new())?));
        let values = if x.dtype().is_float() { x } else { x.to_float() };
        search_sorted(table.cast_like(values), values.flatten(), Side::After)?.reshape(&x.dims()?)
    }),
    formula!("InTopK", |op, [scores, targets]| in_top(scores, targets, scores.scope().int(op.get::<i64>("k")?))),
    formula!("InTopKV2", |_, [scores, targets, k]| in_top(scores, targets, k)),
    formula!("Bincount", |op, [bins, size, weights]| count_all(op, bins, size, weights)?),
    formula!("DenseBincount", |op, [bins, size, weights]| match bins.rank()? {
        2 => count(op, [bins.indices_along(0), bins], bins.dim(0), size, weights)?,
        _ => count_all(op, bins, size, weights)?,
    }),
    formula!("RaggedBincount", |op, [splits, bins, size, weights]| {
        count(op, [ragged::coordinates(splits, &bins.dim(0))[0], bins], splits.dim(0) - 1, size, weights)?
    }),
    formula!("SparseBincount", |op, [indices, bins, shape, size, weights]| match shape.to_sizes()?.as_slice() {
        [rows, _] => count(op, [indices.at(1, 0), bins], rows.clone(), size, weights)?,
        _ => count_all(op, bins, size, weights)?,
    }),
    formula!("HistogramFixedWidth", |_, [x, range, count]| {
        let (count, [low, high]) = (count.to_size(), range.to_float().unstack_array(0)?);
        let bins = (x.to_float().flatten() - low) * &count / (high - low);
        occurrences(bins.clamp(0, &(&count - 1)), &count)
    }),
];

fn scan(op: &SourceOp, axis: Expr) -> Result<Scan> {
    let (exclusive, reverse) = (op.get_or("exclusive", false)?, op.get_or("reverse", false)?);
    Ok(Scan { axis: axis.constant_int("axis")?, exclusive, reverse })
}

/// Whether fewer than `k` scores beat each row's target. A row with a score that is not finite says no.
fn in_top<'a>(scores: Expr<'a>, targets: Expr<'a>, k: Expr<'a>) -> Expr<'a> {
    let own = scores.indices_along(1).equals(targets.to_int().expand(1)).select(scores, 0).sum_keeping(1);
    let is_finite = scores.abs().less(f64::INFINITY).reduce(Reduction::All, &[1], false);
    is_finite & targets.is_within(&scores.dim(1)) & scores.greater(own).to_int().sum(1).less(k.to_int())
}

/// Counts `[rows, size]`. Empty weights stand for ones.
fn count<'a>(op: &SourceOp, places: [Expr<'a>; 2], rows: Dim, size: Expr<'a>, weights: Expr<'a>) -> Result<Expr<'a>> {
    let (entries, given, is_binary) =
        (places[1].flatten().dim(0), weights.flatten(), op.get_or("binary_output", false)?);
    ensure!(given.dim(0).is(0) || !given.dim(0).differs_from(&entries), "there must be one weight for each value");
    let is_plain = is_binary || given.dim(0).is(0);
    let weights = if is_plain { given.number(1.0).broadcast_to(&[entries]) } else { given.fit(0, &entries, 1) };
    let sums = bin_sums(weights, places, &[rows, size.to_size()]);
    Ok(if is_binary { sums.minimum(1) } else { sums })
}

fn count_all<'a>(op: &SourceOp, bins: Expr<'a>, size: Expr<'a>, weights: Expr<'a>) -> Result<Expr<'a>> {
    let [one_row] = dims![1];
    Ok(count(op, [bins.scope().int(0), bins], one_row, size, weights)?.squeeze(0))
}
