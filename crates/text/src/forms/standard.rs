//! The ops of MLIR's own dialects that models use: `arith`, and a little of `cf`, `scf`, `shape`, `tensor` and `quant`.

use litesmith_ir::{Attr, Attrs, DType, Element, Result, Type};

use super::bodies::parse_body;
use super::pieces::Piece::{self, *};
use super::pieces::TERMINATOR;
use super::{Form, generic, is_among, require};
use crate::parse::Parser;
use crate::print::{Printer, type_text};
use crate::syntax::{Argument, Operand, Operation, no_tensor, same_types, take};

const ARITHMETIC: &str = "addf addi andi ceildivsi ceildivui divf divsi divui floordivsi maximumf maxnumf maxsi maxui \
    minimumf minnumf minsi minui mulf muli negf ori remf remsi remui shli shrsi shrui subf subi xori";
const CASTS: &str = "bitcast extf extsi extui fptosi fptoui index_cast index_castui sitofp truncf trunci uitofp";

const FLAGS: Piece = Code(parse_flags, print_flags);
const CAST: Form = &[Operands, FLAGS, AttrDict, OperandType, Word("to"), ResultTypes("")];

pub fn form(name: &str) -> Option<Form> {
    Some(match name {
        "arith.constant" => &[Constant],
        "arith.cmpi" | "arith.cmpf" => &[
            Code(parse_predicate, print_predicate),
            Operands,
            FLAGS,
            AttrDict,
            OperandType,
            Code(parse_truth, print_truth),
        ],
        "arith.select" => &[Operands, AttrDict, Code(parse_select_types, generic)],
        "tensor.cast" | "quant.dcast" | "quant.qcast" | "quant.scast" => CAST,
        "shape.shape_of" | "shape.to_extent_tensor" => &[Operands, AttrDict, OperandType, ResultTypes("->")],
        "cf.br" => &[Code(|parser, op| parse_successor(parser, op).map(drop), generic), AttrDict],
        "cf.cond_br" => &[Code(parse_conditional_branch, generic), AttrDict],
        "scf.yield" => TERMINATOR,
        "scf.if" => &[Code(parse_if, generic), AttrDict],
        "scf.for" => &[Code(parse_for, generic), AttrDict],
        _ if is_among(ARITHMETIC, name.strip_prefix("arith.")?) => &[Operands, FLAGS, AttrDict, SameType],
        _ if is_among(CASTS, name.strip_prefix("arith.")?) => CAST,
        _ => return None,
    })
}

/// Each keyword, with the attribute that holds it.
const FLAG_NAMES: [(&str, &str); 2] = [("fastmath", "fastmath"), ("overflow", "overflowFlags")];

/// `fastmath<nnan>`
fn parse_flags(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    if let Some((keyword, name)) = FLAG_NAMES.into_iter().find(|(keyword, _)| parser.eat_word(keyword)) {
        op.set_property(name, Attr::Other(format!("#arith.{keyword}{}", parser.bracketed_text()?)));
    }
    Ok(())
}

fn print_flags(printer: &mut Printer, op: &Operation, attrs: &mut Attrs) -> Option<()> {
    for (keyword, name) in FLAG_NAMES {
        if let Some(Attr::Other(text)) = op.attrs.find(name) {
            attrs.remove(name);
            printer.push(format!(" {}", text.strip_prefix("#arith.").filter(|flags| flags.starts_with(keyword))?));
        }
    }
    Some(())
}

/// In the order of their numbers.
fn predicates(op: &Operation) -> std::str::SplitAsciiWhitespace<'static> {
    match op.name.as_str() {
        "arith.cmpi" => "eq ne slt sle sgt sge ult ule ugt uge",
        _ => "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true",
    }
    .split_ascii_whitespace()
}

fn parse_predicate(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    let (start, word) = (parser.offset(), parser.key()?);
    let number = predicates(op)
        .position(|own| own == word)
        .ok_or_else(|| parser.error_at(start, "there is no such predicate"))?;
    op.set_property("predicate", number);
    parser.expect(",")
}

