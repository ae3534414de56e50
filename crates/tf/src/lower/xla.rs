//! XLA's ops as they stand in TensorFlow graphs, such as those of older JAX exports.

use litesmith_core::{Builder, Rule, SourceOp};
use litesmith_ir::{Attr, CoreOp, DType, Result, Value, bail, ensure, error};
use litesmith_library::{self as library, ConvolutionLayout, Expr, GatherLayout, Margins, Sliding};
use prost::Message;

use super::formula::formula;
use super::operands::{as_index, constant_sizes, sizes_in};

pub(super) const RULES: &[Rule] = &[
    Rule::one("XlaDot XlaDotV2", product),
    Rule::one("XlaConv XlaConvV2", convolution).limits("strides, padding and dilations are constant; no batch groups"),
    formula!("XlaGather", |op, [x, starts, sizes]| gather(op, x, starts, sizes)?)
        .limits("the sizes follow from shapes"),
    Rule::one("XlaPad", pad).limits("the amounts are constant"),
    Rule::one("XlaDynamicSlice", dynamic_slice),
    Rule::one("XlaDynamicUpdateSlice", dynamic_update_slice),
];

#[derive(Message)]
struct DotNumbers {
    #[prost(uint64, repeated, tag = "1")]
    left_summed: Vec<u64>,
    #[prost(uint64, repeated, tag = "2")]
    right_summed: Vec<u64>,
    #[prost(uint64, repeated, tag = "3")]
    left_batch: Vec<u64>,
    #[prost(uint64, repeated, tag = "4")]
    right_batch: Vec<u64>,
}

#[derive(Message)]
struct ConvolutionNumbers {
    #[prost(uint64, tag = "3")]
    filter_input: u64,
    #[prost(uint64, tag = "4")]
    filter_output: u64,
    #[prost(uint64, repeated, tag = "6")]
    filter_spatial: Vec<u64>,
    #[prost(uint64, tag = "7")]
    input_batch: u64,
    #[prost(uint64, tag = "8")]
    input_channels: u64,
    #[prost(uint64, tag = "9")]
    output_batch: u64,
    #[prost(uint64, tag = "10")]
    output_channels: u64,
    #[prost(uint64, repeated, tag = "11")]
    input_spatial: Vec<u64>,
    #[prost(uint64, repeated, tag = "12")]
    output_spatial: Vec<u64>,
}

#[derive(Message)]
struct GatherNumbers {
    #[prost(uint64, repeated, tag = "1")]
    offsets: Vec<u64>,
    #[prost(uint64, repeated, tag = "2")]
    collapsed: Vec<u64>,
    #[prost(uint64, repeated, tag = "3")]
    indexed: Vec<u64>,
    #[prost(uint64, tag = "4")]
    index_vector: u64,
    #[prost(uint64, repeated, tag = "5")]
    operand_batch: Vec<u64>,
    #[prost(uint64, repeated, tag = "6")]
    indices_batch: Vec<u64>,
}

fn dimension_numbers<T: Message + Default>(op: &SourceOp) -> Result<T> {
    let Some(Attr::String(bytes)) = op.find("dimension_numbers") else { bail!("this op lacks `dimension_numbers`") };
    T::decode(bytes.as_slice()).map_err(|_| error!("the attribute `dimension_numbers` is damaged"))
}

fn axes(numbers: &[u64]) -> Vec<usize> {
    numbers.iter().map(|&axis| axis as usize).collect()
}

/// The first two operands, in the type of the result.
fn factors(b: &mut Builder, op: &SourceOp) -> Result<[Value; 2]> {
    let dtype = op.result_dtype(0)?;
    Ok([b.cast(op.input(0)?, dtype)?, b.cast(op.input(1)?, dtype)?])
}

fn product(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let (numbers, operands) = (dimension_numbers::<DotNumbers>(op)?, factors(b, op)?);
    let batch = [&axes(&numbers.left_batch)[..], &axes(&numbers.right_batch)];
    library::general_product(b, operands, batch, [&axes(&numbers.left_summed), &axes(&numbers.right_summed)])
}

fn convolution(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    ensure!(op.get_or("batch_group_count", 1i64)? == 1, "a convolution with batch groups is not supported");
    let ([_, _, strides, padding, input_dilations, dilations, _], operands) = (op.inputs()?, factors(b, op)?);
    let numbers: ConvolutionNumbers = dimension_numbers(op)?;
    let order = |first, spatial: &[u64], last| axes(&[&[first], spatial, &[last]].concat());
    let layout = ConvolutionLayout {
        input: order(numbers.input_batch, &numbers.input_spatial, numbers.input_channels),
        filter: order(numbers.filter_output, &numbers.filter_spatial, numbers.filter_input),
        output: order(numbers.output_batch, &numbers.output_spatial, numbers.output_channels),
    };
    let sliding = Sliding {
        strides: constant_sizes(b, strides, "strides")?,
        dilations: constant_sizes(b, dilations, "dilations")?,
        margins: Margins::Explicit(b.constant_ints(padding, "padding")?.as_chunks().0.to_vec()),
    };
    library::general_convolution(b, operands, &layout, &constant_sizes(b, input_dilations, "dilations")?, &sliding)
}

fn gather<'a>(op: &SourceOp, x: Expr<'a>, starts: Expr<'a>, sizes: Expr<'a>) -> Result<Expr<'a>> {
    let numbers: GatherNumbers = dimension_numbers(op)?;
    let layout = GatherLayout {
        offset_dims: axes(&numbers.offsets),
        collapsed_slice_dims: axes(&numbers.collapsed),
        operand_batching_dims: axes(&numbers.operand_batch),
        start_indices_batching_dims: axes(&numbers.indices_batch),
        start_index_map: axes(&numbers.indexed),
        index_vector_dim: numbers.index_vector as usize,
    };
    let sizes = sizes.query(|b, sizes| sizes_in(b, sizes).ok_or_else(|| error!("the slices' sizes depend on data")))?;
    library::gather_slices(x, starts, &sizes, &layout)
}

fn pad(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let [mut x, value, before, after, between] = op.inputs()?;
    for (axis, gap) in constant_sizes(b, between, "padding between elements")?.into_iter().enumerate() {
        x = library::spread(b, x, axis, gap, Some(value))?;
    }
    let (before, after) = (b.constant_ints(before, "padding")?, b.constant_ints(after, "padding")?);
    let margins: Vec<[i64; 2]> = before.into_iter().zip(after).map(Into::into).collect();
    library::pad_or_crop(b, x, &margins, Some(value))
}

/// The start is clamped so that the slice fits.
fn dynamic_slice(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let [x, start, sizes] = op.inputs()?;
    let (shape, sizes) = (b.shape_of(x)?, b.cast(sizes, DType::I32)?);
    let last = b.sub(shape, sizes)?;
    let last = b.cast(last, b.dtype(start))?;
    let start = b.clamp(start, 0, last)?;
    let start = b.cast(start, DType::I32)?;
    b.emit(CoreOp::Slice, &[x, start, sizes])
}

fn dynamic_update_slice(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let [x, update, start] = op.inputs()?;
    let start = as_index(b, start)?;
    b.emit(CoreOp::DynamicUpdateSlice, &[x, update, start])
}
