//! Finds the model in an archive.

use std::path::{Path, PathBuf};

use litesmith_formats::Unpacked;
use litesmith_ir::{Result, error};

use crate::format::{Content, Format};
use crate::origin::Origin;

const MODEL_ENDINGS: [&str; 10] = ["pb", "pbtxt", "meta", "tflite", "onnx", "keras", "h5", "hdf5", "mlir", "mlirbc"];

/// Where the model really is, and its format. If it is in an archive, that is unpacked.
pub(crate) fn find_model(origin: Origin) -> Result<(Origin, Format, Option<Unpacked>)> {
    // A pipe can be read only once.
    let is_pipe = origin.path().is_some_and(|path| path.exists() && !path.is_file() && !path.is_dir());
    let origin = if is_pipe { Origin::Memory(origin.bytes()?) } else { origin };
    let archive = match Content::of(&origin)? {
        Content::Model(format) => return Ok((origin, format, None)),
        Content::Archive(bytes) => bytes,
    };
    let name = origin.name();
    let unpacked = Unpacked::new(&archive, name)?;
    let model = match &candidates(&unpacked.files)[..] {
        [only] => unpacked.folder().join(only),
        [] => return Err(error!("the archive `{}` holds no model that litesmith reads", name.display())),
        several => {
            let listed: Vec<String> = several.iter().take(5).map(|path| format!("`{}`", path.display())).collect();
            return Err(error!("the archive `{}` holds {} models", name.display(), several.len())
                .help(format!("unpack it, and name one: {}", listed.join(", "))));
        }
    };
    let inner = Origin::Path(model);
    match Content::of(&inner)? {
        Content::Model(format) => Ok((inner, format, Some(unpacked))),
        Content::Archive(_) => {
            Err(error!("`{}` holds another archive", name.display()).help("unpack it, and name the model inside"))
        }
    }
}

/// A SavedModel comes before the files that go with it, which may have a model's ending too.
fn candidates(files: &[PathBuf]) -> Vec<&Path> {
    let chosen = |is_model: &dyn Fn(&Path) -> bool| -> Vec<&Path> {
        files.iter().map(PathBuf::as_path).filter(|file| is_model(file)).collect()
    };
    let has_ending =
        |file: &Path| MODEL_ENDINGS.iter().any(|it| file.extension().is_some_and(|own| own.eq_ignore_ascii_case(it)));
    let is_graph = |file: &Path| file.ends_with("saved_model.pb") || file.ends_with("saved_model.pbtxt");
    let kinds = [chosen(&is_graph), chosen(&has_ending), chosen(&|_| files.len() == 1)];
    kinds.into_iter().find(|found| !found.is_empty()).unwrap_or_default()
}
