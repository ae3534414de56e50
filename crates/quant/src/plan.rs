//! The precision of each op, and why it is not the one that was asked for.

use std::collections::BTreeMap;

use litesmith_ir::{DType, Module, OpId};
use serde::Deserialize;

use crate::kinds::{Layer, table};

/// Constants with fewer elements stay as they are where only weights are quantized.
pub(crate) const MIN_WEIGHTS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    Float,
    /// Constants are stored as float16.
    Fp16,
    /// Weights are int8, and activations are quantized as the model runs.
    Dynamic,
    /// As `Dynamic`, with int4 weights in blocks.
    Int4,
    /// Weights and calibrated activations are int8.
    Int8,
    /// Weights are int8, and calibrated activations int16.
    Int16x8,
}

impl Precision {
    pub fn name(self) -> &'static str {
        match self {
            Precision::Float => "float",
            Precision::Fp16 => "fp16",
            Precision::Dynamic => "dynamic",
            Precision::Int4 => "int4",
            Precision::Int8 => "int8",
            Precision::Int16x8 => "int16x8",
        }
    }

    /// The type of calibrated activations.
    pub fn activations(self) -> Option<DType> {
        match self {
            Precision::Int8 => Some(DType::I8),
            Precision::Int16x8 => Some(DType::I16),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reason {
    /// It has the precision that was asked for.
    Asked,
    Recipe,
    NoKernel,
    NoRange,
    /// Its weights were trained for steps that LiteRT's kernels do not have.
    OffGrid,
    /// Quantizing it alone takes this much off the cosine.
    Harm(f64),
    /// No op near it would gain from integers.
    Alone,
    /// It scales channels, so that a dense layer can be quantized.
    Smoothing,
    /// Another precision takes hardly any more room.
    Table,
}

#[derive(Clone, Default)]
pub(crate) struct Plan(BTreeMap<OpId, (Precision, Reason)>);

impl Plan {
    pub fn set(&mut self, op: OpId, precision: Precision, reason: Reason) {
        self.0.insert(op, (precision, reason));
    }

    pub fn precision(&self, op: OpId) -> Precision {
        self.0.get(&op).map_or(Precision::Float, |entry| entry.0)
    }

    pub fn reason(&self, op: OpId) -> Option<Reason> {
        self.0.get(&op).map(|entry| entry.1)
    }

    pub fn activations(&self, op: OpId) -> Option<DType> {
        self.precision(op).activations()
    }
}

/// The number of weights that an op has, if they are worth quantizing by themselves.
pub(crate) fn weight_count(module: &Module, op: OpId) -> Option<usize> {
    let count = Layer::of(module, op).map(|layer| layer.weights.len()).or_else(|| Some(table(module, op)?.len()));
    count.filter(|&count| count >= MIN_WEIGHTS)
}
