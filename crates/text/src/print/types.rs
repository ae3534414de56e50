//! Types.

use litesmith_ir::{DType, Dim, Element, Granularity, Quantization, Type};

use super::joined;
use crate::numbers::shortest_float;
use crate::type_names::dtype_name;

pub fn type_text(ty: &Type) -> String {
    if let Element::NoTensor(text) = &ty.element {
        return text.to_string();
    }
    let size = |dim: &Dim| dim.size().map_or("?x".to_owned(), |size| format!("{size}x"));
    let dims = ty.dims.as_ref().map_or("*x".to_owned(), |dims| dims.iter().map(size).collect());
    format!("tensor<{dims}{}>", element_text(&ty.element, ty.dims.as_deref()))
}

pub fn types_text<'a>(types: impl IntoIterator<Item = &'a Type>) -> String {
    joined(types.into_iter().map(type_text))
}

/// What follows an arrow.
pub fn result_types_text(types: &[Type]) -> String {
    let text = types_text(types);
    if types.len() == 1 && !text.starts_with('(') { text } else { format!("({text})") }
}

pub fn function_type_text<'a>(inputs: impl IntoIterator<Item = &'a Type>, results: &[Type]) -> String {
    format!("({}) -> {}", types_text(inputs), result_types_text(results))
}

/// The element of a tensor of these dimensions.
pub fn element_text(element: &Element, dims: Option<&[Dim]>) -> String {
    match element {
        Element::Data(dtype) => dtype_name(*dtype).to_owned(),
        Element::Quantized(quantization) => quantized_text(quantization, dims),
        Element::Other(text) | Element::NoTensor(text) => text.to_string(),
        Element::Spelled(spelled) => spelled.1.clone(),
    }
}

pub fn scale_text(bits: u64, dtype: DType, zero_point: i64) -> String {
    let scale = shortest_float(bits, dtype);
    if zero_point == 0 { scale } else { format!("{scale}:{zero_point}") }
}

fn quantized_text(quantization: &Quantization, dims: Option<&[Dim]>) -> String {
    let Quantization { storage, granularity, scales, zero_points } = quantization;
    let entry = |(&scale, &zero_point): (&f32, &i64)| match scale.is_finite() {
        true => scale_text(scale.to_bits().into(), DType::F32, zero_point),
        false => scale_text(f64::from(scale).to_bits(), DType::F64, zero_point),
    };
    let entries: Vec<String> = scales.iter().zip(zero_points).map(entry).collect();
    let parameters = match *granularity {
        Granularity::Tensor => format!(", {}", joined(entries)),
        Granularity::Axis(axis) => format!(":{axis}, {{{}}}", joined(entries)),
        Granularity::Blocks(size) => blocks_text(size, dims.unwrap_or_default(), entries),
    };
    format!("!quant.uniform<{}{}:f32{parameters}>", if storage.is_signed_integer() { 'i' } else { 'u' }, storage.bits())
}

/// MLIR gives a block size for each axis, and nests the scales as deep as the tensor's rank.
fn blocks_text(size: usize, dims: &[Dim], mut entries: Vec<String>) -> String {
    let last = dims.len().saturating_sub(1);
    let sizes = joined((0..=last).map(|axis| format!("{axis}:{}", if axis == last { size } else { 1 })));
    for (axis, dim) in dims.iter().enumerate().skip(1).rev() {
        let run = dim.size().unwrap_or(entries.len()).div_ceil(if axis == last { size.max(1) } else { 1 });
        entries = entries.chunks(run.max(1)).map(|run| format!("{{{}}}", joined(run))).collect();
    }
    format!(":{{{sizes}}}, {{{}}}", joined(entries))
}
