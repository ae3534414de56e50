//! Seeded inputs that suit a model.

use litesmith_ir::{CoreOp, DType, Dim, Module, Result, Tensor, Type, Use, Value, bail, error};
use litesmith_tensor::{Complex64, Number, element_count};
use rustc_hash::FxHashSet;

const MAX_ELEMENTS: usize = 1 << 28;

/// What an input may hold.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Domain {
    /// Normally distributed floats, or any booleans.
    Any,
    /// Floats that are spread around the middle of an interval.
    Within(f64, f64),
    /// Integers from 0 up to this, exclusive.
    Below(i64),
    /// Ones, then some zeros, along the last axis.
    Mask,
    Among(Tensor),
}

/// Finds out from the graph what an input is for.
pub(super) fn domain(module: &Module, input: Value, name: &str) -> Domain {
    let ty = module.ty(input);
    let (mut pending, mut seen) = (vec![input], FxHashSet::default());
    let mut bound: Option<i64> = None;
    while let Some(value) = pending.pop() {
        for used in module.uses(value) {
            let (Some(op), operands) = (module.core_op(used.op), module.operands(used.op)) else { continue };
            let size = match (op, used.index) {
                (CoreOp::Gather { axis, .. }, 1) => {
                    module.ty(operands[0]).dims.as_ref().and_then(|dims| dims.get(*axis))
                }
                (CoreOp::OneHot { .. }, 0) => module.contents(operands[1]).and_then(<[Dim]>::first),
                (CoreOp::TableFind { name }, 0) => {
                    match module.table(name).ok().and_then(|table| table.keys.values().ok()) {
                        Some(keys) if keys.dtype() == ty.dtype() && !keys.is_empty() => return Domain::Among(keys),
                        _ => None,
                    }
                }
                _ => None,
            };
            bound = bound.into_iter().chain(size.and_then(Dim::known)).min();
            if keeps_values(op, used.index) {
                pending.extend(module.results(used.op).iter().filter(|&&result| seen.insert(result)));
            }
        }
    }
    match (bound, ty.dtype().integer_range()) {
        (Some(bound), range) => {
            Domain::Below(range.map_or(bound, |(_, most)| most.saturating_add(1).min(bound.into()) as i64).max(1))
        }
        _ if name.to_lowercase().contains("mask") => Domain::Mask,
        _ if ty.is_quantized() => Domain::Any,
        (None, Some((_, most))) if ty.dtype().bits() <= 8 => Domain::Below(most as i64 + 1),
        // Other integers tend to be sizes, axes or counts, and small ones are the likeliest to be valid.
        (None, Some(_)) => Domain::Among(Tensor::from_i64s(ty.dtype(), [2], &[1, 2])),
        (None, None) => Domain::Any,
    }
}

/// The numbers that an input can stand for, if it is quantized or its first use quantizes it.
pub(super) fn quantized_range(module: &Module, input: Value) -> Option<Domain> {
    let next = |&value: &Value| {
        let passes = |used: &&Use| {
            module.core_op(used.op).is_some_and(|op| *op == CoreOp::Quantize || keeps_values(op, used.index))
        };
        module.uses(value).iter().find(passes).map(|used| module.result(used.op))
    };
    let quantization =
        std::iter::successors(Some(input), next).find_map(|value| module.ty(value).element.quantization())?;
    let (least, greatest) =
        quantization.storage.integer_range().filter(|_| module.ty(input).element.expressed().is_float())?;
    let (scale, zero_point) = (f64::from(*quantization.scales.first()?), *quantization.zero_points.first()? as f64);
    Some(Domain::Within((least as f64 - zero_point) * scale, (greatest as f64 - zero_point) * scale))
}

/// Whether this operand's values reach the results, as an index is passed on or wrapped around.
fn keeps_values(op: &CoreOp, operand: usize) -> bool {
    use CoreOp::*;
    match op {
        Cast { .. }
        | Reshape
        | ExpandDims
        | Squeeze { .. }
        | Transpose
        | Slice
        | StridedSlice { .. }
        | Split { .. }
        | Unpack { .. }
        | Tile
        | BroadcastTo
        | Reverse
        | Gather { .. }
        | Pad => operand == 0,
        Concat { .. } | Pack { .. } => true,
        Select => operand > 0,
        _ => false,
    }
}

/// Sizes for the open dimensions, the likeliest first: one for a leading batch axis, and one for every other.
pub(super) fn sizes_to_try<'a>(types: impl Iterator<Item = &'a Type>) -> Vec<(usize, usize)> {
    let mut sizes = vec![(1, 8), (3, 13), (1, 32), (2, 64), (1, 224), (2, 256), (1, 1), (2, 2), (3, 3)];
    let open_axes = |ty: &Type| ty.dims.iter().flatten().skip(1).filter(|dim| !dim.is_known()).count();
    // One open axis beside the batch may be the length of a sound.
    if types.map(open_axes).max() == Some(1) {
        sizes.extend([(1, 16_000), (2, 24_000)]);
    }
    sizes
}

/// An input of this type, with `sizes` in its open dimensions. One that is quantized comes as floats.
pub(super) fn sample(ty: &Type, domain: &Domain, sizes: (usize, usize), rng: &mut fastrand::Rng) -> Result<Tensor> {
    let dims = ty.dims.as_ref().ok_or_else(|| error!("an input of unknown rank cannot be made up"))?;
    let size = |(axis, dim): (usize, &Dim)| dim.size().unwrap_or(if axis == 0 { sizes.0 } else { sizes.1 });
    let shape: Vec<usize> = dims.iter().enumerate().map(size).collect();
    let count = element_count(&shape).filter(|&count| count <= MAX_ELEMENTS);
    let count = count.ok_or_else(|| error!("an input of shape {shape:?} is too large to make up"))?;
    let (dtype, row) = (ty.element.expressed(), shape.last().copied().unwrap_or(1));
    let normal =
        |rng: &mut fastrand::Rng| (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos();
    let mut number = |index: usize| match domain {
        Domain::Within(low, high) => Number::Float(low + (high - low) * (rng.f64() + rng.f64()) / 2.0),
        Domain::Below(bound) => Number::Int(rng.i64(0..*bound).into()),
        Domain::Mask => Number::Int((index % row < row - (index / row % 3).min(row / 2)).into()),
        _ if dtype == DType::Bool => Number::Int(rng.bool().into()),
        _ => Number::Complex(Complex64::new(normal(rng), normal(rng))),
    };
    Ok(match domain {
        Domain::Among(choices) => {
            choices.gathered(&shape, &(0..count).map(|_| rng.usize(..choices.len())).collect::<Vec<_>>(), 1)
        }
        _ if dtype.is_numeric() => Tensor::from_numbers(dtype, shape, &mut (0..count).map(&mut number)),
        _ if dtype == DType::String => {
            Tensor::from_strings(shape, (0..count).map(|_| vec![rng.u8(b'a'..=b'e')]).collect())
        }
        _ => bail!("an input of type {dtype} cannot be made up"),
    })
}
