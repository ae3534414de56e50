//! Activations, biases, normalization and matrix products.

use litesmith_core::{Builder, Rule, SourceOp};
use litesmith_ir::{Binary, CoreOp, DType, Dim, Reduction, Result, Unary, Value, bail, ensure, error};
use litesmith_library::{self as library, Expr, dims};

use super::elementwise::unary;
use super::formula::formula;
use super::operands::{channel_axis, conjugate};

pub(super) const RULES: &[Rule] = &[
    Rule::one("Relu", |b, op| unary(b, op, Unary::Relu)),
    Rule::one("Relu6", |b, op| unary(b, op, Unary::Relu6)),
    Rule::one("Elu", |b, op| unary(b, op, Unary::Elu)),
    Rule::one("Sigmoid", |b, op| unary(b, op, Unary::Logistic)).limits("real numbers"),
    Rule::one("Tanh", |b, op| unary(b, op, Unary::Tanh)).limits("real numbers"),
    Rule::one("LeakyRelu", |b, op| b.emit(CoreOp::LeakyRelu { alpha: op.get_or("alpha", 0.2)? }, &op.all_inputs()?)),
    Rule::one("Selu", |b, op| library::selu(b, op.input(0)?)),
    Rule::one("Softplus", |b, op| library::softplus(b, op.input(0)?)),
    Rule::one("Softsign", |b, op| library::softsign(b, op.input(0)?)),
    Rule::one("Softmax", |b, op| b.emit(CoreOp::Softmax { beta: 1.0 }, &op.all_inputs()?)),
    Rule::one("LogSoftmax", |b, op| b.emit(CoreOp::LogSoftmax, &op.all_inputs()?)),
    Rule::one("BiasAdd BiasAddV1", |b, op| add_bias(b, op, op.input(0)?, op.input(1)?)),
    Rule::many("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", batch_norm),
    Rule::one("BatchNormWithGlobalNormalization", global_batch_norm),
    Rule::one("LRN", local_response_norm),
    Rule::one("MatMul SparseMatMul", matmul),
    Rule::one("_FusedMatMul", |b, op| matmul(b, op).and_then(|product| fused_tail(b, op, product))).limits(FUSED),
    Rule::one("BatchMatMul BatchMatMulV2 BatchMatMulV3", batch_matmul),
    Rule::one("Einsum XlaEinsum", |b, op| library::einsum(b, &op.get::<String>("equation")?, &op.all_inputs()?)),
    formula!("Cross", |_, [x, y]| cross(x, y)?),
];

pub(super) const FUSED: &str = "a bias, a batch norm, a sum and the common activations may be fused";

fn add_bias(b: &mut Builder, op: &SourceOp, x: Value, bias: Value) -> Result<Value> {
    let bias = library::along_axis(b, bias, x, channel_axis(op)?)?;
    b.add(x, bias)
}

/// The vectors of a batch normalization.
struct Normalization {
    scale: Value,
    offset: Value,
    mean: Value,
    variance: Value,
    epsilon: f64,
}

impl Normalization {
    fn new([scale, offset, mean, variance]: [Value; 4], op: &SourceOp) -> Result<Normalization> {
        Ok(Normalization { scale, offset, mean, variance, epsilon: op.get_or("epsilon", 1e-4)? })
    }

    /// Normalizes `x` in the precision of the vectors.
    fn apply(&self, b: &mut Builder, x: Value, axis: i64) -> Result<Value> {
        let padded = b.add(self.variance, self.epsilon)?;
        let inverse = b.rsqrt(padded)?;
        let factor = b.mul(inverse, self.scale)?;
        let (mut wide, mut offset) = (b.cast(x, b.dtype(factor))?, self.offset);
        // With fixed statistics this is one product and one sum, which fold into the layer before.
        if b.as_constant(self.mean).is_some() {
            let shift = b.mul(self.mean, factor)?;
            offset = b.sub(offset, shift)?;
        } else {
            let mean = library::along_axis(b, self.mean, x, axis)?;
            wide = b.sub(wide, mean)?;
        }
        let (factor, offset) = (library::along_axis(b, factor, x, axis)?, library::along_axis(b, offset, x, axis)?);
        let scaled = b.mul(wide, factor)?;
        let result = b.add(scaled, offset)?;
        b.cast(result, b.dtype(x))
    }
}

fn batch_norm(b: &mut Builder, op: &SourceOp) -> Result<Vec<Value>> {
    let ([x, vectors @ ..], axis) = (op.inputs::<5>()?, channel_axis(op)?);
    let mut norm = Normalization::new(vectors, op)?;
    let mut running = [norm.mean, norm.variance];
    if op.get_or("is_training", true)? {
        let (wide, channels) = (b.cast(x, b.dtype(norm.scale))?, b.axis(x, axis)?);
        let (axes, sizes): (Vec<i64>, Vec<Dim>) = (0..).zip(b.dims(x)?).filter(|(i, _)| *i != channels as i64).unzip();
        norm.mean = b.reduce(Reduction::Mean, wide, &axes, false)?;
        let centre = library::along_axis(b, norm.mean, x, axis)?;
        let squares = b.binary(Binary::SquaredDifference, wide, centre)?;
        norm.variance = b.reduce(Reduction::Mean, squares, &axes, false)?;
        let batch = [norm.mean, without_bias(b, norm.variance, &Dim::product(&sizes))?];
        let weight = op.get_or("exponential_avg_factor", 1.0)?;
        running = [blend(b, running[0], batch[0], weight)?, blend(b, running[1], batch[1], weight)?];
    }
    let (result, unused) = (norm.apply(b, x, axis)?, b.zero(DType::F32));
    Ok(vec![result, running[0], running[1], norm.mean, norm.variance, unused])
}

