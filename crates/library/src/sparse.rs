//! Sparse tensors in coordinate form.

use litesmith_ir::{DType, Dim, Reduction, Result};

use crate::sequence::{occurrences, ravel, rising_order, unique, unravel};
use crate::{Expr, dims};

#[derive(Clone, Copy)]
pub struct Sparse<'a> {
    /// `[entries, rank]`.
    pub indices: Expr<'a>,
    /// `[entries]`.
    pub values: Expr<'a>,
    /// `[rank]`, of the same type as the indices.
    pub shape: Expr<'a>,
}

impl<'a> Sparse<'a> {
    pub fn parts(self) -> [Expr<'a>; 3] {
        [self.indices, self.values, self.shape]
    }

    /// The entries of `rows[batch, N]` where `is_kept`, moved to the front of their rows.
    pub fn compacted(rows: Expr<'a>, is_kept: Expr<'a>) -> Sparse<'a> {
        let (kept, counts) = (is_kept.flatten().true_indices(), is_kept.to_int());
        let columns = counts.cumsum_before(1).flatten().gather(kept, 0);
        Sparse {
            indices: kept.floor_div(&rows.dim(1).maximum(1)).stack(&[columns], 1),
            values: rows.flatten().gather(kept, 0),
            shape: rows.scope().int(rows.dim(0)).stack(&[counts.sum(1).max(0).maximum(0)], 0),
        }
    }

    /// The flat index of each entry.
    fn keys(self) -> Result<Expr<'a>> {
        ravel(self.indices, self.shape)
    }

    fn take(self, entries: Expr<'a>) -> Sparse<'a> {
        Sparse { indices: self.indices.gather(entries, 0), values: self.values.gather(entries, 0), ..self }
    }

    /// The entries where `is_kept`.
    pub fn filter(self, is_kept: Expr<'a>) -> Sparse<'a> {
        self.take(is_kept.true_indices())
    }

    /// With its entries in row-major order.
    pub fn sorted(self) -> Result<Sparse<'a>> {
        Ok(self.take(rising_order(self.keys()?)))
    }

    /// The dense tensor, with `filler` where there is no entry. Of entries at one place, the last counts.
    pub fn to_dense(self, filler: Expr<'a>) -> Result<Expr<'a>> {
        let dims = self.shape.to_sizes()?;
        let keys = ravel(self.indices.to_int(), self.shape)?;
        let owners = (keys.indices_along(0) + 1).segment_reduce(Reduction::Max, keys, &Dim::product(&dims));
        let pool = filler.reshape(&dims![1]).concat(&[self.values], 0);
        Ok(pool.gather(owners.maximum(0), 0).reshape(&dims))
    }

    /// The elements of `dense`, broadcast to this shape, at the entries.
    pub fn sample(self, dense: Expr<'a>) -> Result<Expr<'a>> {
        let (dims, rank) = (dense.dims()?, self.indices.dim(1));
        let shape = dense.scope().ints(&dims);
        let indices = self.indices.narrow(1, rank - &Dim::from(dims.len()), dims.len()).to_int().minimum(shape - 1);
        Ok(dense.flatten().gather(ravel(indices, shape)?, 0))
    }

    /// `dense`, with the entries added.
    pub fn added_to(self, dense: Expr<'a>) -> Result<Expr<'a>> {
        Ok(dense + crate::windows::add_at(self.values, self.keys()?, &dense.dims()?))
    }

    /// The product of this matrix and a dense one.
    pub fn matmul(self, dense: Expr<'a>) -> Result<Expr<'a>> {
        let [rows, columns] = self.indices.unstack_array(1)?;
        Ok((dense.gather(columns, 0) * self.values.expand(1)).segment_sum(rows, &self.shape.at(0, 0).to_size()))
    }

    /// With its axes in the opposite order, and its entries no longer sorted.
    pub fn transposed(self) -> Sparse<'a> {
        Sparse { indices: self.indices.reverse(1), shape: self.shape.reverse(0), ..self }
    }

    /// One size of `shape` may be -1.
    pub fn reshape(self, shape: Expr<'a>) -> Result<Sparse<'a>> {
        let size = |shape: Expr<'a>| shape.abs().reduce(Reduction::Product, &[0], false);
        let shape = shape.less(0).select(size(self.shape).floor_div(size(shape).maximum(1)), shape);
        Ok(Sparse { indices: unravel(self.keys()?, shape)?, shape, ..self })
    }

    /// The block of at most `size` from `start` on.
    pub fn slice(self, start: Expr<'a>, size: Expr<'a>) -> Sparse<'a> {
        let (indices, shape) = (self.indices - start, size.minimum(self.shape - start).maximum(0));
        let is_inside = (indices.at_least(0) & indices.less(shape)).reduce(Reduction::All, &[1], false);
        Sparse { indices, shape, ..self }.filter(is_inside)
    }

    /// Whether each axis is the scalar `axis`, which may count from the end.
    pub fn is_axis(self, axis: Expr<'a>) -> Expr<'a> {
        self.shape.indices_along(0).equals(axis.to_int() % &self.shape.dim(0))
    }

    /// The entries of both, with the shape of the first.
    fn chain(self, other: Sparse<'a>) -> Sparse<'a> {
        Sparse {
            indices: self.indices.concat(&[other.indices], 0),
            values: self.values.concat(&[other.values], 0),
            ..self
        }
    }

    pub fn concat(self, others: &[Sparse<'a>], axis: Expr<'a>) -> Result<Sparse<'a>> {
        let is_axis = self.is_axis(axis);
        let append = |first: Sparse<'a>, next: &Sparse<'a>| {
            let moved = Sparse { indices: next.indices + is_axis.select(first.shape, 0), ..*next };
            Sparse { shape: is_axis.select(first.shape + next.shape, first.shape), ..first.chain(moved) }
        };
        others.iter().fold(self, append).sorted()
    }

    /// Sorts the entries, and makes one of all those at the same place.
    pub fn merged(self, kind: Reduction) -> Result<Sparse<'a>> {
        let sorted = self.sorted()?;
        let [keys, groups] = unique(sorted.keys()?);
        let values = sorted.values.segment_reduce(kind, groups, &keys.dim(0));
        Ok(Sparse { indices: unravel(keys, self.shape)?, values, ..self })
    }

    /// Both tensors, with an entry wherever either has one.
    pub fn union(self, other: Sparse<'a>) -> Result<[Sparse<'a>; 2]> {
        let blank = |x: Sparse<'a>| Sparse { values: x.values.zeros_like(), ..x };
        Ok([self.chain(blank(other)).merged(Reduction::Sum)?, blank(self).chain(other).merged(Reduction::Sum)?])
    }

    /// Reduces the entries along `axes`, which stay with size 1.
    pub fn reduce(self, kind: Reduction, axes: Expr<'a>) -> Result<Sparse<'a>> {
        let is_reduced = self.is_axis(axes.flatten().expand(1)).reduce(Reduction::Any, &[0], false);
        let shape = is_reduced.select(1, self.shape);
        Sparse { indices: is_reduced.select(0, self.indices), shape, ..self }.merged(kind)
    }

    /// The softmax of the entries along the last axis.
    pub fn softmax(self) -> Result<Expr<'a>> {
        let [rows, groups] = unique(self.keys()?.floor_div(self.shape.at(0, -1)));
        let over_row = |x: Expr<'a>, kind| x.segment_reduce(kind, groups, &rows.dim(0)).gather(groups, 0);
        let weights = (self.values - over_row(self.values, Reduction::Max)).exp();
        Ok(weights / over_row(weights, Reduction::Sum))
    }

    /// Gives each empty row one entry of `filler` at its start, and orders the entries by row. Also says which rows
    /// were empty, and where each entry went.
    pub fn fill_empty_rows(self, filler: Expr<'a>) -> (Sparse<'a>, [Expr<'a>; 2]) {
        let (scope, entries) = (filler.scope(), self.indices.dim(0));
        let (rows, own_rows) = (self.shape.at(0, 0).to_size(), self.indices.at(1, 0).to_int());
        let is_empty = occurrences(own_rows, &rows).equals(0);
        let starts = scope.iota(&rows).expand(1).fit(1, &self.indices.dim(1), 0).cast_like(self.indices);
        let all = self.chain(Sparse { indices: starts, values: filler.broadcast_to(&dims![&rows]), ..self });

        // The fillers that are not needed sort last, and are cut off.
        let order = rising_order(own_rows.concat(&[is_empty.select(scope.iota(&rows), &rows)], 0));
        let count = (is_empty.cast(DType::I32).sum(0) + &entries).to_size();
        (all.take(order.narrow(0, 0, count)), [is_empty, rising_order(order).narrow(0, 0, entries)])
    }
}
