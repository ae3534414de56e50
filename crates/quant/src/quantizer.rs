//! The steps of one quantization.

use litesmith_core::{Builder, Log, cost};
use litesmith_ir::{CoreOp, DType, Diagnostic, Module, OpId, Quantization, Result, Value, ensure, error};
use litesmith_tflite::PlainLstm;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::apply::apply;
use crate::calibration::Channels;
use crate::equalize::Equalizer;
use crate::kinds::{Kind, Layer, float_constant, float_ops, is_float, kind, table, visible_ops};
use crate::learned::stated_scales;
use crate::measure::{Baseline, Trial};
use crate::names::Names;
use crate::plan::{Plan, Reason, weight_count};
use crate::ranges::Range;
use crate::report::Report;
use crate::scales::Scales;
use crate::search::{least_cosine, search};
use crate::sets::Sets;
use crate::weights::Weights;
use crate::{Options, Precision};

/// A float module, and all that is known about it.
pub(crate) struct Quantizer<'a> {
    pub module: Module,
    pub options: &'a Options<'a>,
    /// The ops that compute on floats, in order.
    pub ops: Vec<OpId>,
    pub names: Names,
    pub ranges: FxHashMap<Value, Range>,
    pub stated: FxHashMap<Value, Quantization>,
    pub weights: Weights<'a>,
    channels: FxHashMap<Value, Channels>,
    total_weights: usize,
}

pub fn quantize(module: Module, options: &Options, log: &mut Log) -> Result<(Module, Report)> {
    let mut quantizer = Quantizer::new(module, options)?;
    let mut plan = quantizer.as_asked()?;
    let needs_ranges = quantizer.ops.iter().any(|&op| plan.activations(op).is_some());
    if needs_ranges && options.statistics.is_none() && quantizer.stated.is_empty() {
        return Err(error!("integer activations need calibration data, as the model has not learned its ranges")
            .help("pass some typical inputs with `--calibration FILE.npz`, or choose `--quantize dynamic`"));
    }
    for io_type in options.io_types {
        ensure!(needs_ranges || io_type == DType::F32, "`--io-type {io_type}` needs `--quantize int8` or `int16x8`");
    }
    if needs_ranges && quantizer.stated.is_empty() {
        quantizer.equalize(&mut plan)?;
    }
    let baseline = options
        .statistics
        .map(|statistics| quantizer.choose_ranges(statistics.kept().cloned().collect(), &plan))
        .transpose()?;
    plan = quantizer.feasible(plan)?;
    if let Some(baseline) = baseline.as_ref().filter(|_| options.searches()) {
        plan = search(&quantizer, baseline, quantizer.without_idle_islands(plan))?;
    }
    quantizer.warn_of_asymmetric_weights(&plan, log)?;
    let quantized = apply(&quantizer, &plan, options.io_types)?;
    if options.full_integer {
        quantizer.refuse_floats(&quantized, &plan)?;
    }
    let report = Report::new(&quantizer, &plan, baseline.as_ref())?;
    let (cosine, aim) = (least_cosine(&report.outputs), options.min_cosine);
    if cosine < aim {
        let warning = Diagnostic::warning(format!(
            "the quantized model's cosine to the float one is {cosine:.4}, below the aim of {aim}"
        ));
        let allow = if options.full_integer {
            "leave out `--full-integer`, so that the worst ops stay float"
        } else {
            "loosen the recipe"
        };
        log.warn(warning.help(format!("{allow}, or try `--quantize int16x8`")));
    }
    Ok((quantized, report))
}

