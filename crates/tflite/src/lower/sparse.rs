//! Sparse constants, which are written back as they are stored, and run as the dense ones that they stand for.

use litesmith_core::{Item, Lowering, Regions, SourceOp, may_fold};
use litesmith_ir::{Result, Tensor, ensure, error};

use crate::carried::{self, SPARSE_CONSTANT};

pub(super) fn constant(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let (ty, (sparsity, stored)) = (op.result_type(0)?, carried::sparse_from_attrs(op)?);
    let (dtype, width) = (stored.dtype(), stored.dtype().size());
    ensure!(dtype.is_numeric() && dtype == ty.dtype(), "a sparse {ty} can't be stored as {dtype}");
    // A few stored values can claim any shape, and here they are spelt out in memory.
    let count = ty.element_count().filter(|&count| may_fold(cx, count));
    let too_large = || error!("a sparse {ty} is too large: its zeros are past the limit on constant folding");
    let (count, shape) = count.zip(ty.shape()).ok_or_else(too_large)?;

    let (mut bytes, values) = (vec![0; count * width], stored.values()?);
    for (position, value) in sparsity.positions(&shape, values.len())?.into_iter().zip(values.bytes().chunks(width)) {
        bytes[position * width..][..width].copy_from_slice(value);
    }
    let dense = Tensor::from_bytes(dtype, shape, &bytes).ok_or_else(|| error!("a sparse {ty} is not valid"))?;
    let body = |cx: &mut Lowering, _: &[_]| Ok(vec![cx.constant_as(dense.into(), ty.element)]);
    Ok(Item::from_values(&cx.composite(SPARSE_CONSTANT, op.attrs.clone(), &[], body)?))
}
