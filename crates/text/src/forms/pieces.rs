//! The pieces that custom forms are made of.

use litesmith_ir::{Attr, Attrs, DType, FromAttr, Result, Spelling, Tensor};

use super::{Form, require};
use crate::numbers::shortest_float;
use crate::parse::{Parser, typed_int};
use crate::print::{Printer, joined, quoted, symbol_text, type_text, types_text, value_type};
use crate::syntax::{Operation, no_tensor, same_type, same_types, without_property};

type Parse = fn(&mut Parser, &mut Operation) -> Result<()>;
/// It takes the attributes that it writes out of those that are still unwritten.
type Print = fn(&mut Printer, &Operation, &mut Attrs) -> Option<()>;

pub enum Piece {
    /// A keyword, or punctuation.
    Word(&'static str),
    /// `%a, %b`
    Operands,
    /// `(%a, %b)`
    OperandsInParentheses,
    /// `({...}, {...})`, if there are any.
    Regions,
    /// The value of the attribute of this name.
    Bare(&'static str, Kind),
    /// `, key = value`, with the key and the name of the attribute.
    Keyed(&'static str, &'static str, Kind),
    /// A [`Piece::Keyed`] that may be missing.
    OptionalKeyed(&'static str, &'static str, Kind),
    /// `{name = value}`: the attributes that no piece before it has written, if there are any.
    AttrDict,
    /// The attribute `value` with its type, which is also the result's, after the other attributes.
    Constant,
    /// `: (operand types) -> result types`
    FunctionalTypes,
    /// `: type` for all the operands and the one result, or else their [`Piece::FunctionalTypes`].
    SameType,
    /// `: type, type` for the operands, if there are any.
    OperandTypes,
    /// `: type` for all the operands.
    OperandType,
    /// The types of the results, after this punctuation.
    ResultTypes(&'static str),
    /// Says that there are no results.
    NoResults,
    /// Code for attributes and types.
    Code(Parse, Print),
    /// Code that sees to operands and regions too.
    Whole(Parse, Print),
}

use Piece::*;

pub const TERMINATOR: Form = &[AttrDict, Operands, AttrDict, OperandTypes, NoResults];

/// How a custom form writes the value of an attribute.
#[derive(Clone, Copy)]
pub enum Kind {
    /// An integer of this type.
    Integer(&'static str),
    Float64,
    Text,
    Symbol,
    /// A string, written as `@name`.
    TextAsSymbol,
    /// `[1, 2]`
    Integers,
    /// A case of this enumeration, in the op's own dialect.
    Case(&'static str),
    /// Any attribute, in full.
    Any,
}

pub const I64: Kind = Kind::Integer("i64");

/// A list of integers as this dialect keeps it: MHLO in a tensor, and the others in an array.
pub fn integers(dialect: &str, dtype: DType, values: Vec<i64>) -> Attr {
    if dialect == "mhlo" {
        return Attr::Tensor(Tensor::from_i64s(dtype, [values.len()], &values).into());
    }
    let item = |value| if dtype == DType::Bool { Attr::Bool(value != 0) } else { Attr::Int(value) };
    Attr::List(values.into_iter().map(item).collect()).spelled(Spelling::Array(dtype.into()))
}

impl Kind {
    pub fn parse(self, parser: &mut Parser, dialect: &str) -> Result<Attr> {
        Ok(match self {
            Kind::Integer("i64") => Attr::Int(parser.integer()?),
            Kind::Integer(ty) => typed_int(parser.integer()?, ty),
            Kind::Float64 => Attr::Float(parser.float()?).spelled(Spelling::Typed(no_tensor("f64"))),
            Kind::Text => Attr::String(parser.string()?),
            Kind::Symbol => Attr::symbol(parser.symbol()?),
            Kind::TextAsSymbol => parser.symbol()?.into(),
            Kind::Integers => integers(dialect, DType::I64, parser.list("[]", Parser::integer)?),
            Kind::Case(kind) => {
                Attr::from(parser.word()?).spelled(Spelling::Enum { dialect: dialect.into(), kind: kind.into() })
            }
            Kind::Any => parser.attr()?,
        })
    }

    pub fn print(self, printer: &mut Printer, attr: &Attr) -> Option<()> {
        match (self, without_property(attr), attr.plain()) {
            (Kind::Integer(_), _, Attr::Int(value)) => printer.push(value.to_string()),
            (Kind::Float64, _, Attr::Float(value)) => printer.push(shortest_float(value.to_bits(), DType::F64)),
            (Kind::Text, Attr::String(text), _) => printer.push(quoted(text)),
            (Kind::Symbol, Attr::Symbol(name, attrs), _) if attrs.is_empty() => printer.push(symbol_text(name)),
            (Kind::TextAsSymbol, Attr::String(text), _) => printer.push(symbol_text(str::from_utf8(text).ok()?)),
            (Kind::Integers, _, _) => printer.push(format!("[{}]", joined(Vec::<i64>::from_attr(attr)?))),
            (Kind::Case(_), Attr::Spelled(_, spelling), Attr::String(case))
                if matches!(**spelling, Spelling::Enum { .. }) =>
            {
                printer.push(String::from_utf8_lossy(case));
            }
            (Kind::Any, _, _) => printer.attr(attr),
            _ => return None,
        }
        Some(())
    }
}

/// Reads `, key =` if that comes next. There is no comma where nothing stands before it.
pub fn eat_key(parser: &mut Parser, key: &str) -> bool {
    let start = parser.offset();
    parser.eat(",");
    let found = parser.eat_word(key) && parser.eat("=");
    if !found {
        parser.rewind(start);
    }
    found
}

pub fn print_key(printer: &mut Printer, op: &Operation, key: &str) {
    printer.push(format!("{} {key} = ", if printer.ends_with(&op.name) { "" } else { "," }));
}

impl Piece {
    pub fn holds_operands(&self) -> bool {
        matches!(self, Operands | OperandsInParentheses | Whole(..))
    }

    pub fn holds_regions(&self) -> bool {
        matches!(self, Regions | Whole(..))
    }

    pub fn parse(&self, parser: &mut Parser, op: &mut Operation) -> Result<()> {
        match *self {
            Word(word) => parser.expect(word)?,
            Operands => op.operands.extend(parser.operands()?),
            OperandsInParentheses => op.operands.extend(parser.list("()", Parser::operand)?),
            Bare(name, kind) => op.set_property(name, kind.parse(parser, op.dialect())?),
            Keyed(key, name, kind) | OptionalKeyed(key, name, kind) if eat_key(parser, key) => {
                Bare(name, kind).parse(parser, op)?
            }
            Keyed(key, ..) => return Err(parser.expected(&format!("`{key} =`"))),
            OptionalKeyed(..) | NoResults => {}
            Regions => parser.region_list(op)?,
            AttrDict => parser.attr_dict(op)?,
            Constant => parse_constant(parser, op)?,
            FunctionalTypes => parser.expect(":").and_then(|()| parser.functional_types(op))?,
            SameType => parse_same_type(parser, op)?,
            OperandTypes if op.operands.is_empty() => {}
            OperandTypes => {
                parser.expect(":").and_then(|()| parser.types()).and_then(|types| parser.give_types(op, types))?
            }
            OperandType => {
                let ty = parser.expect(":").and_then(|()| parser.ty())?;
                parser.give_types(op, vec![ty; op.operands.len()])?;
            }
            ResultTypes(before) => op.types = parser.expect(before).and_then(|()| parser.types())?,
            Code(parse, _) | Whole(parse, _) => parse(parser, op)?,
        }
        Ok(())
    }

    pub fn print(&self, printer: &mut Printer, op: &Operation, attrs: &mut Attrs) -> Option<()> {
        match *self {
            Word(word) => printer.push(format!("{}{word}", if ",()[]".contains(word) { "" } else { " " })),
            Operands | OperandTypes if op.operands.is_empty() => {}
            Operands => {
                printer.push(format!("{}{}", if printer.ends_with("(") { "" } else { " " }, joined(&op.operands)))
            }
            OperandsInParentheses => printer.push(format!("({})", joined(&op.operands))),
            Bare(name, kind) => {
                printer.push(if printer.ends_with("[") { "" } else { " " });
                kind.print(printer, &attrs.remove(name)?)?;
            }
            OptionalKeyed(_, name, _) if attrs.find(name).is_none() => {}
            Keyed(key, name, kind) | OptionalKeyed(key, name, kind) => {
                print_key(printer, op, key);
                kind.print(printer, &attrs.remove(name)?)?;
            }
            Regions => printer.region_list(op),
            AttrDict => printer.attr_dict(&std::mem::take(attrs)),
            Constant => print_constant(printer, op, attrs)?,
            FunctionalTypes => printer.functional_types(op),
            SameType => match op.types.as_slice() {
                [ty] if op.operand_types().iter().all(|operand| same_type(operand, ty)) => {
                    ResultTypes(":").print(printer, op, attrs)?
                }
                _ => printer.functional_types(op),
            },
            OperandTypes => printer.push(format!(" : {}", types_text(op.operand_types()))),
            OperandType => {
                let types = op.operand_types();
                require(types.iter().all(|ty| same_type(ty, types[0])))?;
                printer.push(format!(" : {}", type_text(types.first()?)));
            }
            ResultTypes(before) => {
                require(!op.types.is_empty())?;
                printer.push(format!("{}{before} {}", if before.is_empty() { "" } else { " " }, types_text(&op.types)));
            }
            NoResults => require(op.types.is_empty())?,
            Code(_, print) | Whole(_, print) => print(printer, op, attrs)?,
        }
        Some(())
    }
}

fn parse_same_type(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    parser.expect(":")?;
    if parser.sees("(") {
        return parser.functional_types(op);
    }
    op.types = vec![parser.ty()?];
    parser.give_types(op, vec![op.types[0].clone(); op.operands.len()])
}

fn parse_constant(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    if parser.sees("(") {
        return parser.generic_form(op);
    }
    parser.attr_dict(op)?;
    let (value, ty) = parser.typed_value()?;
    op.set_property("value", value);
    op.types.push(ty);
    Ok(())
}

fn print_constant(printer: &mut Printer, op: &Operation, attrs: &mut Attrs) -> Option<()> {
    let value = attrs.remove("value")?;
    require(same_types([&value_type(&value)?], &op.types))?;
    printer.attr_dict(attrs);
    printer.push(" ");
    printer.attr(&value);
    Some(())
}
