//! The names of a model's inputs and outputs, from the paths into Python's arguments and results that JAX records.

use std::collections::HashSet;

use litesmith_ir::{Function, Module, Signature};

pub const DEFAULT_KEY: &str = "serving_default";

/// Where `main` only works out symbolic sizes, this is the user's function. Its last arguments are those of `main`.
const WRAPPED: &str = "_wrapped_jax_export_main";

/// The name of each argument that has one.
pub fn of_arguments(module: &Module, function: &Function) -> Vec<Option<String>> {
    let count = module.arguments(function.body).len();
    let wraps = |inner: &&Function| function.name == super::MAIN && module.arguments(inner.body).len() >= count;
    let named = module.function(WRAPPED).ok().filter(wraps).unwrap_or(function);
    let arguments = module.arguments(named.body);
    let path = |index: usize| {
        let recorded = named.argument_attrs.get(index).and_then(|attrs| attrs.get::<String>("jax.arg_info").ok());
        recorded.or_else(|| Some(module.name(arguments[index])?.to_string()))
    };
    (arguments.len() - count..arguments.len()).map(|index| path(index).map(|path| dotted(&path))).collect()
}

pub fn signature(key: &str, module: &Module, function: &Function, inputs: Vec<Option<String>>) -> Signature {
    let output = |index: usize| {
        let path: String = function.result_attrs.get(index)?.get("jax.result_info").ok()?;
        let name = dotted(path.strip_prefix("result").unwrap_or(&path));
        let is_position = name.starts_with(|first: char| first.is_ascii_digit());
        Some(if is_position { format!("result{name}") } else { name })
    };
    Signature {
        key: key.to_owned(),
        function: function.name.clone(),
        inputs: completed(inputs, "arg"),
        outputs: completed((0..module.yielded(function.body).len()).map(output).collect(), "result"),
    }
}

/// `batch['boxes'][0]` as `batch.boxes.0`, which a shell and Python both take without quoting.
fn dotted(path: &str) -> String {
    path.split(['[', ']', '\'', '.']).filter(|step| !step.is_empty()).collect::<Vec<_>>().join(".")
}

/// What has no name goes by its position, and all do if two would be alike.
fn completed(names: Vec<Option<String>>, stem: &str) -> Vec<String> {
    let by_position = |index: usize| format!("{stem}{index}");
    let name = |(index, name): (usize, Option<String>)| {
        name.filter(|name| !name.is_empty()).unwrap_or_else(|| by_position(index))
    };
    let names: Vec<String> = names.into_iter().enumerate().map(name).collect();
    let are_distinct = names.iter().collect::<HashSet<_>>().len() == names.len();
    if are_distinct { names } else { (0..names.len()).map(by_position).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_plain_and_distinct() {
        assert_eq!(dotted("batch['boxes'][0].x"), "batch.boxes.0.x");
        assert_eq!(completed(vec![Some("x".into()), None], "arg"), ["x", "arg1"]);
        assert_eq!(completed(vec![Some("arg1".into()), None], "arg"), ["arg0", "arg1"]);
    }
}
