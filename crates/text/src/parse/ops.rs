//! Operations, regions and blocks, and the pieces that custom forms are made of.

use litesmith_ir::{Attr, Attrs, FromAttr, Location, Result, Type};

use super::Parser;
use crate::forms;
use crate::syntax::{Argument, Block, Operand, Operation, Region};

fn is_same_value(a: &Attr, b: &Attr) -> bool {
    a.plain() == b.plain() || Vec::<i64>::from_attr(a).is_some_and(|a| Some(a) == Vec::from_attr(b))
}

impl Parser<'_> {
    pub(super) fn operation(&mut self) -> Result<Operation> {
        let mut results = Vec::new();
        if self.sees("%") {
            results =
                self.separated(|parser| Ok((parser.value_name()?, if parser.eat(":") { parser.count()? } else { 1 })))?;
            self.expect("=")?;
        }
        let mut op = self.unnamed_operation(results)?;
        let (named, count) = (op.results.iter().map(|result| result.1).sum::<usize>(), op.types.len());
        if named != count && !op.results.is_empty() {
            return Err(
                self.error_at(op.offset, format!("`{}` has {count} results here, but {named} are named", op.name))
            );
        }
        op.results.retain(|result| result.1 > 0);
        Ok(op)
    }

    /// An op from its name on.
    pub fn unnamed_operation(&mut self, results: Vec<(String, usize)>) -> Result<Operation> {
        let mut op = Operation { results, offset: self.offset(), ..Operation::default() };
        if self.sees("\"") {
            op.name = self.text_string()?;
            self.generic_form(&mut op)?;
        } else {
            op.name = forms::full_name(self.optional_word().ok_or_else(|| self.expected("an operation"))?);
            forms::parse(self, &mut op)?;
        }
        op.location = match self.location()? {
            Location::Unknown if op.location != Location::Unknown => op.location,
            Location::Unknown => self.source.location(op.offset),
            Location::Node { name, kind, function } if kind.is_empty() => {
                Location::Node { name, kind: op.name.as_str().into(), function }
            }
            stated => stated,
        };
        Ok(op)
    }

    /// All that follows the quoted name.
    pub fn generic_form(&mut self, op: &mut Operation) -> Result<()> {
        op.operands = self.list("()", Self::operand)?;
        if self.sees("[") {
            op.successors = self.list("[]", Self::block_name)?;
        }
        self.properties(op)?;
        self.region_list(op)?;
        self.attr_dict(op)?;
        self.expect(":")?;
        self.functional_types(op)
    }

    fn properties(&mut self, op: &mut Operation) -> Result<()> {
        if self.eat("<") {
            self.dictionary()?.iter().for_each(|(name, value)| op.set_property(name, value.clone()));
            self.expect(">")?;
        }
        Ok(())
    }

    /// `({...}, {...})`, if that comes next.
    pub fn region_list(&mut self, op: &mut Operation) -> Result<()> {
        if self.sees("(") {
            op.regions = self.list("()", |parser| parser.region(Vec::new()))?;
        }
        Ok(())
    }

    /// Adds the properties and attributes that come next, if any do.
    pub fn attr_dict(&mut self, op: &mut Operation) -> Result<()> {
        if self.sees("<") {
            self.properties(op)?;
        }
        let offset = self.offset();
        if !self.sees("{") || self.sees("{-#") {
            return Ok(());
        }
        let mut attrs: Attrs = self.dictionary()?;
        for (name, value) in op.attrs.iter() {
            // Older tools wrote some attributes both in the custom form and here.
            if attrs.find(name).is_some_and(|again| !is_same_value(again, value)) {
                return Err(self.error_at(offset, format!("the attribute `{name}` is given twice")));
            }
            attrs.set(name, value.clone());
        }
        op.attrs = attrs;
        Ok(())
    }

    /// `attributes {...}`, as it stands before a region.
    pub fn keyword_attr_dict(&mut self, op: &mut Operation) -> Result<()> {
        if self.eat_word("attributes") { self.attr_dict(op) } else { Ok(()) }
    }

    /// `(operand types) -> result types`.
    pub fn functional_types(&mut self, op: &mut Operation) -> Result<()> {
        let (inputs, results) = self.function_type()?;
        op.types = results;
        self.give_types(op, inputs)
    }

    /// States the types of all the operands.
    pub fn give_types(&self, op: &mut Operation, types: Vec<Type>) -> Result<()> {
        if types.len() != op.operands.len() {
            let message =
                format!("`{}` has {} operands, but {} types for them", op.name, op.operands.len(), types.len());
            return Err(self.error_at(op.offset, message));
        }
        op.operands.iter_mut().zip(types).for_each(|(operand, ty)| operand.ty = Some(ty));
        Ok(())
    }

    pub fn value_name(&mut self) -> Result<String> {
        if self.sees("%") {
            self.prefixed_name().map(str::to_owned)
        } else {
            Err(self.expected("a value, such as `%x`"))
        }
    }

    pub fn block_name(&mut self) -> Result<String> {
        if self.sees("^") {
            self.prefixed_name().map(str::to_owned)
        } else {
            Err(self.expected("a block, such as `^bb1`"))
        }
    }

    pub fn operand(&mut self) -> Result<Operand> {
        let (offset, name) = (self.offset(), self.value_name()?);
        let index = if self.eat("#") { Some(self.count()?) } else { None };
        Ok(Operand { name, index, ty: None, offset })
    }

    /// Operands without brackets. A comma after the last is left for what follows.
    pub fn operands(&mut self) -> Result<Vec<Operand>> {
        let start = self.offset();
        let mut operands = Vec::new();
        let mut end = start;
        while (operands.is_empty() || self.eat(",")) && self.sees("%") {
            operands.push(self.operand()?);
            end = self.at;
        }
        self.at = end;
        // An op without operands may be followed by the results of the next one.
        if self.sees("=") || (self.eat(":") && self.peek().is_ascii_digit()) {
            (operands, end) = (Vec::new(), start);
        }
        self.at = end;
        Ok(operands)
    }

    /// `%argument = %initial`. The op gets the operand, and the caller the name.
    pub fn assignment(&mut self, op: &mut Operation) -> Result<String> {
        let name = self.value_name()?;
        self.expect("=")?;
        op.operands.push(self.operand()?);
        Ok(name)
    }

    /// `%name: type`, without the location that may follow.
    pub fn typed_name(&mut self) -> Result<Argument> {
        let (offset, name) = (self.offset(), self.value_name()?);
        self.expect(":")?;
        Ok(Argument { name, ty: self.ty()?, location: Location::Unknown, offset })
    }

    pub fn argument(&mut self) -> Result<Argument> {
        let argument = self.typed_name()?;
        Ok(Argument { location: self.location()?, ..argument })
    }

    /// A region, whose first block takes the `arguments` that a custom form has declared.
    pub fn region(&mut self, arguments: Vec<Argument>) -> Result<Region> {
        self.expect("{")?;
        let mut blocks = Vec::new();
        if !arguments.is_empty() || !(self.sees("^") || self.sees("}")) {
            blocks.push(Block { label: String::new(), arguments, ops: self.block_ops()? });
        }
        while !self.eat("}") {
            let label = self.block_name()?;
            let arguments = if self.sees("(") { self.list("()", Self::argument)? } else { Vec::new() };
            self.expect(":")?;
            blocks.push(Block { label, arguments, ops: self.block_ops()? });
        }
        Ok(blocks)
    }

    fn block_ops(&mut self) -> Result<Vec<Operation>> {
        let mut ops = Vec::new();
        while !self.sees("^") && !self.sees("}") {
            if self.is_at_end() {
                return Err(self.expected("`}`"));
            }
            ops.push(self.nested(Self::operation)?);
        }
        Ok(ops)
    }
}
