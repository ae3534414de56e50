//! The source formats: how each is told from the others, read, and lowered.

use std::path::Path;

use bytes::Bytes;
use litesmith_compose::Composites;
use litesmith_core::{Dialect, Log};
use litesmith_formats::is_archive;
use litesmith_ir::{Diagnostic, Module, Result, error};
use litesmith_partition::plan::Plan;
use litesmith_tf::{ImportInput, ImportOptions};

use crate::Selection;
use crate::origin::Origin;

pub(crate) const DIALECTS: &[&Dialect] = &[
    &litesmith_tf::DIALECT,
    &litesmith_tflite::DIALECT,
    &litesmith_hlo::STABLEHLO,
    &litesmith_hlo::MHLO,
    &litesmith_hlo::CHLO,
    &litesmith_onnx::DIALECT,
    &litesmith_keras::DIALECT,
    &litesmith_core::FUNC,
    &litesmith_core::ARITH,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    TensorFlow,
    StableHlo,
    Onnx,
    Keras,
    Text,
    LiteRt,
    /// What `partition` writes.
    Plan,
}

pub(crate) enum Content {
    Model(Format),
    Archive(Bytes),
}

impl Content {
    pub(crate) fn of(origin: &Origin) -> Result<Content> {
        if let Some(format) = origin.path().and_then(Format::of_several_files) {
            return Ok(Content::Model(format));
        }
        let (path, bytes) = (origin.name(), origin.bytes()?);
        let format = match &bytes {
            bytes if litesmith_keras::recognizes(bytes) => Format::Keras,
            bytes if crate::text::recognizes(bytes) => Format::Text,
            bytes if litesmith_tflite::recognizes(bytes) => Format::LiteRt,
            bytes if litesmith_hlo::recognizes(bytes) => Format::StableHlo,
            bytes if let Some(refusal) = crate::weights_only::refusal(path, bytes) => return Err(refusal),
            bytes if is_archive(bytes) => return Ok(Content::Archive(bytes.clone())),
            bytes if litesmith_onnx::recognizes(bytes) => Format::Onnx,
            bytes if litesmith_tf::recognizes(bytes) => Format::TensorFlow,
            bytes => return Err(unrecognized(path, bytes)),
        };
        Ok(Content::Model(format))
    }
}

impl Format {
    fn of_several_files(path: &Path) -> Option<Format> {
        if Plan::folder_of(path).is_some() {
            return Some(Format::Plan);
        }
        if litesmith_keras::recognizes_folder(path) {
            return Some(Format::Keras);
        }
        // A folder, or a checkpoint's file or prefix, stands for the graph that goes with it.
        (path.is_dir() || litesmith_tf::graph_file(path) != path).then_some(Format::TensorFlow)
    }

    /// Whether pairs of quantize and dequantize ops are how the format says that a model runs on integers.
    pub(crate) fn quantizes_by_pairs(self) -> bool {
        self == Format::Onnx
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Format::TensorFlow => "TensorFlow",
            Format::StableHlo => "StableHLO",
            Format::Onnx => "ONNX",
            Format::Keras => "Keras",
            Format::Text => "MLIR text",
            Format::LiteRt => "LiteRT",
            Format::Plan => "LiteRT pieces",
        }
    }

    pub(crate) fn import(
        self,
        origin: &Origin,
        selection: &Selection,
        composites: &Composites,
        log: &mut Log,
    ) -> Result<Module> {
        match self {
            Format::LiteRt => selection.cut(litesmith_tflite::import(origin.bytes()?, log)?),
            // TensorFlow's graphs are cut while they are read, since what is cut away need not be valid.
            Format::TensorFlow => {
                let mut module = import_tensorflow(origin, selection, composites)?;
                litesmith_hlo::expand_call_modules(&mut module).map(|()| module)
            }
            Format::StableHlo => selection.cut_at_nodes(litesmith_hlo::import(origin.bytes()?)?),
            Format::Onnx => {
                let mut module = litesmith_onnx::import(origin.bytes()?, origin.name(), origin.path(), log)?;
                let inputs: Vec<&str> = selection.inputs.iter().map(|input| input.name.as_str()).collect();
                litesmith_onnx::type_inner_tensors(&mut module, &inputs, log)?;
                let mut module = selection.cut(module)?;
                litesmith_onnx::fuse_dynamic_layers(&mut module);
                Ok(module)
            }
            Format::Plan => selection.cut(crate::partition::import(origin.name(), log)?),
            Format::Keras => crate::keras::import(origin, selection, log),
            Format::Text => crate::text::import(origin, selection),
        }
    }
}

/// Turns the ops of any source format into core ops.
pub(crate) fn lower(module: &Module, log: &mut Log) -> Result<Module> {
    litesmith_core::lower(module, DIALECTS, log)
}

pub(crate) fn import_tensorflow(origin: &Origin, selection: &Selection, composites: &Composites) -> Result<Module> {
    let options = ImportOptions { custom_ops: composites.signatures(), ..tensorflow_options(selection) };
    match origin {
        Origin::Path(path) => litesmith_tf::import(path, &options),
        Origin::Memory(bytes) => litesmith_tf::import_bytes(bytes.clone(), origin.name(), &options),
    }
}

fn tensorflow_options(selection: &Selection) -> ImportOptions {
    let signed = |shape: &Vec<Option<usize>>| shape.iter().map(|size| size.map_or(-1, |size| size as i64)).collect();
    let inputs = selection.inputs.iter();
    ImportOptions {
        signatures: selection.signatures.clone(),
        tags: (!selection.tags.is_empty()).then(|| selection.tags.clone()),
        inputs: inputs
            .map(|input| ImportInput { name: input.name.clone(), shape: input.shape.as_ref().map(signed) })
            .collect(),
        outputs: selection.outputs.clone(),
        fixed: selection.values.iter().map(|(name, _)| name.clone()).collect(),
        ..ImportOptions::default()
    }
}

/// Says what a file that is no model seems to be.
fn unrecognized(path: &Path, bytes: &[u8]) -> Diagnostic {
    const KINDS: [(&[u8], &str, &str); 6] = [
        (b"\xfd7zXZ", "an xz archive", "unpack it, and name the model inside"),
        (b"\x93NUMPY", "a NumPy array", "name the model, not its data"),
        (b"\x89PNG", "a picture", "name the model, not its data"),
        (b"\xff\xd8\xff", "a picture", "name the model, not its data"),
        (b"<!DOCTYPE html", "a web page", "download the model itself, not the page that shows it"),
        (b"<html", "a web page", "download the model itself, not the page that shows it"),
    ];
    let starts_with =
        |magic: &[u8]| bytes.trim_ascii_start().get(..magic.len()).is_some_and(|s| s.eq_ignore_ascii_case(magic));
    match KINDS.iter().find(|kind| starts_with(kind.0)) {
        Some((_, kind, help)) => error!("`{}` is {kind}, not a model that litesmith reads", path.display()).help(*help),
        None => error!("`{}` is not a model that litesmith reads, or it is cut off or damaged", path.display())
            .help("`litesmith convert --help` lists the formats"),
    }
}
