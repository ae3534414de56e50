//! From a tree of operations to a [`Module`].

use litesmith_ir::{
    Attr, Attrs, BlockId, Constant, CoreOp, Diagnostic, Function, Location, Module, OpId, OpKind, Result, Table, Type,
    Value, Variable, bail, ensure, error, verify,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::print::{type_text, types_text};
use crate::syntax::{
    Argument, BLOCK_LABEL, Block, NAMES, OWN_PREFIX, Operand, Operation, Region, SIGNATURES, SUCCESSORS, VERSION,
    function_type_parts, same_type, same_types, take,
};
use crate::{Source, signatures};

pub fn import(source: &Source, mut root: Operation) -> Result<Module> {
    let mut importer =
        Importer { source, module: Module::default(), scopes: vec![Scope::default()], has_core_ops: false };
    if root.regions.len() != 1 || root.regions[0].len() > 1 {
        return Err(source.blame(root.offset, error!("a module has one region of one block")));
    }
    for op in root.regions.remove(0).into_iter().flat_map(|block| block.ops) {
        let offset = op.offset;
        importer.top_level(op).map_err(|error| source.blame(offset, error))?;
    }
    importer.finish(root.attrs).map_err(|error| source.blame(root.offset, error))
}

/// The values of one region, by name.
type Scope = FxHashMap<String, Vec<Value>>;

struct Importer<'a> {
    source: &'a Source<'a>,
    module: Module,
    scopes: Vec<Scope>,
    has_core_ops: bool,
}

/// Whether this is a function that the IR can hold as one: a single block that ends by returning.
fn is_plain_function(op: &Operation) -> bool {
    let last = op.only_block().and_then(|block| block.ops.last());
    op.name == "func.func" && last.is_some_and(|last| last.name == "func.return" && last.attrs.is_empty())
}

