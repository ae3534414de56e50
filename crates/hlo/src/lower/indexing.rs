//! Slices whose places are data: gathers, dynamic slices and their updates.

use litesmith_core::{Builder, Rule, SourceOp};
use litesmith_ir::{Attrs, CoreOp, DType, Dim, Result, Value, ensure};
use litesmith_library::{GatherLayout, build, gather_slices};

use super::operands::{known_dims, sizes_in};

pub const RULES: &[Rule] = &[
    Rule::one("gather", |b, op| gather(b, op, &known_dims(&op.get::<Vec<i64>>("slice_sizes")?))),
    Rule::one("dynamic_gather", |b, op| sizes_in(b, op.input(2)?).and_then(|sizes| gather(b, op, &sizes))),
    Rule::one("torch_index_select", index_select),
    Rule::one("dynamic_slice", dynamic_slice),
    Rule::one("dynamic_update_slice", dynamic_update_slice),
];

fn ensure_fits(sizes: &[Dim], dims: &[Dim]) -> Result<()> {
    let fits = |(size, dim): (&Dim, &Dim)| [size.clone(), dim - size].iter().filter_map(Dim::known).all(|n| n >= 0);
    ensure!(
        sizes.len() == dims.len() && sizes.iter().zip(dims).all(fits),
        "a slice of {sizes:?} does not fit into {dims:?}"
    );
    Ok(())
}

fn gather(b: &mut Builder, op: &SourceOp, sizes: &[Dim]) -> Result<Value> {
    let (operands, numbers) = ([op.input(0)?, op.input(1)?], op.get::<Attrs>("dimension_numbers")?);
    ensure_fits(sizes, &b.dims(operands[0])?)?;
    let layout = GatherLayout {
        offset_dims: numbers.get("offset_dims")?,
        collapsed_slice_dims: numbers.get("collapsed_slice_dims")?,
        operand_batching_dims: numbers.get_or("operand_batching_dims", Vec::new())?,
        start_indices_batching_dims: numbers.get_or("start_indices_batching_dims", Vec::new())?,
        start_index_map: numbers.get("start_index_map")?,
        index_vector_dim: numbers.get("index_vector_dim")?,
    };
    Ok(build(b, &operands, &|v| Ok(vec![gather_slices(v[0], v[1], sizes, &layout)?]))?[0])
}

fn index_select(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let [x, indices] = op.inputs()?;
    let (axis, batch_dims) = (b.axis(x, op.get("dim")?)?, op.get("batch_dims")?);
    b.emit(CoreOp::Gather { axis, batch_dims }, &[x, indices])
}

/// The int32 vector of `starts`, each moved so that a slice of `sizes` lies inside `x`.
fn clamped_starts(b: &mut Builder, x: Value, starts: &[Value], sizes: &[Dim]) -> Result<Value> {
    let dims = b.dims(x)?;
    ensure_fits(sizes, &dims)?;
    ensure!(starts.len() == dims.len(), "there are {} start indices for {} axes", starts.len(), dims.len());
    let clamped = build(b, starts, &|starts| {
        let clamped = starts.iter().zip(dims.iter().zip(sizes)).map(|(&start, (dim, size))| {
            // A narrow index could not hold the bound, and a wide one must be clamped before it is narrowed.
            let start = if start.dtype().bits() < 32 { start.to_int() } else { start };
            if dim == size { start.scope().int(0) } else { start.clamp(0, &(dim - size)).to_int() }
        });
        Ok(clamped.collect())
    })?;
    b.pack(&clamped, 0)
}

fn dynamic_slice(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let (x, sizes) = (op.input(0)?, known_dims(&op.get::<Vec<i64>>("slice_sizes")?));
    if b.dims(x)? == sizes {
        return Ok(x);
    }
    let operands = [x, clamped_starts(b, x, &op.all_inputs()?[1..], &sizes)?, b.dims_vector(&sizes)?];
    b.emit(CoreOp::Slice, &operands)
}

fn dynamic_update_slice(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let (x, update) = (op.input(0)?, op.input(1)?);
    let (sizes, starts) = (b.dims(update)?, op.all_inputs()?.split_off(2));
    if b.dims(x)? == sizes {
        return Ok(update);
    }
    // The core op clamps by itself.
    let is_int32 = starts.iter().all(|&start| b.dtype(start) == DType::I32);
    let starts = if is_int32 { b.pack(&starts, 0)? } else { clamped_starts(b, x, &starts, &sizes)? };
    b.emit(CoreOp::DynamicUpdateSlice, &[x, update, starts])
}
