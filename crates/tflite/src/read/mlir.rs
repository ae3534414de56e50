//! Brings a module in the style of LiteRT's own MLIR tools to the conventions of our reader.

use litesmith_ir::{Attr, Attrs, Constant, CoreOp, Module, OpId, OpKind, Result, SourceKind, Type, ensure, error};
use litesmith_text::opaque_bytes;

use super::extras::{POSITIONAL, REMADE};
use super::function::state_variable;
use crate::carried::{self, SPARSE_CONSTANT, STATE_PREFIX, model, op};
use crate::file::{Dimension, Sparsity};

/// Changes nothing in a module that our reader made.
pub fn adopt_mlir(module: &mut Module) -> Result<()> {
    if let Some(Attr::Dict(entries)) = module.attrs.find(model::METADATA) {
        let lasting = entries.iter().filter(|(name, _)| !REMADE.contains(name) && !POSITIONAL.contains(name));
        let pairs: Vec<Attr> = lasting.map(|(name, bytes)| [name.into(), bytes.clone()].into()).collect();
        module.attrs.set(model::METADATA, pairs);
    }
    for id in module.all_ops() {
        let is_foreign = |kind: &&SourceKind| kind.name.starts_with("tfl.") && kind.attrs.find(op::VERSION).is_none();
        if let Some(kind) = module.source_op(id).filter(is_foreign).cloned() {
            adopt(module, id, kind).map_err(|error| error.at(module.location(id)))?;
        }
    }
    Ok(())
}

const INTERMEDIATES: [&str; 5] =
    ["input_to_input", "input_to_forget", "input_to_cell", "input_to_output", "effective_hidden_scale"];

fn adopt(module: &mut Module, id: OpId, SourceKind { mut name, mut attrs }: SourceKind) -> Result<()> {
    match &name["tfl.".len()..] {
        "control_node" => return module.inline_region(id),
        "basic_lstm" => (name, attrs) = ("tfl.lstm".into(), attrs.with("kernel_type", "BASIC")),
        "add" | "sub" if attrs.find("pot_scale_int16").is_none() => attrs.set("pot_scale_int16", false),
        "call_once" => attrs.set("init_subgraph_index", Attr::symbol(attrs.get::<String>("session_init_function")?)),
        "pseudo_sparse_const" | "pseudo_sparse_qconst" if attrs.find("s_param").is_some() => {
            (name, attrs) = (SPARSE_CONSTANT.into(), sparse_attrs(module, id, &attrs)?);
        }
        "lstm" | "unidirectional_sequence_lstm" => {
            // The region only describes the cell to upstream's quantizer.
            module.take_regions(id).into_iter().for_each(|region| module.erase_block(region));
            let stated = INTERMEDIATES.iter().filter_map(|gate| attrs.remove(&format!("{gate}_intermediate")));
            if let stated @ [_, ..] = &stated.collect::<Vec<_>>()[..] {
                attrs.set(op::INTERMEDIATES, stated.to_vec());
            }
        }
        _ => {}
    }
    if let Some(Attr::Other(text)) = attrs.find(op::CUSTOM_OPTIONS) {
        let bytes = opaque_bytes(text).ok_or_else(|| error!("the custom options are not hexadecimal"))?;
        attrs.set(op::CUSTOM_OPTIONS, Attr::String(bytes));
    }
    let states = carried::builtin_named(&name).map(|builtin| builtin.state_inputs(module.operands(id).len()));
    *module.kind_mut(id) = OpKind::source(name, attrs);
    states.into_iter().flatten().try_for_each(|&position| make_state(module, id, position))
}

/// Upstream's text gives a fused operator a constant where the file has a state tensor, which starts out cleared.
fn make_state(module: &mut Module, id: OpId, position: usize) -> Result<()> {
    let Some(&operand) = module.operands(id).get(position) else { return Ok(()) };
    let producer = module.producer(operand).and_then(|producer| module.source_op(producer));
    let Some(value) = producer.and_then(|kind| kind.attrs.get::<Constant>("value").ok()) else { return Ok(()) };
    let ty = Type::fixed(module.ty(operand).element.clone(), value.shape());
    ensure!(ty.dtype().is_numeric(), "a state tensor cannot be {ty}");
    let variable = state_variable(format!("{STATE_PREFIX}{}", module.variables.len()), &ty, value.shape());
    let cleared = variable.initial.as_ref().and_then(Constant::splat_value).map_or(0.0, |it| it.to_f64s()[0]);
    let stated = value.splat_value().cloned().map_or_else(|| value.values(), Ok)?.to_f64s();
    ensure!(stated.iter().all(|&it| it == cleared || it == 0.0), "the state must start at zero, as it does in LiteRT");

    let (block, location) = (module.block_of(id).expect("the op is in the module"), module.location(id).clone());
    let read = module.append(block, CoreOp::ReadVariable { name: variable.name.clone() }, &[], vec![ty], location);
    module.move_to(read, block, Some(id));
    let state = module.result(read);
    module.set_operand(id, position, state);
    module.variables.push(variable);
    Ok(())
}

/// From `#tfl.sparsity_parameter<traversal_order = [..], block_map = [..], dim_metadata = #tfl.dimension_metadata<..>, ..>`.
fn sparse_attrs(module: &Module, id: OpId, attrs: &Attrs) -> Result<Attrs> {
    let invalid = || error!("the sparsity of this constant is not valid");
    let Some(Attr::Other(text)) = attrs.find("s_param") else { return Err(invalid()) };
    let text = text.replace(' ', "");
    let level = |text: &str| match text.contains("format=DENSE") {
        true => Some(Dimension::Dense(*numbers::<usize>(text, "dense_size")?.first()?)),
        false => {
            Some(Dimension::Compressed { segments: numbers(text, "segments")?, indices: numbers(text, "indices")? })
        }
    };
    let sparsity = Sparsity {
        traversal_order: numbers(&text, "traversal_order").ok_or_else(invalid)?,
        block_map: numbers(&text, "block_map").ok_or_else(invalid)?,
        dimensions: text
            .split("#tfl.dimension_metadata")
            .skip(1)
            .map(level)
            .collect::<Option<_>>()
            .ok_or_else(invalid)?,
    };
    let stored: Constant = attrs.get("compressed_data")?;
    let dtype = module.results(id).first().map(|&result| module.ty(result).dtype());
    let dtype =
        dtype.filter(|dtype| dtype.is_numeric() && dtype.bits() == stored.dtype().bits()).ok_or_else(invalid)?;
    Ok(carried::sparse_to_attrs(&sparsity, stored.cast(dtype)))
}

/// The number, or the list of numbers, after `key=`.
fn numbers<T: std::str::FromStr>(text: &str, key: &str) -> Option<Vec<T>> {
    let rest = text.split_once(key)?.1.strip_prefix('=')?;
    let items = match rest.strip_prefix('[') {
        Some(list) => list.split_once(']')?.0,
        None => rest.split([',', '>']).next()?,
    };
    items.split_terminator(',').map(|item| item.parse().ok()).collect()
}
