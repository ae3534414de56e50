//! Decompositions by reflections and rotations: QR, symmetric eigenvalues and singular values.

use litesmith_ir::{Reduction, Result};

use super::{diagonal, grid, identity, is_tall, order, over_batch};
use crate::{Expr, repeat, while_loop};

const EPSILON: f64 = f32::EPSILON as f64;
/// Jacobi's method needs about ten sweeps. The limit ends it on matrices that hold only rounding noise.
const MAX_SWEEPS: i32 = 24;

/// Householder's orthogonal `q` and upper triangular `r`, with LAPACK's signs. Unless `is_full`, they have only as
/// many columns and rows as the lesser side of the matrix.
pub fn qr(matrix: Expr, is_full: bool) -> Result<[Expr; 2]> {
    let (height, width) = (matrix.dim(-2), matrix.dim(-1));
    let (lesser, (rows, columns)) = (height.minimum(&width), grid(matrix));
    let joined = matrix.concat(&[over_batch(identity(matrix), matrix)?], -1);
    let [reflected] = repeat(&lesser, [joined], &|k, [joined]| {
        let column = joined.line(-1, k);
        let (head, tail) = (column.line(-2, k), rows.greater(k).select(column, 0));
        let tail_size = tail.square().sum_keeping(-2);
        let target = (head.square() + tail_size).sqrt().negated_if(head.at_least(0));
        let normal = rows.equals(k).select(1, tail / (head - target));
        let change = normal * ((target - head) / target * (normal * joined).sum_keeping(-2));
        Ok([tail_size.at_most(f64::from(f32::MIN_POSITIVE)).select(joined, joined - change)])
    })?;
    let kept = if is_full { &height } else { &lesser };
    let q = reflected.narrow(-1, &width, &height).narrow(-2, 0, kept).transposed();
    Ok([q, rows.at_most(columns).select(reflected.narrow(-1, 0, &width), 0).narrow(-2, 0, kept)])
}

/// One round of Jacobi's method, which turns each column toward its partner.
struct Rotation<'a> {
    partners: Expr<'a>,
    cos: Expr<'a>,
    sin: Expr<'a>,
}

impl<'a> Rotation<'a> {
    /// The rotation that clears `shared`, the entries between partners in a symmetric matrix whose diagonal is `own`.
    fn clearing(partners: Expr<'a>, own: Expr<'a>, shared: Expr<'a>) -> Rotation<'a> {
        let (indices, other) = (partners.indices_along(0), own.gather(partners, -1));
        let gap = own - other;
        let tangent = shared * 2 / (gap.abs() + (gap.square() + shared.square() * 4).sqrt());
        let tangent = tangent.negated_if(gap.less(0) | (gap.equals(0) & indices.greater(partners)));
        let is_needed = shared.abs().greater(((own * other).abs().sqrt() * EPSILON).maximum(1e-18));
        let tangent = (is_needed & indices.differs(partners)).select(tangent, 0).expand(-2);
        // Written so that it is exactly 1 where nothing turns, however the square root is rounded.
        let secant = (tangent.square() + 1).sqrt();
        let cos = 1.0 - tangent.square() / (secant * (secant + 1));
        Rotation { partners, cos, sin: tangent * cos }
    }

    fn turn(&self, x: Expr<'a>) -> Expr<'a> {
        x * self.cos + x.gather(self.partners, -1) * self.sin
    }
}

/// Rotates `matrix` until a whole sweep changes nothing. Gives it, and the product of the rotations.
///
/// `round` takes the matrix and the columns' partners, and gives the rotation that it chose and the rotated matrix.
fn jacobi<'a>(
    matrix: Expr<'a>,
    round: &dyn Fn(Expr<'a>, Expr<'a>) -> (Rotation<'a>, Expr<'a>),
) -> Result<[Expr<'a>; 2]> {
    let (size, columns) = (matrix.dim(-1), matrix.indices_along(-1));
    // Squares must neither overflow nor vanish.
    let scale = matrix.abs().reduce(Reduction::Max, &[-2, -1], true).maximum(1e-30);
    let (start, unturned) = (columns.number(0.0), over_batch(identity(matrix.transposed()), matrix)?);
    let [_, _, matrix, vectors] = while_loop(
        [start, start, matrix / scale, unturned],
        &|[count, quiet, ..]| quiet.less(&size) & count.less(&(&size * MAX_SWEEPS)),
        &|[count, quiet, matrix, vectors]| {
            let (rotation, matrix) = round(matrix, (count - columns) % &size);
            let quiet = rotation.sin.differs(0).any_element().select(0, quiet + 1);
            Ok([count + 1, quiet, matrix, rotation.turn(vectors)])
        },
    )?;
    Ok([matrix * scale, vectors])
}

fn reorder_columns<'a>(x: Expr<'a>, order: Expr<'a>) -> Expr<'a> {
    x.transposed().gather_each(order, -2).transposed()
}

/// The rising eigenvalues of a symmetric matrix, of which the lower triangle is read, and its eigenvectors as columns.
/// The sign of each vector is arbitrary.
pub fn eigen_symmetric<'a>(matrix: Expr<'a>) -> Result<[Expr<'a>; 2]> {
    let (size, (rows, columns)) = (order(matrix)?, grid(matrix));
    let symmetric = |x: Expr<'a>| rows.at_least(columns).select(x, x.transposed());
    let [diagonalized, vectors] = jacobi(symmetric(matrix), &|matrix, partners| {
        let rotation = Rotation::clearing(partners, diagonal(matrix), diagonal(matrix.gather(partners, -1)));
        let turned = rotation.turn(rotation.turn(matrix).transposed());
        (rotation, symmetric(turned))
    })?;
    let [negated, rising] = (-diagonal(diagonalized)).top(&size);
    Ok([-negated, reorder_columns(vectors, rising)])
}

