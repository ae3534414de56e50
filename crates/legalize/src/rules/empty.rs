//! Ops on tensors that are known to be empty, on which many kernels fail.

use litesmith_core::Miss;
use litesmith_ir::{CoreOp, DType, Reduction, Tensor, Value};

use super::{Attempt, known};
use crate::fit::Fitter;
use crate::node::{Node, is_empty};

/// Writes down the results, which do not depend on any element of the empty operand.
pub fn fold(b: &mut Fitter, node: &Node) -> Attempt {
    if !node.results.is_empty() && node.results.iter().all(|&result| is_empty(b.ty(result))) {
        let zeros = |&result: &Value| {
            let zero = b.dtype(result);
            let zero = b.zero(zero);
            filled(b, result, zero)
        };
        return node.results.iter().map(zeros).collect();
    }
    let first = known(node.data().find(|&value| is_empty(b.ty(value))))?;
    let dtype = b.dtype(first);
    let value = match node.op {
        CoreOp::Concat { .. } => {
            let parts: Vec<Value> = node.data().filter(|&part| !is_empty(b.ty(part))).collect();
            return Ok(if parts.len() == 1 { parts } else { b.again(node, &parts)? });
        }
        CoreOp::DynamicUpdateSlice => return Ok(vec![node.operands[0]]),
        // With axes that are known only at run time, a sum gives the shape. Its kernel is right for nothing.
        CoreOp::Reduce { kind: kind @ (Reduction::Max | Reduction::Min), keep_dims }
            if dtype.is_float() && b.as_constant(node.operands[1]).is_none() =>
        {
            let sums = b.emit(CoreOp::Reduce { kind: Reduction::Sum, keep_dims }, &node.operands)?;
            let operands = [identity(b, kind, dtype, f64::INFINITY), b.shape_of(sums)?];
            return Ok(vec![b.emit(CoreOp::BroadcastTo, &operands)?]);
        }
        CoreOp::Reduce { kind, .. } => identity(b, kind, dtype, f64::INFINITY),
        CoreOp::Pad if node.operands.len() == 3 => node.operands[2],
        CoreOp::Pad | CoreOp::ScatterNd => b.zero(dtype),
        CoreOp::MatMul { .. } | CoreOp::Dense { .. } => {
            let zero = b.zero(dtype);
            let sums = node.split_bias().1.unwrap_or(zero);
            node.op.activation().as_unary().map_or(Ok(sums), |activation| b.unary(activation, sums))?
        }
        _ => return Err(Miss::NoMatch),
    };
    Ok(vec![filled(b, node.results[0], value)?])
}

fn filled(b: &mut Fitter, like: Value, value: Value) -> Result<Value, Miss> {
    let dims = b.dims(like)?;
    Ok(b.broadcast_to(value, &dims)?)
}

/// What a reduction of nothing gives. `last` is the greatest float.
pub fn identity(b: &mut Fitter, kind: Reduction, dtype: DType, last: f64) -> Value {
    let (low, high) = dtype.integer_range().unwrap_or((0, 1));
    let number = match kind {
        _ if !dtype.is_numeric() => return b.zero(dtype),
        Reduction::Max | Reduction::Min if dtype.is_float() => {
            return b.scalar(dtype, if kind == Reduction::Max { -last } else { last });
        }
        Reduction::Mean if dtype.is_float() => return b.scalar(dtype, f64::NAN),
        Reduction::Max => low,
        Reduction::Min => high,
        Reduction::Product | Reduction::All => 1,
        Reduction::Sum | Reduction::Mean | Reduction::Any => 0,
    };
    b.constant(Tensor::from_i64s(dtype, [], &[number as i64]))
}
