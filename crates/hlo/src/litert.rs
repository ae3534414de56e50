//! LiteRT's `STABLEHLO_*` operators, which a `.tflite` reads as `tfl.stablehlo_*`, to and from `stablehlo.*` ops.

use std::collections::{HashMap, HashSet};

use litesmith_ir::{
    Attr, Attrs, BlockId, Constant, DType, Module, OpId, OpKind, Result, SourceKind, Tensor, Type, Value, error,
};

use crate::flat::{self, COMPARISON_DIRECTION, COMPARISON_TYPE, Enumeration};

const LITERT: &str = "tfl.stablehlo_";
const STABLEHLO: &str = "stablehlo.";

/// The options that name subgraphs, in the order of the op's regions.
const SUBGRAPHS: [&str; 5] = [
    "cond_subgraph_index",
    "body_subgraph_index",
    "update_computation_subgraph_index",
    "comparator_subgraph_index",
    "branch_subgraph_indices",
];

/// The options that are the number of a case.
const NUMBERED: [(&str, Enumeration); 2] =
    [("comparison_direction", COMPARISON_DIRECTION), ("compare_type", COMPARISON_TYPE)];

/// The options for which an empty list asks for the default.
const DEFAULTED: &str =
    "padding window_reversal window_strides window_dilations base_dilations lhs_dilation rhs_dilation";

/// A subgraph of at most this many ops is copied into its region, where a lowering can recognize it.
const SMALL_BODY: usize = 32;

fn name_after<'m>(module: &'m Module, op: OpId, prefix: &str) -> Option<&'m str> {
    module.source_op(op)?.name.strip_prefix(prefix)
}

/// Composites, custom calls and operators on quantized numbers mean what LiteRT says, so they are not among these.
fn litert_ops(module: &Module) -> Vec<OpId> {
    let is_plain = |&op: &OpId| {
        let mut values = module.operands(op).iter().chain(module.results(op));
        name_after(module, op, LITERT).is_some_and(|name| !matches!(name, "composite" | "custom_call"))
            && !values.any(|&value| module.ty(value).is_quantized())
    };
    module.all_ops().into_iter().filter(is_plain).collect()
}

/// Whether [`from_litert_ops`] would change anything.
pub fn has_litert_ops(module: &Module) -> bool {
    !litert_ops(module).is_empty()
}

/// Turns LiteRT's StableHLO operators into the ops that they stand for.
pub fn from_litert_ops(module: &mut Module) -> Result<()> {
    let mut callers = Vec::new();
    for op in litert_ops(module) {
        let callees = rename(module, op).map_err(|error| error.at(module.location(op)))?;
        callers.extend(callees.into_iter().map(|callee| (op, callee)));
    }
    let calling = callers.iter().map(|caller| caller.0).collect::<HashSet<_>>();
    for (op, callee) in callers {
        let body = module.function(&callee)?.body;
        let is_leaf = |inner: OpId| !calling.contains(&inner) && module.regions(inner).is_empty();
        let is_small = module.ops(body).nth(SMALL_BODY).is_none() && module.ops(body).all(is_leaf);
        let region = module.new_block([]);
        let arguments = types(module, module.arguments(body));
        let arguments: Vec<Value> = arguments.into_iter().map(|ty| module.add_argument(region, ty)).collect();
        let location = module.location(op).clone();
        let results = if is_small {
            copy_ops(module, body, region, &arguments)?
        } else {
            let call = OpKind::source("func.call", Attrs::default().with("callee", Attr::symbol(callee)));
            let results = types(module, module.yielded(body));
            let call = module.append(region, call, &arguments, results, location.clone());
            module.results(call).to_vec()
        };
        module.append(region, OpKind::source("stablehlo.return", Attrs::default()), &results, Vec::new(), location);
        module.add_region(op, region);
    }
    Ok(())
}

fn types(module: &Module, values: &[Value]) -> Vec<Type> {
    values.iter().map(|&value| module.ty(value).with_fresh_dims()).collect()
}

/// Gives the op StableHLO's name and attributes. Returns the functions that are to be its regions.
fn rename(module: &mut Module, op: OpId) -> Result<Vec<String>> {
    let OpKind::Source(SourceKind { name, attrs }) = module.kind_mut(op) else { return Ok(Vec::new()) };
    let short = name[LITERT.len()..].to_owned();
    let subgraphs: Vec<Attr> = SUBGRAPHS.iter().filter_map(|option| attrs.remove(option)).collect();
    for (option, cases) in NUMBERED {
        if let Some(number) = attrs.optional(option)?.or((short == "compare").then_some(0)) {
            attrs.set(option, cases.case(number).ok_or_else(|| error!("the option `{option}` is out of range"))?);
        }
    }
    if let Some(algorithm) = attrs.remove("algorithm") {
        attrs.set("rng_algorithm", algorithm);
    }
    attrs.remove("precision_config");
    for option in DEFAULTED.split(' ') {
        if attrs.get::<Vec<i64>>(option).is_ok_and(|list| list.is_empty()) {
            attrs.remove(option);
        }
    }
    (*name, *attrs) = (format!("{STABLEHLO}{short}"), flat::to_stablehlo(&short, attrs)?);
    Ok(subgraphs.iter().flat_map(Attr::symbols).map(str::to_owned).collect())
}

