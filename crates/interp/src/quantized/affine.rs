//! Between stored integers and the numbers that they stand for.

use litesmith_core::eval;
use litesmith_ir::{Activation, CoreOp, DType, Element, Granularity, Quantization, Result, Tensor, ensure};

/// A type with one scale, and the stored values that a result of it may take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Affine {
    pub storage: DType,
    pub scale: f32,
    pub zero_point: i32,
    pub least: i32,
    pub greatest: i32,
}

impl Affine {
    /// `None` unless the whole tensor has one scale, and its values fit int32.
    pub fn of(element: &Element) -> Option<Affine> {
        let quantization = element.quantization()?;
        let (&[scale], &[zero_point]) = (&quantization.scales[..], &quantization.zero_points[..]) else { return None };
        let (storage, (least, greatest)) = (quantization.storage, quantization.storage.integer_range()?);
        let (least, greatest) = (least.try_into().ok()?, greatest.try_into().ok()?);
        Some(Affine { storage, scale, zero_point: zero_point.try_into().ok()?, least, greatest })
    }

    /// The same type, with results held between two real numbers.
    pub fn between(self, low: f32, high: f32) -> Affine {
        let stored = |x: f32| ((x / self.scale).round() as i32).saturating_add(self.zero_point);
        Affine { least: self.least.max(stored(low)), greatest: self.greatest.min(stored(high)), ..self }
    }

    pub fn activated(self, activation: Activation) -> Affine {
        let clamp = eval::clamp(activation);
        if activation == Activation::None { self } else { self.between(clamp.0, clamp.1) }
    }

    /// The stored value that is `steps` above zero. [`Affine::tensor`] brings it into range.
    pub fn at(self, steps: i32) -> i32 {
        steps.saturating_add(self.zero_point)
    }

    /// Saturates the values, and stores them.
    pub fn tensor(self, shape: &[usize], values: Vec<i32>) -> Tensor {
        let values = values.into_iter().map(|x| x.max(self.least).min(self.greatest));
        match self.storage {
            DType::I8 => Tensor::new(shape, values.map(|x| x as i8).collect()),
            DType::I16 => Tensor::new(shape, values.map(|x| x as i16).collect()),
            storage => Tensor::new(shape, values.collect()).cast(storage),
        }
    }
}

/// A tensor with one scale.
#[derive(Clone, Copy)]
pub struct Quantized<'a> {
    pub tensor: &'a Tensor,
    pub ty: Affine,
}

