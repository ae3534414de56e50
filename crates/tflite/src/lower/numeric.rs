//! The operators that compute element by element, or reduce.

use litesmith_core::Builder;
use litesmith_ir::{Binary, CoreOp, DType, Dim, Distribution, Extreme, Reduction, Result, Tensor, Unary, Value, error};

use super::Call;
use crate::schema::Builtin as B;
use crate::schema::families::{BINARY, REDUCTIONS, SEGMENT_REDUCTIONS, UNARY};

pub(super) fn unary(b: &mut Builder, call: &Call) -> Result<Vec<Value>> {
    let float = |option| call.get_or(option, 0f32);
    let op = match call.builtin {
        B::GELU if call.flag("approximate")? => CoreOp::unary(Unary::GeluTanh),
        B::LEAKY_RELU => CoreOp::LeakyRelu { alpha: float("alpha")? },
        B::SOFTMAX => CoreOp::Softmax { beta: float("beta")? },
        B::LOG_SOFTMAX => CoreOp::LogSoftmax,
        B::L2_NORMALIZATION => CoreOp::L2Normalize,
        B::LOCAL_RESPONSE_NORMALIZATION => {
            let radius = call.get_or("radius", 0)?;
            CoreOp::Lrn { radius, bias: float("bias")?, alpha: float("alpha")?, beta: float("beta")? }
        }
        B::CAST => CoreOp::Cast { to: call.result(0)?.dtype() },
        B::BITCAST => CoreOp::Bitcast { to: call.result(0)?.dtype() },
        B::QUANTIZE => CoreOp::Quantize,
        B::DEQUANTIZE => CoreOp::Dequantize,
        B::FAKE_QUANT => {
            let op = CoreOp::FakeQuant { bits: call.count("num_bits")?, narrow_range: call.flag("narrow_range")? };
            let [min, max] = [float("min")?, float("max")?].map(|bound| b.constant(Tensor::scalar(bound)));
            return call.emit(b, op, &[call.input(0)?, min, max]);
        }
        B::BUCKETIZE => return bucketize(b, call).map(|result| vec![result]),
        builtin => CoreOp::unary(UNARY.kind(builtin).ok_or_else(|| call.misplaced())?),
    };
    call.emit_plain(b, op)
}

/// How many boundaries each value is not below.
fn bucketize(b: &mut Builder, call: &Call) -> Result<Value> {
    let x = b.expand_dims(call.input(0)?, -1)?;
    let compared = if b.dtype(x) == DType::F64 { DType::F64 } else { DType::F32 };
    let x = b.cast(x, compared)?;
    let boundaries = b.constant(Tensor::vector(call.get_or::<Vec<f32>>("boundaries", Vec::new())?).cast(compared));
    let below = b.less(x, boundaries)?;
    let reached = b.not(below)?;
    let reached = b.cast(reached, DType::I32)?;
    b.reduce(Reduction::Sum, reached, &[-1], false)
}

pub(super) fn binary(b: &mut Builder, call: &Call) -> Result<Vec<Value>> {
    let kind = match call.builtin {
        B::ADD_N => {
            let first = call.input(0)?;
            return Ok(vec![call.present()[1..].iter().try_fold(first, |sum, &term| b.add(sum, term))?]);
        }
        B::STABLEHLO_ADD => Binary::Add,
        B::STABLEHLO_MULTIPLY => Binary::Mul,
        B::STABLEHLO_MAXIMUM => Binary::Maximum,
        B::STABLEHLO_MINIMUM => Binary::Minimum,
        B::STABLEHLO_AND => Binary::And,
        B::STABLEHLO_SHIFT_LEFT => Binary::ShiftLeft,
        builtin => BINARY.kind(builtin).ok_or_else(|| call.misplaced())?,
    };
    call.emit_plain(b, CoreOp::Binary { kind, activation: call.activation()? })
}

pub(super) fn reduction(b: &mut Builder, call: &Call) -> Result<Vec<Value>> {
    let op = match call.builtin {
        B::ARG_MAX => CoreOp::ArgReduce { kind: Extreme::Max, index: call.result(0)?.dtype() },
        B::ARG_MIN => CoreOp::ArgReduce { kind: Extreme::Min, index: call.result(0)?.dtype() },
        B::CUMSUM => CoreOp::Cumsum { exclusive: call.flag("exclusive")?, reverse: call.flag("reverse")? },
        B::TOPK_V2 => CoreOp::TopK,
        B::SEGMENT_SUM => {
            let (x, ids) = (call.input(0)?, call.input(1)?);
            let last = b.reduce(Reduction::Max, ids, &[0], false)?;
            let last = b.maximum(last, -1)?;
            let count = b.add(last, 1)?;
            return call.emit(b, CoreOp::SegmentReduce { kind: Reduction::Sum }, &[x, ids, count]);
        }
        builtin => match SEGMENT_REDUCTIONS.kind(builtin) {
            Some(kind) => CoreOp::SegmentReduce { kind },
            None => {
                let kind = REDUCTIONS.kind(builtin).ok_or_else(|| call.misplaced())?;
                CoreOp::Reduce { kind, keep_dims: call.flag("keep_dims")? }
            }
        },
    };
    call.emit_plain(b, op)
}

pub(super) fn other(b: &mut Builder, call: &Call) -> Result<Vec<Value>> {
    let seeds = [call.int("seed")?, call.int("seed2")?];
    let op = match call.builtin {
        B::SELECT => {
            let (x, y) = (call.input(1)?, call.input(2)?);
            let condition = select_condition(b, call.input(0)?, x)?;
            return call.emit(b, CoreOp::Select, &[condition, x, y]);
        }
        B::SELECT_V2 => CoreOp::Select,
        B::RANGE => CoreOp::Range,
        B::RFFT2D => CoreOp::Rfft2d,
        B::NON_MAX_SUPPRESSION_V4 | B::NON_MAX_SUPPRESSION_V5 => CoreOp::NonMaxSuppression,
        B::RANDOM_UNIFORM => CoreOp::Random { distribution: Distribution::Uniform, seeds },
        B::RANDOM_STANDARD_NORMAL => CoreOp::Random { distribution: Distribution::Normal, seeds },
        B::MULTINOMIAL => CoreOp::Multinomial { index: call.result(0)?.dtype(), seeds },
        _ => return Err(call.misplaced()),
    };
    call.emit_plain(b, op)
}

/// In SELECT, a vector chooses among rows.
fn select_condition(b: &mut Builder, condition: Value, x: Value) -> Result<Value> {
    let (mut dims, rank) = (b.dims(condition)?, b.rank(x)?);
    if dims.len() != 1 || rank <= 1 {
        return Ok(condition);
    }
    dims.resize(rank, Dim::Known(1));
    b.reshape(condition, &dims)
}

impl Call<'_> {
    /// The error for an operator that the table of rules sends to a function that does not know it.
    pub(super) fn misplaced(&self) -> litesmith_ir::Diagnostic {
        error!("{} has no lowering", self.builtin)
    }
}
