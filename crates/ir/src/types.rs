use std::fmt;
use std::sync::Arc;

use litesmith_tensor::{Constant, DType, element_count};

use crate::Dim;

/// How stored integers stand for real numbers: `real = scale * (stored - zero_point)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Quantization {
    pub storage: DType,
    pub granularity: Granularity,
    /// One for the tensor, for each index along the axis, or for each block in row-major order.
    pub scales: Vec<f32>,
    /// As many as there are scales.
    pub zero_points: Vec<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Granularity {
    Tensor,
    Axis(usize),
    /// Runs of this many elements along the last axis.
    Blocks(usize),
}

impl Quantization {
    pub fn per_tensor(storage: DType, scale: f32, zero_point: i64) -> Quantization {
        Quantization { storage, granularity: Granularity::Tensor, scales: vec![scale], zero_points: vec![zero_point] }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Element {
    Data(DType),
    Quantized(Arc<Quantization>),
    /// An element type of another dialect, as MLIR text.
    Other(Arc<str>),
    /// The whole type is no tensor, and this is its MLIR text.
    NoTensor(Arc<str>),
    /// An element type of which MLIR text says more than we use, as `index` is an int64: its meaning, and its text.
    /// None is left after [`Module::forget_spellings`](crate::Module::forget_spellings).
    Spelled(Arc<(Element, String)>),
}

impl Element {
    /// The type of what is stored.
    pub fn dtype(&self) -> DType {
        match self {
            Element::Data(dtype) => *dtype,
            Element::Quantized(quantization) => quantization.storage,
            Element::Other(_) | Element::NoTensor(_) => DType::Variant,
            Element::Spelled(spelled) => spelled.0.dtype(),
        }
    }

    /// The type of what is meant: float32 where it is quantized.
    pub fn expressed(&self) -> DType {
        if self.quantization().is_some() { DType::F32 } else { self.dtype() }
    }

    pub fn quantization(&self) -> Option<&Quantization> {
        if let Element::Quantized(quantization) = self.plain() { Some(quantization) } else { None }
    }
}

impl From<DType> for Element {
    fn from(dtype: DType) -> Element {
        Element::Data(dtype)
    }
}

impl From<Quantization> for Element {
    fn from(quantization: Quantization) -> Element {
        Element::Quantized(Arc::new(quantization))
    }
}

/// The type of a value. `dims` is `None` where even the rank is unknown.
#[derive(Clone, Debug, PartialEq)]
pub struct Type {
    pub element: Element,
    pub dims: Option<Vec<Dim>>,
}

impl Type {
    pub fn new(element: impl Into<Element>, dims: impl Into<Vec<Dim>>) -> Type {
        Type { element: element.into(), dims: Some(dims.into()) }
    }

    pub fn fixed(element: impl Into<Element>, shape: &[usize]) -> Type {
        Type::new(element, shape.iter().map(|&size| Dim::from(size)).collect::<Vec<_>>())
    }

    pub fn scalar(element: impl Into<Element>) -> Type {
        Type::new(element, [])
    }

    pub fn unranked(element: impl Into<Element>) -> Type {
        Type { element: element.into(), dims: None }
    }

    pub fn of(constant: &Constant) -> Type {
        Type::fixed(constant.dtype(), constant.shape())
    }

    /// The type of what is stored.
    pub fn dtype(&self) -> DType {
        self.element.dtype()
    }

    pub fn is_quantized(&self) -> bool {
        self.element.quantization().is_some()
    }

    pub fn rank(&self) -> Option<usize> {
        self.dims.as_ref().map(Vec::len)
    }

    /// The dimensions, if all are known.
    pub fn shape(&self) -> Option<Vec<usize>> {
        self.dims.as_ref()?.iter().map(Dim::size).collect()
    }

    pub fn element_count(&self) -> Option<usize> {
        element_count(&self.shape()?)
    }

    pub fn with_element(&self, element: impl Into<Element>) -> Type {
        Type { element: element.into(), dims: self.dims.clone() }
    }

    pub fn with_dims(&self, dims: impl Into<Vec<Dim>>) -> Type {
        Type::new(self.element.clone(), dims)
    }

    /// This type, with each open dimension unrelated to any other.
    pub fn with_fresh_dims(&self) -> Type {
        let refresh = |dim: &Dim| if dim.is_known() { dim.clone() } else { Dim::fresh() };
        Type { element: self.element.clone(), dims: self.dims.as_ref().map(|dims| dims.iter().map(refresh).collect()) }
    }

    /// Whether a tensor of this shape can have this type.
    pub fn admits(&self, shape: &[usize]) -> bool {
        self.dims.as_ref().is_none_or(|dims| {
            dims.len() == shape.len() && dims.iter().zip(shape).all(|(dim, &size)| dim.size().is_none_or(|n| n == size))
        })
    }
}

impl fmt::Display for Type {
    /// As users see it: `float32[?, 224, 224, 3]`.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.element {
            Element::Data(dtype) => write!(f, "{dtype}")?,
            Element::Quantized(quantization) => write!(f, "quantized {}", quantization.storage)?,
            Element::Other(text) => f.write_str(text)?,
            Element::Spelled(spelled) => f.write_str(&spelled.1)?,
            Element::NoTensor(text) => return f.write_str(text),
        }
        match &self.dims {
            Some(dims) => write!(f, "[{}]", dims.iter().map(Dim::to_string).collect::<Vec<_>>().join(", ")),
            None => f.write_str("[any rank]"),
        }
    }
}
