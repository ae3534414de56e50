//! The three wrappings in which JAX hands out an artifact: bare, in a `jax.export` file, and in a TensorFlow op.

mod call_module;
mod convention;
mod exported;
mod names;

use litesmith_ir::{Function, Module, Result, Signature, ensure, verify};
use litesmith_tensor::Bytes;

use crate::artifact::{is_artifact, read_functions};
pub use call_module::expand_call_modules;
use exported::Exported;

const MAIN: &str = "main";

/// Whether this starts like a portable artifact or a `jax.export` file.
pub fn recognizes(bytes: &[u8]) -> bool {
    is_artifact(bytes) || exported::recognizes(bytes)
}

/// Reads a portable artifact or a `jax.export` file. Its weights stay in `bytes`.
pub fn import(bytes: Bytes) -> Result<Module> {
    let mut module = Module::default();
    if is_artifact(&bytes) {
        read_functions(&bytes, &mut module, "")?;
        module.signatures = public_signatures(&module);
        ensure!(!module.signatures.is_empty(), "the artifact has no public function");
    } else {
        let exported = Exported::read(&bytes)?;
        read_functions(&exported.artifact, &mut module, "")?;
        module.signatures = vec![exported.apply_to(&mut module)?];
    }
    verify(&module)?;
    Ok(module)
}

/// Some tools leave helpers public, so a public function that another calls is no way in.
fn public_signatures(module: &Module) -> Vec<Signature> {
    let kinds = module.all_ops().into_iter().filter_map(|op| module.source_op(op));
    let called: std::collections::HashSet<&str> =
        kinds.flat_map(|kind| kind.attrs.iter()).flat_map(|(_, attr)| attr.symbols()).collect();
    let is_entry = |function: &&Function| {
        function.name == MAIN || (function.attrs.find("sym_visibility").is_none() && !called.contains(&*function.name))
    };
    let entries: Vec<&Function> = module.functions().iter().filter(is_entry).collect();
    let signature = |function: &&Function| {
        let is_default = function.name == MAIN || entries.len() == 1;
        let key = if is_default { names::DEFAULT_KEY } else { &function.name };
        names::signature(key, module, function, names::of_arguments(module, function))
    };
    entries.iter().map(signature).collect()
}
