//! Bands and diagonals.

use litesmith_core::{Builder, Rule, SourceOp};
use litesmith_ir::{Dim, Result, Value, bail, ensure, error};
use litesmith_library::{self as library, Band};

use super::operands::sizes_in;

pub(super) const RULES: &[Rule] = &[
    Rule::one("MatrixBandPart", |b, op| library::keep_band(b, op.input(0)?, op.input(1)?, op.input(2)?)),
    Rule::one("MatrixDiag", |b, op| library::diagonal_matrix(b, op.input(0)?)),
    Rule::one("MatrixDiagV2 MatrixDiagV3", make_matrices).limits("`k` is constant, and the size follows from shapes"),
    Rule::one("MatrixDiagPart", |b, op| library::main_diagonal(b, op.input(0)?)),
    Rule::one("MatrixDiagPartV2 MatrixDiagPartV3", get_diagonals).limits(CONSTANT_BAND),
    Rule::one("MatrixSetDiag", |b, op| set_diagonals(b, op, Band::MAIN)),
    Rule::one("MatrixSetDiagV2 MatrixSetDiagV3", |b, op| set_diagonals(b, op, band(b, op, 2)?)).limits(CONSTANT_BAND),
    Rule::one("Diag", tensor_from_diagonal),
    Rule::one("DiagPart", tensor_diagonal),
];

const CONSTANT_BAND: &str = "`k` is constant";

/// The diagonals that operand `index` names.
fn band(b: &Builder, op: &SourceOp, index: usize) -> Result<Band> {
    let (low, high) = match b.constant_ints(op.input(index)?, "diagonals")?[..] {
        [only] => (only as i32, only as i32),
        [low, high] => (low as i32, high as i32),
        _ => bail!("the diagonals must be given as one number or two"),
    };
    let align = op.text_or("align", if op.name.ends_with("V3") { "RIGHT_LEFT" } else { "LEFT_LEFT" })?;
    Ok(Band { low, high, upper_at_end: align.starts_with("RIGHT"), lower_at_end: align.ends_with("RIGHT") })
}

fn make_matrices(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let ([diagonals, _, rows, columns, filler], band) = (op.inputs()?, band(b, op, 1)?);
    let length = b.dim(diagonals, -1)?;
    let least = [&length - band.high.min(0), &length + band.low.max(0)];
    let size = match (stated_size(b, rows)?, stated_size(b, columns)?) {
        (None, None) => [least[0].maximum(&least[1]), least[0].maximum(&least[1])],
        (rows, columns) => [rows.unwrap_or(least[0].clone()), columns.unwrap_or(least[1].clone())],
    };
    library::set_diagonals(b, filler, diagonals, band, &size)
}

/// A number of rows or columns, unless it is left to follow from the diagonals.
fn stated_size(b: &Builder, size: Value) -> Result<Option<Dim>> {
    let size = sizes_in(b, size).and_then(|mut sizes| sizes.pop()).ok_or_else(|| {
        error!("this op needs a size that follows from shapes, and the model computes it from data")
            .help("if it comes from an input, fix that with `--set NAME=VALUE`")
    })?;
    Ok(Some(size).filter(|size| !size.is(-1)))
}

fn get_diagonals(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    library::get_diagonals(b, op.input(0)?, band(b, op, 1)?, op.input(2)?)
}

fn set_diagonals(b: &mut Builder, op: &SourceOp, band: Band) -> Result<Value> {
    let x = op.input(0)?;
    library::set_diagonals(b, x, op.input(1)?, band, &library::matrix_size(b, x)?)
}

fn tensor_from_diagonal(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let [x] = op.inputs()?;
    let dims = b.dims(x)?;
    let flat = library::merge_axes(b, x, 0..dims.len())?;
    let matrix = library::diagonal_matrix(b, flat)?;
    b.reshape(matrix, &[&dims[..], &dims[..]].concat())
}

fn tensor_diagonal(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let [x] = op.inputs()?;
    let dims = b.dims(x)?;
    ensure!(dims.len().is_multiple_of(2), "{} has no diagonal, as its rank is odd", b.ty(x));
    let half = &dims[..dims.len() / 2];
    let matrix = b.reshape(x, &[Dim::product(half), Dim::product(half)])?;
    let diagonal = library::main_diagonal(b, matrix)?;
    b.reshape(diagonal, half)
}
