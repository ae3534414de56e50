//! Losses, and the gradients of activations, normalizations and slices.

use litesmith_core::{Builder, Rule, SourceOp};
use litesmith_ir::{Dim, Reduction, Result, Value};
use litesmith_library::gradient::{self, BatchNorm};
use litesmith_library::windows::add_at;
use litesmith_library::{Expr, build};

use super::formula::{formula, real};
use super::joining::mirror_pad;
use super::slicing::write_slice;
use super::windows::{inward, outward};

/// SELU's slope above zero, and the magnitude of its lower limit.
const SELU: [f64; 2] = [1.050_700_987_355_480_5, 1.758_099_340_847_376_8];

pub(super) const RULES: &[Rule] = &[
    formula!("SoftmaxCrossEntropyWithLogits", |_, [logits, labels]| gradient::cross_entropy(logits, labels)?),
    formula!("SparseSoftmaxCrossEntropyWithLogits", |_, [logits, labels]| {
        gradient::sparse_cross_entropy(logits, labels)
    }),
    formula!("L2Loss", |_, [x]| x.square().flatten().sum(0) * 0.5),
    formula!("ReluGrad", |_, [dy, x]| x.greater(0).select(dy, 0)),
    formula!("Relu6Grad", |_, [dy, x]| (x.greater(0) & x.less(6)).select(dy, 0)),
    formula!("LeakyReluGrad", |op, [dy, x]| x.greater(0).select(dy, dy * op.get_or::<f64>("alpha", 0.2)?)),
    formula!("EluGrad", |_, [dy, y]| y.less(0).select(dy * (y + 1), dy)),
    formula!("SeluGrad", |_, [dy, y]| dy * y.less(0).select(y + SELU[1], SELU[0])),
    formula!("SoftplusGrad", |_, [dy, x]| dy * x.logistic()),
    formula!("SoftsignGrad", |_, [dy, x]| dy / (x.abs() + 1).square()),
    formula!("SigmoidGrad", |_, [y, dy]| real(dy)? * y * (1.0 - y)),
    formula!("TanhGrad", |_, [y, dy]| real(dy)? * (1.0 - y.square())),
    formula!("SqrtGrad", |_, [y, dy]| real(dy)? * 0.5 / y),
    formula!("RsqrtGrad", |_, [y, dy]| real(dy)? * y * -0.5 * y.square()),
    formula!("ReciprocalGrad InvGrad", |_, [y, dy]| -real(dy)? * y.square()),
    formula!("BiasAddGrad", |op, [dy]| gradient::per_channel(inward(op, dy)?, Reduction::Sum)?),
    formula!(
        "FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3",
        |op, [dy, x, scale, mean, variance, ..]| {
            let (epsilon, is_training) = (op.get_or("epsilon", 1e-4)?, op.get_or("is_training", true)?);
            let norm = BatchNorm { scale, mean, variance, epsilon, is_training };
            let [dx, scale, offset] = norm.gradients(inward(op, x)?, inward(op, dy)?)?;
            [outward(op, dx)?, scale, offset]
        }
    ),
    formula!("LRNGrad", |op, [dy, x, y]| {
        let constants = [op.get_or("bias", 1.0)?, op.get_or("alpha", 1.0)?, op.get_or("beta", 0.5)?];
        gradient::local_response_gradient([x, y, dy], op.get_or("depth_radius", 5.0)?, constants)
    }),
    formula!("FakeQuantWithMinMaxArgsGradient", |op, [dy, x]| {
        fake_quant(op, [dy, x, x.number(op.get_or("min", -6.0)?), x.number(op.get_or("max", 6.0)?)])?
    }),
    formula!("FakeQuantWithMinMaxVarsGradient", |op, [dy, x, min, max]| {
        let [dx, below, above] = fake_quant(op, [dy, x, min, max])?;
        [dx, below.flatten().sum(0), above.flatten().sum(0)]
    }),
    formula!("FakeQuantWithMinMaxVarsPerChannelGradient", |op, [dy, x, min, max]| {
        let [dx, below, above] = fake_quant(op, [dy, x, min, max])?;
        [dx, gradient::per_channel(below, Reduction::Sum)?, gradient::per_channel(above, Reduction::Sum)?]
    }),
    Rule::one("StridedSliceGrad", strided_slice),
    Rule::one("MirrorPadGrad", mirror_padding),
];

/// The parts of `dy` where `x` lies inside the range, below it and above it. The range is moved to hold an exact zero.
fn fake_quant<'a>(op: &SourceOp, [dy, x, min, max]: [Expr<'a>; 4]) -> Result<[Expr<'a>; 3]> {
    let (lowest, highest) =
        (f64::from(op.get_or("narrow_range", false)?), op.get_or::<f64>("num_bits", 8.0)?.exp2() - 1.0);
    let step = (max - min) / (highest - lowest);
    let zero = (lowest - min / step).clamp(lowest, highest).round_away();
    let is_set = min.differs(0) | max.differs(0);
    let (is_below, is_above) = (is_set & x.less((lowest - zero) * step), is_set & x.greater((highest - zero) * step));
    Ok([!(is_below | is_above), is_below, is_above].map(|is_there| is_there.select(dy, 0)))
}

fn strided_slice(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let [shape, _, _, _, dy] = op.inputs()?;
    let zeros = build(b, &[shape, dy], &|given| Ok(vec![given[1].number(0.0).broadcast_to(&given[0].to_sizes()?)]))?;
    write_slice(b, op, zeros[0], dy)
}

/// Pads the numbers of the cells, to see where each share of the gradient belongs.
fn mirror_padding(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let results = build(b, &op.inputs::<2>()?, &|given: &[Expr]| {
        let (dy, paddings) = (given[0], given[1]);
        let dims = (dy.scope().ints(&dy.dims()?) - paddings.to_int().sum(1)).to_sizes()?;
        let cells = dy.scope().iota(Dim::product(&dims)).reshape(&dims);
        Ok(vec![add_at(dy, cells.then(&|b, cells| mirror_pad(b, op, cells, paddings.value()?)), &dims)])
    });
    Ok(results?[0])
}
