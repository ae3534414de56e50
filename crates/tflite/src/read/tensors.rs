//! The types and the contents of a file's tensors.

use bytes::Bytes;
use litesmith_ir::{Attrs, Constant, DType, Dim, Element, Granularity, Quantization, Result, Tensor, Type};
use litesmith_tensor::element_count;

use super::Source;
use crate::carried;
use crate::file::{self, Blocks, Checked, Damage, Subgraph};

/// No kernel takes more axes than a mask has bits.
const MAX_RANK: usize = 64;

/// What a tensor that no operator computes holds.
pub(super) enum Contents {
    Dense(Constant),
    /// The attributes of a sparse constant.
    Sparse(Attrs),
}

/// A tensor, with what is needed to make sense of it.
#[derive(Clone, Copy)]
pub(super) struct TensorReader<'a> {
    pub source: &'a Source,
    pub subgraph: &'a Subgraph,
    pub tensor: &'a file::Tensor,
}

impl TensorReader<'_> {
    pub fn damage(&self, what: &str) -> Damage {
        Damage(format!("the tensor `{}` {what}", self.tensor.name))
    }

    pub fn dtype(&self) -> Checked<DType> {
        let element = self.tensor.element;
        element.dtype().ok_or_else(|| self.damage(&format!("holds {}, which litesmith lacks", element.name())))
    }

    /// The shape that the tensor has until its model is resized.
    pub fn shape(&self) -> Checked<Vec<usize>> {
        let shape: Option<Vec<usize>> = self.tensor.shape.iter().map(|&size| usize::try_from(size).ok()).collect();
        let is_sound = |shape: &Vec<usize>| shape.len() <= MAX_RANK && element_count(shape).is_some();
        shape.filter(is_sound).ok_or_else(|| self.damage("has a shape that no tensor can have"))
    }

    /// The type as it is declared. Only an input of an old file is a scalar without saying so.
    pub fn ty(&self, element: Element, is_input: bool) -> Checked<Type> {
        let tensor = self.tensor;
        let sizes = tensor.shape_signature.as_ref().unwrap_or(&tensor.shape);
        if sizes.len() > MAX_RANK {
            return Err(self.damage("has too many axes"));
        }
        let is_ranked = !sizes.is_empty() || tensor.has_rank || (is_input && !self.source.states_ranks);
        Ok(Type { element, dims: is_ranked.then(|| sizes.iter().map(|&size| Dim::from_signed(size.into())).collect()) })
    }

    /// The type of the elements, were they stored as `storage`.
    pub fn element(&self, storage: DType) -> Result<Element> {
        let file::Quantization { scales, zero_points, dimension, blocks, .. } = &self.tensor.quantization;
        if let Some(blocks) = blocks.filter(|_| storage.is_integer()) {
            return self.blockwise(storage, blocks);
        }
        if !storage.is_integer() || scales.is_empty() || *scales == [0.0] {
            return Ok(storage.into());
        }
        let zero_points = match zero_points[..] {
            [] => vec![0; scales.len()],
            [only] => vec![only; scales.len()],
            _ => zero_points.clone(),
        };
        // Old files give a bias the axis of its filter.
        let axis = if self.tensor.shape.len() == 1 { 0 } else { *dimension };
        let fills_axis = self.tensor.shape.get(axis).is_some_and(|&size| size as usize == scales.len());
        let granularity = if scales.len() == 1 { Granularity::Tensor } else { Granularity::Axis(axis) };
        if zero_points.len() != scales.len() || (scales.len() > 1 && !fills_axis) {
            return Err(self.damage("has scales and zero points that don't fit its shape").into());
        }
        self.quantized(Quantization { storage, granularity, scales: scales.clone(), zero_points })
    }

    fn blockwise(&self, storage: DType, blocks: Blocks) -> Result<Element> {
        let shape = self.shape()?;
        let divides = shape.last().is_some_and(|&length| blocks.size > 0 && length % blocks.size == 0);
        let count = element_count(&shape).filter(|_| divides).map(|count| count / blocks.size);
        let parameter = |index: usize, fits: fn(DType) -> bool| -> Result<Tensor> {
            match (TensorReader { tensor: &self.subgraph.tensors[index], ..*self }).contents()? {
                Some(Contents::Dense(values)) if Some(values.len()) == count && fits(values.dtype()) => {
                    Ok(values.values()?)
                }
                _ => Err(self.damage("lacks a float16 scale and an integer zero point for each block").into()),
            }
        };
        let scales: Vec<f32> = parameter(blocks.scales, |dtype| dtype == DType::F16)?.cast(DType::F32).into_vec();
        let zero_points = match blocks.zero_points {
            Some(index) => parameter(index, DType::is_integer)?.to_i64s(),
            None => vec![0; scales.len()],
        };
        self.quantized(Quantization { storage, granularity: Granularity::Blocks(blocks.size), scales, zero_points })
    }

    fn quantized(&self, quantization: Quantization) -> Result<Element> {
        let scales_fit = quantization.scales.iter().all(|scale| scale.is_finite());
        if !scales_fit || quantization.zero_points.iter().any(|&point| i32::try_from(point).is_err()) {
            return Err(self.damage("has a scale or a zero point that is out of range").into());
        }
        Ok(quantization.into())
    }

    /// `None` if the file has no values for the tensor.
    pub fn contents(&self) -> Checked<Option<Contents>> {
        let (dtype, shape) = (self.dtype()?, self.shape()?);
        let bytes = self.source.buffer(self.tensor.buffer).unwrap_or_default();
        if shape.contains(&0) && (dtype.is_numeric() || dtype == DType::String) {
            return Ok(Some(Contents::Dense(Tensor::zeros(dtype, shape).into())));
        }
        if bytes.is_empty() && self.tensor.sparsity.is_none() {
            return Ok(None);
        }
        let contents = match &self.tensor.sparsity {
            Some(sparsity) => {
                let count = bytes.len() / dtype.size().max(1);
                sparsity.positions(&shape, count)?;
                let stored = Constant::stored(dtype, vec![count], bytes, None).filter(|_| dtype.bits() >= 8);
                stored.map(|stored| Contents::Sparse(carried::sparse_to_attrs(sparsity, stored)))
            }
            None => dense(dtype, shape, bytes).map(Contents::Dense),
        };
        contents.map(Some).ok_or_else(|| self.damage("has values that don't fill its shape"))
    }
}

fn dense(dtype: DType, shape: Vec<usize>, bytes: Bytes) -> Option<Constant> {
    let count = element_count(&shape)?;
    if dtype == DType::String {
        return Some(Tensor::from_strings(shape, strings(&bytes, count)?).into());
    }
    // The runtime lets a buffer be longer than its tensor.
    let size = count.checked_mul(dtype.bits())?.div_ceil(8);
    let bytes = (size <= bytes.len()).then(|| bytes.slice(..size))?;
    if dtype.bits() < 8 { Constant::packed(dtype, shape, bytes) } else { Constant::stored(dtype, shape, bytes, None) }
}

/// The number of strings, where each starts and the last ends, and then their bytes.
fn strings(bytes: &[u8], count: usize) -> Option<Vec<Vec<u8>>> {
    let words = bytes.as_chunks().0.get(..count.checked_add(2)?)?;
    let words: Vec<usize> = words.iter().map(|word| u32::from_le_bytes(*word) as usize).collect();
    let offsets = (words[0] == count).then_some(&words[1..])?;
    offsets.windows(2).map(|ends| Some(bytes.get(ends[0]..ends[1])?.to_vec())).collect()
}
