//! The short form of core ops: `%y = core.dense %x, %w {activation = relu} : tensor<?x2xf32>`.

use litesmith_ir::{Attr, Attrs, Constant, Result, Spelling};

use super::pieces::Piece::*;
use super::{Form, require};
use crate::parse::Parser;
use crate::print::{Printer, types_text};
use crate::syntax::{Operation, take};

pub fn form(op: &str) -> Form {
    match op {
        "const" => &[Code(parse_const, print_const)],
        _ => &[Operands, Whole(parse_rest, print_rest)],
    }
}

fn parse_attrs(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    if parser.sees("{") {
        op.attrs = parser.terse_dictionary()?;
    }
    Ok(())
}

fn parse_const(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    parse_attrs(parser, op)?;
    let (value, ty) = parser.typed_value()?;
    op.attrs.set("value", value);
    op.types.push(ty);
    Ok(())
}

fn print_const(printer: &mut Printer, op: &Operation, attrs: &mut Attrs) -> Option<()> {
    let value: Constant = take(attrs, "value")?;
    let [ty] = op.types.as_slice() else { return None };
    require(ty.shape()? == value.shape())?;
    printer.terse_attr_dict(attrs);
    printer.push(" ");
    printer.terse_attr(&Attr::Tensor(value).spelled(Spelling::Typed(ty.clone())));
    Some(())
}

fn parse_rest(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    parser.region_list(op)?;
    parse_attrs(parser, op)?;
    if !parser.eat(":") {
        return Ok(());
    }
    let types = parser.types()?;
    if op.name == "core.yield" {
        // It has no results, so these are the types of its operands, as they are for `return`.
        return parser.give_types(op, types);
    }
    op.types = types;
    Ok(())
}

fn print_rest(printer: &mut Printer, op: &Operation, attrs: &mut Attrs) -> Option<()> {
    require(op.name != "core.yield" || op.types.is_empty())?;
    printer.region_list(op);
    printer.terse_attr_dict(attrs);
    if !op.types.is_empty() {
        printer.push(format!(" : {}", types_text(&op.types)));
    }
    Some(())
}
