//! Ragged tensors: a list of values, and for each ragged axis a vector of splits, at which its rows start and end.

use litesmith_ir::{Dim, Result, ensure};

use crate::sequence::occurrences;
use crate::{Expr, dims};

/// The int32 splits of rows with these lengths.
fn splits_of_lengths(lengths: Expr) -> Expr {
    lengths.to_int().pad(0, dims![1, 0], 0).cumsum(0)
}

/// The splits of `rows` rows, from the row of each value.
pub fn splits_of_rows<'a>(row_ids: Expr<'a>, rows: &Dim) -> Expr<'a> {
    splits_of_lengths(occurrences(row_ids, rows))
}

fn row_count(splits: Expr) -> Dim {
    (splits.dim(0) - 1).maximum(0)
}

/// The row of each of the `count` values, and its place in that row.
pub fn coordinates<'a>(splits: Expr<'a>, count: &Dim) -> [Expr<'a>; 2] {
    let rows = occurrences(splits, &(count + 1)).cumsum(0).narrow(0, 0, count) - 1;
    [rows, splits.scope().iota(count) - splits.to_int().gather(rows, 0)]
}

/// The length of the longest row.
fn longest_row(splits: Expr) -> Expr {
    (splits - splits.delayed(0, 1, 0)).max(0)
}

/// The splits, and the values `start, start + step, ..` of rows with these lengths.
fn progressions<'a>(starts: Expr<'a>, steps: Option<Expr<'a>>, lengths: Expr<'a>) -> [Expr<'a>; 2] {
    let splits = splits_of_lengths(lengths);
    let [rows, places] = coordinates(splits, &splits.at(0, -1).to_size());
    let places = places.cast_like(starts);
    [splits, starts.gather(rows, 0) + steps.map_or(places, |steps| places * steps.gather(rows, 0))]
}

/// The splits and the values of one range to a row. The bounds are scalars or vectors.
pub fn ranges<'a>(bounds: [Expr<'a>; 3]) -> Result<[Expr<'a>; 2]> {
    let [starts, limits, steps] = Expr::broadcast_together(bounds.map(Expr::flatten))?;
    let lengths = match starts.dtype().is_float() {
        true => ((limits - starts) / steps).ceil(),
        false => -(starts - limits).floor_div(steps),
    };
    Ok(progressions(starts, Some(steps), lengths.maximum(0)))
}

/// A ragged tensor. The splits of the outermost axis come first.
pub struct Ragged<'a> {
    pub splits: Vec<Expr<'a>>,
    pub values: Expr<'a>,
}

impl<'a> Ragged<'a> {
    /// The sizes of the outer axis and of the ragged ones, in the least tensor that holds this.
    pub fn bounds(&self) -> Vec<Dim> {
        let rows = self.splits.first().map_or(self.values.dim(0), |&splits| row_count(splits));
        [rows].into_iter().chain(self.splits.iter().map(|&splits| longest_row(splits.to_int()).to_size())).collect()
    }

    /// A dense tensor whose first axes have `sizes`. Rows are cut, or filled up with `filler`.
    pub fn to_dense(&self, sizes: &[Dim], filler: Expr<'a>) -> Result<Expr<'a>> {
        ensure!(sizes.len() == self.splits.len() + 1, "the shape does not fit the number of ragged axes");
        // At each level, the position just past the end stands for everything that is missing.
        let scope = filler.scope();
        let mut positions = scope.iota(&sizes[0]);
        for (splits, size) in self.splits.iter().map(|splits| splits.to_int()).zip(&sizes[1..]) {
            let boundary = |offset: i32| splits.gather((positions + offset).minimum(&row_count(splits)), 0).expand(-1);
            let inside = boundary(0) + scope.iota(size);
            positions = inside.less(boundary(1)).select(inside, splits.at(0, -1));
        }
        let element = [&dims![1][..], self.values.dims()?.get(1..).unwrap_or_default()].concat();
        Ok(self.values.concat(&[filler.broadcast_to(&element)], 0).gather(positions, 0))
    }

    /// The coordinates `[values, 1 + ragged axes]` of each entry of the list of values.
    pub fn value_coordinates(&self) -> Expr<'a> {
        let mut rows = self.values.scope().iota(self.values.dim(0));
        let mut places = Vec::new();
        for &splits in self.splits.iter().rev() {
            let [owners, offsets] = coordinates(splits, &splits.at(0, -1).to_size());
            places.insert(0, offsets.gather(rows, 0));
            rows = owners.gather(rows, 0);
        }
        rows.stack(&places, 1)
    }

    /// The rows at `indices`. Each axis of those after the first becomes a ragged axis.
    pub fn gather(&self, indices: Expr<'a>) -> Result<Ragged<'a>> {
        let dims = indices.dims()?;
        let uniform = |axis: usize| indices.scope().iota(Dim::product(&dims[..axis]) + 1) * &dims[axis];
        let mut gathered: Vec<Expr> = (1..dims.len()).map(uniform).collect();
        let mut rows = indices.flatten().to_int();
        for splits in self.splits.iter().map(|splits| splits.to_int()) {
            let starts = splits.gather(rows, 0);
            let [splits, members] = progressions(starts, None, splits.gather(rows + 1, 0) - starts);
            gathered.push(splits);
            rows = members;
        }
        // A scalar index takes the outer axis away.
        let splits = gathered.into_iter().skip(usize::from(dims.is_empty())).collect();
        Ok(Ragged { splits, values: self.values.gather(rows, 0) })
    }
}
