//! From VHLO's functions to functions of `stablehlo.*` ops.

use litesmith_ir::{
    Attr, Attrs, BlockId, CoreOp, Function, Location, Module, OpKind, Result, Value, bail, ensure, error,
};
use litesmith_text::MAX_NESTING;

use super::container::since;
use super::cursor::{Cursor, damaged, entry};
use super::decoder::Decoder;
use super::header::{BlockHeader, OpHeader};
use super::properties;
use crate::flat;

pub struct Reader<'a> {
    decoder: Decoder<'a>,
    module: &'a mut Module,
    /// What the names of the functions get in front.
    prefix: &'a str,
    /// The values in scope, by their numbers. A region has room for all of its own from its start.
    values: Vec<Option<Value>>,
    /// How many regions are open, of which the function's body is the first.
    depth: usize,
}

impl<'a> Reader<'a> {
    pub fn new(decoder: Decoder<'a>, module: &'a mut Module, prefix: &'a str) -> Self {
        Reader { decoder, module, prefix, values: Vec::new(), depth: 0 }
    }

    pub fn read_module(&mut self) -> Result<()> {
        let container = self.decoder.container;
        let mut input = container.ops;
        let is_alone = input.flagged()? == (1, false);
        let root = OpHeader::read(&mut input, container)?;
        if !is_alone || (root.dialect, root.name, root.region_count) != ("builtin", "module", 1) {
            return Err(damaged("it does not hold one module"));
        }
        let mut body = self.section_of(&root, &mut input)?.unwrap_or(input);
        for _ in 0..BlockHeader::of_region(&mut body, container.version)?.op_count {
            let op = OpHeader::read(&mut body, container)?;
            match (op.dialect, op.name, op.region_count) {
                ("vhlo", "func_v1", 1) => self.function(&op, &mut body)?,
                ("sdy", "mesh", 0) => {}
                (dialect, name, _) => bail!("the artifact has `{dialect}.{name}` where only functions are supported"),
            }
        }
        Ok(())
    }