/// Bessel's correction of a variance over `count` samples.
fn without_bias(b: &mut Builder, variance: Value, count: &Dim) -> Result<Value> {
    let (samples, freedom) = (b.dim_value(count)?, b.dim_value(&(count - 1).maximum(1))?);
    let (samples, freedom) = (b.cast(samples, b.dtype(variance))?, b.cast(freedom, b.dtype(variance))?);
    let correction = b.div(samples, freedom)?;
    b.mul(variance, correction)
}

/// With a weight of 1, `old` may be empty.
fn blend(b: &mut Builder, old: Value, new: Value, weight: f64) -> Result<Value> {
    if weight == 1.0 {
        return Ok(new);
    }
    let (old, new) = (b.mul(old, 1.0 - weight)?, b.mul(new, weight)?);
    b.add(old, new)
}

fn global_batch_norm(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let [x, mean, variance, offset, scale] = op.inputs()?;
    ensure!(b.dtype(x).is_float(), "only floats can be normalized, not {}", b.dtype(x));
    let scale = if op.get("scale_after_normalization")? { scale } else { b.scalar(b.dtype(x), 1.0) };
    Normalization { scale, offset, mean, variance, epsilon: op.get("variance_epsilon")? }.apply(b, x, -1)
}

fn local_response_norm(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let (radius, bias) = (op.get_or("depth_radius", 5)?, op.get_or("bias", 1.0)?);
    let (alpha, beta) = (op.get_or("alpha", 1.0)?, op.get_or("beta", 0.5)?);
    b.emit(CoreOp::Lrn { radius, bias, alpha, beta }, &op.all_inputs()?)
}

/// Applies the ops that TensorFlow's graph optimizer fused after a product or a convolution.
pub(super) fn fused_tail(b: &mut Builder, op: &SourceOp, mut x: Value) -> Result<Value> {
    let mut arguments = op.all_inputs()?.into_iter().skip(2);
    let mut next = || arguments.next().ok_or_else(|| error!("a fused op lacks an operand"));
    for name in op.get_or("fused_ops", Vec::<String>::new())? {
        x = match name.as_str() {
            "BiasAdd" => add_bias(b, op, x, next()?)?,
            "FusedBatchNorm" => {
                Normalization::new([next()?, next()?, next()?, next()?], op)?.apply(b, x, channel_axis(op)?)?
            }
            "Add" => b.add(x, next()?)?,
            "LeakyRelu" => b.emit(CoreOp::LeakyRelu { alpha: op.get_or("leakyrelu_alpha", 0.2)? }, &[x])?,
            "Relu" => b.relu(x)?,
            "Relu6" => b.unary(Unary::Relu6, x)?,
            "Elu" => b.unary(Unary::Elu, x)?,
            "Tanh" => b.tanh(x)?,
            "Sigmoid" => b.logistic(x)?,
            "GeluExact" => b.unary(Unary::Gelu, x)?,
            "GeluApproximate" => b.unary(Unary::GeluTanh, x)?,
            other => bail!("a fused `{other}` is not supported"),
        };
    }
    Ok(x)
}

/// A product in the type of the op's result, which the operands need not have.
fn product(b: &mut Builder, op: &SourceOp, [x, y]: [Value; 2], transposed: [bool; 2]) -> Result<Value> {
    let dtype = op.result_dtype(0)?;
    let operands = [b.cast(x, dtype)?, b.cast(y, dtype)?];
    b.emit(CoreOp::MatMul { transpose_a: transposed[0], transpose_b: transposed[1] }, &operands)
}

fn matmul(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let operands = [op.input(0)?, op.input(1)?];
    for operand in operands {
        ensure!(b.ty(operand).rank().is_none_or(|rank| rank == 2), "this op needs matrices, not {}", b.ty(operand));
    }
    product(b, op, operands, [op.get_or("transpose_a", false)?, op.get_or("transpose_b", false)?])
}

fn batch_matmul(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let (mut operands, adjoint) = (op.inputs()?, [op.get_or("adj_x", false)?, op.get_or("adj_y", false)?]);
    for (operand, _) in operands.iter_mut().zip(adjoint).filter(|(_, adjoint)| *adjoint) {
        *operand = conjugate(b, *operand)?;
    }
    product(b, op, operands, adjoint)
}

fn cross<'a>(x: Expr<'a>, y: Expr<'a>) -> Result<Expr<'a>> {
    ensure!(!x.dim(-1).differs_from(&3.into()), "a cross product needs vectors of 3, not of {}", x.dim(-1));
    let (next, previous) = (x.scope().ints(&dims![1, 2, 0]), x.scope().ints(&dims![2, 0, 1]));
    Ok(x.gather(next, -1) * y.gather(previous, -1) - x.gather(previous, -1) * y.gather(next, -1))
}
