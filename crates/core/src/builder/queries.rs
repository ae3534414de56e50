//! What a lowering may ask about a value. Each failure is an error that a user can act on.

use litesmith_ir::{Constant, DType, Diagnostic, Dim, Result, Tensor, Value, ensure, error};

use super::Builder;
use crate::infer::normalize_axis;

impl Builder {
    /// The type of what is stored.
    pub fn dtype(&self, value: Value) -> DType {
        self.ty(value).dtype()
    }

    pub fn dims(&self, value: Value) -> Result<Vec<Dim>> {
        self.ty(value).dims.clone().ok_or_else(|| self.too_open(value, "an operand of known rank"))
    }

    /// The dimensions of a value that must have rank `N`.
    pub fn dims_array<const N: usize>(&self, value: Value) -> Result<[Dim; N]> {
        self.dims(value)?.try_into().map_err(|_| error!("this op needs an operand of rank {N}, not {}", self.ty(value)))
    }

    pub fn rank(&self, value: Value) -> Result<usize> {
        self.dims(value).map(|dims| dims.len())
    }

    /// An axis of `value`, counted from the front.
    pub fn axis(&self, value: Value, axis: i64) -> Result<usize> {
        normalize_axis(axis, self.rank(value)?)
    }

    pub fn dim(&self, value: Value, axis: i64) -> Result<Dim> {
        Ok(self.dims(value)?.swap_remove(self.axis(value, axis)?))
    }

    /// A dimension that must be known. `what` names it for the user: "channel count".
    pub fn known_dim(&self, value: Value, axis: i64, what: &str) -> Result<usize> {
        self.dim(value, axis)?.size().ok_or_else(|| self.too_open(value, &format!("a known {what}")))
    }

    pub fn known_shape(&self, value: Value) -> Result<Vec<usize>> {
        self.ty(value).shape().ok_or_else(|| self.too_open(value, "an operand of fixed shape"))
    }

    fn too_open(&self, value: Value, needed: &str) -> Diagnostic {
        error!("this op needs {needed}")
            .note(format!("its operand is {}", self.ty(value)))
            .help("fix the shapes of the model's inputs, as in `--input NAME=1x224x224x3`")
    }

    /// The constant that `value` is, unless it is quantized. Nothing is read.
    pub fn plain_constant(&self, value: Value) -> Option<&Constant> {
        self.as_constant(value).filter(|_| !self.ty(value).is_quantized())
    }

    /// The values of an operand that must be constant. `what` names it for the user: "axis".
    pub fn constant_tensor(&self, value: Value, what: &str) -> Result<Tensor> {
        let constant = self.plain_constant(value).ok_or_else(|| {
            error!("this op needs its {what} to be constant, and the model computes it at run time")
                .help("if it comes from an input, fix that with `--set NAME=VALUE`, or its shape with `--input`")
        })?;
        Ok(constant.values()?)
    }

    pub fn constant_ints(&self, value: Value, what: &str) -> Result<Vec<i64>> {
        Ok(self.constant_tensor(value, what)?.to_i64s())
    }

    pub fn constant_int(&self, value: Value, what: &str) -> Result<i64> {
        only(self.constant_ints(value, what)?, what)
    }

    /// The elements of an integer or boolean constant.
    pub fn known_ints(&self, value: Value) -> Option<Vec<i64>> {
        let constant = self.plain_constant(value).filter(|c| c.dtype().is_integer() || c.dtype() == DType::Bool)?;
        Some(constant.values().ok()?.to_i64s())
    }

    /// The value of a real constant that has one element, or is a splat.
    pub fn known_scalar(&self, value: Value) -> Option<f64> {
        let constant = self.plain_constant(value).filter(|constant| !constant.dtype().is_complex())?;
        let tensor = constant.splat_value().or(constant.as_tensor().filter(|tensor| tensor.len() == 1))?;
        tensor.to_f64s().pop()
    }
}

fn only<T: Copy>(values: Vec<T>, what: &str) -> Result<T> {
    ensure!(values.len() == 1, "the {what} must be one number, and there are {}", values.len());
    Ok(values[0])
}
