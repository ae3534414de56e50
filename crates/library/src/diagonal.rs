//! Reads and writes the diagonals of the matrices in the last two axes. Diagonal `d` is where `column - row == d`.

use litesmith_core::Builder;
use litesmith_ir::{DType, Dim, Result, Value, ensure};

use crate::merge_axes;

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
    fn layout(self, b: &mut Builder, d: Value, size: &[Dim; 2]) -> Result<[Value; 2]> {
        let (rows, columns) = (b.dim_value(&size[0])?, b.dim_value(&size[1])?);
        let (below, above) = (b.minimum(d, 0)?, b.maximum(d, 0)?);
        let (rows_left, columns_left) = (b.add(rows, below)?, b.sub(columns, above)?);
        let (length, longest) = (b.minimum(rows_left, columns_left)?, b.dim_value(&self.longest(size))?);
        let (slack, zero, is_upper) = (b.sub(longest, length)?, b.int(0), b.greater(d, 0)?);
        let [upper, lower] = [self.upper_at_end, self.lower_at_end].map(|at_end| if at_end { slack } else { zero });
        Ok([length, b.select(is_upper, upper, lower)?])
    }
}

/// The numbers of rows and columns.
pub fn matrix_size(b: &Builder, x: Value) -> Result<[Dim; 2]> {
    Ok([b.dim(x, -2)?, b.dim(x, -1)?])
}

/// The row numbers as a column, the column numbers as a row, and the diagonal that each cell lies on.
fn cells(b: &mut Builder, [rows, columns]: &[Dim; 2]) -> Result<[Value; 3]> {
    let (row, column) = (b.iota(rows)?, b.iota(columns)?);
    let row = b.expand_dims(row, 1)?;
    Ok([row, column, b.sub(column, row)?])
}

/// Keeps `below` diagonals under the main one and `above` over it, and clears the rest. A negative count keeps all.
pub fn keep_band(b: &mut Builder, x: Value, below: Value, above: Value) -> Result<Value> {
    let [.., diagonal] = cells(b, &matrix_size(b, x)?)?;
    let mut conditions = Vec::new();
    for (count, distance) in [(below, b.neg(diagonal)?), (above, diagonal)] {
        if b.known_scalar(count).is_some_and(|count| count < 0.0) {
            continue;
        }
        let most = i64::from(i32::MAX);
        let (keeps_all, count) = (b.less(count, 0)?, b.minimum(count, most)?);
        let count = b.select(keeps_all, most, count)?;
        let count = b.cast(count, DType::I32)?;
        conditions.push(b.less_equal(distance, count)?);
    }
    let is_kept = match conditions[..] {
        [first, second] => b.and(first, second)?,
        [only] => only,
        _ => return Ok(x),
    };
    let zero = b.zero(b.dtype(x));
    b.select(is_kept, x, zero)
}

/// Matrices of `size` that have `diagonals` on the band, and elsewhere `background`, which broadcasts.
pub fn set_diagonals(
    b: &mut Builder,
    background: Value,
    diagonals: Value,
    band: Band,
    size: &[Dim; 2],
) -> Result<Value> {
    let ([row, column, diagonal], count) = (cells(b, size)?, band.count()?);
    let (longest, given) = (band.longest(size), b.dim(diagonals, -1)?);
    ensure!(!longest.differs_from(&given), "the diagonal has {given} entries, and the matrix takes {longest}");
    let mut place = b.minimum(row, column)?;
    let (stored, is_inside) = if count == 1 {
        (diagonals, b.equal(diagonal, i64::from(band.low))?)
    } else {
        ensure!(!b.dim(diagonals, -2)?.differs_from(&count.into()), "{} is not {count} diagonals", b.ty(diagonals));
        let ([_, start], longest) = (band.layout(b, diagonal, size)?, b.dim_value(&longest)?);
        let stored_row = b.sub(i64::from(band.high), diagonal)?;
        let row_start = b.mul(stored_row, longest)?;
        let start = b.add(row_start, start)?;
        place = b.add(place, start)?;
        let (from_low, to_high) = (b.greater_equal(diagonal, i64::from(band.low))?, b.greater_equal(stored_row, 0)?);
        let rank = b.rank(diagonals)?;
        (merge_axes(b, diagonals, rank - 2..rank)?, b.and(from_low, to_high)?)
    };
    let values = if count == 1 && band.low <= 0 && size[1] == given {
        // Entry `i` belongs in column `i`, so broadcasting puts it there.
        b.expand_dims(stored, -2)?
    } else {
        let place = b.select(is_inside, place, 0)?;
        b.gather(stored, place, -1)?
    };
    b.select(is_inside, values, background)
}

/// Square matrices with these main diagonals, and zeros elsewhere.
pub fn diagonal_matrix(b: &mut Builder, diagonal: Value) -> Result<Value> {
    let (size, zero) = (b.dim(diagonal, -1)?, b.zero(b.dtype(diagonal)));
    set_diagonals(b, zero, diagonal, Band::MAIN, &[size.clone(), size])
}

/// The diagonals of the band. Short ones are filled up with `filler`.
pub fn get_diagonals(b: &mut Builder, x: Value, band: Band, filler: Value) -> Result<Value> {
    let (size, rank, count) = (matrix_size(b, x)?, b.rank(x)?, band.count()?);
    let (flat, mut step) = (merge_axes(b, x, rank - 2..rank)?, b.iota(band.longest(&size))?);
    let (mut diagonal, mut is_inside) = (b.int(band.high.into()), None);
    if count > 1 {
        let stored_row = b.iota(count)?;
        let stored_row = b.expand_dims(stored_row, 1)?;
        diagonal = b.sub(diagonal, stored_row)?;
        let [length, start] = band.layout(b, diagonal, &size)?;
        step = b.sub(step, start)?;
        let (has_begun, goes_on) = (b.greater_equal(step, 0)?, b.less(step, length)?);
        is_inside = Some(b.and(has_begun, goes_on)?);
    }
    let below = b.minimum(diagonal, 0)?;
    let (row, width) = (b.sub(step, below)?, b.dim_value(&(&size[1] + 1))?);
    let on_main = b.mul(row, width)?;
    let place = b.add(on_main, diagonal)?;
    let Some(is_inside) = is_inside else { return b.gather(flat, place, -1) };
    let place = b.select(is_inside, place, 0)?;
    let values = b.gather(flat, place, -1)?;
    b.select(is_inside, values, filler)
}

/// The main diagonal of each matrix.
pub fn main_diagonal(b: &mut Builder, x: Value) -> Result<Value> {
    let unused = b.zero(b.dtype(x));
    get_diagonals(b, x, Band::MAIN, unused)
}
