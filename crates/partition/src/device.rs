//! What a device can run.

use std::collections::BTreeSet;

use litesmith_ir::{CoreOp, Module, OpId, Result, ensure, error, near_names};
use litesmith_legalize::Target;
use litesmith_tflite::{Builtin, Output, is_kept_builtin, operator_for};

use crate::copy::extract;

pub struct Device {
    pub(crate) target: Target,
    /// Where these are given, it has no others.
    operators: Option<BTreeSet<String>>,
}

impl Device {
    /// An operator goes by its name in LiteRT's schema, in either case, with or without underscores and `tfl.`.
    pub fn new(target: Target, operators: Option<&[String]>) -> Result<Device> {
        let operators = operators.map(|names| names.iter().map(|name| operator_named(name)).collect()).transpose()?;
        Ok(Device { target, operators })
    }

    /// Why the op, with all that is inside it, cannot go on the device.
    pub(crate) fn obstacle(&self, module: &Module, op: OpId) -> Result<Option<String>> {
        let mut pending = vec![op];
        while let Some(op) = pending.pop() {
            if let Some(obstacle) = litesmith_legalize::obstacle(module, op, &self.target) {
                return Ok(Some(obstacle));
            }
            if !module.core_op(op).is_some_and(is_kept_builtin) {
                pending.extend(module.regions(op).iter().flat_map(|&region| module.ops(region)));
            }
        }
        let Some(listed) = &self.operators else { return Ok(None) };
        let lacking = operators_for(module, op)?.into_iter().find(|name| !listed.contains(name));
        Ok(lacking.map(|name| format!("the device has no {name}")))
    }
}

/// All the operators that a file needs for the op.
fn operators_for(module: &Module, op: OpId) -> Result<Vec<String>> {
    let Some(operator) = operator_for(module, op)? else { return Ok(Vec::new()) };
    // For these the writer adds operators of its own, or knows a custom one's name.
    let brings_others = !module.regions(op).is_empty()
        || matches!(module.core_op(op), Some(CoreOp::TableFind { .. }))
        || [Builtin::CUSTOM, Builtin::CONV_3D, Builtin::CONV_3D_TRANSPOSE].contains(&operator.builtin);
    let mut names = vec![operator.builtin.name().to_owned()];
    if brings_others {
        let alone = extract(module, &[op], module.results(op), &|op| is_leaf(module, op), &mut |_| String::new());
        names.retain(|_| operator.builtin != Builtin::CUSTOM);
        names.extend(Output::new(&alone.module)?.operators().keys().cloned());
    }
    Ok(names)
}

/// Whether the op is a tensor of the file and no operator, as a constant is.
pub(crate) fn is_leaf(module: &Module, op: OpId) -> bool {
    !module.results(op).is_empty() && matches!(operator_for(module, op), Ok(None))
}

fn operator_named(name: &str) -> Result<String> {
    let plain = |name: &str| name.trim().trim_start_matches("tfl.").replace('_', "").to_ascii_uppercase();
    let all = || Builtin::all().map(Builtin::name).chain([litesmith_tflite::DETECTION_POST_PROCESS]);
    ensure!(!name.trim().is_empty(), "the list of the device's operators has an empty entry");
    let found = all().find(|known| plain(known) == plain(name)).ok_or_else(|| {
        let near = near_names(&name.to_ascii_uppercase(), all());
        error!("LiteRT has no operator `{name}`")
            .help(format!("the nearest are {near}; `litesmith inspect` lists a model's"))
    });
    found.map(str::to_owned)
}
