//! Turning a module into steps.

use std::sync::Arc;

use litesmith_core::eval::{self, Linear};
use litesmith_ir::{BlockId, CoreOp, Diagnostic, Element, Location, Module, OpId, Result, Tensor, Value};
use litesmith_ir::{Constant, Type, ensure, error};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::quantized::{self, QuantizedOp};
use crate::table::Lookup;

/// Regions are compiled and run by recursion, which this keeps within a thread's stack.
const MAX_NESTING: usize = 100;

/// A module that is ready to run. Its [`Value`]s and [`OpId`]s are those of the module that it was made from.
pub struct Program {
    pub(crate) entries: Vec<Entry>,
    /// The constants that steps read, by the index of their value.
    pub(crate) constants: Vec<Option<Tensor>>,
    /// The initial value of each variable.
    pub(crate) variables: Vec<Option<Tensor>>,
    pub(crate) tables: Vec<Lookup>,
}

pub(crate) struct Entry {
    pub key: String,
    pub inputs: Vec<(String, Type)>,
    pub body: Block,
}

pub(crate) struct Block {
    pub arguments: Vec<Value>,
    pub steps: Vec<Step>,
    pub results: Vec<Value>,
    /// The block's own values that no step frees.
    pub survivors: Vec<Value>,
}

pub(crate) struct Step {
    pub op: OpId,
    pub location: Location,
    pub action: Action,
    /// Without any weights that the action holds.
    pub operands: Vec<Value>,
    pub results: Vec<Value>,
    /// The values that no later step reads.
    pub last_uses: Vec<Value>,
}

pub(crate) enum Action {
    Evaluate(CoreOp),
    /// An op with constant weights.
    Linear(Arc<Linear>),
    Quantized(Arc<QuantizedOp>),
    ReadVariable(usize),
    AssignVariable(usize),
    TableFind(usize),
    Random(CoreOp),
    If([Block; 2]),
    While([Block; 2]),
    Composite(Block),
    /// An op that cannot run. It may stand in a branch or a signature that never does.
    Fail(Diagnostic),
}

impl Program {
    /// Reads the weights, on all cores. The module must hold core ops alone.
    pub fn new(module: &Module) -> Result<Program> {
        let mut compiler = Compiler { module, prepared: prepare_weights(module)?, read: FxHashSet::default() };
        let mut entries = Vec::new();
        for signature in &module.signatures {
            let (body, _) = compiler.block(module.entry(signature)?, 0)?;
            let types = body.arguments.iter().map(|&argument| module.ty(argument).clone());
            let inputs = signature.inputs.iter().cloned().zip(types).collect();
            entries.push(Entry { key: signature.key.clone(), inputs, body });
        }
        let mut wanted = vec![None; module.value_capacity()];
        compiler.read.iter().for_each(|&value| wanted[value.index()] = Some(value));
        let load = |value: Option<Value>| value.map(|value| constant_value(module, value)).transpose();
        let constants: Vec<_> = wanted.into_par_iter().map(load).collect();
        let initial = module.variables.iter().map(|variable| variable.initial.as_ref().map(read).transpose());
        let tables = module.tables.iter().map(|table| Lookup::new(&read(&table.keys)?, read(&table.values)?));
        Ok(Program {
            entries,
            constants: constants.into_iter().collect::<Result<_>>()?,
            variables: initial.collect::<Result<_>>()?,
            tables: tables.collect::<Result<_>>()?,
        })
    }
}

fn read(constant: &Constant) -> Result<Tensor> {
    eval::check_size(constant.dtype(), constant.shape())?;
    Ok(constant.values()?)
}

/// The stored constant behind a value that is the same in every call: a constant, or one that is dequantized.
fn constant_source(module: &Module, value: Value) -> Option<(Value, &Constant)> {
    let source = match module.definition(value)? {
        (CoreOp::Dequantize, &[source]) => source,
        _ => value,
    };
    Some((source, module.as_constant(source)?))
}

