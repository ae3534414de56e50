//! The pipeline from a model to a `.tflite`.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use litesmith_core::Log;
use litesmith_formats::Output;
use litesmith_legalize::Meaning;

use crate::format::Format;
use crate::{Message, Model, Result, RuntimeVersion, SignatureInfo, Target, interface};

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
}

impl Model {
    /// Compiles the graph. The weights are not read until the result is written.
    pub fn convert(&self, options: &ConvertOptions) -> Result<Conversion> {
        let log = &mut Log { explain: options.explain, ..Log::default() };
        let mut timings = Timings(vec![("import", self.import_time)]);

        let target = options.limits();
        let meaning = if self.format == Format::LiteRt { Meaning::Kernels } else { Meaning::Core };

        let mut module = timings.of("lower", || self.lowered_for(&target, log))?;
        if meaning == Meaning::Core {
            litesmith_legalize::compute_in_float32(&mut module, log)?;
        }
        timings.of("optimize", || litesmith_passes::optimize(&mut module, log))?;
        timings.of("legalize", || legalize(&mut module, &target, meaning, log))?;
        let file = timings.of("lay out", || litesmith_tflite::Output::new(&module))?;

        let messages = log.warnings.drain(..).chain(log.remarks.drain(..)).map(Message).collect();
        Ok(Conversion { signatures: interface::signatures(&module)?, module, file, messages, timings })
    }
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

struct Timings(Vec<(&'static str, Duration)>);

impl Timings {
    fn of<T>(&mut self, stage: &'static str, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.0.push((stage, start.elapsed()));
        result
    }
}

/// A `.tflite` that is ready to be written.
pub struct Conversion {
    pub(crate) module: litesmith_ir::Module,
    file: litesmith_tflite::Output,
    signatures: Vec<SignatureInfo>,
    messages: Vec<Message>,
    timings: Timings,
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

    /// How long each stage took. The stages may differ between releases.
    pub fn timings(&self) -> &[(&'static str, Duration)] {
        &self.timings.0
    }
}