/// Copies a block of ops without regions to the end of another, and returns what it hands back.
fn copy_ops(module: &mut Module, from: BlockId, to: BlockId, arguments: &[Value]) -> Result<Vec<Value>> {
    let mut copies: HashMap<Value, Value> =
        module.arguments(from).iter().copied().zip(arguments.iter().copied()).collect();
    let copied = |copies: &HashMap<Value, Value>, values: &[Value]| -> Result<Vec<Value>> {
        let copy = |value| copies.get(value).copied().ok_or_else(|| error!("a value is used before it exists"));
        values.iter().map(copy).collect()
    };
    for op in module.ops(from).filter(|&op| module.next(op).is_some()).collect::<Vec<_>>() {
        let (kind, location) = (module.kind(op).clone(), module.location(op).clone());
        let (operands, results) = (copied(&copies, module.operands(op))?, types(module, module.results(op)));
        let copy = module.append(to, kind, &operands, results, location);
        copies.extend(module.results(op).iter().copied().zip(module.results(copy).iter().copied()));
    }
    copied(&copies, module.yielded(from))
}

/// Turns each `gather`, `pad` and `reduce_window` into LiteRT's operator of that name, where its kernel can run it.
pub fn to_litert_ops(module: &mut Module) {
    for op in module.all_ops() {
        let Some(options) = litert_options(module, op) else { continue };
        if name_after(module, op, STABLEHLO) == Some("gather") {
            raise_negative_starts(module, op);
        }
        let reducers = module.regions(op).iter().filter_map(|&region| module.ops(region).next());
        for (op, attrs) in reducers.map(|op| (op, Attrs::default())).chain([(op, options)]).collect::<Vec<_>>() {
            let name = name_after(module, op, STABLEHLO).unwrap_or_default();
            *module.kind_mut(op) = OpKind::source(format!("{LITERT}{name}"), attrs);
        }
    }
}

/// `None` unless LiteRT's kernel computes this op: on float32 of a fixed shape that is not empty, and of rank 1 to 6.
fn litert_options(module: &Module, op: OpId) -> Option<Attrs> {
    const MAX_RANK: usize = 6;
    let (name, attrs) = (name_after(module, op, STABLEHLO)?, &module.source_op(op)?.attrs);
    let (&[x, second], &[result]) = (module.operands(op), module.results(op)) else { return None };
    let fits = |value: Value, dtype: DType| {
        let ty = module.ty(value);
        ty.element == dtype.into()
            && ty.element_count().is_some_and(|count| count > 0)
            && ty.rank().is_some_and(|rank| (1..=MAX_RANK).contains(&rank))
    };
    (fits(x, DType::F32) && fits(result, DType::F32)).then_some(())?;
    let rank = module.ty(x).rank()?;
    let list = |attrs: &Attrs, name: &'static str, default: Vec<i64>| {
        Some((name, Attr::from(attrs.get_or(name, default).ok()?)))
    };
    let lists = |attrs: &Attrs, names: &'static str, default: &[i64]| -> Option<Attrs> {
        names.split(' ').map(|name| list(attrs, name, default.to_vec())).collect()
    };
    match name {
        "pad" => lists(attrs, "edge_padding_low edge_padding_high interior_padding", &vec![0; rank]),
        "reduce_window" if has_simple_reducer(module, op) => {
            let options =
                lists(attrs, "window_dimensions window_strides base_dilations window_dilations", &vec![1; rank])?;
            Some(options.with("padding", list(attrs, "padding", vec![0; 2 * rank])?.1))
        }
        "gather" if fits(second, DType::I32) => {
            let numbers: Attrs = attrs.get("dimension_numbers").ok()?;
            let vector_axis: usize = numbers.get("index_vector_dim").ok()?;
            let has_batches = !numbers.get_or::<Vec<i64>>("operand_batching_dims", Vec::new()).ok()?.is_empty();
            (!has_batches && vector_axis < module.ty(second).rank()?).then_some(())?;
            let options = lists(&numbers, "offset_dims collapsed_slice_dims start_index_map", &[])?;
            Some(
                options
                    .with("index_vector_dim", vector_axis)
                    .with("slice_sizes", list(attrs, "slice_sizes", Vec::new())?.1),
            )
        }
        _ => None,
    }
}

/// Whether the op's region applies one of the four ops that the kernel knows to its two arguments.
fn has_simple_reducer(module: &Module, op: OpId) -> bool {
    let &[body] = module.regions(op) else { return false };
    let [reducer, _end] = module.ops(body).take(3).collect::<Vec<_>>()[..] else { return false };
    matches!(name_after(module, reducer, STABLEHLO), Some("add" | "multiply" | "maximum" | "minimum"))
        && module.operands(reducer) == module.arguments(body)
        && module.results(reducer) == module.yielded(body)
}

/// StableHLO clamps a slice's start at both ends, and LiteRT's kernel only at the far one.
fn raise_negative_starts(module: &mut Module, gather: OpId) {
    let (starts, location) = (module.operands(gather)[1], module.location(gather).clone());
    let (Some(block), Some(shape)) = (module.block_of(gather), module.ty(starts).shape()) else { return };
    let mut insert = |name: &str, attrs: Attrs, operands: &[Value]| {
        let types = vec![Type::fixed(DType::I32, &shape)];
        let op = module.append(block, OpKind::source(name, attrs), operands, types, location.clone());
        module.move_to(op, block, Some(gather));
        module.result(op)
    };
    let zeros = Constant::splat(&Tensor::scalar(0i32), shape.clone());
    let zeros = insert("stablehlo.constant", Attrs::default().with("value", zeros), &[]);
    let raised = insert("stablehlo.maximum", Attrs::default(), &[starts, zeros]);
    module.set_operand(gather, 1, raised);
}
