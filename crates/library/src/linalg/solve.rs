//! Elimination and substitution. A singular matrix gives infinities or NaN, since a model cannot raise an error.

use litesmith_ir::{Binary, Reduction, Result, Unary};

use super::{diagonal, grid, identity, is_tall, order, over_batch};
use crate::{Expr, repeat};

/// Swaps row `k` with the row at or below it whose entry in column `k` is largest. Also says whether they differ.
fn pivot<'a>(matrix: Expr<'a>, k: Expr<'a>) -> (Expr<'a>, Expr<'a>) {
    let rows = matrix.indices_along(-2);
    let best = rows.at_least(k).select(matrix.line(-1, k).abs(), -1).argmax(-2);
    let indices = rows.squeeze(1);
    let sources = indices.equals(k).select(best, indices.equals(best).select(k, indices));
    (matrix.gather_each(sources, -2), best.squeeze(-1).differs(k))
}

/// The `x` for which `matrix * x` is `right`, by Gauss-Jordan elimination. Both may be complex.
pub fn solve<'a>(matrix: Expr<'a>, right: Expr<'a>) -> Result<Expr<'a>> {
    if matrix.dtype().is_complex() {
        return solve_complex(matrix, right);
    }
    let joined = over_batch(matrix, right)?.concat(&[over_batch(right, matrix)?], -1);
    let [reduced] = repeat(&order(matrix)?, [joined], &|k, [joined]| {
        let (joined, _) = pivot(joined, k);
        let row = joined.line(-2, k);
        let row = row / row.line(-1, k);
        Ok([joined.indices_along(-2).equals(k).select(row, joined - joined.line(-1, k) * row)])
    })?;
    Ok(reduced.narrow(-1, matrix.dim(-1), right.dim(-1)))
}

/// A complex system is a real one of twice the size.
fn solve_complex<'a>(matrix: Expr<'a>, right: Expr<'a>) -> Result<Expr<'a>> {
    let (real, imag) = (matrix.unary(Unary::Real), matrix.unary(Unary::Imag));
    let doubled = real.concat(&[-imag], -1).concat(&[imag.concat(&[real], -1)], -2);
    let [real, imag] = solve(doubled, right.unary(Unary::Real).concat(&[right.unary(Unary::Imag)], -2))?.split(-2);
    Ok(real.binary(Binary::Complex, imag))
}

pub fn inverse(matrix: Expr) -> Result<Expr> {
    solve(matrix, identity(matrix))
}

/// A matrix with its rows reordered, as the product of a lower triangle with ones on its diagonal and an upper one.
pub struct Lu<'a> {
    /// Both triangles, in one matrix.
    pub factors: Expr<'a>,
    /// For each row, the row of the matrix that it was.
    pub permutation: Expr<'a>,
    /// The sign of the permutation.
    parity: Expr<'a>,
}

impl<'a> Lu<'a> {
    pub fn determinant(&self) -> Expr<'a> {
        diagonal(self.factors).reduce(Reduction::Product, &[-1], false) * self.parity
    }

    /// The determinant's sign, and the logarithm of its magnitude.
    pub fn log_determinant(&self) -> [Expr<'a>; 2] {
        let pivots = diagonal(self.factors);
        let sign = pivots.sign().reduce(Reduction::Product, &[-1], false) * self.parity;
        [sign, sign.equals(0).select(f64::NEG_INFINITY, pivots.abs().log().sum(-1))]
    }
}

pub fn lu(matrix: Expr) -> Result<Lu> {
    // A last column of row numbers takes part in the swaps alone.
    let size = order(matrix)?;
    let numbered = matrix.concat(&[over_batch(matrix.indices_along(-2).cast_like(matrix), matrix)?], -1);
    let (rows, columns) = grid(numbered);
    let even = diagonal(matrix).sum(-1).zeros_like() + 1;
    let [numbered, parity] = repeat(&size, [numbered, even], &|k, [numbered, parity]| {
        let (numbered, is_swapped) = pivot(numbered, k);
        let (row, is_below) = (numbered.line(-2, k), rows.greater(k));
        let divisor = row.line(-1, k);
        let factors = numbered.line(-1, k) / divisor.equals(0).select(1, divisor);
        let rest = (is_below & columns.greater(k) & columns.less(&size)).select(numbered - factors * row, numbered);
        Ok([(is_below & columns.equals(k)).select(factors, rest), parity.negated_if(is_swapped)])
    })?;
    Ok(Lu { factors: numbered.narrow(-1, 0, size), permutation: numbered.at(-1, -1).to_int(), parity })
}

/// The lower triangle that, times its transpose, is `matrix`. Only the lower triangle of that is read. The triangle is
/// NaN if the matrix is not positive definite.
pub fn cholesky(matrix: Expr) -> Result<Expr> {
    let (rows, columns) = grid(matrix);
    let [factor] = repeat(&order(matrix)?, [matrix], &|k, [rest]| {
        let column = rest.line(-1, k);
        let column = column / column.line(-2, k).sqrt();
        Ok([columns.greater(k).select(rest - column * column.transposed(), columns.equals(k).select(column, rest))])
    })?;
    let is_definite = diagonal(factor).greater(0).reduce(Reduction::All, &[-1], true).expand(-1);
    Ok(rows.at_least(columns).select(is_definite.select(factor, f64::NAN), 0))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Triangle {
    Lower,
    Upper,
}

/// As [`solve`], reading one triangle of `matrix` alone.
pub fn solve_triangular<'a>(matrix: Expr<'a>, right: Expr<'a>, triangle: Triangle) -> Result<Expr<'a>> {
    let (size, rows) = (order(matrix)?, matrix.indices_along(-2));
    let [solution] = repeat(&size, [over_batch(right, matrix)?], &|step, [right]| {
        let k = if triangle == Triangle::Lower { step } else { -step + &(&size - 1) };
        let is_open = if triangle == Triangle::Lower { rows.greater(k) } else { rows.less(k) };
        let column = matrix.line(-1, k);
        let solved = right.line(-2, k) / column.line(-2, k);
        Ok([is_open.select(right - column * solved, rows.equals(k).select(solved, right))])
    })?;
    Ok(solution)
}

/// The `x` that minimizes `|matrix * x - right|^2 + penalty * |x|^2`, from the normal equations.
pub fn least_squares<'a>(matrix: Expr<'a>, right: Expr<'a>, penalty: Expr<'a>) -> Result<Expr<'a>> {
    let transposed = matrix.transposed();
    let damped = |gram: Expr<'a>| gram + identity(gram) * penalty.cast_like(gram);
    if is_tall(matrix)? {
        solve(damped(transposed.matmul(matrix)), transposed.matmul(right))
    } else {
        Ok(transposed.matmul(solve(damped(matrix.matmul(transposed)), right)?))
    }
}

/// The matrices whose rows have these entries above, on and below the diagonal. Each is `[.., 1, size]`.
pub fn tridiagonal<'a>([above, on, below]: [Expr<'a>; 3]) -> Expr<'a> {
    let offsets = on.indices_along(-1) - on.indices_along(-1).expand(1);
    let band =
        |offset: i32, entries: Expr<'a>, rest: Expr<'a>| offsets.equals(offset).select(entries.transposed(), rest);
    band(1, above, band(0, on, band(-1, below, on.number(0.0))))
}
