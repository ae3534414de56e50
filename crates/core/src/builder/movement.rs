//! Shorthands for the ops that move elements. Sizes are symbolic, and are computed at run time only where they must be.

use litesmith_ir::{CoreOp, DType, Dim, Result, Value, ensure};

use super::Builder;
use crate::infer::normalize_axis;

impl Builder {
    pub fn shape_of(&mut self, x: Value) -> Result<Value> {
        self.emit(CoreOp::Shape, &[x])
    }

    /// Reshapes to exactly `dims`, none of which is -1.
    pub fn reshape(&mut self, x: Value, dims: &[Dim]) -> Result<Value> {
        if self.ty(x).dims.as_deref() == Some(dims) {
            return Ok(x);
        }
        // The runtime can work out one size by itself, unless the tensor is empty for another reason.
        let open = dims.iter().filter(|dim| !dim.is_known()).count();
        let shape = if open == 1 && !dims.contains(&Dim::Known(0)) {
            self.ints(&dims.iter().map(|dim| dim.known().unwrap_or(-1)).collect::<Vec<_>>())
        } else {
            self.dims_vector(dims)?
        };
        let result = self.emit(CoreOp::Reshape, &[x, shape])?;
        Ok(self.assume_dims(result, dims))
    }

    /// Reshapes to constant sizes, of which one may be -1.
    pub fn reshape_fixed(&mut self, x: Value, shape: &[i64]) -> Result<Value> {
        let shape = self.ints(shape);
        self.emit(CoreOp::Reshape, &[x, shape])
    }

    pub fn expand_dims(&mut self, x: Value, axis: i64) -> Result<Value> {
        let axis = self.int(axis);
        self.emit(CoreOp::ExpandDims, &[x, axis])
    }

    /// Removes exactly these axes.
    pub fn squeeze(&mut self, x: Value, axes: &[i64]) -> Result<Value> {
        if axes.is_empty() { Ok(x) } else { self.emit(CoreOp::Squeeze { axes: axes.to_vec() }, &[x]) }
    }

    pub fn transpose(&mut self, x: Value, permutation: &[usize]) -> Result<Value> {
        if self.ty(x).rank().is_some_and(|rank| permutation.iter().copied().eq(0..rank)) {
            return Ok(x);
        }
        let permutation = self.usizes(permutation);
        self.emit(CoreOp::Transpose, &[x, permutation])
    }

    /// Moves one axis, and keeps the others in order.
    pub fn move_axis(&mut self, x: Value, from: i64, to: i64) -> Result<Value> {
        let mut permutation: Vec<usize> = (0..self.rank(x)?).collect();
        let moved = permutation.remove(self.axis(x, from)?);
        permutation.insert(self.axis(x, to)?, moved);
        self.transpose(x, &permutation)
    }

    pub fn broadcast_to(&mut self, x: Value, dims: &[Dim]) -> Result<Value> {
        if self.ty(x).dims.as_deref() == Some(dims) {
            return Ok(x);
        }
        let shape = self.dims_vector(dims)?;
        self.emit(CoreOp::BroadcastTo, &[x, shape])
    }

    pub fn full(&mut self, dtype: DType, dims: &[Dim], value: f64) -> Result<Value> {
        let value = self.scalar(dtype, value);
        self.broadcast_to(value, dims)
    }

    pub fn concat(&mut self, parts: &[Value], axis: i64) -> Result<Value> {
        ensure!(!parts.is_empty(), "there is nothing to concatenate");
        let ranked = parts.iter().find(|&&part| self.ty(part).rank().is_some()).unwrap_or(&parts[0]);
        let axis = if axis < 0 { self.axis(*ranked, axis)? } else { axis as usize };
        if let [only] = parts { Ok(*only) } else { self.emit(CoreOp::Concat { axis }, parts) }
    }

    pub fn pack(&mut self, parts: &[Value], axis: i64) -> Result<Value> {
        ensure!(!parts.is_empty(), "there is nothing to stack");
        let axis = if axis < 0 { normalize_axis(axis, self.rank(parts[0])? + 1)? } else { axis as usize };
        self.emit(CoreOp::Pack { axis }, parts)
    }

