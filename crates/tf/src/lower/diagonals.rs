//! Bands and diagonals.

use litesmith_core::{Rule, SourceOp};
use litesmith_ir::{Dim, Result, bail, ensure, error};
use litesmith_library::{
    Band, Expr, diagonal_matrix, get_diagonals, keep_band, main_diagonal, matrix_size, set_diagonals,
};

use super::formula::formula;
use super::operands::sizes_in;

pub(super) const RULES: &[Rule] = &[
    formula!("MatrixBandPart", |_, [x, below, above]| keep_band(x, below, above)),
    formula!("MatrixDiag", |_, [x]| diagonal_matrix(x)?),
    formula!("MatrixDiagV2 MatrixDiagV3", |op, [x, k, rows, columns, filler]| {
        let band = band(op, k)?;
        set_diagonals(filler, x, band, &size_for(x, band, [stated_size(rows)?, stated_size(columns)?]))?
    })
    .limits("`k` is constant, and the size follows from shapes"),
    formula!("MatrixDiagPart", |_, [x]| main_diagonal(x)),
    formula!("MatrixDiagPartV2 MatrixDiagPartV3", |op, [x, k, filler]| get_diagonals(x, band(op, k)?, filler)?)
        .limits(CONSTANT_BAND),
    formula!("MatrixSetDiag", |_, [x, new]| set_diagonals(x, new, Band::MAIN, &matrix_size(x))?),
    formula!("MatrixSetDiagV2 MatrixSetDiagV3", |op, [x, new, k]| set_diagonals(
        x,
        new,
        band(op, k)?,
        &matrix_size(x)
    )?)
    .limits(CONSTANT_BAND),
    formula!("Diag", |_, [x]| diagonal_matrix(x.flatten())?.reshape(&[x.dims()?, x.dims()?].concat())),
    formula!("DiagPart", |_, [x]| tensor_diagonal(x)?),
];

const CONSTANT_BAND: &str = "`k` is constant";

fn band(op: &SourceOp, k: Expr) -> Result<Band> {
    let (low, high) = match k.constant_ints("diagonals")?[..] {
        [only] => (only as i32, only as i32),
        [low, high] => (low as i32, high as i32),
        _ => bail!("the diagonals must be given as one number or two"),
    };
    let align = op.text_or("align", if op.name.ends_with("V3") { "RIGHT_LEFT" } else { "LEFT_LEFT" })?;
    Ok(Band { low, high, upper_at_end: align.starts_with("RIGHT"), lower_at_end: align.ends_with("RIGHT") })
}

/// A number of rows or columns, unless it is left to follow from the diagonals.
fn stated_size(size: Expr) -> Result<Option<Dim>> {
    let size = size.query(|b, size| Ok(sizes_in(b, size)))?.and_then(|mut sizes| sizes.pop()).ok_or_else(|| {
        error!("this op needs a size that follows from shapes, and the model computes it from data")
            .help("if it comes from an input, fix that with `--set NAME=VALUE`")
    })?;
    Ok(Some(size).filter(|size| !size.is(-1)))
}

/// A size that is not stated is the least that holds the diagonals. If neither is, the matrix is square.
fn size_for(diagonals: Expr, band: Band, stated: [Option<Dim>; 2]) -> [Dim; 2] {
    let (rows, columns) = (diagonals.dim(-1) - band.high.min(0), diagonals.dim(-1) + band.low.max(0));
    match stated {
        [None, None] => [rows.maximum(&columns), rows.maximum(&columns)],
        [stated_rows, stated_columns] => [stated_rows.unwrap_or(rows), stated_columns.unwrap_or(columns)],
    }
}

fn tensor_diagonal(x: Expr) -> Result<Expr> {
    let dims = x.dims()?;
    ensure!(dims.len().is_multiple_of(2), "a tensor of rank {} has no diagonal", dims.len());
    let half = &dims[..dims.len() / 2];
    Ok(main_diagonal(x.reshape(&[Dim::product(half), Dim::product(half)])).reshape(half))
}
