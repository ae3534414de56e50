//! Rewrites a copy of the float module as a plan says. Each op and each value keeps its id and its meaning.

use std::sync::atomic::{AtomicBool, Ordering};

use litesmith_core::{Builder, cancel, remove_dead_ops};
use litesmith_interp::quantized::quantize;
use litesmith_ir::{
    BlockId, Constant, CoreOp, DType, Diagnostic, Element, Module, OpId, Quantization, Result, Tensor, Value, error,
};
use litesmith_tflite::PlainLstm;
use rustc_hash::FxHashMap;

use crate::Precision;
use crate::kinds::{Kind, Layer, float_constant, is_float, kind, table, visible_ops};
use crate::plan::{MIN_WEIGHTS, Plan, weight_count};
use crate::quantizer::Quantizer;
use crate::recurrent;
use crate::scales::Scales;
use crate::weights::{Quantized, floats, in_blocks};

const FLOAT: Element = Element::Data(DType::F32);

/// The types are those of the inputs and outputs that were float32.
pub(crate) fn apply(quantizer: &Quantizer, plan: &Plan, [input_type, output_type]: [DType; 2]) -> Result<Module> {
    let float = &quantizer.module;
    let (b, scales) = (Builder::new(float.clone()), Scales::new(quantizer, plan)?);
    let mut applier = Applier { quantizer, float, b, scales, converted: FxHashMap::default() };
    let bodies: Vec<BlockId> = float.functions().iter().map(|function| function.body).collect();
    for &input in bodies.iter().flat_map(|&body| float.arguments(body)).filter(|&&input| is_float(float, input)) {
        let element = applier.boundary_element(input, input_type)?;
        applier.retype(input, element);
    }
    for op in visible_ops(float) {
        cancel::check()?;
        applier.b.insert_before(op);
        let is_end = float.next(op).is_none() && float.block_of(op).is_some_and(|block| bodies.contains(&block));
        let done = match plan.precision(op) {
            _ if is_end => applier.outputs(op, output_type),
            Precision::Int8 => applier.in_integers(op, DType::I8),
            Precision::Int16x8 => applier.in_integers(op, DType::I16),
            precision => applier.in_floats(op, precision),
        };
        done.map_err(|error| error.at(float.location(op)))?;
    }
    let (mut module, _) = applier.b.finish();
    remove_dead_ops(&mut module);
    Ok(module)
}

struct Applier<'a> {
    quantizer: &'a Quantizer<'a>,
    float: &'a Module,
    b: Builder,
    scales: Scales,
    /// The other forms in which each block has a value.
    converted: FxHashMap<(Value, BlockId), Vec<Value>>,
}