    pub fn unpack(&mut self, x: Value, axis: i64) -> Result<Vec<Value>> {
        let (axis, count) = (self.axis(x, axis)?, self.known_dim(x, axis, "number of parts")?);
        self.emit_many(CoreOp::Unpack { axis, count }, &[x])
    }

    /// Splits into `count` equal parts.
    pub fn split(&mut self, x: Value, axis: i64, count: usize) -> Result<Vec<Value>> {
        if count == 1 {
            return Ok(vec![x]);
        }
        let axis = self.int(axis);
        self.emit_many(CoreOp::Split { count }, &[x, axis])
    }

    /// The block of `sizes` that begins at `starts`, which lies inside `x`.
    pub fn slice(&mut self, x: Value, starts: &[Dim], sizes: &[Dim]) -> Result<Value> {
        let dims = self.dims(x)?;
        ensure!(starts.len() == dims.len() && sizes.len() == dims.len(), "a slice needs bounds for each axis");
        if sizes == dims {
            return Ok(x);
        }
        let to_end = |axis: usize| !sizes[axis].is_known() && &starts[axis] + &sizes[axis] == dims[axis];
        let stated: Vec<Dim> =
            (0..dims.len()).map(|i| if to_end(i) { Dim::Known(-1) } else { sizes[i].clone() }).collect();
        let (starts, stated) = (self.dims_vector(starts)?, self.dims_vector(&stated)?);
        let result = self.emit(CoreOp::Slice, &[x, starts, stated])?;
        Ok(self.assume_dims(result, sizes))
    }

    /// `size` entries along one axis, from `start` on.
    pub fn narrow(&mut self, x: Value, axis: i64, start: impl Into<Dim>, size: impl Into<Dim>) -> Result<Value> {
        let (axis, mut sizes) = (self.axis(x, axis)?, self.dims(x)?);
        let mut starts = vec![Dim::Known(0); sizes.len()];
        (starts[axis], sizes[axis]) = (start.into(), size.into());
        self.slice(x, &starts, &sizes)
    }

    /// The entry at `index` along one axis, which goes. A negative index counts from the end.
    pub fn index(&mut self, x: Value, axis: i64, index: i64) -> Result<Value> {
        let (axis, rank) = (self.axis(x, axis)?, self.rank(x)?);
        ensure!(rank < 64, "a tensor of rank {rank} cannot be sliced");
        let only_at_axis = |value| (0..rank).map(|i| if i == axis { value } else { 0 }).collect::<Vec<i64>>();
        let bounds = [only_at_axis(index), only_at_axis(index + 1), vec![1; rank]].map(|bound| self.ints(&bound));
        let whole = ((1 << rank) - 1) & !(1 << axis);
        let op = CoreOp::StridedSlice { begin_mask: whole, end_mask: whole, shrink_mask: 1 << axis };
        self.emit(op, &[x, bounds[0], bounds[1], bounds[2]])
    }

    pub fn gather(&mut self, x: Value, indices: Value, axis: i64) -> Result<Value> {
        let axis = if axis < 0 { self.axis(x, axis)? } else { axis as usize };
        self.emit(CoreOp::Gather { axis, batch_dims: 0 }, &[x, indices])
    }

    /// Adds `[before, after]` cells of `value`, or of zero, on each axis.
    pub fn pad(&mut self, x: Value, paddings: &[[Dim; 2]], value: Option<Value>) -> Result<Value> {
        if paddings.as_flattened().iter().all(|amount| amount.is(0)) {
            return Ok(x);
        }
        let flat = self.dims_vector(paddings.as_flattened())?;
        let paddings = self.reshape_fixed(flat, &[paddings.len() as i64, 2])?;
        self.emit(CoreOp::Pad, &[x, paddings].into_iter().chain(value).collect::<Vec<_>>())
    }

    pub fn reverse(&mut self, x: Value, axes: &[i64]) -> Result<Value> {
        if axes.is_empty() {
            return Ok(x);
        }
        let axes = self.ints(axes);
        self.emit(CoreOp::Reverse, &[x, axes])
    }

    /// The int32 vector `0, 1, .., count - 1`.
    pub fn iota(&mut self, count: impl Into<Dim>) -> Result<Value> {
        let count = count.into();
        let operands = [self.int(0), self.dim_value(&count)?, self.int(1)];
        let result = self.emit(CoreOp::Range, &operands)?;
        Ok(self.assume_dims(result, &[count]))
    }
}
