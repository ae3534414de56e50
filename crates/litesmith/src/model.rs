use std::path::Path;
use std::time::{Duration, Instant};

use bytes::Bytes;
use litesmith_core::Log;
use litesmith_formats::Unpacked;
use litesmith_ir::{Diagnostic, Module};

use crate::format::{self, Format};
use crate::origin::Origin;
use crate::{ConvertOptions, Result, Selection, StableHloOps, custom_ops};

/// A model as its file has it. Weights are mapped, not read, so the files must stay as they are while it lives.
pub struct Model {
    pub(crate) origin: Origin,
    pub(crate) selection: Selection,
    pub(crate) module: Module,
    pub(crate) format: Format,
    pub(crate) import_time: Duration,
    import_warnings: Vec<Diagnostic>,
    /// The files of the archive that it came in.
    _unpacked: Option<Unpacked>,
}

impl Model {
    /// Opens a model of any supported format, which is told from its content.
    pub fn open(path: impl AsRef<Path>) -> Result<Model> {
        Model::open_part(path, &Selection::default())
    }

    /// Opens some signatures of a model, or a part of its graph.
    pub fn open_part(path: impl AsRef<Path>, selection: &Selection) -> Result<Model> {
        Model::read(Origin::Path(path.as_ref().to_owned()), selection)
    }

    /// Opens a model that is one file, from its contents. They are kept, and not copied.
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + 'static, selection: &Selection) -> Result<Model> {
        Model::read(Origin::Memory(Bytes::from_owner(bytes)), selection)
    }

    fn read(origin: Origin, selection: &Selection) -> Result<Model> {
        let start = Instant::now();
        let (origin, format, unpacked) = crate::packed::find_model(origin)?;
        let mut log = Log::default();
        let composites = crate::composites::read(&selection.composites, &mut log)?;
        let mut module = format.import(&origin, selection, &composites, &mut log)?;
        composites.expand(&mut module, &mut log)?;
        selection.fix_values(&mut module)?;
        selection.move_channels(&mut module)?;
        let (selection, import_time) = (selection.clone(), start.elapsed());
        Ok(Model { origin, selection, module, format, import_time, import_warnings: log.warnings, _unpacked: unpacked })
    }

    /// The model in core ops, as it was written.
    pub(crate) fn lowered(&self, log: &mut Log) -> litesmith_ir::Result<Module> {
        self.lowered_for(&ConvertOptions { stablehlo_ops: StableHloOps::Lower, ..ConvertOptions::default() }, log)
    }

    /// The model in core ops, with the input shapes that the target needs.
    pub(crate) fn lowered_for(&self, options: &ConvertOptions, log: &mut Log) -> litesmith_ir::Result<Module> {
        log.warnings.extend_from_slice(&self.import_warnings);
        let module = options.stablehlo_ops.applied_to(&self.module)?;
        let fixed = litesmith_legalize::with_fixed_batch(&module, &options.limits(), log);
        let module = fixed.as_ref().unwrap_or(&module);
        let lowered =
            if options.allow_custom_ops { custom_ops::lower(self, module, log) } else { format::lower(module, log) };
        lowered.map_err(|error| match self.format {
            Format::Text => crate::text::with_excerpt(&self.origin, error),
            Format::TensorFlow => {
                let errors = std::iter::once(error.clone()).chain(litesmith_tf::cut_advice(&self.module));
                Diagnostic::all(errors).err().unwrap_or(error)
            }
            _ => error,
        })
    }
}