impl Applier<'_> {
    fn retype(&mut self, value: Value, element: Element) {
        let ty = self.b.ty(value).with_element(element);
        self.b.set_type(value, ty);
    }

    fn scale(&self, value: Value, storage: DType) -> Result<Quantization> {
        self.scales.of(value, storage).ok_or_else(|| {
            error!("the range of `{}` is not known", self.quantizer.names.value(value))
                .help("give samples that reach it, with `--calibration`")
        })
    }

    fn boundary_element(&self, value: Value, io_type: DType) -> Result<Element> {
        Ok(match io_type {
            DType::F32 => FLOAT,
            DType::U8 => {
                let signed = self.scale(value, DType::I8)?;
                Quantization::per_tensor(DType::U8, signed.scales[0], signed.zero_points[0] + 128).into()
            }
            _ => self.scale(value, io_type)?.into(),
        })
    }

    /// The value as `wanted`, in front of `user`.
    fn convert(&mut self, mut value: Value, wanted: &Element, user: OpId) -> Result<Value> {
        if let Some((CoreOp::Dequantize, &[stored])) = self.b.definition(value)
            && *wanted != FLOAT
            && self.b.ty(stored).element.quantization().is_some_and(|q| q.scales.len() == 1)
        {
            value = stored;
        }
        let key = (value, self.b.block_of(user).expect("the user is in place"));
        let mut known = std::iter::once(&value).chain(self.converted.get(&key).into_iter().flatten());
        if let Some(&found) = known.find(|&&form| self.b.ty(form).element == *wanted) {
            return Ok(found);
        }
        let converted = match (float_constant(&self.b, value).cloned(), wanted.quantization()) {
            (Some(constant), Some(q)) => self.b.constant_as(quantize(&constant.values()?, q)?.into(), wanted.clone()),
            (_, Some(_)) => self.conversion(CoreOp::Quantize, value, wanted.clone()),
            (_, None) => self.conversion(CoreOp::Dequantize, value, FLOAT),
        };
        self.converted.entry(key).or_default().push(converted);
        Ok(converted)
    }

    fn conversion(&mut self, op: CoreOp, value: Value, to: Element) -> Value {
        let ty = self.b.ty(value).with_element(to);
        let op = self.b.insert(op, &[value], vec![ty], &[]);
        self.b.result(op)
    }

    /// Gives each operand that was float the element type that `wanted` names for it.
    fn convert_operands(&mut self, op: OpId, wanted: &dyn Fn(&Self, Value) -> Result<Element>) -> Result<()> {
        let float = self.float;
        for (index, &operand) in float.operands(op).iter().enumerate().filter(|(_, v)| is_float(float, **v)) {
            let converted = self.convert(operand, &wanted(self, operand)?, op)?;
            self.b.set_operand(op, index, converted);
        }
        Ok(())
    }

    fn outputs(&mut self, end: OpId, io_type: DType) -> Result<()> {
        self.convert_operands(end, &|this, value| this.boundary_element(value, io_type))
    }

    /// A constant in the place of `original`, under its name.
    fn stored(&mut self, original: Value, values: Constant, element: Element) -> Value {
        let value = self.b.constant_as(values, element);
        self.float.name(original).into_iter().for_each(|name| self.b.set_name(value, name.clone()));
        value
    }

    fn in_integers(&mut self, op: OpId, storage: DType) -> Result<()> {
        let float = self.float;
        let result = float.result(op);
        match kind(float, op, storage).ok_or_else(|| error!("LiteRT has no {storage} kernel for this op"))? {
            Kind::Weighted(layer) => self.layer_in_integers(op, &layer, storage)?,
            Kind::Recurrent => self.lstm_in_integers(op)?,
            Kind::Shared => self.convert_operands(op, &|this, _| Ok(this.scale(result, storage)?.into()))?,
            // Whatever form the operand has will do for its shape.
            Kind::Consuming if float.core_op(op) == Some(&CoreOp::Shape) => {}
            _ => self.convert_operands(op, &|this, value| Ok(this.scale(value, storage)?.into()))?,
        }
        for &result in float.results(op).iter().filter(|&&result| is_float(float, result)) {
            let element = self.scale(result, storage)?.into();
            self.retype(result, element);
        }
        Ok(())
    }

    fn layer_in_integers(&mut self, op: OpId, layer: &Layer, storage: DType) -> Result<()> {
        let mut operands = self.float.operands(op).to_vec();
        let input = self.scale(operands[0], storage)?;
        let (bias, means) = (operands.get(layer.bias).copied(), self.quantizer.input_means(op, layer));
        let (weights, bias) = self.weights_and_bias(layer, bias, &input, self.per_channel(op), &means)?;
        operands[0] = self.convert(operands[0], &input.into(), op)?;
        operands[1] = self.stored(operands[1], weights.values, weights.element);
        operands.splice(layer.bias.., [bias]);
        self.b.set_operands(op, &operands);
        Ok(())
    }

    fn lstm_in_integers(&mut self, op: OpId) -> Result<()> {
        let plain = PlainLstm::of(self.float, op).and_then(|lstm| Some((lstm, recurrent::layers(self.float, &lstm)?)));
        let (mut lstm, layers) = plain.ok_or_else(|| error!("this is no LSTM with constant weights"))?;
        let (input, output) = (self.scale(lstm.x, DType::I8)?, self.scale(self.float.result(op), DType::I8)?);
        for (gate, [layer, recurrence]) in layers.iter().enumerate() {
            let (weights, bias) = self.weights_and_bias(layer, Some(lstm.biases[gate]), &input, false, &[])?;
            let recurrence = self.quantizer.weights.int8(recurrence, false, &[], &[])?;
            lstm.weights[gate] = self.stored(lstm.weights[gate], weights.values, weights.element);
            lstm.recurrences[gate] = self.stored(lstm.recurrences[gate], recurrence.values, recurrence.element);
            lstm.biases[gate] = bias;
        }
        lstm.x = self.convert(lstm.x, &input.into(), op)?;
        lstm.output = self.convert(lstm.output, &output.into(), op)?;
        lstm.memory = self.convert(lstm.memory, &recurrent::memory_scale(self.quantizer, op).into(), op)?;
        lstm.put_in_place_of(&mut self.b, op)
    }

    /// The bias is a new constant, which also makes up for what rounding takes from the weights.
    fn weights_and_bias(
        &mut self,
        layer: &Layer,
        bias: Option<Value>,
        input: &Quantization,
        per_channel: bool,
        input_means: &[f32],
    ) -> Result<(Quantized, Value)> {
        let (input_scale, storage) = (input.scales[0], input.storage);
        let bias_type = if storage == DType::I8 { DType::I32 } else { DType::I64 };
        let bias = bias.and_then(|bias| self.float.as_constant(bias)).map(Constant::values).transpose()?;
        let bias = bias.map_or_else(|| vec![0f32; layer.channels()], Tensor::into_vec);
        // The bias takes at most half of the accumulator, whatever that costs a channel with tiny weights.
        let room = 2f32.powi(if storage == DType::I8 { 30 } else { 38 });
        let least_scales: Vec<f32> = bias.iter().map(|bias| bias.abs() / input_scale / room).collect();
        let weights = self.quantizer.weights.int8(layer, per_channel, &least_scales, input_means)?;

        let mut steps = weights.element.quantization().expect("the weights are quantized").clone();
        steps.scales.iter_mut().for_each(|scale| *scale *= input_scale);
        steps.storage = bias_type;
        if steps.scales.len() > 1 {
            steps.granularity = litesmith_ir::Granularity::Axis(0);
        }
        let corrected = bias.iter().zip(weights.lost.iter()).map(|(bias, lost)| f64::from(bias + lost));
        let levels: Vec<f64> =
            corrected.zip(steps.scales.iter().cycle()).map(|(bias, &step)| (bias / f64::from(step)).round()).collect();
        let bias = self.b.constant_as(Tensor::from_f64s(bias_type, [levels.len()], &levels).into(), steps.into());
        Ok((weights, bias))
    }

    fn per_channel(&self, op: OpId) -> bool {
        let target = &self.quantizer.options.target;
        if matches!(self.float.core_op(op), Some(CoreOp::Dense { .. })) {
            target.per_channel_dense
        } else {
            target.per_channel_convolutions
        }
    }

    fn in_floats(&mut self, op: OpId, precision: Precision) -> Result<()> {
        let float = self.float;
        match (float.core_op(op), float.operands(op)) {
            (Some(CoreOp::Shape), _) => return Ok(()),
            (Some(CoreOp::Quantize), &[x]) if is_float(float, x) && float.as_constant(x).is_none() => {
                // A stated range is met where the value is computed, if that is in integers.
                if self.b.ty(x).element == float.ty(float.result(op)).element {
                    self.b.replace_uses(float.result(op), x);
                }
                return Ok(());
            }
            _ => self.convert_operands(op, &|_, _| Ok(FLOAT))?,
        }
        match (precision, Layer::of(float, op), table(float, op)) {
            (Precision::Fp16, ..) => self.halve_constants(op),
            _ if weight_count(float, op).is_none() => Ok(()),
            (Precision::Float, Some(layer), _) if self.came_as_int8(op, &layer)? => {
                self.quantize_weights(op, &layer, precision)
            }
            (Precision::Float, ..) => Ok(()),
            (_, Some(layer), _) => self.quantize_weights(op, &layer, precision),
            (_, _, Some(table)) => self.quantize_table(op, table, precision),
            _ => Ok(()),
        }
    }

    /// Such weights stay as small as they were, even where the layer computes in float.
    fn came_as_int8(&self, op: OpId, layer: &Layer) -> Result<bool> {
        let Quantizer { options, weights, .. } = self.quantizer;
        Ok(options.learned.is_stored && options.target.hybrid && self.per_channel(op) && weights.are_on_steps(layer)?)
    }

    fn halve_constants(&mut self, op: OpId) -> Result<()> {
        let float = self.float;
        for (index, &operand) in float.operands(op).iter().enumerate() {
            let Some(constant) = float_constant(float, operand).filter(|constant| constant.len() >= MIN_WEIGHTS) else {
                continue;
            };
            if fits_float16(constant)? {
                let halved = self.stored(operand, constant.cast(DType::F16), DType::F16.into());
                let widened = self.conversion(CoreOp::Dequantize, halved, FLOAT);
                self.b.set_operand(op, index, widened);
            }
        }
        Ok(())
    }

    fn in_blocks_if_asked(&self, weights: &Constant, precision: Precision) -> Result<Option<Quantized>> {
        if precision == Precision::Int4 { in_blocks(weights) } else { Ok(None) }
    }

    fn quantize_weights(&mut self, op: OpId, layer: &Layer, precision: Precision) -> Result<()> {
        let (float, operands) = (self.float, self.float.operands(op));
        let weights = match self.in_blocks_if_asked(&layer.weights, precision)? {
            Some(weights) => weights,
            None => self.quantizer.weights.int8(layer, self.per_channel(op), &[], &[])?,
        };
        let channels = float.ty(operands[0]).dims.as_ref().and_then(|dims| dims.last()?.size());
        // Other layers have no hybrid kernel, or a slow one. Their weights are widened when the model is loaded.
        let is_hybrid = self.quantizer.options.target.hybrid
            && precision != Precision::Float
            && match float.core_op(op) {
                Some(CoreOp::Dense { .. }) => true,
                Some(CoreOp::Conv { .. }) => self.per_channel(op) && channels == layer.weights.shape().last().copied(),
                _ => false,
            };
        let stored = self.stored(operands[1], weights.values, weights.element);
        let weights = if is_hybrid { stored } else { self.conversion(CoreOp::Dequantize, stored, FLOAT) };
        self.b.set_operand(op, 1, weights);
        Ok(())
    }

    /// The op takes its part of the integers, and only that is made float.
    fn quantize_table(&mut self, op: OpId, table: &Constant, precision: Precision) -> Result<()> {
        let (float, mut operands) = (self.float, self.b.operands(op).to_vec());
        let core = float.core_op(op).expect("a table is read by a core op").clone();
        let by_rows = core == CoreOp::Gather { axis: 0, batch_dims: 0 }
            && table.shape().len() == 2
            && float.ty(operands[1]).rank().is_some()
            && self.quantizer.options.target.per_row_lookup;
        let layer = Layer { weights: table.clone(), axis: 0, bias: 2 };
        let weights = match self.in_blocks_if_asked(table, if by_rows { precision } else { Precision::Dynamic })? {
            Some(weights) => weights,
            None => self.quantizer.weights.int8(&layer, by_rows, &[], &[])?,
        };
        operands[0] = self.stored(operands[0], weights.values, weights.element);
        let (last, operands) = if by_rows {
            self.look_up(&operands, float.result(op))?
        } else {
            (CoreOp::Dequantize, self.b.emit_many(core, &operands)?)
        };
        *self.b.kind_mut(op) = last.into();
        self.b.set_operands(op, &operands);
        Ok(())
    }

    /// The last op of a lookup of rows, and its operands. `EMBEDDING_LOOKUP` takes a vector of int32 indices.
    fn look_up(&mut self, operands: &[Value], result: Value) -> Result<(CoreOp, Vec<Value>)> {
        let (gather, indices) = (CoreOp::Gather { axis: 0, batch_dims: 0 }, self.b.cast(operands[1], DType::I32)?);
        if self.b.rank(indices)? == 1 {
            return Ok((gather, vec![operands[0], indices]));
        }
        let flat = self.b.reshape_fixed(indices, &[-1])?;
        let rows = self.b.emit_as(gather, &[operands[0], flat], &[FLOAT])?[0];
        let (dims, width) = (self.b.dims(result)?, self.b.known_dim(result, -1, "width")?);
        let shape = if dims.iter().filter(|dim| !dim.is_known()).count() <= 1 {
            self.b.ints(&dims.iter().map(|dim| dim.known().unwrap_or(-1)).collect::<Vec<_>>())
        } else {
            let parts = [self.b.shape_of(indices)?, self.b.usizes(&[width])];
            self.b.concat(&parts, 0)?
        };
        Ok((CoreOp::Reshape, vec![rows, shape]))
    }
}

fn fits_float16(constant: &Constant) -> Result<bool> {
    let overflows = AtomicBool::new(false);
    constant.for_each_band::<Diagnostic>(1, &|_, band| {
        let is_too_large = |x: f32| x.is_finite() & (x.abs() > 65504.0);
        overflows.fetch_or(floats(band).fold(false, |any, x| any | is_too_large(x)), Ordering::Relaxed);
        Ok(())
    })?;
    Ok(!overflows.into_inner())
}