impl<'a> Quantizer<'a> {
    fn new(module: Module, options: &'a Options<'a>) -> Result<Quantizer<'a>> {
        let (ops, names) = (float_ops(&module), Names::of(&module));
        Ok(Quantizer {
            channels: options
                .statistics
                .map(|statistics| statistics.by_value(&module, &names))
                .transpose()?
                .unwrap_or_default(),
            stated: stated_scales(&module, &visible_ops(&module)),
            total_weights: ops.iter().filter_map(|&op| weight_count(&module, op)).sum(),
            weights: Weights::new(options.learned, options.statistics.is_some()),
            ranges: FxHashMap::default(),
            module,
            options,
            ops,
            names,
        })
    }

    pub fn trial(&self, plan: &Plan) -> Result<Trial> {
        Trial::new(apply(self, plan, [DType::F32; 2])?)
    }

    pub fn operator(&self, op: OpId) -> String {
        (self.options.target.operator)(&self.module, op)
    }

    fn as_asked(&self) -> Result<Plan> {
        let described: Vec<(&str, String)> =
            self.ops.iter().map(|&op| (self.names.op(&self.module, op), self.operator(op))).collect();
        let chosen = self.options.recipe.map(|recipe| recipe.choose(&described)).transpose()?.unwrap_or_default();
        let mut plan = Plan::default();
        for (index, &op) in self.ops.iter().enumerate() {
            let is_table = table(&self.module, op).is_some() && !self.options.full_integer;
            match (chosen.get(index).copied().flatten(), self.options.precision) {
                (Some(precision), _) => plan.set(op, precision, Reason::Recipe),
                (None, Precision::Int8 | Precision::Int16x8) if is_table => {
                    plan.set(op, self.fallback(op), Reason::Table)
                }
                (None, precision) => plan.set(op, precision, Reason::Asked),
            }
        }
        Ok(plan)
    }

    fn equalize(&mut self, plan: &mut Plan) -> Result<()> {
        let b = Builder::new(std::mem::take(&mut self.module));
        let has_row_scales = self.options.target.per_channel_dense;
        let equalizer = Equalizer { b, has_row_scales, channels: &mut self.channels, names: &mut self.names };
        let added;
        (self.module, added) =
            equalizer.run(&|op| plan.precision(op) == Precision::Int8, !self.options.full_integer)?;
        added.into_iter().for_each(|op| plan.set(op, Precision::Float, Reason::Smoothing));
        self.ops = float_ops(&self.module);
        Ok(())
    }

    fn choose_ranges(&mut self, samples: Vec<crate::Sample>, plan: &Plan) -> Result<Baseline> {
        let module = &self.module;
        let seen =
            self.channels.iter().map(|(&value, channels)| (value, Range::of(&<[f32; 2]>::from(channels.extremes()))));
        self.ranges = seen.collect();
        // An output's largest values are its answer, and 16 bits have steps to spare.
        let outputs: FxHashSet<Value> =
            module.functions().iter().flat_map(|function| module.yielded(function.body)).copied().collect();
        let may_clip = self.ops.iter().all(|&op| plan.precision(op) != Precision::Int16x8);
        let is_clipped = |value: Value| {
            let is_score = module.uses(value).iter().any(|used| {
                matches!(
                    module.core_op(used.op),
                    Some(CoreOp::Softmax { .. } | CoreOp::ArgReduce { .. } | CoreOp::TopK)
                )
            });
            // In a sequence or a vector, one rare large value may carry the meaning. In a picture many cells share it.
            let is_picture = module.ty(value).rank().is_some_and(|rank| rank >= 4);
            may_clip && is_picture && module.producer(value).is_some() && !outputs.contains(&value) && !is_score
        };
        let needs_histogram = |value| is_clipped(value) || !self.ranges.contains_key(&value);
        let (baseline, histograms) = Baseline::new(module, samples, self.options.searches(), &needs_histogram)?;
        for (value, histogram) in histograms {
            let range = self.ranges.entry(value).or_insert_with(|| histogram.bounds());
            if is_clipped(value) {
                *range = histogram.best_range(*range);
            }
        }
        Ok(baseline)
    }

    /// The means of the channels that a layer reads, if they are known.
    pub fn input_means(&self, op: OpId, layer: &Layer) -> Vec<f32> {
        let reads_all = !matches!(self.module.core_op(op), Some(CoreOp::TransposeConv { .. }));
        let channels = self.channels.get(&self.module.operands(op)[0]).filter(|_| reads_all);
        channels
            .filter(|channels| Some(&channels.width()) == layer.weights.shape().last())
            .map(Channels::means)
            .unwrap_or_default()
    }

    /// The next best precision for an op whose activations stay float. A convolution gains nothing from dynamic range
    /// but size, so a small one is left float.
    pub fn fallback(&self, op: OpId) -> Precision {
        let is_convolution =
            !matches!(self.module.core_op(op), Some(CoreOp::Dense { .. })) && table(&self.module, op).is_none();
        match weight_count(&self.module, op) {
            Some(count) if !is_convolution || count * 100 > self.total_weights => Precision::Dynamic,
            _ => Precision::Float,
        }
    }

    /// Moves up each op that cannot have its precision.
    fn feasible(&self, mut plan: Plan) -> Result<Plan> {
        for &op in &self.ops {
            if let Some((precision, reason)) = self.obstacle(op, plan.precision(op))? {
                plan.set(op, precision, reason);
            }
        }
        // An op that moves numbers passes its range on only while it is quantized itself.
        loop {
            let scales = Scales::new(self, &plan)?;
            let lacking: Vec<OpId> =
                self.ops.iter().copied().filter(|&op| self.lacks_range(op, &plan, &scales)).collect();
            if lacking.is_empty() {
                break;
            }
            let is_trained = self.options.statistics.is_none();
            lacking.into_iter().for_each(|op| {
                plan.set(op, if is_trained { Precision::Float } else { self.fallback(op) }, Reason::NoRange)
            });
        }
        if self.ops.iter().any(|&op| plan.activations(op).is_some()) {
            let trial = apply(self, &plan, [DType::F32; 2])?;
            let is_refused = |&op: &OpId| {
                plan.activations(op).is_some()
                    && trial.block_of(op).is_some()
                    && !(self.options.target.runs)(&trial, op)
            };
            let refused: Vec<OpId> = self.ops.iter().copied().filter(is_refused).collect();
            refused.into_iter().for_each(|op| plan.set(op, self.fallback(op), Reason::NoKernel));
        }
        Ok(plan)
    }

    /// Without data to measure a loss with, a model that knows its steps gets no others.
    fn must_be_exact(&self) -> bool {
        let Options { learned, statistics, full_integer, .. } = self.options;
        (learned.has_weights() || learned.is_stored) && statistics.is_none() && !full_integer
    }

    fn warn_of_asymmetric_weights(&self, plan: &Plan, log: &mut Log) -> Result<()> {
        let is_quantized = |&&op: &&OpId| self.must_be_exact() && plan.activations(op).is_some();
        let mut count = 0;
        for layer in self.ops.iter().filter(is_quantized).filter_map(|&op| Layer::of(&self.module, op)) {
            count += usize::from(!self.weights.are_on_steps(&layer)?);
        }
        if count > 0 {
            let message = format!("LiteRT's weights have no zero point, so those of {count} layers are rounded anew");
            log.warn(Diagnostic::warning(message).help("to keep them exactly, quantize with symmetric int8 weights"));
        }
        Ok(())
    }

    fn obstacle(&self, op: OpId, precision: Precision) -> Result<Option<(Precision, Reason)>> {
        let module = &self.module;
        let as_layer = |weights: &_| Layer { weights: Clone::clone(weights), axis: 0, bias: 2 };
        let layer = Layer::of(module, op).or_else(|| table(module, op).filter(|table| table.len() > 1).map(as_layer));
        if let Some(layer) = layer.as_ref().filter(|_| !matches!(precision, Precision::Float | Precision::Fp16)) {
            if self.weights.magnitude(layer)?.is_nan() {
                return Ok(Some((Precision::Float, Reason::NoRange)));
            }
            if self.must_be_exact()
                && precision.activations().is_some()
                && !self.weights.are_on_steps(layer)?
                && !self.weights.came_quantized(layer)?
            {
                return Ok(Some((Precision::Float, Reason::OffGrid)));
            }
        }
        let lacks_kernel = precision.activations().is_some_and(|storage| kind(module, op, storage).is_none());
        Ok(lacks_kernel.then(|| (self.fallback(op), Reason::NoKernel)))
    }

    fn lacks_range(&self, op: OpId, plan: &Plan, scales: &Scales) -> bool {
        let (module, Some(storage)) = (&self.module, plan.activations(op)) else { return false };
        let operands = match kind(module, op, storage) {
            Some(Kind::Shared) => &[],
            _ if module.core_op(op) == Some(&CoreOp::Shape) => &[],
            _ => module.operands(op),
        };
        let mut computed = operands
            .iter()
            .chain(module.results(op))
            .filter(|&&v| is_float(module, v) && float_constant(module, v).is_none());
        computed.any(|&value| scales.of(value, storage).is_none())
    }

    /// Makes float each run of integer ops that has no multiply-adds, as converting at its ends would cost more than it
    /// saves.
    pub fn without_idle_islands(&self, mut plan: Plan) -> Plan {
        let (module, mut islands) = (&self.module, Sets::default());
        let integer: Vec<OpId> = self.ops.iter().copied().filter(|&op| plan.activations(op).is_some()).collect();
        for &op in &integer {
            let is_inside = |&&value: &&Value| {
                is_float(module, value) && module.producer(value).is_some_and(|from| plan.activations(from).is_some())
            };
            module
                .operands(op)
                .iter()
                .chain(module.results(op))
                .filter(is_inside)
                .for_each(|&value| _ = islands.join(value, module.result(op)));
        }
        let island = |op| islands.root(module.result(op));
        let is_wanted = |&&op: &&OpId| {
            cost::multiply_adds(module, op) > 0
                || PlainLstm::of(module, op).is_some()
                || plan.reason(op) == Some(Reason::Recipe)
        };
        let wanted: FxHashSet<Value> = integer.iter().filter(is_wanted).map(|&op| island(op)).collect();
        integer
            .into_iter()
            .filter(|&op| !wanted.contains(&island(op)))
            .for_each(|op| plan.set(op, Precision::Float, Reason::Alone));
        plan
    }

    fn refuse_floats(&self, quantized: &Module, plan: &Plan) -> Result<()> {
        let refusal = |op: OpId| {
            let reason = plan.reason(op).map_or("", Reason::text);
            error!("`--full-integer` forbids this {} in float, and {reason}", self.operator(op))
                .at(self.module.location(op))
                .help("leave out `--full-integer`, or cut the op off with `--input` or `--output`")
        };
        let is_float_op = |op: &OpId| quantized.core_op(*op) != Some(&CoreOp::Shape) && plan.reason(*op).is_some();
        Diagnostic::all(float_ops(quantized).into_iter().filter(is_float_op).map(refusal))
    }
}