fn constant_value(module: &Module, value: Value) -> Result<Tensor> {
    let (source, constant) = constant_source(module, value).expect("the value is a constant");
    let stored = read(constant)?;
    match module.ty(source).element.quantization() {
        _ if source == value => Ok(stored),
        Some(quantization) => quantized::dequantize(&stored, quantization),
        None => Ok(eval::evaluate(&CoreOp::Dequantize, &[&stored])?.remove(0)),
    }
}

fn elements(module: &Module, values: &[Value]) -> Vec<Element> {
    values.iter().map(|&value| module.ty(value).element.clone()).collect()
}

/// `None` for an op on plain numbers.
fn quantized_op(module: &Module, op: OpId) -> Option<QuantizedOp> {
    let (operands, results) = (module.operands(op), module.results(op));
    let is_quantized = operands.iter().chain(results).any(|&value| module.ty(value).is_quantized());
    let kind = module.core_op(op).filter(|_| is_quantized)?;
    Some(QuantizedOp::new(kind.clone(), elements(module, operands), elements(module, results)))
}

/// An op with constant weights, and what else decides how they are laid out.
#[derive(Clone, Copy, PartialEq)]
struct Layer<'a> {
    kind: &'a CoreOp,
    weights: Value,
    channels: Option<usize>,
    /// An op on quantized types is prepared for itself alone.
    quantized: Option<OpId>,
}

impl<'a> Layer<'a> {
    fn of(module: &'a Module, op: OpId) -> Option<Layer<'a>> {
        let (kind, &[x, weights, ..]) = (module.core_op(op)?, module.operands(op)) else { return None };
        let channels = module.ty(x).dims.as_ref().and_then(|dims| dims.last()?.size());
        let knows_groups = channels.is_some() || !matches!(kind, CoreOp::Conv { .. });
        let is_layer = Linear::takes(kind) && knows_groups && constant_source(module, weights).is_some();
        is_layer.then(|| Layer { kind, weights, channels, quantized: quantized_op(module, op).map(|_| op) })
    }

    fn prepare(&self, module: &Module) -> Result<Prepared> {
        let weights = constant_value(module, self.weights)?;
        Ok(match self.quantized.and_then(|op| quantized_op(module, op)) {
            Some(op) => Prepared::Quantized(Arc::new(op.with_weights(&weights, self.channels)?)),
            None => Prepared::Linear(Arc::new(Linear::new(self.kind, &weights, self.channels)?)),
        })
    }
}

#[derive(Clone)]
enum Prepared {
    Linear(Arc<Linear>),
    Quantized(Arc<QuantizedOp>),
}

/// Packs the constant weights. The steps of an unrolled loop share theirs.
fn prepare_weights(module: &Module) -> Result<FxHashMap<OpId, Prepared>> {
    let (mut layers, mut uses) = (Vec::<(Layer, OpId)>::new(), Vec::new());
    let mut latest = FxHashMap::<Value, usize>::default();
    for op in module.all_ops() {
        let Some(layer) = Layer::of(module, op) else { continue };
        if latest.get(&layer.weights).is_none_or(|&index| layers[index].0 != layer) {
            latest.insert(layer.weights, layers.len());
            layers.push((layer, op));
        }
        uses.push((op, latest[&layer.weights]));
    }
    let prepare = |(layer, op): &(Layer, OpId)| layer.prepare(module).map_err(|error| error.at(module.location(*op)));
    // Collecting in two steps makes the first error the one reported, on any number of threads.
    let prepared = layers.par_iter().map(prepare).collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?;
    Ok(uses.into_iter().map(|(op, index)| (op, prepared[index].clone())).collect())
}

struct Compiler<'a> {
    module: &'a Module,
    prepared: FxHashMap<OpId, Prepared>,
    /// The constants that some step reads.
    read: FxHashSet<Value>,
}

