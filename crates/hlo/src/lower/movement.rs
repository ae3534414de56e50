//! Constants, and the ops that move elements by shapes alone.

use litesmith_core::{Builder, Rule, SourceOp, constant_from_value};
use litesmith_ir::{CoreOp, DType, Dim, Result, Value, ensure};

use super::operands::{self, amounts_in, checked_steps, known_dims, per_axis, result_dims, signed, steps};

pub const RULES: &[Rule] = &[
    Rule::one("constant", constant_from_value),
    Rule::one("reshape dynamic_reshape", reshape),
    Rule::one("transpose", |b, op| {
        let (x, permutation) = (op.input(0)?, op.get::<Vec<usize>>("permutation")?);
        b.transpose(x, &permutation)
    }),
    Rule::one("reverse", |b, op| b.reverse(op.input(0)?, &signed(&op.get::<Vec<usize>>("dimensions")?))),
    Rule::one("concatenate", |b, op| b.concat(&op.all_inputs()?, op.get("dimension")?)),
    Rule::one("slice", slice),
    Rule::one("real_dynamic_slice", slice_by_operands),
    Rule::one("pad", pad),
    Rule::one("dynamic_pad", pad_by_operands).limits("the interior padding is constant"),
    Rule::one("get_dimension_size", |b, op| {
        let size = b.dim(op.input(0)?, op.get("dimension")?)?;
        b.dim_value(&size)
    }),
];

fn reshape(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let (x, dims) = (op.input(0)?, result_dims(b, op, 1)?);
    // In a body, one scalar stands for a whole tensor.
    let is_of_scalar = op.module.ty(op.module.operands(op.id)[0]).rank() == Some(0);
    if is_of_scalar && dims.is_empty() { Ok(x) } else { b.reshape(x, &dims) }
}

const STRIDED_SLICE: CoreOp = CoreOp::StridedSlice { begin_mask: 0, end_mask: 0, shrink_mask: 0 };

fn slice(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let x = op.input(0)?;
    let dims = b.dims(x)?;
    let (starts, limits) =
        (per_axis(op, "start_indices", dims.len(), 0)?, per_axis(op, "limit_indices", dims.len(), 0)?);
    for ((&start, &limit), dim) in starts.iter().zip(&limits).zip(&dims) {
        let is_inside = (0..=limit).contains(&start) && dim.known().is_none_or(|size| limit <= size);
        ensure!(is_inside, "the range {start}:{limit} does not lie inside a size of {dim}");
    }
    let strides = steps(op, "strides", dims.len())?;
    if strides.iter().all(|&stride| stride == 1) {
        let sizes: Vec<Dim> = limits.iter().zip(&starts).map(|(limit, start)| (limit - start).into()).collect();
        return b.slice(x, &known_dims(&starts), &sizes);
    }
    let operands = [x, b.ints(&starts), b.ints(&limits), b.usizes(&strides)];
    b.emit(STRIDED_SLICE, &operands)
}

fn slice_by_operands(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let mut operands: [Value; 4] = op.inputs()?;
    for bound in &mut operands[1..] {
        *bound = b.cast(*bound, DType::I32)?;
    }
    let result = b.emit(STRIDED_SLICE, &operands)?;
    let stated = op.result_type(0)?.dims.filter(|stated| b.ty(result).rank() == Some(stated.len()));
    let better = |(stated, inferred): (Dim, Dim)| if stated.is_known() { stated } else { inferred };
    let dims: Vec<Dim> = stated.into_iter().flatten().zip(b.dims(result)?).map(better).collect();
    Ok(b.assume_dims(result, &dims))
}

fn pad(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let rank = b.rank(op.input(0)?)?;
    let (low, high) = (per_axis(op, "edge_padding_low", rank, 0)?, per_axis(op, "edge_padding_high", rank, 0)?);
    padded(b, op, [known_dims(&low), known_dims(&high)], &per_axis(op, "interior_padding", rank, 0)?)
}

fn pad_by_operands(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let [_, _, low, high, interior] = op.inputs()?;
    let (edges, interior) =
        ([amounts_in(b, low)?, amounts_in(b, high)?], b.constant_ints(interior, "interior padding")?);
    padded(b, op, edges, &interior)
}

fn padded(b: &mut Builder, op: &SourceOp, [low, high]: [Vec<Dim>; 2], interior: &[i64]) -> Result<Value> {
    let distances: Vec<i64> = interior.iter().map(|gap| gap.saturating_add(1)).collect();
    let gaps: Vec<usize> = checked_steps(&distances)?.into_iter().map(|distance| distance - 1).collect();
    let margins: Vec<[Dim; 2]> = low.into_iter().zip(high).map(Into::into).collect();
    operands::pad(b, op.input(0)?, op.input(1)?, &gaps, &margins)
}