fn print_predicate(printer: &mut Printer, op: &Operation, attrs: &mut Attrs) -> Option<()> {
    printer.push(format!(" {},", predicates(op).nth(take(attrs, "predicate")?)?));
    Some(())
}

/// The booleans of the operands' shape.
fn truth_type(op: &Operation) -> Option<Type> {
    let compared = *op.operand_types().first()?;
    Some(match compared.element {
        Element::NoTensor(_) => {
            match type_text(compared).strip_prefix("vector<").and_then(|rest| rest.rsplit_once('x')) {
                Some((sizes, _)) => no_tensor(&format!("vector<{sizes}xi1>")),
                None => no_tensor("i1"),
            }
        }
        _ => compared.with_element(DType::Bool),
    })
}

fn parse_truth(_: &mut Parser, op: &mut Operation) -> Result<()> {
    op.types.extend(truth_type(op));
    Ok(())
}

fn print_truth(_: &mut Printer, op: &Operation, _: &mut Attrs) -> Option<()> {
    require(same_types(&truth_type(op), &op.types))
}

/// `: type`, with the condition's type in front where that is not `i1`.
fn parse_select_types(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    parser.expect(":")?;
    let first = parser.ty()?;
    let (condition, ty) = if parser.eat(",") { (first, parser.ty()?) } else { (no_tensor("i1"), first) };
    op.types = vec![ty.clone()];
    parser.give_types(op, vec![condition, ty.clone(), ty])
}

/// `^bb1(%a, %b : i32, i32)`. Says how many operands it passes.
fn parse_successor(parser: &mut Parser, op: &mut Operation) -> Result<usize> {
    op.successors.push(parser.block_name()?);
    let mut passed = Operation { offset: op.offset, ..Operation::new(&op.name) };
    if parser.eat("(") {
        [Operands, OperandTypes, Word(")")].iter().try_for_each(|piece| piece.parse(parser, &mut passed))?;
    }
    let count = passed.operands.len();
    op.operands.append(&mut passed.operands);
    Ok(count)
}

fn parse_condition(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    op.operands.push(Operand { ty: Some(no_tensor("i1")), ..parser.operand()? });
    Ok(())
}

fn parse_conditional_branch(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    parse_condition(parser, op)?;
    let mut sizes = vec![1];
    for _ in 0..2 {
        parser.expect(",")?;
        sizes.push(parse_successor(parser, op)?);
    }
    op.set_segment_sizes(&sizes);
    Ok(())
}

fn parse_arrow(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    if parser.eat("->") {
        op.types = parser.result_types()?;
    }
    Ok(())
}

/// `%condition -> types { ... } else { ... }`
fn parse_if(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    parse_condition(parser, op)?;
    parse_arrow(parser, op)?;
    parse_body(parser, op, Vec::new(), "scf.yield")?;
    if parser.eat_word("else") {
        parse_body(parser, op, Vec::new(), "scf.yield")?;
    } else {
        op.regions.push(Vec::new());
    }
    Ok(())
}

/// `%i = %start to %end step %step iter_args(%x = %initial) -> types { ... }`
fn parse_for(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    let mut names = vec![parser.assignment(op)?];
    for keyword in ["to", "step"] {
        parser.expect_word(keyword)?;
        op.operands.push(parser.operand()?);
    }
    if parser.eat_word("iter_args") {
        names.extend(parser.list("()", |parser| parser.assignment(op))?);
    }
    parse_arrow(parser, op)?;
    let index = if parser.eat(":") { parser.ty()? } else { no_tensor("index") };
    let types = [vec![index; 3], op.types.clone()].concat();
    let arguments = Argument::zip(names, &types[2..], op.offset);
    parser.give_types(op, types)?;
    parse_body(parser, op, arguments, "scf.yield").map(drop)
}