impl Compiler<'_> {
    /// The block, and the outer values that it uses.
    fn block(&mut self, id: BlockId, depth: usize) -> Result<(Block, Vec<Value>)> {
        ensure!(depth <= MAX_NESTING, "loops and branches are nested more than {MAX_NESTING} deep");
        let module = self.module;
        let is_constant = |value: Value| constant_source(module, value).is_some();
        let (arguments, results) = (module.arguments(id).to_vec(), module.yielded(id).to_vec());
        let (mut steps, mut reads) = (Vec::new(), Vec::new());
        for op in module.ops(id).filter(|&op| Some(op) != module.last_op(id)) {
            if !module.results(op).first().is_some_and(|&result| is_constant(result)) {
                let (step, captured) = self.step(op, depth).map_err(|error| error.at(module.location(op)))?;
                reads.push([&step.operands[..], &captured].concat());
                steps.push(step);
            }
        }
        let mut own: FxHashSet<Value> =
            steps.iter().flat_map(|step| &step.results).chain(&arguments).copied().collect();
        let outer = reads.iter().flatten().chain(&results).copied().filter(|value| !own.contains(value));
        let (constants, mut captured): (Vec<Value>, Vec<Value>) = outer.partition(|&value| is_constant(value));
        self.read.extend(constants);
        captured.sort_unstable();
        captured.dedup();
        // Going backwards, the first step to mention a value is the last that needs it.
        let mut survivors: Vec<Value> = results.iter().copied().filter(|value| own.remove(value)).collect();
        for (step, reads) in steps.iter_mut().zip(reads).rev() {
            step.last_uses = reads.iter().chain(&step.results).copied().filter(|value| own.remove(value)).collect();
        }
        survivors.extend(arguments.iter().filter(|value| own.contains(value)));
        Ok((Block { arguments, steps, results, survivors }, captured))
    }

    /// The step, and the outer values that its regions use.
    fn step(&mut self, op: OpId, depth: usize) -> Result<(Step, Vec<Value>)> {
        let module = self.module;
        let (mut operands, mut regions, mut captured) = (module.operands(op).to_vec(), Vec::new(), Vec::new());
        for &region in module.regions(op) {
            let (block, outer) = self.block(region, depth + 1)?;
            regions.push(block);
            captured.extend(outer);
        }
        let action = match self.prepared.remove(&op).inspect(|_| _ = operands.remove(1)) {
            Some(Prepared::Linear(linear)) => Action::Linear(linear),
            Some(Prepared::Quantized(op)) => Action::Quantized(op),
            None => self.action(op, regions)?,
        };
        let (location, results) = (module.location(op).clone(), module.results(op).to_vec());
        Ok((Step { op, location, action, operands, results, last_uses: Vec::new() }, captured))
    }

    fn action(&self, op: OpId, mut regions: Vec<Block>) -> Result<Action> {
        let module = self.module;
        let name = module.kind(op).full_name();
        let kind = module.core_op(op).ok_or_else(|| error!("`{name}` must be lowered before it can run"))?;
        let malformed = || error!("`{name}` has the wrong number of regions");
        let missing = |wanted: &str| error!("the model has no variable or table `{wanted}`");
        let variable =
            |wanted: &str| module.variables.iter().position(|v| v.name == wanted).ok_or_else(|| missing(wanted));
        Ok(match kind {
            CoreOp::If => Action::If(regions.try_into().map_err(|_| malformed())?),
            CoreOp::While => Action::While(regions.try_into().map_err(|_| malformed())?),
            CoreOp::Composite { .. } => Action::Composite(regions.pop().ok_or_else(malformed)?),
            CoreOp::ReadVariable { name } => Action::ReadVariable(variable(name)?),
            CoreOp::AssignVariable { name } => Action::AssignVariable(variable(name)?),
            CoreOp::TableFind { name } => {
                Action::TableFind(module.tables.iter().position(|t| t.name == *name).ok_or_else(|| missing(name))?)
            }
            CoreOp::Random { .. } | CoreOp::Multinomial { .. } => Action::Random(kind.clone()),
            CoreOp::Opaque { name, attrs } => {
                let error = error!("there is no kernel for `{}`", attrs.text_or("custom_code", name)?);
                Action::Fail(error.help("run this model on LiteRT; litesmith can still convert and inspect it"))
            }
            _ => quantized_op(module, op)
                .map_or_else(|| Action::Evaluate(kind.clone()), |op| Action::Quantized(op.into())),
        })
    }
}