impl<'a> Quantized<'a> {
    pub fn of(tensor: &'a Tensor, element: &Element) -> Option<Quantized<'a>> {
        Affine::of(element).filter(|ty| ty.storage == tensor.dtype()).map(|ty| Quantized { tensor, ty })
    }

    /// How far above zero each value is, in units of the scale.
    pub fn steps(self) -> Vec<i32> {
        let mut values = stored(self.tensor);
        values.iter_mut().for_each(|x| *x = x.saturating_sub(self.ty.zero_point));
        values
    }
}

pub fn stored(x: &Tensor) -> Vec<i32> {
    match x.dtype() {
        DType::I8 | DType::I4 => x.as_slice::<i8>().iter().map(|&x| x.into()).collect(),
        DType::I16 => x.as_slice::<i16>().iter().map(|&x| x.into()).collect(),
        _ => x.to_i64s().into_iter().map(|x| x as i32).collect(),
    }
}

/// How many neighbouring elements share a scale. The scales then repeat, if there are more elements.
pub fn run_length(quantization: &Quantization, shape: &[usize]) -> Result<usize> {
    let (count, total) = (quantization.scales.len(), shape.iter().product::<usize>());
    let run = match quantization.granularity {
        _ if count == 1 => Some(total),
        Granularity::Axis(axis) if shape.get(axis) == Some(&count) => Some(shape[axis + 1..].iter().product()),
        Granularity::Blocks(size) if count.checked_mul(size) == Some(total) => {
            Some(size).filter(|&size| shape.last().is_some_and(|last| last.is_multiple_of(size)))
        }
        _ => None,
    };
    let fits = run.is_some() && quantization.zero_points.len() == count && quantization.storage.is_integer();
    ensure!(fits, "{count} scales for {} do not fit the shape {shape:?}", quantization.storage);
    Ok(run.unwrap_or(1).max(1))
}

fn parameters(quantization: &Quantization) -> impl Iterator<Item = (f32, i64)> {
    quantization.scales.iter().copied().zip(quantization.zero_points.iter().copied()).cycle()
}

/// [`Quantized::steps`], for any granularity.
pub fn steps(x: &Tensor, quantization: &Quantization) -> Result<Vec<i32>> {
    let (run, mut values) = (run_length(quantization, x.shape())?, stored(x));
    ensure!(x.dtype().is_integer(), "quantized values must be integers, not {}", x.dtype());
    for (run, (_, zero_point)) in
        values.chunks_mut(run).zip(parameters(quantization)).filter(|(_, (_, zero))| *zero != 0)
    {
        run.iter_mut().for_each(|x| *x = x.saturating_sub(zero_point as i32));
    }
    Ok(values)
}

/// The float32 numbers that stored integers stand for.
pub fn dequantize(x: &Tensor, quantization: &Quantization) -> Result<Tensor> {
    let run = run_length(quantization, x.shape())?;
    ensure!(x.dtype().is_integer(), "quantized values must be integers, not {}", x.dtype());
    let mut result = Vec::with_capacity(x.len());
    for (run, (scale, zero_point)) in x.to_i64s().chunks(run).zip(parameters(quantization)) {
        result.extend(run.iter().map(|&x| (f64::from(scale) * x.saturating_sub(zero_point) as f64) as f32));
    }
    Ok(Tensor::new(x.shape(), result))
}

/// The stored integers that are nearest to `x`, with halves rounded away from zero.
pub fn quantize(x: &Tensor, quantization: &Quantization) -> Result<Tensor> {
    let run = run_length(quantization, x.shape())?;
    ensure!(x.dtype().is_numeric(), "{} cannot be quantized", x.dtype());
    let (least, greatest) = quantization.storage.integer_range().unwrap_or_default();
    let mut result = Vec::with_capacity(x.len());
    for (run, (scale, zero_point)) in x.cast(DType::F32).as_slice::<f32>().chunks(run).zip(parameters(quantization)) {
        let nearest = |x: &f32| i128::from((x / scale).round() as i64) + i128::from(zero_point);
        result.extend(run.iter().map(|x| nearest(x).clamp(least, greatest) as i64));
    }
    Ok(Tensor::from_i64s(quantization.storage, x.shape(), &result))
}

/// Looks up rows of an embedding table, and dequantizes those alone.
pub fn dequantize_rows(table: &Tensor, quantization: &Quantization, indices: &Tensor) -> Result<Tensor> {
    let gather =
        |x: &Tensor| eval::evaluate(&CoreOp::Gather { axis: 0, batch_dims: 0 }, &[x, indices]).map(|mut x| x.remove(0));
    let (rows, run) = (gather(table)?, run_length(quantization, table.shape())?);
    if rows.is_empty() {
        return Ok(rows.cast(DType::F32));
    }
    if quantization.scales.len() == 1 {
        return dequantize(&rows, quantization);
    }
    let (runs, count) = (table.len() / table.shape()[0] / run, quantization.scales.len());
    let picks: Vec<usize> =
        indices.to_i64s().iter().flat_map(|&row| (0..runs).map(move |i| (row as usize * runs + i) % count)).collect();
    let (scales, zero_points) = picks.iter().map(|&i| (quantization.scales[i], quantization.zero_points[i])).unzip();
    let picked = Quantization { storage: table.dtype(), granularity: Granularity::Axis(0), scales, zero_points };
    Ok(dequantize(&rows.reshaped([picks.len(), run]), &picked)?.reshaped(rows.shape()))
}
