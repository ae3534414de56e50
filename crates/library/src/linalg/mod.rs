//! Linear algebra on real matrices in the last two axes.
//!
//! Each algorithm takes one step for a row or a column, on the whole batch at once, with masks in place of slices. The
//! shapes stay the same from step to step, so it can be a loop, and the sizes may be open.

mod orthogonal;
mod solve;

use litesmith_ir::{Dim, Result, ensure};
pub use orthogonal::{Svd, eigen_symmetric, least_squares_of_least_norm, qr, svd};
pub use solve::{Lu, Triangle, cholesky, inverse, least_squares, lu, solve, solve_triangular, tridiagonal};

use crate::{Expr, dims, main_diagonal as diagonal};

/// The number of rows of square matrices.
fn order(x: Expr) -> Result<Dim> {
    let (rows, columns) = (x.dim(-2), x.dim(-1));
    ensure!(!rows.differs_from(&columns), "this op needs square matrices, not {rows} by {columns}");
    Ok(if rows.is_known() { rows } else { columns })
}

/// The indices of the rows and of the columns, which broadcast against `x`.
fn grid(x: Expr) -> (Expr, Expr) {
    (x.indices_along(-2), x.indices_along(-1))
}

/// One identity matrix with as many rows as `x`.
fn identity(x: Expr) -> Expr {
    let rows = x.indices_along(-2);
    rows.equals(rows.squeeze(1)).cast_like(x)
}

/// Broadcasts `x` over the batch of `other`.
fn over_batch<'a>(x: Expr<'a>, other: Expr<'a>) -> Result<Expr<'a>> {
    let mut batch = other.dims()?;
    batch.truncate(batch.len().saturating_sub(2));
    let corners = x.number(0.0).broadcast_to(&[&batch, &dims![1, 1][..]].concat());
    Ok(x.broadcast_to(&(x + corners).dims()?))
}

/// Whether there are at least as many rows as columns, which must be known.
fn is_tall(x: Expr) -> Result<bool> {
    if x.dim(-1).is_at_most(&x.dim(-2)) {
        return Ok(true);
    }
    x.query(|b, x| Ok(b.known_dim(x, -2, "number of rows")? >= b.known_dim(x, -1, "number of columns")?))
}
