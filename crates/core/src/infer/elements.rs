//! How many operands each op takes, and the element types of its results.

use std::ops::RangeInclusive;
use std::sync::Arc;

use litesmith_ir::{Binary, CoreOp, DType, Dim, Element, Granularity, Quantization, Result, Unary, bail, ensure};

use super::{MAX_LIST, Operands, normalize_axis};

fn operand_counts(op: &CoreOp) -> RangeInclusive<usize> {
    use CoreOp::*;
    match op {
        Const { .. } | ReadVariable { .. } => 0..=0,
        Unary { .. }
        | LeakyRelu { .. }
        | Cast { .. }
        | Bitcast { .. }
        | Softmax { .. }
        | LogSoftmax
        | L2Normalize
        | Lrn { .. }
        | Pool { .. }
        | Shape
        | Squeeze { .. }
        | Unpack { .. }
        | SpaceToDepth { .. }
        | DepthToSpace { .. }
        | Where
        | Unique { .. }
        | Random { .. }
        | Quantize
        | Dequantize
        | AssignVariable { .. }
        | If => 1..=1,
        Binary { .. }
        | Reduce { .. }
        | ArgReduce { .. }
        | Cumsum { .. }
        | TopK
        | MatMul { .. }
        | Resize { .. }
        | Reshape
        | ExpandDims
        | Transpose
        | BroadcastTo
        | MirrorPad { .. }
        | Tile
        | Reverse
        | ReverseSequence { .. }
        | Gather { .. }
        | GatherNd
        | Rfft2d
        | Multinomial { .. }
        | TableFind { .. } => 2..=2,
        Conv { .. } | DepthwiseConv { .. } | Dense { .. } | Split { .. } | Pad => 2..=3,
        Select
        | Slice
        | SpaceToBatch
        | BatchToSpace
        | ScatterNd
        | DynamicUpdateSlice
        | Range
        | SegmentReduce { .. }
        | DetectionPostProcess { .. }
        | FakeQuant { .. } => 3..=3,
        TransposeConv { .. } => 3..=4,
        StridedSlice { .. } | OneHot { .. } => 4..=4,
        NonMaxSuppression => 5..=6,
        Concat { .. } | Pack { .. } => 1..=usize::MAX,
        While | Yield | Composite { .. } | Opaque { .. } => 0..=usize::MAX,
    }
}

pub(super) fn elements(cx: &Operands, op: &CoreOp) -> Result<Vec<Element>> {
    use CoreOp::*;
    let count = cx.values.len();
    ensure!(operand_counts(op).contains(&count), "`core.{}` does not take {count} operands", op.name());
    let of = |index: usize| cx.ty(index).element.clone();
    let dtypes = |dtypes: &[DType]| Ok(dtypes.iter().map(|&dtype| dtype.into()).collect());
    let only = match op {
        Const { value } => value.dtype().into(),
        Unary { kind } => unary(*kind, of(0))?,
        Binary { kind, .. } => binary(*kind, same(cx, 0..2)?)?,
        Select => {
            ensure!(of(0).dtype() == DType::Bool, "the condition must be boolean");
            same(cx, 1..3)?
        }
        Cast { to } | Bitcast { to } => {
            ensure!(of(0).dtype().is_numeric() && to.is_numeric(), "{} cannot be cast to {to}", of(0).dtype());
            (*to).into()
        }
        Reduce { .. } | SegmentReduce { .. } => {
            ensure!(of(0).dtype().is_numeric(), "a tensor of {} cannot be reduced", of(0).dtype());
            of(0)
        }
        ArgReduce { index, .. } | Multinomial { index, .. } => (*index).into(),
        Conv { .. }
        | DepthwiseConv { .. }
        | TransposeConv { .. }
        | Dense { .. }
        | MatMul { .. }
        | DynamicUpdateSlice => same(cx, 0..2)?,
        Concat { .. } | Pack { .. } | Range => same(cx, 0..count)?,
        Pad => same(cx, (0..count).step_by(2))?,
        OneHot { .. } => same(cx, 2..4)?,
        ScatterNd => of(1),
        Transpose => transposed(cx, of(0)),
        Shape => DType::I32.into(),
        Where => DType::I64.into(),
        Rfft2d => if of(0).dtype() == DType::F64 { DType::C128 } else { DType::C64 }.into(),
        Random { .. } | Dequantize => DType::F32.into(),
        ReadVariable { name } => cx.module.variable(name)?.ty.element.clone(),
        TableFind { name } => cx.module.table(name)?.values.dtype().into(),
        Split { count } | Unpack { count, .. } => {
            ensure!(*count <= MAX_LIST, "{count} parts are too many");
            return Ok(vec![of(0); *count]);
        }
        TopK => return Ok(vec![of(0), DType::I32.into()]),
        Unique { index } => return Ok(vec![of(0), (*index).into()]),
        NonMaxSuppression if count == 6 => return dtypes(&[DType::I32, DType::F32, DType::I32]),
        NonMaxSuppression => return dtypes(&[DType::I32; 2]),
        DetectionPostProcess { .. } => return dtypes(&[DType::F32; 4]),
        AssignVariable { name } => return cx.module.variable(name).map(|_| Vec::new()),
        If | While | Yield | Composite { .. } | Opaque { .. } => bail!("`core.{}` has declared types", op.name()),
        _ => of(0),
    };
    Ok(vec![only])
}

/// The element type of the first of some operands that must all mean the same type.
fn same(cx: &Operands, mut indices: impl Iterator<Item = usize>) -> Result<Element> {
    let first = cx.ty(indices.next().unwrap_or(0)).element.clone();
    for other in indices.map(|index| &cx.ty(index).element) {
        let agree = other.expressed() == first.expressed() || other.dtype() == first.dtype();
        ensure!(agree, "the operands' types differ: {} and {}", first.dtype(), other.dtype());
    }
    Ok(first)
}

fn unary(kind: Unary, element: Element) -> Result<Element> {
    let dtype = element.dtype();
    ensure!(
        dtype.is_numeric() && (kind != Unary::Not || dtype == DType::Bool),
        "`{}` does not take {dtype}",
        kind.name()
    );
    Ok(if matches!(kind, Unary::Real | Unary::Imag | Unary::ComplexAbs) { dtype.real().into() } else { element })
}

fn binary(kind: Binary, element: Element) -> Result<Element> {
    let dtype = element.dtype();
    let takes_strings = matches!(kind, Binary::Equal | Binary::NotEqual);
    ensure!(dtype.is_numeric() || (takes_strings && dtype == DType::String), "`{}` does not take {dtype}", kind.name());
    Ok(match kind {
        _ if kind.is_comparison() => DType::Bool.into(),
        Binary::Complex => if dtype == DType::F64 { DType::C128 } else { DType::C64 }.into(),
        _ => element,
    })
}

/// The quantized axis moves with the others.
fn transposed(cx: &Operands, element: Element) -> Element {
    let moved = || {
        let quantization = element.quantization()?;
        let Granularity::Axis(axis) = quantization.granularity else { return None };
        let permutation = cx.module.contents(cx.values[1])?;
        let is_axis = |entry: &Dim| entry.known().is_some_and(|i| normalize_axis(i, permutation.len()) == Ok(axis));
        let granularity = Granularity::Axis(permutation.iter().position(is_axis)?);
        Some(Element::Quantized(Arc::new(Quantization { granularity, ..quantization.clone() })))
    };
    moved().unwrap_or(element)
}