impl Importer<'_> {
    fn error(&self, offset: usize, message: String) -> Diagnostic {
        self.source.blame(offset, Diagnostic::error(message))
    }

    fn top_level(&mut self, mut op: Operation) -> Result<()> {
        match op.name.as_str() {
            "core.variable" => self.module.variables.push(variable(&mut op.attrs)?),
            "core.table" => self.module.tables.push(table(&op.attrs)?),
            _ if is_plain_function(&op) => self.function(op)?,
            _ => {
                let globals = self.module.globals.unwrap_or_else(|| self.module.new_block([]));
                self.module.globals = Some(globals);
                let id = self.declare(globals, &mut op, &FxHashMap::default())?;
                self.connect(id, op)?;
            }
        }
        Ok(())
    }

    fn function(&mut self, mut op: Operation) -> Result<()> {
        let name: String = take(&mut op.attrs, "sym_name").ok_or_else(|| error!("this function has no name"))?;
        ensure!(self.module.function(&name).is_err(), "there are two functions `{name}`");
        let ty = op.attrs.remove("function_type").as_ref().and_then(function_type_parts);
        let [inputs, results] = ty.ok_or_else(|| error!("this function has no type"))?;
        let mut region = op.regions.remove(0);
        let end = region[0].ops.last_mut().expect("a plain function returns");
        end.name = "core.yield".to_owned();
        let end = end.offset;
        let body = self.region(region)?;
        let types = |values: &[Value]| values.iter().map(|&value| self.module.ty(value)).collect::<Vec<_>>();
        ensure!(
            same_types(types(self.module.arguments(body)), &inputs),
            "the arguments differ from the function's type"
        );
        let returned = types(self.module.yielded(body));
        if !same_types(returned.iter().copied(), &results) {
            let (returned, declared) = (types_text(returned), types_text(&results));
            return Err(self.error(end, format!("this returns ({returned}), but the function declares ({declared})")));
        }
        let mut entries = |key: &str, count: usize| {
            let entries: Vec<Attrs> = take(&mut op.attrs, key).unwrap_or_default();
            ensure!(entries.is_empty() || entries.len() == count, "`{key}` needs {count} entries");
            Result::<_>::Ok(entries)
        };
        let (argument_attrs, result_attrs) =
            (entries("arg_attrs", inputs.len())?, entries("res_attrs", results.len())?);
        self.module.add_function(Function {
            name,
            body,
            attrs: op.attrs,
            argument_attrs,
            result_attrs,
            location: op.location,
        });
        Ok(())
    }

    /// Makes all the ops before it looks up any operand, since in a graph a use may come before its definition.
    fn region(&mut self, mut region: Region) -> Result<BlockId> {
        self.scopes.push(Scope::default());
        let labels = region.iter().enumerate().map(|(index, block)| (block.label.clone(), index)).collect();
        let id = self.module.new_block([]);
        let mut declared = Vec::new();
        for (index, Block { arguments, ops, .. }) in region.drain(..).enumerate() {
            // An empty first block needs its label, to tell it from a region without blocks.
            let has_label = index > 0 || (arguments.is_empty() && ops.is_empty());
            self.arguments(id, arguments, has_label)?;
            for mut op in ops {
                declared.push((self.declare(id, &mut op, &labels)?, op));
            }
        }
        for (id, op) in declared {
            self.connect(id, op)?;
        }
        self.scopes.pop();
        Ok(id)
    }

    fn arguments(&mut self, block: BlockId, arguments: Vec<Argument>, has_label: bool) -> Result<()> {
        let types = arguments.iter().map(|argument| argument.ty.with_fresh_dims());
        let values: Vec<Value> = if has_label {
            let kind = OpKind::source(BLOCK_LABEL, Attrs::default());
            let label = self.module.append(block, kind, &[], types.collect(), Location::Unknown);
            self.module.results(label).to_vec()
        } else {
            types.map(|ty| self.module.add_argument(block, ty)).collect()
        };
        for (argument, value) in arguments.into_iter().zip(values) {
            if let Some(name) = argument.location.node_name() {
                self.module.set_name(value, name);
            }
            self.define(argument.name, vec![value], argument.offset)?;
        }
        Ok(())
    }

    fn define(&mut self, name: String, values: Vec<Value>, offset: usize) -> Result<()> {
        match self.scopes.last_mut().and_then(|scope| scope.insert(name.clone(), values)) {
            Some(_) => Err(self.error(offset, format!("`{name}` is defined twice"))),
            None => Ok(()),
        }
    }

    /// Makes the op with its results, but without operands or regions.
    fn declare(&mut self, block: BlockId, op: &mut Operation, labels: &FxHashMap<String, usize>) -> Result<OpId> {
        let names: Vec<String> = take(&mut op.attrs, NAMES).unwrap_or_default();
        let kind = self.kind(op, labels).map_err(|error| self.source.blame(op.offset, error))?;
        let types = op.types.iter().map(Type::with_fresh_dims).collect();
        let id = self.module.append(block, kind, &[], types, op.location.clone());
        let results = self.module.results(id).to_vec();
        for (&value, name) in results.iter().zip(names).filter(|(_, name)| !name.is_empty()) {
            self.module.set_name(value, name);
        }
        let mut results = results.into_iter();
        for (name, count) in op.results.drain(..) {
            self.define(name, results.by_ref().take(count).collect(), op.offset)?;
        }
        Ok(id)
    }

    fn kind(&mut self, op: &mut Operation, labels: &FxHashMap<String, usize>) -> Result<OpKind> {
        let mut attrs = std::mem::take(&mut op.attrs);
        if !op.successors.is_empty() {
            let number = |name| labels.get(name).copied().ok_or_else(|| error!("there is no block `{name}`"));
            attrs.set(SUCCESSORS, op.successors.iter().map(number).collect::<Result<Vec<usize>>>()?);
        }
        let Some(name) = op.name.strip_prefix("core.") else { return Ok(OpKind::source(&op.name, attrs)) };
        attrs.forget_spellings();
        if let Some(Attr::Other(_)) = attrs.find("value") {
            bail!("the values of this constant are not in the text, or are of a type that no tensor holds");
        }
        let core = CoreOp::from_attrs(name, &attrs)?;
        if let CoreOp::Const { value } = &core {
            let fits = matches!(op.types.as_slice(), [ty] if ty.dtype() == value.dtype() && ty.admits(value.shape()));
            ensure!(fits, "the result's type is not that of the constant, {}", Type::of(value));
        }
        self.has_core_ops |= core != CoreOp::Yield;
        Ok(core.into())
    }

    fn connect(&mut self, id: OpId, op: Operation) -> Result<()> {
        let operands = op.operands.iter().map(|operand| self.look_up(operand)).collect::<Result<Vec<_>>>()?;
        self.module.set_operands(id, &operands);
        for region in op.regions {
            let region = self.region(region)?;
            self.module.add_region(id, region);
        }
        Ok(())
    }

    fn look_up(&self, operand: &Operand) -> Result<Value> {
        let values = self.scopes.iter().rev().find_map(|scope| scope.get(&operand.name));
        let value = values.and_then(|values| values.get(operand.index.unwrap_or(0)));
        let &value = value.ok_or_else(|| self.error(operand.offset, format!("`{operand}` is not defined")))?;
        match &operand.ty {
            Some(stated) if !same_type(stated, self.module.ty(value)) => {
                let (stated, defined) = (type_text(stated), type_text(self.module.ty(value)));
                Err(self.error(operand.offset, format!("`{operand}` is used as {stated}, but it is {defined}")))
            }
            _ => Ok(value),
        }
    }

    fn finish(self, mut attrs: Attrs) -> Result<Module> {
        let mut module = self.module;
        attrs.remove(VERSION);
        let listed: Vec<Attrs> = attrs.get_or(SIGNATURES, Vec::new())?;
        attrs.remove(SIGNATURES);
        module.signatures = listed.iter().map(signatures::from_attrs).collect::<Result<_>>()?;
        let listed: FxHashSet<&str> = module.signatures.iter().map(|signature| signature.function.as_str()).collect();
        let is_unlisted = |f: &&Function| signatures::is_public(&f.attrs) && !listed.contains(f.name.as_str());
        let implied = signatures::implied(&module, &module.functions().iter().filter(is_unlisted).collect::<Vec<_>>());
        module.signatures.extend(implied);
        ensure_distinct("signatures", module.signatures.iter().map(|signature| &signature.key))?;
        ensure_distinct("variables", module.variables.iter().map(|variable| &variable.name))?;
        ensure_distinct("tables", module.tables.iter().map(|table| &table.name))?;
        let own_name =
            |name: &str| name.strip_prefix(OWN_PREFIX).filter(|rest| !rest.contains('.')).unwrap_or(name).to_owned();
        module.attrs = attrs.iter().map(|(name, value)| (own_name(name), value.clone())).collect();
        if self.has_core_ops {
            module.forget_spellings();
        }
        verify(&module)?;
        Ok(module)
    }
}

fn ensure_distinct<'a>(what: &str, mut names: impl Iterator<Item = &'a String>) -> Result<()> {
    let mut seen = FxHashSet::default();
    names.find(|name| !seen.insert(*name)).map_or(Ok(()), |name| Err(error!("there are two {what} `{name}`")))
}

fn variable(attrs: &mut Attrs) -> Result<Variable> {
    attrs.forget_spellings();
    let initial: Option<Constant> = attrs.optional("initial")?;
    let ty: Type = match &initial {
        Some(initial) => attrs.get_or("type", Type::of(initial))?,
        None => attrs.get("type")?,
    };
    let fits = initial.as_ref().is_none_or(|initial| ty.dtype() == initial.dtype() && ty.admits(initial.shape()));
    ensure!(fits, "the initial value is not of the variable's type, {ty}");
    Ok(Variable { name: attrs.get("name")?, ty, initial })
}

fn table(attrs: &Attrs) -> Result<Table> {
    let table = Table { name: attrs.get("name")?, keys: attrs.get("keys")?, values: attrs.get("values")? };
    let are_paired = table.keys.shape().len() == 1 && table.keys.shape() == table.values.shape();
    ensure!(are_paired, "the keys and the values of a table must be vectors of one length");
    Ok(table)
}
