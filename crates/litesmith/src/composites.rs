//! The Python files in which a user defines ops.

use std::path::PathBuf;

use litesmith_compose::{Composites, Script};
use litesmith_core::Log;
use litesmith_ir::{Result, error};
use litesmith_text::Source;

pub(crate) fn read(paths: &[PathBuf], log: &mut Log) -> Result<Composites> {
    let script = |path: &PathBuf| {
        let name = path.to_string_lossy().into_owned();
        let bytes = std::fs::read(path).map_err(|cause| error!("cannot read `{name}`: {cause}"))?;
        Ok(Script { text: Source::from_bytes(&name, &bytes.into())?.text().to_owned(), name })
    };
    Composites::compile(paths.iter().map(script).collect::<Result<_>>()?, log)
}
