//! Small conventions that TensorFlow's ops share.

use litesmith_core::{Builder, SourceOp};
use litesmith_ir::{Binary, CoreOp, DType, Dim, Result, Unary, Value, bail, error};
use litesmith_library::with_axis_last;

/// Indices of any integer type, as the int32 or int64 that core ops take.
pub(super) fn as_index(b: &mut Builder, x: Value) -> Result<Value> {
    match b.dtype(x) {
        DType::I32 | DType::I64 => Ok(x),
        DType::U32 | DType::U64 => b.cast(x, DType::I64),
        narrow if narrow.is_integer() => b.cast(x, DType::I32),
        other => bail!("this op needs integers for its indices or sizes, not {other}"),
    }
}

/// Indices as a vector, where a scalar may stand for a list of one.
pub(super) fn as_index_list(b: &mut Builder, x: Value) -> Result<Value> {
    let x = as_index(b, x)?;
    if b.ty(x).rank().is_none_or(|rank| rank == 1) { Ok(x) } else { b.reshape_fixed(x, &[-1]) }
}

/// One index as a scalar, where a list of one may stand for it.
pub(super) fn as_one_index(b: &mut Builder, x: Value) -> Result<Value> {
    let x = as_index(b, x)?;
    b.reshape(x, &[])
}

/// The elements of an integer tensor, if they follow from the shapes in the model.
pub(super) fn sizes_in(b: &Builder, x: Value) -> Option<Vec<Dim>> {
    b.contents(x).filter(|contents| contents.iter().all(Dim::is_shape_derived)).map(<[Dim]>::to_vec)
}

/// The elements of an operand that must be constant, and not negative. `what` names it for the user.
pub(super) fn constant_sizes(b: &Builder, x: Value, what: &str) -> Result<Vec<usize>> {
    let size = |size| usize::try_from(size).map_err(|_| error!("the {what} cannot be {size}"));
    b.constant_ints(x, what)?.into_iter().map(size).collect()
}

/// Lowers an op whose first operand is data, and whose others are indices, to `core` with the same operands.
pub(super) fn with_indices(b: &mut Builder, op: &SourceOp, core: CoreOp) -> Result<Value> {
    let mut operands = op.all_inputs()?;
    for operand in operands.iter_mut().skip(1) {
        *operand = as_index(b, *operand)?;
    }
    b.emit(core, &operands)
}

/// Casts `x` to the type that the op declares for its first result.
pub(super) fn as_declared(b: &mut Builder, op: &SourceOp, x: Value) -> Result<Value> {
    b.cast(x, op.result_dtype(0)?)
}

/// The complex conjugate. Real numbers stay as they are.
pub(super) fn conjugate(b: &mut Builder, x: Value) -> Result<Value> {
    if !b.dtype(x).is_complex() {
        return Ok(x);
    }
    let (real, imaginary) = (b.unary(Unary::Real, x)?, b.unary(Unary::Imag, x)?);
    let negated = b.neg(imaginary)?;
    b.binary(Binary::Complex, real, negated)
}

/// Where an op's `data_format` puts the channels: 1, or -1 for last.
pub(super) fn channel_axis(op: &SourceOp) -> Result<i64> {
    match op.text_or("data_format", "NHWC")?.as_str() {
        "NHWC" | "NDHWC" | "CHANNELS_LAST" => Ok(-1),
        "NCHW" | "NCDHW" | "CHANNELS_FIRST" => Ok(1),
        other => Err(error!("the data format `{other}` is not supported").help("export the model with NHWC or NCHW")),
    }
}

/// Runs `body` on a channels-last view of `x`, and gives its result in the op's own layout.
pub(super) fn channels_last(
    b: &mut Builder,
    op: &SourceOp,
    x: Value,
    body: impl FnOnce(&mut Builder, Value) -> Result<Value>,
) -> Result<Value> {
    with_axis_last(b, x, channel_axis(op)?, body)
}
