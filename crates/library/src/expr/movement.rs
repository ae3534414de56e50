//! The methods of expressions that move elements.

use litesmith_core::Builder;
use litesmith_ir::{CoreOp, Dim, Result, Value, error};

use super::{Expr, Term};

impl<'a> Expr<'a> {
    pub fn reshape(self, dims: &[Dim]) -> Expr<'a> {
        self.then(&|b, x| b.reshape(x, dims))
    }

    pub fn flatten(self) -> Expr<'a> {
        self.then(&|b, x| match b.dims(x) {
            Ok(dims) => b.reshape(x, &[Dim::product(&dims)]),
            Err(_) => b.reshape_fixed(x, &[-1]),
        })
    }

    /// Gives the last `count` axes the sizes `dims`.
    pub fn reshape_last(self, count: usize, dims: &[Dim]) -> Expr<'a> {
        self.then(&|b, x| {
            let mut kept = b.dims(x)?;
            kept.truncate(b.axis(x, -(count as i64))?);
            b.reshape(x, &[&kept, dims].concat())
        })
    }

    /// Adds an axis of size 1.
    pub fn expand(self, axis: i64) -> Expr<'a> {
        self.then(&|b, x| b.expand_dims(x, axis))
    }

    /// Adds axes of size 1 at the end, up to the rank of `other`.
    pub fn aligned_with(self, other: Expr) -> Expr<'a> {
        self.then(&|b, x| {
            let mut dims = b.dims(x)?;
            dims.resize(b.rank(other.value()?)?.max(dims.len()), Dim::Known(1));
            b.reshape(x, &dims)
        })
    }

    pub fn squeeze(self, axis: i64) -> Expr<'a> {
        self.then(&|b, x| b.squeeze(x, &[axis]))
    }

    pub fn transpose(self, permutation: &[usize]) -> Expr<'a> {
        self.then(&|b, x| b.transpose(x, permutation))
    }

    pub fn move_axis(self, from: i64, to: i64) -> Expr<'a> {
        self.then(&|b, x| b.move_axis(x, from, to))
    }

    /// Swaps the last two axes.
    pub fn transposed(self) -> Expr<'a> {
        self.move_axis(-1, -2)
    }

    pub fn broadcast_to(self, dims: &[Dim]) -> Expr<'a> {
        self.then(&|b, x| b.broadcast_to(x, dims))
    }

    /// Gives all of `parts` the shape that they broadcast to.
    pub fn broadcast_together<const N: usize>(parts: [Expr<'a>; N]) -> Result<[Expr<'a>; N]> {
        let dims = parts.into_iter().reduce(|sum, part| sum + part).map_or(Ok(Vec::new()), Expr::dims)?;
        Ok(parts.map(|part| part.broadcast_to(&dims)))
    }

    pub fn zeros_like(self) -> Expr<'a> {
        self.number(0.0).then(&|b, zero| b.broadcast_to(zero, &b.dims(self.value()?)?))
    }

    /// This, followed by `others` along an axis.
    pub fn concat(self, others: &[Expr<'a>], axis: i64) -> Expr<'a> {
        self.then(&|b, x| b.concat(&[vec![x], Expr::values(others)?].concat(), axis))
    }

    /// This, followed by `others` along a new axis.
    pub fn stack(self, others: &[Expr<'a>], axis: i64) -> Expr<'a> {
        self.then(&|b, x| b.pack(&[vec![x], Expr::values(others)?].concat(), axis))
    }

    pub fn unstack(self, axis: i64) -> Result<Vec<Expr<'a>>> {
        let b = &mut self.scope.builder.borrow_mut();
        let is_empty = b.dim(self.value()?, axis)?.is(0);
        Ok(if is_empty { Vec::new() } else { self.scope.wrap(&b.unpack(self.value()?, axis)?) })
    }

    /// The entries along an axis that must have `N` of them.
    pub fn unstack_array<const N: usize>(self, axis: i64) -> Result<[Expr<'a>; N]> {
        let size = self.dim(axis);
        size.unify(&Dim::from(N)).ok_or_else(|| error!("this op needs {N} entries where an operand has {size}"))?;
        Ok(self.emit_many(CoreOp::Unpack { axis: self.query(|b, x| b.axis(x, axis))?, count: N }, &[]))
    }

    /// `N` equal parts.
    pub fn split<const N: usize>(self, axis: i64) -> [Expr<'a>; N] {
        self.emit_many(CoreOp::Split { count: N }, &[self.scope.int(axis)])
    }

    /// `size` entries along one axis, from `start` on.
    pub fn narrow(self, axis: i64, start: impl Into<Dim>, size: impl Into<Dim>) -> Expr<'a> {
        let (start, size) = (start.into(), size.into());
        self.then(&|b, x| b.narrow(x, axis, &start, &size))
    }

    /// The entry at `index` along one axis, which goes. A negative index counts from the end.
    pub fn at(self, axis: i64, index: i64) -> Expr<'a> {
        self.then(&|b, x| b.index(x, axis, index))
    }

    /// The entry at the scalar `index` along one axis, which stays with size 1.
    pub fn line(self, axis: i64, index: Expr<'a>) -> Expr<'a> {
        match index.known_scalar() {
            Some(index) => self.narrow(axis, index as i64, 1),
            None => self.gather(index.expand(0), axis),
        }
    }

    pub fn gather(self, indices: Expr<'a>, axis: i64) -> Expr<'a> {
        self.then(&|b, x| b.gather(x, indices.value()?, axis))
    }

    /// Gathers along `axis`, with indices of their own for each position on the axes before it.
    pub fn gather_each(self, indices: Expr<'a>, axis: i64) -> Expr<'a> {
        self.then(&|b, x| {
            let axis = b.axis(x, axis)?;
            b.emit(CoreOp::Gather { axis, batch_dims: axis }, &[x, indices.value()?])
        })
    }

    /// Adds cells of `value` at both ends of one axis.
    pub fn pad(self, axis: i64, amounts: [Dim; 2], value: impl Term<'a>) -> Expr<'a> {
        let value = value.beside(self);
        let is_zero = value.known_scalar() == Some(0.0);
        self.then(&|b: &mut Builder, x: Value| {
            let mut paddings = vec![crate::dims![0, 0]; b.rank(x)?];
            paddings[b.axis(x, axis)?] = amounts.clone();
            b.pad(x, &paddings, Some(value.value()?).filter(|_| !is_zero))
        })
    }

    /// Cuts one axis to `size`, or fills it up with `value`.
    pub fn fit(self, axis: i64, size: &Dim, value: impl Term<'a>) -> Expr<'a> {
        let kept = self.dim(axis).minimum(size);
        self.narrow(axis, 0, &kept).pad(axis, crate::dims![0, size - &kept], value)
    }

    /// Moves the entries along one axis toward its end by `distance`, with `value` coming in.
    pub fn delayed(self, axis: i64, distance: impl Into<Dim>, value: impl Term<'a>) -> Expr<'a> {
        self.pad(axis, crate::dims![distance.into(), 0], value).narrow(axis, 0, self.dim(axis))
    }

    /// This, with the entry at the scalar `index` along the first axis replaced.
    pub fn with_entry(self, index: Expr<'a>, entry: Expr<'a>) -> Expr<'a> {
        let start = index.stack(&vec![index.number(0.0); entry.rank().unwrap_or(0)], 0);
        self.emit(CoreOp::DynamicUpdateSlice, &[entry.expand(0), start])
    }

    pub fn reverse(self, axis: i64) -> Expr<'a> {
        self.then(&|b, x| b.reverse(x, &[axis]))
    }

    /// The int32 indices at which this vector is true.
    pub fn true_indices(self) -> Expr<'a> {
        self.emit(CoreOp::Where, &[]).flatten().to_int()
    }
}
