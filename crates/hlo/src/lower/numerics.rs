//! Products, linear algebra, Fourier transforms, batch normalization, quantization and random numbers.

use litesmith_core::{Builder, Rule, SourceOp};
use litesmith_ir::{Attrs, CoreOp, DType, Distribution, Reduction, Result, Value, bail, ensure};
use litesmith_library::linalg::{self, Triangle};
use litesmith_library::signal::{self, Direction};
use litesmith_library::{self as library, Expr, build, other_axes};

use super::chlo::conjugate;
use super::elementwise::REAL;
use super::operands::{compute, factors, known_dims, result_dims, signed};

pub const RULES: &[Rule] = &[
    Rule::one("dot dot_general", dot),
    Rule::one("einsum unary_einsum", |b, op| {
        library::einsum(b, &op.get::<String>("einsum_config")?, &op.all_inputs()?)
    }),
    Rule::one("cholesky", cholesky).limits(REAL),
    Rule::one("triangular_solve", triangular_solve),
    Rule::one("fft", fft),
    Rule::one("batch_norm_inference", batch_norm_inference),
    Rule::many("batch_norm_training", batch_norm_training),
    Rule::many("batch_norm_grad", batch_norm_gradient),
    Rule::one("uniform_quantize", quantize),
    Rule::one("uniform_dequantize", |b, op| {
        let expressed = b.emit(CoreOp::Dequantize, &op.inputs::<1>()?)?;
        b.cast(expressed, op.result_dtype(0)?)
    }),
    Rule::one("rng", random).limits("floats"),
    Rule::one("partition_id replica_id", |b, _| Ok(b.zero(DType::U32))),
];

fn dot(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let operands = factors(b, op)?;
    let product = if op.name == "dot" {
        let last = b.axis(operands[0], -1)?;
        library::general_product(b, operands, [&[], &[]], [&[last], &[0]])?
    } else {
        let numbers: Attrs = op.get("dot_dimension_numbers")?;
        let axes = |name: &str| numbers.get::<Vec<usize>>(&format!("{name}_dimensions"));
        let batch = [&axes("lhs_batching")?[..], &axes("rhs_batching")?];
        library::general_product(b, operands, batch, [&axes("lhs_contracting")?, &axes("rhs_contracting")?])?
    };
    b.cast(product, op.result_dtype(0)?)
}

fn transposed_if(x: Expr, condition: bool) -> Expr {
    if condition { x.transposed() } else { x }
}

fn cholesky(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let (is_upper, dtype) = (!op.get_or("lower", false)?, op.result_dtype(0)?);
    ensure!(dtype.is_float(), "`cholesky` is supported on real numbers, and not on {dtype}");
    compute(b, &op.inputs::<1>()?, dtype, &|v| {
        Ok(vec![transposed_if(linalg::cholesky(transposed_if(v[0], is_upper))?, is_upper)])
    })
}

fn triangular_solve(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let (is_right, form) = (!op.get::<bool>("left_side")?, op.get::<String>("transpose_a")?);
    // `x a = b` is `transpose(a) transpose(x) = transpose(b)`.
    let is_flipped = (form != "NO_TRANSPOSE") != is_right;
    let triangle = if op.get::<bool>("lower")? != is_flipped { Triangle::Lower } else { Triangle::Upper };
    compute(b, &op.inputs::<2>()?, op.result_dtype(0)?, &|v| {
        let mut matrix = transposed_if(if form == "ADJOINT" { conjugate(v[0]) } else { v[0] }, is_flipped);
        if op.get("unit_diagonal")? {
            matrix = matrix.indices_along(-2).equals(matrix.indices_along(-1)).select(1, matrix);
        }
        let solution = linalg::solve_triangular(matrix, transposed_if(v[1], is_right), triangle)?;
        Ok(vec![transposed_if(solution, is_right)])
    })
}

fn fft(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let (kind, lengths) = (op.get::<String>("fft_type")?, known_dims(&op.get::<Vec<i64>>("fft_length")?));
    compute(b, &op.inputs::<1>()?, op.result_dtype(0)?, &|v| {
        Ok(vec![match kind.as_str() {
            "FFT" => signal::fft(v[0], &lengths, Direction::Forward)?,
            "IFFT" => signal::fft(v[0], &lengths, Direction::Inverse)?,
            "RFFT" => signal::real_fft(v[0], &lengths)?,
            "IRFFT" => signal::inverse_real_fft(v[0], &lengths)?,
            other => bail!("`{other}` is no kind of Fourier transform"),
        }])
    })
}

