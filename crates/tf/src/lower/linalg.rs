//! Solving and decomposing matrices.

use litesmith_core::{Rule, SourceOp};
use litesmith_ir::{Diagnostic, Result, ensure};
use litesmith_library::linalg::{self, Triangle};
use litesmith_library::{Expr, dims};

use super::formula::{formula, real};
use super::operands::conjugate;

const REAL: &str = "real matrices";
const ANY_SIGNS: &str = "real matrices; a vector may have the opposite sign";

pub(super) const RULES: &[Rule] = &[
    formula!("MatrixInverse", |op, [x]| linalg::inverse(oriented(op, x)?)?),
    formula!("MatrixSolve", |op, [x, right]| linalg::solve(oriented(op, x)?, right)?),
    formula!("MatrixTriangularSolve", |op, [x, right]| solve_triangular(op, x, right)?).limits(REAL),
    formula!("BandedTriangularSolve", |op, [bands, right]| solve_triangular(op, from_bands(op, bands)?, right)?)
        .limits(REAL),
    formula!("MatrixSolveLs", |op, [x, right, penalty]| match op.get_or("fast", true)? {
        true => linalg::least_squares(real(x)?, right, penalty)?,
        false => linalg::least_squares_of_least_norm(real(x)?, right)?,
    })
    .limits("real matrices; with `fast`, of known size"),
    formula!("TridiagonalSolve", |op, [diagonals, right]| {
        ensure!(!op.get_or("perturb_singular", false)?, "`perturb_singular` is not supported");
        linalg::solve(linalg::tridiagonal(real(diagonals)?.split(-2)), right)?
    })
    .limits("real matrices, without `perturb_singular`; the time is cubic"),
    formula!("TridiagonalMatMul", |_, [above, on, below, x]| linalg::tridiagonal([real(above)?, on, below]).matmul(x))
        .limits(REAL),
    formula!("MatrixDeterminant", |_, [x]| linalg::lu(real(x)?)?.determinant()).limits(REAL),
    formula!("LogMatrixDeterminant", |_, [x]| linalg::lu(real(x)?)?.log_determinant()).limits(REAL),
    formula!("Lu", |_, [x]| linalg::lu(real(x)?).map(|lu| [lu.factors, lu.permutation])?).limits(REAL),
    formula!("Cholesky", |_, [x]| linalg::cholesky(real(x)?)?).limits(REAL),
    formula!("Qr", |op, [x]| linalg::qr(real(x)?, op.get_or("full_matrices", false)?)?).limits(REAL),
    formula!("SelfAdjointEigV2", |op, [x]| {
        let [values, vectors] = linalg::eigen_symmetric(real(x)?)?;
        with_vectors(op, "compute_v", values, &[vectors])?
    })
    .limits(ANY_SIGNS),
    formula!("Svd", |op, [x]| {
        let svd = linalg::svd(real(x)?, op.get_or("full_matrices", false)?)?;
        with_vectors(op, "compute_uv", svd.values, &[svd.left, svd.right])?
    })
    .limits(ANY_SIGNS),
];

fn oriented<'a>(op: &SourceOp, x: Expr<'a>) -> Result<Expr<'a>> {
    Ok(if op.get_or("adjoint", false)? { x.transposed().then(&conjugate) } else { x })
}

fn solve_triangular<'a>(op: &SourceOp, x: Expr<'a>, right: Expr<'a>) -> Result<Expr<'a>> {
    let is_lower = op.get_or("lower", true)? != op.get_or("adjoint", false)?;
    linalg::solve_triangular(oriented(op, real(x)?)?, right, if is_lower { Triangle::Lower } else { Triangle::Upper })
}

/// The triangle that `bands[.., count, size]` stand for. An entry is stored under its own row, the highest band first.
fn from_bands<'a>(op: &SourceOp, bands: Expr<'a>) -> Result<Expr<'a>> {
    let (count, size, columns) = (bands.dim(-2), bands.dim(-1), bands.indices_along(-1));
    let (rows, main) = (columns.expand(1), if op.get_or("lower", true)? { 0.into() } else { &count - 1 });
    let band = rows - columns + &main;
    let places = band.clamp(0, &(&count - 1)) * &size + rows;
    Ok(band.is_within(&count).select(bands.reshape_last(2, &dims![&count * &size]).gather(places, -1), 0))
}

fn with_vectors<'a>(op: &SourceOp, flag: &str, values: Expr<'a>, vectors: &[Expr<'a>]) -> Result<Vec<Expr<'a>>> {
    if !op.get_or(flag, true)? {
        return Ok([vec![values], vec![values.number(0.0).broadcast_to(&dims![0]); vectors.len()]].concat());
    }
    if (1..=vectors.len()).any(|index| op.is_result_used(index)) {
        let warning = Diagnostic::warning("eigenvectors and singular vectors may have other signs than in TensorFlow");
        values
            .scope()
            .warn(warning.note("a decomposition fixes them only up to sign, or to a basis where values repeat"));
    }
    Ok([&[values], vectors].concat())
}
