//! TensorFlow's `XlaCallModule`, the op in which jax2tf wraps an artifact.

use litesmith_ir::{Attr, Attrs, Module, OpId, OpKind, Result, ensure, error};

use super::{MAIN, convention};
use crate::artifact::{is_artifact, read_functions};

/// Adds the functions of each `tf.XlaCallModule` to the module, and puts a call in its place.
pub fn expand_call_modules(module: &mut Module) -> Result<()> {
    let mut number = 0;
    for op in module.all_ops() {
        let OpKind::Source(kind) = module.kind_mut(op) else { continue };
        if kind.name == "tf.XlaCallModule" {
            let attrs = std::mem::take(&mut kind.attrs);
            let prefix = loop {
                number += 1;
                let prefix = format!("module_{number}.");
                if module.function(&format!("{prefix}{MAIN}")).is_err() {
                    break prefix;
                }
            };
            expand(module, op, attrs, &prefix).map_err(|error| error.at(module.location(op)))?;
        }
    }
    Ok(())
}

fn expand(module: &mut Module, op: OpId, mut attrs: Attrs, prefix: &str) -> Result<()> {
    convention::check_version(attrs.get("version")?)?;
    let has_old_sizes = !attrs.get_or::<Vec<String>>("dim_args_spec", Vec::new())?.is_empty();
    let artifact = match attrs.remove("module") {
        Some(Attr::String(bytes)) if is_artifact(&bytes) && !has_old_sizes => bytes,
        _ => {
            return Err(error!("this XlaCallModule holds no portable artifact of StableHLO")
                .help("export the model again with JAX 0.4.14 or later"));
        }
    };
    read_functions(&artifact.into(), module, prefix)?;
    let platforms = attrs.get_or("platforms", Vec::new())?;
    let main = convention::keep_arrays(module, &format!("{prefix}{MAIN}"), &platforms)?;
    let (taken, given) = (module.arguments(main.body).len(), module.yielded(main.body).len());
    ensure!(
        (taken, given) == (module.operands(op).len(), module.results(op).len()),
        "this XlaCallModule does not fit its module, which takes {taken} arrays and returns {given}"
    );
    *module.kind_mut(op) = OpKind::source("func.call", Attrs::default().with("callee", Attr::symbol(main.name)));
    Ok(())
}
