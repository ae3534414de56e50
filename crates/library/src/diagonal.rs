//! Reads and writes the diagonals of the matrices in the last two axes. Diagonal `d` is where `column - row == d`.

use litesmith_ir::{Dim, Result, ensure};

use crate::Expr;

/// The diagonals from `low` to `high`. Several are stored as the rows of a matrix, the highest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Band {
    pub low: i32,
    pub high: i32,
    /// Whether a short diagonal above the main one stands at the end of its row, and not at the start.
    pub upper_at_end: bool,
    pub lower_at_end: bool,
}

impl Band {
    pub const MAIN: Band = Band { low: 0, high: 0, upper_at_end: false, lower_at_end: false };

    fn count(self) -> Result<i64> {
        ensure!(self.low <= self.high, "the lowest diagonal, {}, lies above the highest, {}", self.low, self.high);
        Ok(i64::from(self.high) - i64::from(self.low) + 1)
    }

    /// The length of the longest of these diagonals.
    fn longest(self, [rows, columns]: &[Dim; 2]) -> Dim {
        (rows + self.high.min(0)).minimum(columns - self.low.max(0))
    }

    /// For each diagonal in `d`, its length and where it starts in its row of storage.
    fn layout<'a>(self, d: Expr<'a>, size: &[Dim; 2]) -> (Expr<'a>, Expr<'a>) {
        let length = (d.minimum(0) + &size[0]).minimum(-d.maximum(0) + &size[1]);
        let start = |at_end| if at_end { -length + &self.longest(size) } else { d.number(0.0) };
        (length, d.greater(0).select(start(self.upper_at_end), start(self.lower_at_end)))
    }
}

/// The numbers of rows and columns.
pub fn matrix_size(x: Expr) -> [Dim; 2] {
    [x.dim(-2), x.dim(-1)]
}

/// The row numbers as a column, and the column numbers as a row.
fn cells<'a>(beside: Expr<'a>, [rows, columns]: &[Dim; 2]) -> (Expr<'a>, Expr<'a>) {
    (beside.scope().iota(rows).expand(1), beside.scope().iota(columns))
}

/// A scalar zero, false or empty string.
fn zero(like: Expr) -> Expr {
    like.then(&|b, x| Ok(b.zero(b.dtype(x))))
}

/// Keeps `below` diagonals under the main one and `above` over it, and clears the rest. A negative count keeps all.
pub fn keep_band<'a>(x: Expr<'a>, below: Expr<'a>, above: Expr<'a>) -> Expr<'a> {
    let (row, column) = cells(x, &matrix_size(x));
    let limits = [(below, row, column), (above, column, row)].into_iter();
    let limits = limits.filter(|(count, ..)| count.known_scalar().is_none_or(|count| count >= 0.0));
    let conditions = limits.map(|(count, far, near)| {
        (far - near).at_most(count.less(0).select(i32::MAX, count.minimum(i32::MAX)).to_int())
    });
    conditions.reduce(|first, second| first & second).map_or(x, |is_kept| is_kept.select(x, zero(x)))
}

/// Matrices of `size` that have `diagonals` on the band, and elsewhere `background`, which broadcasts.
pub fn set_diagonals<'a>(background: Expr<'a>, diagonals: Expr<'a>, band: Band, size: &[Dim; 2]) -> Result<Expr<'a>> {
    let (count, longest, given) = (band.count()?, band.longest(size), diagonals.dim(-1));
    ensure!(!longest.differs_from(&given), "the diagonal has {given} entries, and the matrix takes {longest}");
    let (row, column) = cells(diagonals, size);
    let (d, step) = (column - row, row.minimum(column));
    if count == 1 {
        let is_on = d.equals(band.low);
        // Where entry `i` belongs in column `i`, broadcasting puts it there.
        let fills_columns = band.low <= 0 && size[1] == given;
        let values = if fills_columns { diagonals.expand(-2) } else { diagonals.gather(is_on.select(step, 0), -1) };
        return Ok(is_on.select(values, background));
    }
    ensure!(!diagonals.dim(-2).differs_from(&count.into()), "{} diagonals are given for {count}", diagonals.dim(-2));
    let (is_on, (_, start)) = (d.at_least(band.low) & d.at_most(band.high), band.layout(d, size));
    let place = (-d + band.high) * &longest + start + step;
    let values = diagonals.reshape_last(2, &[given * count]).gather(is_on.select(place, 0), -1);
    Ok(is_on.select(values, background))
}

/// Square matrices with these main diagonals, and zeros elsewhere.
pub fn diagonal_matrix(diagonal: Expr) -> Result<Expr> {
    set_diagonals(zero(diagonal), diagonal, Band::MAIN, &[diagonal.dim(-1), diagonal.dim(-1)])
}

/// The diagonals of the band. Short ones are filled up with `filler`.
pub fn get_diagonals<'a>(x: Expr<'a>, band: Band, filler: Expr<'a>) -> Result<Expr<'a>> {
    let (size, count) = (matrix_size(x), band.count()?);
    if count == 1 {
        return Ok(only_diagonal(x, band));
    }
    let d = -x.scope().iota(count).expand(1) + band.high;
    let (length, start) = band.layout(d, &size);
    let step = x.scope().iota(band.longest(&size)) - start;
    let is_on = step.at_least(0) & step.less(length);
    Ok(is_on.select(entries(x, is_on.select(d, 0), is_on.select(step, 0)), filler))
}

/// The main diagonal of each matrix.
pub fn main_diagonal(x: Expr) -> Expr {
    only_diagonal(x, Band::MAIN)
}

fn only_diagonal(x: Expr, band: Band) -> Expr {
    entries(x, x.scope().int(band.high), x.scope().iota(band.longest(&matrix_size(x))))
}

/// The entries that lie `step` along diagonal `d`.
fn entries<'a>(x: Expr<'a>, d: Expr<'a>, step: Expr<'a>) -> Expr<'a> {
    let (row, size) = (step - d.minimum(0), matrix_size(x));
    x.reshape_last(2, &[Dim::product(&size)]).gather(row * &(&size[1] + 1) + d, -1)
}
