//! MLIR text as a model.

use std::collections::HashSet;
use std::path::Path;

use litesmith_formats::Output;
use litesmith_ir::{Diagnostic, Module, Result, Signature, ensure};
use litesmith_text::{PrintOptions, Source};

use crate::origin::Origin;
use crate::{Model, Selection};

/// Whether the first thing after any comments can start MLIR text.
pub(crate) fn recognizes(bytes: &[u8]) -> bool {
    const STARTS: [&str; 6] = ["module", "builtin.module", "\"builtin.module\"", "func.func", "\"func.func\"", "core."];
    // A binary file may have no end of a line in gigabytes.
    const SEARCHED: usize = 1 << 20;
    let bytes = &bytes[..bytes.len().min(SEARCHED)];
    let lines = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).split(|&byte| byte == b'\n');
    let first = lines.map(<[u8]>::trim_ascii).find(|line| !line.is_empty() && !line.starts_with(b"//"));
    let is_alias = |line: &[u8]| {
        let name = line.split(|&byte| byte == b'=').next().unwrap_or_default().trim_ascii();
        matches!(name, [b'#' | b'!', _, ..]) && name.len() < line.len() && name.iter().all(u8::is_ascii_graphic)
    };
    first.is_some_and(|line| is_alias(line) || STARTS.iter().any(|start| line.starts_with(start.as_bytes())))
}

pub(crate) fn import(origin: &Origin, selection: &Selection) -> Result<Module> {
    let (path, bytes) = (origin.name(), origin.bytes()?);
    let source = Source::from_bytes(&path.to_string_lossy(), &bytes)?;
    let mut module = litesmith_text::parse(&source)?;
    let checked = litesmith_core::refine_types(&mut module.clone()).and_then(|()| adopt(&mut module));
    checked.map_err(|error| source.with_excerpt(error))?;
    if selection.signatures.is_empty() {
        drop_helpers(&mut module);
    }
    ensure!(!module.signatures.is_empty(), "`{}` has no public function that is one block and returns", path.display());
    selection.cut_at_nodes(module)
}

/// Whether the text is of a model that is in LiteRT's operators already, so that it means what their kernels do.
pub(crate) fn is_litert(module: &Module) -> bool {
    let names = module.all_ops().into_iter().filter_map(|op| module.source_op(op)).map(|kind| kind.name.as_str());
    let mut computing = names.filter(|name| !matches!(*name, "func.call" | "arith.constant")).peekable();
    computing.peek().is_some() && computing.all(|name| name.starts_with("tfl."))
}

/// Shows the line that a later stage objects to, if the file is still there.
pub(crate) fn with_excerpt(origin: &Origin, error: Diagnostic) -> Diagnostic {
    let bytes = origin.bytes().unwrap_or_default();
    match Source::from_bytes(&origin.name().to_string_lossy(), &bytes) {
        Ok(source) => source.with_excerpt(error),
        Err(_) => error,
    }
}

/// Brings what other MLIR tools write to the conventions of our importers.
pub(crate) fn adopt(module: &mut Module) -> Result<()> {
    litesmith_tf::adopt_mlir(module)?;
    module.forget_spellings();
    litesmith_tflite::adopt_mlir(module)?;
    litesmith_hlo::expand_call_modules(module)?;
    litesmith_ir::verify(module)
}

/// Text often leaves the bodies of loops and branches public. One that says nothing of its interface is no way in.
fn drop_helpers(module: &mut Module) {
    let kinds = module.all_ops().into_iter().filter_map(|op| module.source_op(op));
    let called: HashSet<&str> = kinds.flat_map(|kind| kind.attrs.iter()).flat_map(|(_, attr)| attr.symbols()).collect();
    let is_unnamed = |signature: &Signature| {
        signature.key == signature.function && signature.outputs.iter().all(|name| name.starts_with("result"))
    };
    let is_helper = |signature: &Signature| is_unnamed(signature) && called.contains(signature.function.as_str());
    let mut kept: Vec<Signature> =
        module.signatures.iter().filter(|signature| !is_helper(signature)).cloned().collect();
    if let ([only], 2..) = (kept.as_mut_slice(), module.signatures.len())
        && is_unnamed(only)
    {
        only.key = "serving_default".to_owned();
    }
    module.signatures = kept;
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
