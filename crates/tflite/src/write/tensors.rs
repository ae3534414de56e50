//! The tensors of one subgraph: their types, their names and their buffers.

use litesmith_ir::{Constant, DType, Dim, Granularity, Quantization, Result, Tensor, Type, ensure, error};
use litesmith_tensor::f16;
use rustc_hash::FxHashMap;

use super::buffers::Buffers;
use super::select::tensor_type;
use crate::file::{self, Blocks};

#[derive(Default)]
pub(super) struct Tensors {
    pub list: Vec<file::Tensor>,
    /// How often each name was asked for.
    names: FxHashMap<String, usize>,
}

impl Tensors {
    /// Adds a tensor, with `contents` if it is a constant, and returns its index.
    pub fn add(&mut self, name: &str, ty: &Type, contents: Option<&Constant>, buffers: &mut Buffers) -> Result<usize> {
        let dims = ty.dims.as_deref().unwrap_or_default();
        let size = |dim: &Dim| dim.known().map_or(Ok(-1), i32::try_from);
        let signature: Result<Vec<i32>, _> = dims.iter().map(size).collect();
        let signature = signature.map_err(|_| error!("{ty} has a dimension past LiteRT's limit of {}", i32::MAX))?;
        let name = self.unique(name);
        let tensor = file::Tensor {
            element: tensor_type(ty.dtype())?,
            shape: signature.iter().map(|&size| if size < 0 { 1 } else { size }).collect(),
            shape_signature: signature.contains(&-1).then_some(signature),
            has_rank: ty.dims.is_some(),
            buffer: contents.map_or(Ok(0), |contents| buffers.add(contents))?,
            quantization: match ty.element.quantization() {
                Some(quantization) => self.quantization(&name, ty, quantization, buffers)?,
                None => file::Quantization::default(),
            },
            name,
            ..file::Tensor::default()
        };
        self.list.push(tensor);
        Ok(self.list.len() - 1)
    }

    /// Tools that edit a model tell its tensors apart by name.
    fn unique(&mut self, name: &str) -> String {
        let mut candidate = name.to_owned();
        while let Some(count) = self.names.get_mut(&candidate) {
            *count += 1;
            candidate = format!("{candidate}#{count}");
        }
        self.names.insert(candidate.clone(), 1);
        candidate
    }

    fn quantization(
        &mut self,
        name: &str,
        ty: &Type,
        quantization: &Quantization,
        buffers: &mut Buffers,
    ) -> Result<file::Quantization> {
        let Quantization { scales, zero_points, granularity, .. } = quantization;
        let along = |dimension| file::Quantization {
            scales: scales.clone(),
            zero_points: zero_points.clone(),
            dimension,
            ..Default::default()
        };
        Ok(match *granularity {
            Granularity::Tensor => along(0),
            Granularity::Axis(dimension) => along(dimension),
            Granularity::Blocks(size) => {
                let mut shape = ty.shape().unwrap_or_default();
                let whole = shape.last_mut().filter(|last| size > 0 && **last % size == 0).map(|last| *last /= size);
                let fits = whole.is_some() && shape.iter().product::<usize>() == scales.len();
                ensure!(fits && zero_points.len() == scales.len(), "{ty} does not divide into its blocks of {size}");
                let mut parameter = |suffix: &str, values: Tensor| {
                    let values = Constant::from(values);
                    self.add(&format!("{name}_{suffix}"), &Type::of(&values), Some(&values), buffers)
                };
                let has_zero_points = zero_points.iter().any(|&point| point != 0);
                let zero_points = has_zero_points.then(|| Tensor::from_i64s(DType::I32, shape.clone(), zero_points));
                let zero_points = zero_points.map(|points| parameter("zero_points", points)).transpose()?;
                // Kernels read the scales as float16.
                let scales = parameter(
                    "scales",
                    Tensor::new(shape, scales.iter().map(|&scale| f16::from_f32(scale)).collect()),
                )?;
                file::Quantization { blocks: Some(Blocks { scales, zero_points, size }), ..Default::default() }
            }
        })
    }
}
