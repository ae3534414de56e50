//! Constants, calls, and the ops that only pass values on or watch them.

use litesmith_core::{Item, Lowering, Rule, SourceOp};
use litesmith_ir::{Attr, Result, error};

use super::{marker, state};
use crate::conventions::is_detection_marker;

pub(super) const RULES: &[Rule] = &[
    Rule::one("Const HostConst", |b, op| match op.find("value") {
        Some(Attr::Tensor(value)) => Ok(b.constant(value.clone())),
        _ => Err(error!("a constant of the type {} is not supported", op.result_type(0)?)),
    }),
    Rule::one("Placeholder PlaceholderV2", |b, _| {
        let name = b.location.node_name().unwrap_or("NAME");
        Err(error!("the outputs depend on a placeholder that is not among the inputs")
            .help(format!("add `--input {name}`, or give it a value with `--set {name}=VALUE`")))
    })
    .limits("must be an input, or be given a value"),
    Rule::structural("Identity IdentityN", |cx, op| op.items.iter().map(|item| state::dereference(cx, item)).collect())
        .pure(),
    Rule::structural(
        "RefIdentity Snapshot StopGradient PreventGradient GuaranteeConst DeepCopy Copy CopyHost PlaceholderWithDefault \
         DebugGradientIdentity XlaSharding",
        first_operand,
    )
    .pure(),
    Rule::structural("XlaOptimizationBarrier", |_, op| Ok(op.items.clone())).pure(),
    Rule::structural("Print CheckNumerics CheckNumericsV2 DebugIdentity DebugIdentityV2 DebugIdentityV3", first_operand)
        .pure()
        .limits("passes its input on, and neither prints nor checks"),
    Rule::structural("NoOp ControlTrigger DisableCopyOnRead", nothing).pure(),
    Rule::structural("Assert PrintV2", nothing).pure().limits("is dropped"),
    Rule::structural(
        "WriteSummary WriteScalarSummary WriteHistogramSummary WriteImageSummary WriteAudioSummary FlushSummaryWriter",
        nothing,
    )
    .pure()
    .limits("is dropped"),
    Rule::structural("StatefulPartitionedCall PartitionedCall LegacyCall BatchFunction", |cx, op| {
        call(cx, &op.get::<String>("f")?, &op.items)
    })
    .transparent()
    .limits("no recursion"),
];

fn first_operand(_: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    Ok(vec![op.item(0)?.clone()])
}

pub(super) fn nothing(_: &mut Lowering, _: &SourceOp) -> Result<Vec<Item>> {
    Ok(Vec::new())
}

/// Lowers a function in line, unless its body is only a stand-in.
pub(super) fn call(cx: &mut Lowering, name: &str, arguments: &[Item]) -> Result<Vec<Item>> {
    let attrs = &cx.source.function(name)?.attrs;
    if !is_detection_marker(attrs) {
        return cx.call(name, arguments);
    }
    let options = if let Some(Attr::Symbol(_, options)) = attrs.find("_implements") { options } else { attrs };
    Ok(Item::from_values(&marker::post_process(cx, options, &Item::tensors(arguments)?)?))
}
