//! The pipeline from a model to a `.tflite`.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use litesmith_core::Log;
use litesmith_formats::Output;
use litesmith_legalize::Meaning;
use litesmith_quant::Learned;

use crate::format::Format;
use crate::quantize::Request;
use crate::{
    Message, Mode, Model, QuantizationReport, QuantizeOptions, Result, RuntimeVersion, SignatureInfo, StableHloOps,
    Target, TaskOptions, interface, text,
};

/// How to convert. The default is a float model for LiteRT on a CPU.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ConvertOptions {
    /// Adds a message for each rewrite that was declined, with the reason.
    pub explain: bool,
    /// The kind of runtime that the model is for.
    pub target: Target,
    /// The oldest release that has to load the model.
    pub min_runtime: Option<RuntimeVersion>,
    pub stablehlo_ops: StableHloOps,
    /// Writes each TensorFlow op that has no builtin form as a custom operator of its name, for the user's own kernel.
    pub allow_custom_ops: bool,
    pub quantize: QuantizeOptions,
    pub task: TaskOptions,
    pub progress: Option<Progress>,
    /// Whether a CPU with LiteRT takes the ops that the target cannot run.
    pub(crate) has_host: bool,
}

/// Follows the stages that take long, such as calibration.
#[derive(Clone)]
pub struct Progress(Arc<dyn Fn(&'static str, usize, usize) + Send + Sync>);

impl Progress {
    /// `report` gets the stage, and how many of its steps are done of how many, from any thread.
    pub fn new(report: impl Fn(&'static str, usize, usize) + Send + Sync + 'static) -> Progress {
        Progress(Arc::new(report))
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Progress")
    }
}

impl ConvertOptions {
    pub(crate) fn report(&self, stage: &'static str, done: usize, total: usize) {
        self.progress.iter().for_each(|progress| (progress.0)(stage, done, total));
    }
}

impl Model {
    /// Compiles the graph. Unless it is quantized, the weights are not read until the result is written.
    pub fn convert(&self, options: &ConvertOptions) -> Result<Conversion> {
        let log = &mut Log { explain: options.explain, ..Log::default() };
        let mut timings = Timings(vec![("import", self.import_time)]);
        let task = options.task.prepared(&self.module)?;
        let (mut module, quantization) = self.in_final_ops(options, &mut timings, log)?;
        let takes_pixels = task.map_or(Ok(false), |task| task.apply(&mut module, log))?;
        litesmith_legalize::protect_buffers(&mut module, &options.limits());
        let file = timings.of("lay out", || litesmith_tflite::Output::new(&module))?;

        let messages = log.warnings.drain(..).chain(log.remarks.drain(..)).map(Message).collect();
        let (signatures, target) = (interface::signatures(&module)?, options.target);
        Ok(Conversion { signatures, target, takes_pixels, module, file, messages, timings, quantization })
    }

    /// The model in ops that the target runs, quantized if that is asked for.
    pub(crate) fn in_final_ops(
        &self,
        options: &ConvertOptions,
        timings: &mut Timings,
        log: &mut Log,
    ) -> litesmith_ir::Result<(litesmith_ir::Module, Option<QuantizationReport>)> {
        let (module, mut request) = self.lowered_with_request(options, timings, log)?;
        let learned = request.as_mut().map(|request| &mut request.learned);
        let module = self.compiled(module, options, learned, timings, log)?;
        match request {
            Some(request) => request.quantize(module, timings, log).map(|(module, report)| (module, Some(report))),
            None => Ok((module, None)),
        }
    }

    /// The model in core ops, and how to quantize it, if the options or the model itself ask for that.
    pub(crate) fn lowered_with_request<'a>(
        &self,
        options: &'a ConvertOptions,
        timings: &mut Timings,
        log: &mut Log,
    ) -> litesmith_ir::Result<(litesmith_ir::Module, Option<Request<'a>>)> {
        let asked = Request::new(options)?;
        let module = timings.of("lower", || self.lowered_for(options, log))?;
        let is_stated = self.format.quantizes_by_pairs() && Learned::has_pairs(&module);
        Ok((module, asked.or_else(|| is_stated.then(|| Request::as_stated(options)))))
    }

    /// The lowered model in ops that the target runs. With `learned`, it is readied for quantization.
    pub(crate) fn compiled(
        &self,
        mut module: litesmith_ir::Module,
        options: &ConvertOptions,
        mut learned: Option<&mut Learned>,
        timings: &mut Timings,
        log: &mut Log,
    ) -> litesmith_ir::Result<litesmith_ir::Module> {
        let target = options.limits();
        let is_litert = matches!(self.format, Format::LiteRt | Format::Plan)
            || (self.format == Format::Text && text::is_litert(&self.module));
        let gets_new_ops = options.stablehlo_ops == StableHloOps::Lower && litesmith_hlo::has_litert_ops(&self.module);
        let keeps_floats = learned.is_none() || options.quantize.mode.is_some_and(Mode::keeps_floats);
        let meaning = match (is_litert && !gets_new_ops, keeps_floats) {
            (true, _) => Meaning::Kernels,
            (_, true) => Meaning::Core,
            (_, false) => Meaning::CoreWithoutNan,
        };

        if meaning != Meaning::Kernels {
            litesmith_legalize::compute_in_float32(&mut module, log)?;
        }
        if let Some(learned) = &mut learned {
            **learned = Learned::take_from_weights(&mut module)?;
        }
        timings.of("optimize", || litesmith_passes::optimize(&mut module, log))?;
        if options.target == Target::Micro || options.quantize.full_integer {
            timings.of("loops", || replace_loops(&mut module, options, log))?;
        }
        if learned.is_some() {
            Learned::state_activations(&mut module, log)?;
        }
        timings.of("legalize", || legalize(&mut module, &target, meaning, log))?;
        Ok(module)
    }
}

/// A loop is costly on a microcontroller, and keeps its values in float.
fn replace_loops(
    module: &mut litesmith_ir::Module,
    options: &ConvertOptions,
    log: &mut Log,
) -> litesmith_ir::Result<()> {
    let fused = litesmith_legalize::fuse_lstms(module, log)?;
    let unrolled = options.quantize.full_integer && litesmith_legalize::unroll_loops(module, log)?;
    if fused || unrolled {
        litesmith_passes::optimize(module, log)?;
        // What both runs declined is told once.
        let mut told = HashSet::new();
        log.remarks.retain(|remark| told.insert(remark.to_string()));
    }
    Ok(())
}

fn legalize(
    module: &mut litesmith_ir::Module,
    target: &litesmith_legalize::Target,
    meaning: Meaning,
    log: &mut Log,
) -> litesmith_ir::Result<()> {
    let mark = module.op_capacity();
    litesmith_legalize::legalize(module, target, meaning, log)?;
    if module.op_capacity() > mark {
        litesmith_passes::merge_duplicates(module);
    }
    Ok(())
}

#[derive(Default)]
pub(crate) struct Timings(Vec<(&'static str, Duration)>);

impl Timings {
    pub fn of<T>(&mut self, stage: &'static str, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.0.push((stage, start.elapsed()));
        result
    }
}

/// A `.tflite` that is ready to be written.
pub struct Conversion {
    pub(crate) module: litesmith_ir::Module,
    pub(crate) target: Target,
    /// Whether a task has made it normalize its input, which the source did not.
    pub(crate) takes_pixels: bool,
    file: litesmith_tflite::Output,
    signatures: Vec<SignatureInfo>,
    messages: Vec<Message>,
    timings: Timings,
    quantization: Option<QuantizationReport>,
}

impl Conversion {
    /// Writes the file whole or not at all. After a failure, an earlier file at `path` is untouched.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        self.write_with_progress(path, &|_| ())
    }

    /// As [`Conversion::write`]. `progress` gets the size of each piece that is done, from any thread.
    pub fn write_with_progress(&self, path: impl AsRef<Path>, progress: &(dyn Fn(u64) + Sync)) -> Result<()> {
        let output = Output::create(path.as_ref())?;
        self.file.write(output.file(), progress)?;
        self.write_companions(path.as_ref())?;
        Ok(output.commit()?)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(self.file.to_bytes()?)
    }

    /// The size of the file in bytes.
    pub fn size(&self) -> u64 {
        self.file.size()
    }

    pub fn signatures(&self) -> &[SignatureInfo] {
        &self.signatures
    }

    /// How many of each LiteRT operator the file has.
    pub fn operators(&self) -> &BTreeMap<String, usize> {
        self.file.operators()
    }

    /// The oldest runtime that loads the file, such as `2.14.0`.
    pub fn min_runtime(&self) -> String {
        self.file.min_runtime().to_string()
    }

    /// The warnings, then what [`ConvertOptions::explain`] asked for.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    pub fn quantization(&self) -> Option<&QuantizationReport> {
        self.quantization.as_ref()
    }

    /// How long each stage took. The stages may differ between releases.
    pub fn timings(&self) -> &[(&'static str, Duration)] {
        &self.timings.0
    }
}
