//! What a model looks like from outside.

use std::fmt;

use litesmith_ir::{Dim, Module, Result, Type, Value};
use serde::Serialize;

/// One way to call a model. Inputs and outputs are in their order by position.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SignatureInfo {
    pub key: String,
    pub inputs: Vec<TensorInfo>,
    pub outputs: Vec<TensorInfo>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TensorInfo {
    pub name: String,
    /// NumPy's name for the type of what is stored.
    pub dtype: &'static str,
    /// `None` for a rank, or a size, that is known only at run time.
    pub shape: Option<Vec<Option<usize>>>,
    /// The scale and zero point of a tensor that is quantized as a whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quantization: Option<(f32, i64)>,
}

impl TensorInfo {
    pub(crate) fn new(name: &str, ty: &Type) -> TensorInfo {
        let whole = ty.element.quantization().filter(|quantization| quantization.scales.len() == 1);
        TensorInfo {
            name: name.to_owned(),
            dtype: ty.dtype().name(),
            shape: ty.dims.as_ref().map(|dims| dims.iter().map(Dim::size).collect()),
            quantization: whole.map(|quantization| (quantization.scales[0], quantization.zero_points[0])),
        }
    }
}

impl fmt::Display for TensorInfo {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let size = |size: &Option<usize>| size.map_or("?".to_owned(), |size| size.to_string());
        let shape = self.shape.as_ref().map(|shape| shape.iter().map(size).collect::<Vec<_>>().join(", "));
        write!(f, "{}: {}[{}]", self.name.escape_debug(), self.dtype, shape.as_deref().unwrap_or("any rank"))?;
        self.quantization.map_or(Ok(()), |(scale, zero_point)| write!(f, ", scale {scale}, zero point {zero_point}"))
    }
}

pub(crate) fn signatures(module: &Module) -> Result<Vec<SignatureInfo>> {
    let tensors = |names: &[String], values: &[Value]| {
        names.iter().zip(values).map(|(name, &value)| TensorInfo::new(name, module.ty(value))).collect()
    };
    let mut infos = Vec::new();
    for signature in &module.signatures {
        let body = module.entry(signature)?;
        infos.push(SignatureInfo {
            key: signature.key.clone(),
            inputs: tensors(&signature.inputs, module.arguments(body)),
            outputs: tensors(&signature.outputs, module.yielded(body)),
        });
    }
    Ok(infos)
}
