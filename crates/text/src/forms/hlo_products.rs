//! StableHLO's dot products and convolutions.

use litesmith_ir::{Attr, Attrs, DType, Result, Tensor};

use super::pieces::Piece::*;
use super::pieces::{Kind, eat_key, integers, print_key};
use super::records::{layouts_text, parse_layouts, record};
use super::{Form, require};
use crate::parse::Parser;
use crate::print::{Printer, joined};
use crate::syntax::{Operation, take};

pub fn form(op: &str) -> Option<Form> {
    Some(match op {
        "dot" => &[Operands, Code(parse_precision, print_precision), AttrDict, FunctionalTypes],
        "dot_general" => &[
            Operands,
            Code(parse_dot_dimensions, print_dot_dimensions),
            Code(parse_precision, print_precision),
            Code(parse_algorithm, print_algorithm),
            AttrDict,
            FunctionalTypes,
        ],
        "convolution" | "dynamic_conv" => {
            &[OperandsInParentheses, Code(parse_convolution, print_convolution), AttrDict, FunctionalTypes]
        }
        _ => return None,
    })
}

const DOT_PARTS: [&str; 2] = ["batching", "contracting"];

/// `, batching_dims = [0] x [0], contracting_dims = [2] x [1]`
fn parse_dot_dimensions(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    let mut fields = Attrs::default();
    for part in DOT_PARTS {
        if eat_key(parser, &format!("{part}_dims")) {
            fields.set(format!("lhs_{part}_dimensions"), parser.list("[]", Parser::integer)?);
            parser.expect("x")?;
            fields.set(format!("rhs_{part}_dimensions"), parser.list("[]", Parser::integer)?);
        } else if part == "contracting" {
            return Err(parser.expected("`contracting_dims =`"));
        }
    }
    op.set_property("dot_dimension_numbers", record(&format!("{}.dot", op.dialect()), fields));
    Ok(())
}

fn print_dot_dimensions(printer: &mut Printer, op: &Operation, attrs: &mut Attrs) -> Option<()> {
    let fields: Attrs = take(attrs, "dot_dimension_numbers")?;
    for part in DOT_PARTS {
        let side = |side| fields.get::<Vec<i64>>(&format!("{side}_{part}_dimensions")).ok();
        let (lhs, rhs) = (side("lhs")?, side("rhs")?);
        if part == "contracting" || !lhs.is_empty() || !rhs.is_empty() {
            print_key(printer, op, &format!("{part}_dims"));
            printer.push(format!("[{}] x [{}]", joined(lhs), joined(rhs)));
        }
    }
    Some(())
}

/// `, precision = [DEFAULT, HIGH]`
fn parse_precision(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    if eat_key(parser, "precision") {
        let cases = parser.list("[]", |parser| Kind::Case("precision").parse(parser, op.dialect()))?;
        op.set_property("precision_config", Attr::List(cases));
    }
    Ok(())
}

fn print_precision(printer: &mut Printer, op: &Operation, attrs: &mut Attrs) -> Option<()> {
    // An empty list stays among the other attributes.
    if let Some(Attr::List(cases)) = op.attrs.find("precision_config")
        && !cases.is_empty()
    {
        attrs.remove("precision_config");
        print_key(printer, op, "precision");
        for (index, case) in cases.iter().enumerate() {
            printer.push(if index == 0 { "[" } else { ", " });
            Kind::Case("precision").print(printer, case)?;
        }
        printer.push("]");
    }
    Some(())
}

/// `, algorithm = <lhs_precision_type = tf32, ...>`, which is the attribute without its name.
fn parse_algorithm(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    if eat_key(parser, "algorithm") {
        let algorithm = match parser.sees("<") {
            true => Attr::Other(format!("#{}.dot_algorithm{}", op.dialect(), parser.bracketed_text()?)),
            false => parser.attr()?,
        };
        op.set_property("algorithm", algorithm);
    }
    Ok(())
}

fn print_algorithm(printer: &mut Printer, op: &Operation, attrs: &mut Attrs) -> Option<()> {
    if let Some(Attr::Other(text)) = op.attrs.find("algorithm") {
        attrs.remove("algorithm");
        print_key(printer, op, "algorithm");
        printer.push(text.strip_prefix(&format!("#{}.dot_algorithm", op.dialect()))?);
    }
    Some(())
}

/// The keys of a convolution's window, and the attributes that they stand for.
const WINDOW: [(&str, &str); 5] = [
    ("stride", "window_strides"),
    ("pad", "padding"),
    ("lhs_dilate", "lhs_dilation"),
    ("rhs_dilate", "rhs_dilation"),
    ("reverse", "window_reversal"),
];

/// `dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [2], pad = [[0, 1]]}`
fn parse_convolution(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    parser.expect_word("dim_numbers")?;
    parser.expect("=")?;
    op.set_property("dimension_numbers", record(&format!("{}.conv", op.dialect()), parse_layouts(parser)?));
    if !eat_key(parser, "window") {
        return Err(parser.expected("`, window =`"));
    }
    parser.list("{}", |parser| parse_window_entry(parser, op)).map(drop)
}

fn parse_window_entry(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    let Some((key, name)) = WINDOW.into_iter().find(|(key, _)| parser.eat_word(key)) else {
        return Err(parser.expected("`stride`, `pad`, `lhs_dilate`, `rhs_dilate` or `reverse`"));
    };
    parser.expect("=")?;
    let value = match key {
        "pad" => {
            let pairs = parser.list("[]", parse_pair)?;
            Attr::Tensor(Tensor::new([pairs.len(), 2], pairs.concat()).into())
        }
        "reverse" => integers(op.dialect(), DType::Bool, parser.list("[]", parse_flag)?),
        _ => Kind::Integers.parse(parser, op.dialect())?,
    };
    op.set_property(name, value);
    Ok(())
}

fn parse_pair(parser: &mut Parser) -> Result<[i64; 2]> {
    let start = parser.offset();
    parser.list("[]", Parser::integer)?.try_into().map_err(|_| parser.error_at(start, "expected two integers"))
}

fn parse_flag(parser: &mut Parser) -> Result<i64> {
    match ["false", "true"].iter().position(|word| parser.eat_word(word)) {
        Some(flag) => Ok(flag as i64),
        None => parser.integer(),
    }
}

fn print_convolution(printer: &mut Printer, op: &Operation, attrs: &mut Attrs) -> Option<()> {
    // Only one of the two ops has had this form in every release.
    require(op.name.ends_with(".convolution"))?;
    let layouts = layouts_text(&take(attrs, "dimension_numbers")?)?;
    let mut entries = Vec::new();
    for (key, name) in WINDOW.into_iter().filter(|(_, name)| op.attrs.find(name).is_some()) {
        let text = match key {
            "pad" => {
                let edges = take::<Vec<i64>>(attrs, name).filter(|edges| edges.len().is_multiple_of(2))?;
                joined(edges.chunks(2).map(|pair| format!("[{}]", joined(pair))))
            }
            "reverse" => joined(take::<Vec<bool>>(attrs, name)?),
            _ => joined(take::<Vec<i64>>(attrs, name)?),
        };
        entries.push(format!("{key} = [{text}]"));
    }
    printer.push(format!(" dim_numbers = {layouts}, window = {{{}}}", joined(entries)));
    Some(())
}