/// A matrix as `left * diagonal(values) * transpose(right)`. The sign of each pair of vectors is arbitrary.
pub struct Svd<'a> {
    /// From the greatest to the least.
    pub values: Expr<'a>,
    pub left: Expr<'a>,
    pub right: Expr<'a>,
}

/// With `is_full`, both sets of vectors are square.
pub fn svd(matrix: Expr, is_full: bool) -> Result<Svd> {
    // A wide matrix would take longer, since its surplus columns have to fade away.
    if matches!(is_tall(matrix), Ok(false)) {
        let Svd { values, left, right } = svd(matrix.transposed(), is_full)?;
        return Ok(Svd { values, left: right, right: left });
    }
    let [orthogonal, right] = jacobi(matrix, &|matrix, partners| {
        let shared = (matrix * matrix.gather(partners, -1)).sum(-2);
        let rotation = Rotation::clearing(partners, matrix.square().sum(-2), shared);
        let turned = rotation.turn(matrix);
        (rotation, turned)
    })?;
    let [values, falling] = orthogonal.square().sum(-2).sqrt().top(&matrix.dim(-1));
    let lesser = matrix.dim(-2).minimum(matrix.dim(-1));
    let (values, leading) = (values.narrow(-1, 0, &lesser), falling.narrow(-1, 0, &lesser));
    // Unlike dividing by the values, this gives a whole basis where some of them are zero.
    let [basis, triangle] = qr(reorder_columns(orthogonal, leading), is_full)?;
    let is_flipped = diagonal(triangle).fit(-1, &basis.dim(-1), 0).less(0).expand(-2);
    Ok(Svd {
        values,
        left: basis.negated_if(is_flipped),
        right: reorder_columns(right, if is_full { falling } else { leading }),
    })
}

/// The shortest `x` that minimizes `|matrix * x - right|`, for a matrix of any rank.
pub fn least_squares_of_least_norm<'a>(matrix: Expr<'a>, right: Expr<'a>) -> Result<Expr<'a>> {
    let parts = svd(matrix, false)?;
    let values = parts.values.expand(-1);
    let is_significant = values.greater(values.narrow(-2, 0, 1) * &values.dim(-2) * EPSILON);
    Ok(parts.right.matmul(is_significant.select(parts.left.transposed().matmul(right) / values, 0)))
}
