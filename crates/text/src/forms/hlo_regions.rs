//! StableHLO's reductions and loops.

use litesmith_ir::{Attrs, Location, Result, Type};

use super::pieces::Piece::*;
use super::pieces::{I64, Kind};
use super::{Form, generic, require};
use crate::parse::Parser;
use crate::print::{Printer, joined, types_text};
use crate::syntax::{Argument, Block, Operand, Operation, same_type, same_types};

pub const SCAN: Form = &[Whole(parse_scan, generic)];

pub fn form(op: &str) -> Option<Form> {
    match op {
        "reduce" => Some(&[Whole(parse_reduce, print_reduce)]),
        "while" => Some(&[Whole(parse_while, print_while)]),
        _ => None,
    }
}

const DIMENSIONS: Form =
    &[Word("across"), Word("dimensions"), Word("="), Bare("dimensions", Kind::Integers), AttrDict, FunctionalTypes];

/// `(%x init: %zero) applies stablehlo.add across dimensions = [0] : ...`, or with a `reducer` region at the end.
fn parse_reduce(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    let pairs = parser.separated(|parser| {
        parser.expect("(")?;
        let input = parser.operand()?;
        parser.expect_word("init").and_then(|()| parser.expect(":"))?;
        let initial = parser.operand()?;
        parser.expect(")").map(|()| (input, initial))
    })?;
    let (inputs, initial): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    op.operands = [inputs, initial].concat();
    let applied = if parser.eat_word("applies") { Some(parser.word()?) } else { None };
    DIMENSIONS.iter().try_for_each(|piece| piece.parse(parser, op))?;
    let region = match applied {
        Some(name) => vec![applying(name, op, parser.position(op.offset))],
        None => {
            parser.expect_word("reducer")?;
            let (mut left, mut right) = (Vec::new(), Vec::new());
            while parser.eat("(") {
                left.push(parser.argument()?);
                parser.expect(",")?;
                right.push(parser.argument()?);
                parser.expect(")")?;
            }
            parser.region([left, right].concat())?
        }
    };
    op.regions.push(region);
    Ok(())
}

fn scalar_of_input(reduce: &Operation) -> Option<Type> {
    Some(Type::scalar(reduce.operand_types().first()?.element.clone()))
}

/// The body that applies one op to its two arguments.
fn applying(name: &str, reduce: &Operation, location: Location) -> Block {
    let (ty, offset) = (scalar_of_input(reduce).expect("it has a typed operand"), reduce.offset);
    let operand = |name: &str| Operand { name: name.into(), index: None, ty: None, offset };
    let argument = |name: &str| Argument { name: name.into(), ty: ty.clone(), location: Location::Unknown, offset };
    let new = |name, operands| Operation { operands, offset, location: location.clone(), ..Operation::new(name) };
    let mut applied = new(name.to_owned(), vec![operand("%a"), operand("%b")]);
    (applied.results, applied.types) = (vec![("%c".into(), 1)], vec![ty.clone()]);
    let end = new(format!("{}.return", reduce.dialect()), vec![operand("%c")]);
    Block { label: String::new(), arguments: vec![argument("%a"), argument("%b")], ops: vec![applied, end] }
}

/// The op's name, if the body is what [`applying`] makes.
fn applied_op<'a>(reduce: &Operation, body: &'a Block) -> Option<&'a str> {
    const COMMUTATIVE: [&str; 7] = ["add", "multiply", "maximum", "minimum", "and", "or", "xor"];
    let ([a, b], [applied, end]) = (body.arguments.as_slice(), body.ops.as_slice()) else { return None };
    let (ty, name) = (scalar_of_input(reduce)?, applied.name.strip_prefix(reduce.dialect())?.strip_prefix('.')?);
    let is_bare = |op: &Operation| op.attrs.is_empty() && op.regions.is_empty() && op.location.node_name().is_none();
    let fits = COMMUTATIVE.contains(&name)
        && joined(&applied.operands) == joined([&a.name, &b.name])
        && end.name == format!("{}.return", reduce.dialect())
        && joined(&end.operands) == applied.results.first()?.0
        && [&a.ty, &b.ty].into_iter().chain(&applied.types).all(|own| same_type(own, &ty))
        && is_bare(applied)
        && is_bare(end);
    fits.then_some(&applied.name)
}

fn print_reduce(printer: &mut Printer, op: &Operation, attrs: &mut Attrs) -> Option<()> {
    let (body, count) = (op.only_block()?, op.operands.len() / 2);
    require(count > 0 && op.operands.len() == 2 * count && body.arguments.len() == 2 * count)?;
    printer
        .push(joined((0..count).map(|index| format!("({} init: {})", op.operands[index], op.operands[count + index]))));
    let applied = applied_op(op, body);
    applied.inspect(|name| printer.push(format!(" applies {name}")));
    DIMENSIONS.iter().try_for_each(|piece| piece.print(printer, op, attrs))?;
    if applied.is_none() {
        printer.new_line();
        printer.push(" reducer");
        for index in 0..count {
            printer.push("(");
            printer.separated([index, count + index], |printer, at| {
                printer.argument(&body.arguments[at], &Attrs::default())
            });
            printer.push(") ");
        }
        printer.region(&op.regions[0], false);
    }
    Some(())
}

/// `(%i = %start) : type cond { ... } do { ... }`
fn parse_while(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    let names = parser.list("()", |parser| parser.assignment(op))?;
    if parser.eat(":") {
        op.types = parser.types()?;
    }
    parser.give_types(op, op.types.clone())?;
    parser.keyword_attr_dict(op)?;
    let arguments = Argument::zip(names, &op.types, op.offset);
    for keyword in ["cond", "do"] {
        parser.expect_word(keyword)?;
        op.regions.push(parser.region(arguments.clone())?);
    }
    Ok(())
}

fn print_while(printer: &mut Printer, op: &Operation, attrs: &mut Attrs) -> Option<()> {
    let [condition, body] = op.regions.as_slice() else { return None };
    // Both regions number their arguments from the same start, so they agree on the names.
    let takes_the_values = |region: &Vec<Block>| {
        region.first().is_some_and(|entry| same_types(entry.arguments.iter().map(|argument| &argument.ty), &op.types))
    };
    require(!op.types.is_empty() && same_types(op.operand_types(), &op.types))?;
    require(takes_the_values(condition) && takes_the_values(body))?;
    let starts =
        body[0].arguments.iter().zip(&op.operands).map(|(argument, start)| format!("{} = {start}", argument.name));
    printer.push(format!("({}) : {}", joined(starts), types_text(&op.types)));
    printer.keyword_attr_dict(attrs);
    printer.new_line();
    printer.push("cond ");
    printer.region(condition, false);
    printer.push(" do ");
    printer.region(body, false);
    Some(())
}

/// `(%inputs) inits(%initial) dimension=0 attributes {...} { ... } : ...`
fn parse_scan(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    let inputs = parser.list("()", Parser::operand)?;
    parser.expect_word("inits")?;
    let initial = parser.list("()", Parser::operand)?;
    op.set_segment_sizes(&[inputs.len(), initial.len()]);
    op.operands = [inputs, initial].concat();
    Keyed("dimension", "dimension", I64).parse(parser, op)?;
    parser.keyword_attr_dict(op)?;
    op.regions.push(parser.region(Vec::new())?);
    FunctionalTypes.parse(parser, op)
}
