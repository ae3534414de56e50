//! Modules and functions.

use litesmith_ir::{Attr, Attrs, Location, Result, Type};

use super::pieces::Piece::*;
use super::pieces::{Kind, TERMINATOR};
use super::{Form, generic, require};
use crate::parse::Parser;
use crate::print::{Printer, quoted, result_types_text, symbol_text, type_text, types_text};
use crate::signatures::VISIBILITY;
use crate::syntax::{Argument, Block, Operation, function_type, function_type_parts, same_types, take};

pub const FUNCTION: Form = &[Whole(parse_function, print_function)];
pub const CALL: Form = &[Bare("callee", Kind::Symbol), OperandsInParentheses, AttrDict, FunctionalTypes];

pub fn form(name: &str) -> Option<Form> {
    Some(match name {
        "builtin.module" => &[Whole(parse_module, print_module)],
        "builtin.unrealized_conversion_cast" => &[Operands, OperandTypes, Word("to"), ResultTypes(""), AttrDict],
        "func.func" => FUNCTION,
        "func.return" => TERMINATOR,
        "func.call" => CALL,
        "func.constant" => &[AttrDict, Bare("value", Kind::Symbol), ResultTypes(":")],
        "func.call_indirect" => &[Code(parse_indirect_call, generic)],
        "vhlo.func_v1" => &[Code(parse_versioned_function, generic)],
        _ => return None,
    })
}

fn parse_module(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    if parser.sees("@") {
        op.set_property("sym_name", parser.symbol()?);
    }
    parser.keyword_attr_dict(op)?;
    let region = parser.region(Vec::new())?;
    op.regions.push(if region.is_empty() { vec![Block::default()] } else { region });
    Ok(())
}

fn print_module(printer: &mut Printer, op: &Operation, attrs: &mut Attrs) -> Option<()> {
    require(op.only_block()?.arguments.is_empty() && op.operands.is_empty() && op.types.is_empty())?;
    if attrs.find("sym_name").is_some() {
        printer.push(format!(" {}", symbol_text(&take::<String>(attrs, "sym_name")?)));
    }
    printer.keyword_attr_dict(attrs);
    printer.push(" ");
    printer.region(&op.regions[0], false);
    Some(())
}

fn optional_dictionary(parser: &mut Parser) -> Result<Attrs> {
    if parser.sees("{") { parser.dictionary() } else { Ok(Attrs::default()) }
}

/// An argument with its attributes. In a declaration it has no name.
fn parse_parameter(parser: &mut Parser) -> Result<(Argument, Attrs)> {
    let argument = match parser.sees("%") {
        true => parser.typed_name()?,
        false => {
            Argument { name: String::new(), offset: parser.offset(), ty: parser.ty()?, location: Location::Unknown }
        }
    };
    let attrs = optional_dictionary(parser)?;
    Ok((Argument { location: parser.location()?, ..argument }, attrs))
}

fn parse_results(parser: &mut Parser) -> Result<Vec<(Type, Attrs)>> {
    if !parser.eat("->") {
        Ok(Vec::new())
    } else if parser.sees("(") {
        parser.list("()", |parser| Ok((parser.ty()?, optional_dictionary(parser)?)))
    } else {
        Ok(vec![(parser.ty()?, Attrs::default())])
    }
}

const VISIBILITIES: [&str; 3] = ["public", "private", "nested"];

fn parse_function(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    if let Some(visibility) = VISIBILITIES.into_iter().find(|word| parser.eat_word(word)) {
        op.set_property(VISIBILITY, visibility);
    }
    op.set_property("sym_name", parser.symbol()?);
    let (mut arguments, argument_attrs): (Vec<_>, Vec<_>) = parser.list("()", parse_parameter)?.into_iter().unzip();
    let (results, result_attrs): (Vec<_>, Vec<_>) = parse_results(parser)?.into_iter().unzip();
    op.set_property(
        "function_type",
        function_type(arguments.iter().map(|argument| argument.ty.clone()).collect(), results),
    );
    for (key, entries) in [("arg_attrs", argument_attrs), ("res_attrs", result_attrs)] {
        if !entries.iter().all(Attrs::is_empty) {
            op.set_property(key, entries);
        }
    }
    parser.keyword_attr_dict(op)?;
    arguments.retain(|argument| !argument.name.is_empty());
    let has_body = parser.sees("{") && !parser.sees("{-#");
    op.regions.push(if has_body { parser.region(arguments)? } else { Vec::new() });
    Ok(())
}

