//! The signatures that text implies, so that most modules need not list theirs.

use litesmith_ir::{Attr, Attrs, Function, Module, Result, Signature};
use rustc_hash::FxHashSet;

const DEFAULT_KEY: &str = "serving_default";
pub const VISIBILITY: &str = "sym_visibility";

pub fn is_public(attrs: &Attrs) -> bool {
    attrs.text_or(VISIBILITY, "public").is_ok_and(|visibility| visibility == "public")
}

/// The signatures of these public functions. Names come from TensorFlow's attributes, where there are any.
pub fn implied(module: &Module, public: &[&Function]) -> Vec<Signature> {
    let mut signatures = Vec::new();
    let mut taken = FxHashSet::default();
    for function in public {
        let counts = [module.arguments(function.body).len(), module.yielded(function.body).len()];
        let inputs = names(function, &function.argument_attrs, "inputs", counts[0]);
        let inputs = inputs.unwrap_or_else(|| (0..counts[0]).map(|index| format!("arg{index}")).collect());
        let outputs = names(function, &function.result_attrs, "outputs", counts[1]);
        let outputs = outputs.unwrap_or_else(|| (0..counts[1]).map(|index| format!("result{index}")).collect());
        let own_key = if public.len() == 1 || function.name == "main" { DEFAULT_KEY } else { &function.name };
        let exported = function.attrs.get::<Vec<String>>("tf_saved_model.exported_names").ok();
        for key in exported.filter(|keys| !keys.is_empty()).unwrap_or_else(|| vec![own_key.to_owned()]) {
            let key = if taken.contains(&key) { format!("{key}_{}", signatures.len()) } else { key };
            taken.insert(key.clone());
            signatures.push(Signature {
                key,
                function: function.name.clone(),
                inputs: inputs.clone(),
                outputs: outputs.clone(),
            });
        }
    }
    signatures
}

/// The names of the arguments or of the results, if all have one and no two have the same.
fn names(function: &Function, attrs: &[Attrs], side: &str, count: usize) -> Option<Vec<String>> {
    let are_usable = |names: &Vec<String>| {
        names.len() == count && names.iter().filter(|name| !name.is_empty()).collect::<FxHashSet<_>>().len() == count
    };
    let saved_name = |attrs: &Attrs| match attrs.find("tf_saved_model.bound_input") {
        Some(bound) => bound.symbols().first().map(|&name| name.to_owned()),
        None => attrs.get::<Vec<String>>("tf_saved_model.index_path").ok().map(|path| path.join("/")),
    };
    attrs.iter().map(saved_name).collect::<Option<Vec<_>>>().filter(are_usable).or_else(|| {
        let listed: String = function.attrs.get::<Attrs>("tf.entry_function").ok()?.get(side).ok()?;
        Some(listed.split(',').map(|name| name.trim().to_owned()).collect()).filter(are_usable)
    })
}

pub fn to_attr(signature: &Signature) -> Attr {
    let Signature { key, function, inputs, outputs } = signature.clone();
    let attrs = Attrs::default().with("key", key).with("function", Attr::symbol(function));
    attrs.with("inputs", inputs).with("outputs", outputs).into()
}

pub fn from_attrs(attrs: &Attrs) -> Result<Signature> {
    let (key, function) = (attrs.get("key")?, attrs.get("function")?);
    Ok(Signature { key, function, inputs: attrs.get("inputs")?, outputs: attrs.get("outputs")? })
}
