//! Ops on ragged tensors.

use litesmith_core::{Rule, SourceOp};
use litesmith_ir::{Dim, Result, bail, ensure};
use litesmith_library::Expr;
use litesmith_library::ragged::{self, Ragged};
use litesmith_library::sequence::unravel;
use litesmith_library::sparse::Sparse;

use super::formula::formula;

pub(super) const RULES: &[Rule] = &[
    formula!("RaggedRange", |_, [starts, limits, steps]| ragged::ranges([starts, limits, steps])?),
    formula!("RaggedGather", |_, [ref splits @ .., values, indices]| {
        let gathered = Ragged { splits: splits.to_vec(), values }.gather(indices)?;
        [gathered.splits, vec![gathered.values]].concat()
    }),
    formula!("RaggedTensorToTensor", |op, [shape, values, filler, ref partitions @ ..]| {
        let ragged = Ragged { splits: splits(op, partitions)?, values };
        ragged.to_dense(&requested_sizes(shape, ragged.bounds())?, filler)?
    }),
    formula!("RaggedTensorToSparse", |_, [ref splits @ .., values]| {
        to_sparse(&Ragged { splits: splits.to_vec(), values })?.parts()
    }),
    formula!("RaggedFillEmptyRows", |_, [rows, values, count, filler]| {
        let sparse = Sparse { indices: rows.expand(1), values, shape: count.expand(0) };
        let (filled, [is_empty, places]) = sparse.fill_empty_rows(filler);
        [filled.indices.squeeze(1), filled.values, is_empty, places]
    }),
];

/// The splits of each ragged axis, which the op may be given as the row of each value.
fn splits<'a>(op: &SourceOp, partitions: &[Expr<'a>]) -> Result<Vec<Expr<'a>>> {
    let kinds: Vec<String> = op.get("row_partition_types")?;
    ensure!(kinds.len() == partitions.len(), "there are {} partitions and {} kinds", partitions.len(), kinds.len());
    let (mut rows, mut all): (Option<Dim>, _) = (None, Vec::new());
    for (kind, &partition) in kinds.iter().zip(partitions) {
        rows = Some(match (kind.as_str(), &rows) {
            ("FIRST_DIM_SIZE", None) => partition.to_size(),
            ("VALUE_ROWIDS", Some(rows)) => {
                all.push(ragged::splits_of_rows(partition, rows));
                partition.dim(0)
            }
            ("ROW_SPLITS", _) => {
                all.push(partition);
                partition.at(0, -1).to_size()
            }
            _ => bail!("a row partition of the kind `{kind}` cannot stand here"),
        });
    }
    Ok(all)
}

/// `bounds`, but for the sizes that `shape` states. A scalar shape states none, and a negative size is not stated.
fn requested_sizes(shape: Expr, bounds: Vec<Dim>) -> Result<Vec<Dim>> {
    if shape.rank()? == 0 {
        return Ok(bounds);
    }
    let choose = |(bound, size): (Dim, Expr)| match size.less(0).known_scalar() {
        Some(0.0) => size.to_size(),
        Some(_) => bound,
        None => size.less(0).select(&bound, size).to_size(),
    };
    Ok(bounds.into_iter().zip(shape.unstack(0)?).map(choose).collect())
}

fn to_sparse<'a>(ragged: &Ragged<'a>) -> Result<Sparse<'a>> {
    let (scope, dims) = (ragged.values.scope(), ragged.values.dims()?);
    let Some((_, inner)) = dims.split_first() else { bail!("the values of a ragged tensor cannot be a scalar") };
    let mut indices = ragged.value_coordinates();
    if !inner.is_empty() {
        let places = unravel(scope.iota(Dim::product(&dims)), scope.ints(&dims))?;
        indices = indices.gather(places.at(1, 0), 0).concat(&[places.narrow(1, 1, inner.len())], 1);
    }
    Ok(Sparse { indices, values: ragged.values.flatten(), shape: scope.ints(&[&ragged.bounds(), inner].concat()) })
}