/// The attributes of each of `count` arguments or results.
fn take_entries(attrs: &mut Attrs, key: &str, count: usize) -> Option<Vec<Attrs>> {
    match attrs.find(key) {
        Some(_) => take::<Vec<Attrs>>(attrs, key).filter(|entries| entries.len() == count),
        None => Some(vec![Attrs::default(); count]),
    }
}

fn print_function(printer: &mut Printer, op: &Operation, attrs: &mut Attrs) -> Option<()> {
    let [body] = op.regions.as_slice() else { return None };
    let [inputs, results] = function_type_parts(&attrs.remove("function_type")?)?;
    let arguments = body.first().map(|entry| &entry.arguments);
    require(op.operands.is_empty() && op.types.is_empty() && body.first().is_none_or(|entry| !entry.ops.is_empty()))?;
    require(arguments.is_none_or(|arguments| same_types(arguments.iter().map(|argument| &argument.ty), &inputs)))?;
    let argument_attrs = take_entries(attrs, "arg_attrs", inputs.len())?;
    let result_attrs = take_entries(attrs, "res_attrs", results.len())?;
    if attrs.find(VISIBILITY).is_some() {
        let visibility = take::<String>(attrs, VISIBILITY).filter(|word| VISIBILITIES.contains(&word.as_str()))?;
        printer.push(format!(" {visibility}"));
    }
    printer.push(format!(" {}(", symbol_text(&take::<String>(attrs, "sym_name")?)));
    match arguments {
        Some(arguments) => printer.separated(arguments.iter().zip(&argument_attrs), |printer, (argument, attrs)| {
            printer.argument(argument, attrs);
        }),
        None => print_types_with_attrs(printer, &inputs, &argument_attrs),
    }
    printer.push(")");
    if !result_attrs.iter().all(Attrs::is_empty) {
        printer.push(" -> (");
        print_types_with_attrs(printer, &results, &result_attrs);
        printer.push(")");
    } else if !results.is_empty() {
        printer.push(format!(" -> {}", result_types_text(&results)));
    }
    printer.keyword_attr_dict(attrs);
    if !body.is_empty() {
        printer.push(" ");
        printer.region(body, false);
    }
    Some(())
}

fn print_types_with_attrs(printer: &mut Printer, types: &[Type], attrs: &[Attrs]) {
    printer.separated(types.iter().zip(attrs), |printer, (ty, attrs)| {
        printer.push(type_text(ty));
        printer.attr_dict(attrs);
    });
}

/// `%callee(%x) : (i32) -> i32`.
fn parse_indirect_call(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    let callee = parser.operand()?;
    parser.generic_form(op)?;
    op.operands.insert(0, callee);
    Ok(())
}

/// `@name(%x: type) -> (types) { ... } {attributes}`, whose name and type are VHLO's own attributes.
fn parse_versioned_function(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    let name = parser.symbol()?;
    let arguments = parser.list("()", Parser::argument)?;
    parser.expect("->")?;
    let results = parser.result_types()?;
    let listed = |text: String| if text.is_empty() { "()".to_owned() } else { text };
    let (inputs, results) = (types_text(arguments.iter().map(|argument| &argument.ty)), types_text(&results));
    let ty = format!("#vhlo.type_v1<!vhlo.func_v1<({}) -> {}>>", listed(inputs), listed(results));
    op.set_property("function_type", Attr::Other(ty));
    op.set_property("sym_name", Attr::Other(format!("#vhlo.string_v1<{}>", quoted(name.as_bytes()))));
    op.regions.push(parser.region(arguments)?);
    parser.attr_dict(op)
}
