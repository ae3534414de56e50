//! Composites and custom calls. Both may wrap an op that StableHLO itself lacks.

use litesmith_core::{Item, Lowering, Rule, SourceOp};
use litesmith_ir::{Attrs, Result, error};

use super::operands::sizes_in;
use super::{CHLO, MHLO, find_rule, sort, window};

pub const RULES: &[Rule] = &[
    Rule::structural("composite", composite).transparent(),
    Rule::structural("custom_call", custom_call).limits("the targets that `docs/stablehlo.md` lists"),
];

/// Lowers `op` as the op of CHLO or MHLO with this full name, if there is one.
fn unwrapped(cx: &mut Lowering, op: &SourceOp, name: &str, attrs: &Attrs) -> Option<Result<Vec<Item>>> {
    let (rules, name) = match name.split_once('.')? {
        ("chlo", name) => (CHLO.rules, name),
        ("mhlo", name) if !matches!(name, "composite" | "custom_call") => (MHLO.rules, name),
        _ => return None,
    };
    let inner = SourceOp { module: op.module, id: op.id, name, attrs, items: op.items.clone() };
    Some(find_rule(rules, name)?.apply(cx, &inner))
}

fn composite(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let attrs = op.get_or("composite_attributes", Attrs::default())?;
    match unwrapped(cx, op, &op.get::<String>("name")?, &attrs) {
        Some(Ok(results)) => Ok(results),
        _ => cx.call(&op.get::<String>("decomposition")?, &op.items),
    }
}

fn custom_call(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let target: String = op.get("call_target_name")?;
    match target.as_str() {
        "shape_assertion" => shape_assertion(cx, op),
        "Sharding" | "LayoutConstraint" | "annotate_device_placement" => Ok(op.items.clone()),
        "stablehlo.dynamic_reduce_window" => window::dynamic_reduce_window(cx, op),
        "stablehlo.dynamic_top_k" => {
            let count = litesmith_ir::Dim::product(&sizes_in(cx, op.input(1)?)?);
            Ok(Item::from_values(&sort::extremes(cx, op.input(0)?, &count, true)?))
        }
        _ => unwrapped(cx, op, &target, &op.get_or("mhlo.attributes", Attrs::default())?).unwrap_or_else(|| {
            let help = match target.starts_with("lapack_") {
                true => "JAX calls LAPACK on a CPU; with `platforms=[\"tpu\"]` it writes some of this in plain ops",
                false => "its code is not in the model; write that step in plain ops, or cut the graph with `--output`",
            };
            Err(error!("the custom call `{target}` is not supported").help(help))
        }),
    }
}

/// LiteRT cannot fail on purpose, so only an assertion that is decided at conversion is checked.
fn shape_assertion(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    if cx.known_scalar(op.input(0)?) != Some(0.0) {
        return Ok(Vec::new());
    }
    let mut message = op.text_or("error_message", "")?;
    for (index, &value) in op.all_inputs()?[1..].iter().enumerate() {
        let shown = cx.known_scalar(value).map_or("?".to_owned(), |number| number.to_string());
        message = message.replace(&format!("{{{index}}}"), &shown);
    }
    Err(error!("the inputs' shapes are not among those that the model was exported for").note(message))
}
