use std::path::Path;
use std::time::{Duration, Instant};

use litesmith_core::Log;
use litesmith_ir::Module;

use crate::format::{self, Format};
use crate::{Result, Selection};

/// A model as its file has it. Weights are mapped, not read, so the files must stay as they are while it lives.
pub struct Model {
    pub(crate) module: Module,
    pub(crate) format: Format,
    pub(crate) import_time: Duration,
}

impl Model {
    /// Opens a model of any supported format, which is told from its content.
    pub fn open(path: impl AsRef<Path>) -> Result<Model> {
        Model::open_part(path, &Selection::default())
    }

    /// Opens some signatures of a model, or a part of its graph.
    pub fn open_part(path: impl AsRef<Path>, selection: &Selection) -> Result<Model> {
        let start = Instant::now();
        let format = Format::of(path.as_ref())?;
        let mut module = format.import(path.as_ref(), selection)?;
        selection.fix_values(&mut module)?;
        Ok(Model { module, format, import_time: start.elapsed() })
    }

    /// The model in core ops, as it was written.
    pub(crate) fn lowered(&self, log: &mut Log) -> litesmith_ir::Result<Module> {
        format::lower(&self.module, log)
    }
}
