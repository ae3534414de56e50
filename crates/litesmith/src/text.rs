//! MLIR text as a model.

use std::path::Path;

use litesmith_formats::Output;
use litesmith_ir::{Module, Result, ensure};
use litesmith_text::{PrintOptions, Source};

use crate::Model;

/// Whether the first thing after any comments can start MLIR text.
pub(crate) fn recognizes(bytes: &[u8]) -> bool {
    const STARTS: [&str; 6] = ["module", "builtin.module", "\"builtin.module\"", "func.func", "\"func.func\"", "core."];
    let lines = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).split(|&byte| byte == b'\n');
    let first = lines.map(<[u8]>::trim_ascii).find(|line| !line.is_empty() && !line.starts_with(b"//"));
    let is_alias = |line: &[u8]| {
        let name = line.split(|&byte| byte == b'=').next().unwrap_or_default().trim_ascii();
        matches!(name, [b'#' | b'!', _, ..]) && name.len() < line.len() && name.iter().all(u8::is_ascii_graphic)
    };
    first.is_some_and(|line| is_alias(line) || STARTS.iter().any(|start| line.starts_with(start.as_bytes())))
}

pub(crate) fn import(path: &Path, bytes: &[u8]) -> Result<Module> {
    let source = Source::from_bytes(&path.to_string_lossy(), bytes)?;
    let mut module = litesmith_text::parse(&source)?;
    litesmith_core::refine_types(&mut module.clone()).map_err(|error| source.with_excerpt(error))?;
    module.forget_spellings();
    ensure!(!module.signatures.is_empty(), "`{}` has no public function that is one block and returns", path.display());
    Ok(module)
}

impl Model {
    /// The model as MLIR text, with its weights. [`Model::open`] reads that again, in this and every later release.
    pub fn to_text(&self) -> crate::Result<String> {
        Ok(litesmith_text::print(&self.module, PrintOptions::default())?)
    }

    /// Writes [`Model::to_text`] to a file, whole or not at all.
    pub fn write_text(&self, path: impl AsRef<Path>) -> crate::Result<()> {
        Ok(Output::write(path.as_ref(), self.to_text()?.as_bytes())?)
    }
}
