//! Quantized ops that a target lacks, in float.

use litesmith_ir::{CoreOp, DType, Diagnostic, Granularity, Result, Tensor, Value};

use super::{Attempt, known, when};
use crate::fit::Fitter;
use crate::node::Node;

/// Dequantizes the operands, and quantizes the results again.
pub fn in_float(b: &mut Fitter, node: &Node) -> Attempt {
    when(!matches!(node.op, CoreOp::Quantize | CoreOp::Dequantize))?;
    let results = b.again_with_data(node, |b, value| match b.as_constant(value) {
        _ if !b.ty(value).is_quantized() => Ok(value),
        Some(_) => real_numbers(b, value),
        None => b.emit(CoreOp::Dequantize, &[value]),
    })?;
    b.warn(Diagnostic::warning(format!(
        "the target has no such quantized `{}`, so it runs in float32",
        node.op.name()
    )));
    let back = |(&old, new): (&Value, Value)| match b.ty(old).element.clone() {
        element if element.quantization().is_some() => Ok(b.emit_as(CoreOp::Quantize, &[new], &[element])?[0]),
        _ => Ok(new),
    };
    node.results.iter().zip(results).map(back).collect()
}

/// Stores weights as float32 where the target cannot unpack them.
pub fn fold_dequantize(b: &mut Fitter, node: &Node) -> Attempt {
    when(node.op == CoreOp::Dequantize)?;
    known(b.as_constant(node.operands[0]))?;
    b.warn(Diagnostic::warning("the target cannot unpack these weights, so they are stored as float32"));
    Ok(vec![real_numbers(b, node.operands[0])?])
}

/// The float32 constant that a constant stands for.
fn real_numbers(b: &mut Fitter, value: Value) -> Result<Value> {
    let (Some(stored), Some(quantization)) = (b.as_constant(value), b.ty(value).element.quantization()) else {
        return b.cast(value, DType::F32);
    };
    let shape = stored.shape().to_vec();
    // How many elements in a row share a scale.
    let run = match quantization.granularity {
        Granularity::Tensor => usize::MAX,
        Granularity::Axis(axis) => shape.iter().skip(axis + 1).product(),
        Granularity::Blocks(size) => size,
    };
    let pairs = quantization.scales.iter().zip(&quantization.zero_points).cycle();
    let each = pairs.flat_map(|pair| std::iter::repeat_n(pair, run.max(1)));
    let numbers = stored.values()?.to_i64s();
    let real: Vec<f32> =
        numbers.iter().zip(each).map(|(number, (scale, zero))| scale * (number - zero) as f32).collect();
    litesmith_ir::ensure!(real.len() == numbers.len(), "a quantized constant has no scale");
    Ok(b.constant(Tensor::new(shape, real)))
}