/// The axes of a batch normalization.
struct Features {
    axis: i64,
    others: Vec<i64>,
    epsilon: f64,
}

impl Features {
    fn of(b: &Builder, op: &SourceOp) -> Result<Features> {
        let axis: usize = op.get("feature_index")?;
        let others = signed(&other_axes(b.rank(op.input(0)?)?, &[axis])?);
        Ok(Features { axis: axis as i64, others, epsilon: op.get("epsilon")? })
    }

    /// A vector, shaped to broadcast against `x`.
    fn spread<'a>(&self, vector: Expr<'a>, x: Expr<'a>) -> Expr<'a> {
        vector.then(&|b, vector| library::along_axis(b, vector, x.value()?, self.axis))
    }

    fn reduce<'a>(&self, kind: Reduction, x: Expr<'a>) -> Expr<'a> {
        x.reduce(kind, &self.others, false)
    }

    fn normalize<'a>(&self, [x, scale, offset, mean, variance]: [Expr<'a>; 5]) -> Expr<'a> {
        let factor = scale * (variance + self.epsilon).rsqrt();
        (x - self.spread(mean, x)) * self.spread(factor, x) + self.spread(offset, x)
    }
}

fn batch_norm_inference(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let features = Features::of(b, op)?;
    compute(b, &op.inputs::<5>()?, op.result_dtype(0)?, &|v| {
        Ok(vec![features.normalize([v[0], v[1], v[2], v[3], v[4]])])
    })
}

fn batch_norm_training(b: &mut Builder, op: &SourceOp) -> Result<Vec<Value>> {
    let features = Features::of(b, op)?;
    build(b, &op.inputs::<3>()?, &|v| {
        let mean = features.reduce(Reduction::Mean, v[0]);
        let variance = features.reduce(Reduction::Mean, (v[0] - features.spread(mean, v[0])).square());
        Ok(vec![features.normalize([v[0], v[1], v[2], mean, variance]), mean, variance])
    })
}

fn batch_norm_gradient(b: &mut Builder, op: &SourceOp) -> Result<Vec<Value>> {
    let features = Features::of(b, op)?;
    build(b, &op.inputs::<5>()?, &|v| {
        let (x, scale, mean, variance, dy) = (v[0], v[1], v[2], v[3], v[4]);
        let factor = features.spread((variance + features.epsilon).rsqrt(), x);
        let normal = (x - features.spread(mean, x)) * factor;
        let mean_of = |y| features.spread(features.reduce(Reduction::Mean, y), x);
        let dx = (dy - mean_of(dy) - normal * mean_of(dy * normal)) * factor * features.spread(scale, x);
        Ok(vec![dx, features.reduce(Reduction::Sum, dy * normal), features.reduce(Reduction::Sum, dy)])
    })
}

fn quantize(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let ([x], ty) = (op.inputs()?, op.result_type(0)?);
    ensure!(ty.is_quantized(), "quantizing to {ty} is not supported");
    let x = if b.ty(x).is_quantized() { x } else { b.cast(x, DType::F32)? };
    Ok(b.emit_as(CoreOp::Quantize, &[x], &[ty.element])?[0])
}

fn random(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let ([first, second, _], dtype) = (op.inputs()?, op.result_dtype(0)?);
    ensure!(dtype.is_float(), "`rng` is supported on floats, and not on {dtype}");
    let (distribution, spread) = match op.get::<String>("rng_distribution")?.as_str() {
        "UNIFORM" => (Distribution::Uniform, b.sub(second, first)?),
        "NORMAL" => (Distribution::Normal, second),
        other => bail!("`{other}` is no distribution"),
    };
    let dims = result_dims(b, op, 2)?;
    let shape = b.dims_vector(&dims)?;
    let samples = b.emit(CoreOp::Random { distribution, seeds: [0, 0] }, &[shape])?;
    compute(b, &[samples, spread, first], dtype, &|v| Ok(vec![v[0].cast_like(v[1]) * v[1] + v[2]]))
}
