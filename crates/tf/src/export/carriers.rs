//! Computes in a wider integer type where TensorFlow's op lacks the one at hand.

use litesmith_ir::{Binary, CoreOp, DType, Reduction, Result, Unary, Value, ensure};

use super::writer::Writer;

type Write = fn(&mut Writer, &CoreOp) -> Result<Vec<Value>>;

/// What an op asks of its integers.
#[derive(Clone, Copy, PartialEq)]
enum Needs {
    /// No booleans, and no integers narrower than a byte.
    Bytes,
    /// int32 or int64.
    Words,
}

/// What the op asks, and which of its operands are its data.
fn needs(core: &CoreOp, dtype: DType) -> Option<(Needs, &'static [usize])> {
    use {Binary as B, CoreOp as C};
    Some(match core {
        C::Binary { kind: B::And | B::Or | B::Xor | B::Equal | B::NotEqual, .. } if dtype == DType::Bool => {
            return None;
        }
        C::Reduce { kind: Reduction::Any | Reduction::All, .. } | C::Unary { kind: Unary::Not } => return None,
        C::Unary { kind: Unary::Neg | Unary::Square } => (Needs::Words, &[0]),
        C::Binary { kind: B::Pow | B::SquaredDifference, .. } | C::MatMul { .. } => (Needs::Words, &[0, 1]),
        C::Conv { .. } | C::Dense { .. } | C::Range => (Needs::Words, &[0, 1, 2]),
        C::TransposeConv { .. } => (Needs::Words, &[0, 1, 3]),
        C::Pool { .. } if dtype != DType::U64 => (Needs::Words, &[0]),
        C::Reverse if dtype != DType::Bool => (Needs::Bytes, &[0]),
        C::Binary { .. } => (Needs::Bytes, &[0, 1]),
        C::Unary { .. } | C::Reduce { .. } | C::ArgReduce { .. } | C::Cumsum { .. } => (Needs::Bytes, &[0]),
        C::TopK | C::SegmentReduce { .. } => (Needs::Bytes, &[0]),
        _ => return None,
    })
}

/// Sums and products wrap alike in any wider type, and in int64 for uint64.
fn carrier(needs: Needs, dtype: DType) -> Option<DType> {
    match dtype {
        DType::Bool | DType::I2 | DType::I4 | DType::U2 | DType::U4 => Some(DType::I32),
        DType::I8 | DType::I16 | DType::U8 | DType::U16 if needs == Needs::Words => Some(DType::I32),
        DType::U32 | DType::U64 if needs == Needs::Words => Some(DType::I64),
        _ => None,
    }
}

/// Whether neither the op nor a cast around it can serve.
fn is_lacking(core: &CoreOp, dtype: DType) -> bool {
    use {Binary as B, CoreOp as C};
    let is_real_only = match core {
        C::Conv { .. } | C::TransposeConv { .. } | C::DepthwiseConv { .. } => {
            return !dtype.is_float() && (dtype.bits() > 32 || dtype == DType::U32);
        }
        C::Unary { kind } => matches!(kind, Unary::Abs | Unary::Floor | Unary::Ceil | Unary::Erf | Unary::Erfc),
        C::Binary { kind: B::Equal | B::NotEqual, .. } => false,
        C::Binary { kind, .. } => {
            kind.is_comparison() || matches!(kind, B::Maximum | B::Minimum | B::Atan2 | B::FloorMod)
        }
        C::Reduce { kind, .. } | C::SegmentReduce { kind } => matches!(kind, Reduction::Max | Reduction::Min),
        _ => false,
    };
    is_real_only && dtype.is_complex()
}

/// Calls `write`, between casts if the op needs them.
pub fn in_known_type(w: &mut Writer, core: &CoreOp, write: Write) -> Result<Vec<Value>> {
    let Some(dtype) = w.operands.first().map(|&x| w.dtype(x)) else { return write(w, core) };
    ensure!(!is_lacking(core, dtype), "TensorFlow has no op that computes `core.{}` on {dtype}", core.name());
    let Some((wide, data)) = needs(core, dtype).and_then(|(needs, data)| Some((carrier(needs, dtype)?, data))) else {
        return write(w, core);
    };
    for &position in data {
        if let Some(&operand) = w.operands.get(position) {
            w.operands[position] = w.cast(operand, wide);
        }
    }
    let declared = w.types[0].dtype();
    if declared == dtype && !matches!(core, CoreOp::Binary { kind, .. } if kind.is_comparison()) {
        w.types[0] = w.types[0].with_element(wide);
    }
    let mut results = write(w, core)?;
    results[0] = w.cast(results[0], declared);
    Ok(results)
}