    /// The section that holds an op's regions, if they do not simply follow it.
    fn section_of(&self, op: &OpHeader, input: &mut Cursor<'a>) -> Result<Option<Cursor<'a>>> {
        let has_section = op.is_isolated && self.decoder.container.version >= since::REGION_SECTIONS;
        has_section.then(|| Ok(input.section()?.1)).transpose()
    }

    fn function(&mut self, op: &OpHeader, input: &mut Cursor<'a>) -> Result<()> {
        let (own, mut attrs) = self.attrs(op, &properties::names("func", "1"))?;
        let name = format!("{}{}", self.prefix, own.get::<String>("sym_name")?);
        ensure!(self.module.function(&name).is_err(), "there are two functions `{name}`");
        let body = self.regions(op, input)?[0];
        if self.module.last_op(body).is_none() {
            return Ok(());
        }
        if own.text_or("sym_visibility", "")? == "private" || !self.prefix.is_empty() {
            attrs.set("sym_visibility", "private");
        }
        let entries = |key: &str, count: usize| -> Result<Vec<Attrs>> {
            let entries: Vec<Attrs> = own.get_or(key, Vec::new())?;
            Ok(if entries.len() == count { entries } else { Vec::new() })
        };
        let function = Function {
            attrs,
            argument_attrs: entries("arg_attrs", self.module.arguments(body).len())?,
            result_attrs: entries("res_attrs", self.module.yielded(body).len())?,
            ..Function::new(name, body)
        };
        self.module.add_function(function);
        Ok(())
    }

    fn regions(&mut self, op: &OpHeader, input: &mut Cursor<'a>) -> Result<Vec<BlockId>> {
        ensure!(self.depth < MAX_NESTING, "the artifact's regions are nested more than {MAX_NESTING} deep");
        let mut section = self.section_of(op, input)?;
        let input = section.as_mut().unwrap_or(input);
        let outer = op.is_isolated.then(|| std::mem::take(&mut self.values));
        self.depth += 1;
        let regions = (0..op.region_count).map(|_| self.region(input)).collect();
        self.depth -= 1;
        if let Some(outer) = outer {
            self.values = outer;
        }
        regions
    }

    fn region(&mut self, input: &mut Cursor<'a>) -> Result<BlockId> {
        let container = self.decoder.container;
        let header = BlockHeader::of_region(input, container.version)?;
        let (block, first) = (self.module.new_block([]), self.values.len());
        self.decoder.spend(header.value_count * size_of::<Option<Value>>())?;
        self.values.resize(first + header.value_count, None);
        let mut next = first;
        for (ty, location) in header.arguments {
            let argument = self.module.add_argument(block, self.decoder.value_type(ty)?);
            if let Some(Location::Node { name, .. }) = location.map(|location| self.decoder.location(location)) {
                self.module.set_name(argument, name);
            }
            self.define(&mut next, argument)?;
        }
        let is_declaration = header.op_count == 0 && self.depth == 1;
        let mut has_returned = false;
        for _ in 0..header.op_count {
            let op = OpHeader::read(input, container)?;
            if std::mem::replace(&mut has_returned, op.name == "return_v1") {
                return Err(damaged("ops follow the end of a region"));
            }
            self.op(&op, block, input)?.into_iter().try_for_each(|result| self.define(&mut next, result))?;
        }
        self.values.truncate(first);
        if has_returned || is_declaration { Ok(block) } else { Err(damaged("a region does not end by returning")) }
    }

    fn define(&mut self, next: &mut usize, value: Value) -> Result<()> {
        *self.values.get_mut(*next).ok_or_else(|| damaged("a region miscounts its values"))? = Some(value);
        *next += 1;
        Ok(())
    }

    fn op(&mut self, op: &OpHeader, block: BlockId, input: &mut Cursor<'a>) -> Result<Vec<Value>> {
        let operand = |&number: &usize| {
            entry(&self.values, number, "value")?.ok_or_else(|| damaged("a value is used before it is defined"))
        };
        let operands = op.operands.iter().map(operand).collect::<Result<Vec<_>>>()?;
        match (op.dialect, op.name, op.result_types.len(), op.region_count) {
            ("vhlo", ..) => {}
            // Shardy's ops say how to spread a tensor over devices, and casts lead to and from their types.
            ("sdy", "sharding_group", 0, 0) => return Ok(Vec::new()),
            ("sdy", "sharding_constraint" | "reshard" | "propagation_barrier", 1, 0)
            | ("builtin", "unrealized_conversion_cast", 1, 0)
                if operands.len() == 1 =>
            {
                return Ok(operands);
            }
            (dialect, name, ..) => {
                return Err(error!("the artifact has the op `{dialect}.{name}`, which is no part of StableHLO")
                    .help("export the model for one device"));
            }
        }
        let kind = self.kind(op)?;
        let location = match self.decoder.location(op.location) {
            Location::Node { name, function, .. } => Location::Node { name, kind: kind.full_name().into(), function },
            other => other,
        };
        let types = op.result_types.iter().map(|&ty| self.decoder.value_type(ty)).collect::<Result<_>>()?;
        let regions = if op.region_count == 0 { Vec::new() } else { self.regions(op, input)? };
        let id = self.module.append(block, kind, &operands, types, location);
        regions.into_iter().for_each(|region| self.module.add_region(id, region));
        Ok(self.module.results(id).to_vec())
    }

    fn kind(&mut self, op: &OpHeader) -> Result<OpKind> {
        let (name, version) = op.name.rsplit_once("_v").ok_or_else(|| damaged("an op has no version"))?;
        if name == "return" && self.depth == 1 {
            return Ok(CoreOp::Yield.into());
        }
        let (mut own, mut attrs) = self.attrs(op, &properties::names(name, version))?;
        let symbol = |function: String| Attr::symbol(format!("{}{function}", self.prefix));
        for key in ["callee", "decomposition"] {
            own.optional(key)?.into_iter().for_each(|function| own.set(key, symbol(function)));
        }
        if let Some(functions) = own.optional::<Vec<String>>("called_computations")? {
            own.set("called_computations", Attr::List(functions.into_iter().map(symbol).collect()));
        }
        for (key, value) in flat::to_stablehlo(name, &own)?.iter() {
            attrs.set(key, value.clone());
        }
        Ok(OpKind::source(if name == "call" { "func.call".to_owned() } else { format!("stablehlo.{name}") }, attrs))
    }

    /// The attributes of these names, which the op defines, and then the others. Old files keep them all together.
    fn attrs(&mut self, op: &OpHeader, names: &[&str]) -> Result<(Attrs, Attrs)> {
        let mut others = match op.attrs.map(|index| self.decoder.attr(index)).transpose()? {
            None => Attrs::default(),
            Some(Some(Attr::Dict(attrs))) => attrs,
            Some(_) => return Err(damaged("an op's attributes are no dictionary")),
        };
        let mut own: Attrs = names.iter().filter_map(|&name| Some((name, others.remove(name)?))).collect();
        if let Some(index) = op.properties {
            let mut listed = *entry(&self.decoder.container.properties, index, "list of properties")?;
            for &name in names {
                self.decoder.attr(listed.index()?)?.into_iter().for_each(|value| own.set(name, value));
            }
            if !listed.is_empty() {
                return Err(damaged(format!("`vhlo.{}` has more attributes than that op defines", op.name)));
            }
        }
        Ok((own, others))
    }
}
