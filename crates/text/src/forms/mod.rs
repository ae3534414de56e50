//! The custom forms of ops. A form is a list of pieces, each of which can be both parsed and printed.

mod bodies;
mod builtin;
mod core;
mod hlo;
mod hlo_products;
mod hlo_regions;
mod pieces;
pub mod records;
mod standard;
mod tensorflow;

use litesmith_ir::{Attrs, Result};

use crate::parse::Parser;
use crate::print::Printer;
use crate::syntax::Operation;
use pieces::Piece;

type Form = &'static [Piece];

fn find(name: &str) -> Option<Form> {
    let (dialect, op) = name.split_once('.')?;
    match dialect {
        "core" => Some(core::form(op)),
        "builtin" | "func" | "vhlo" => builtin::form(name),
        "stablehlo" => hlo::stablehlo(op),
        "mhlo" => hlo::mhlo(op),
        "chlo" => hlo::chlo(op),
        "check" | "interpreter" => hlo::testing(name),
        "tf_executor" => tensorflow::executor(op),
        "tf_device" => tensorflow::device(op),
        "tfl" => tensorflow::lite(op),
        "tfr" => tensorflow::tfr(op),
        _ => standard::form(name),
    }
}

/// The name of an op with its dialect, which text may leave out for `builtin` and `func`.
pub fn full_name(name: &str) -> String {
    match name {
        "module" | "unrealized_conversion_cast" => format!("builtin.{name}"),
        "return" | "call" | "call_indirect" | "constant" => format!("func.{name}"),
        _ => name.to_owned(),
    }
}

pub fn short_name(name: &str, in_function: bool) -> &str {
    match name {
        "builtin.module" if !in_function => "module",
        "func.return" if in_function => "return",
        "func.call" if in_function => "call",
        _ => name,
    }
}

/// Reads all that follows the op's name, up to its location.
pub fn parse(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    let Some(form) = find(&op.name) else {
        let error = parser.error_at(op.offset, format!("the custom form of `{}` is not known", op.name));
        return Err(error.help(format!("write it in the generic form: `\"{}\"(...) : (...) -> ...`", op.name)));
    };
    form.iter().try_for_each(|piece| piece.parse(parser, op))
}

/// Writes all that follows the op's name. `None` if it has no custom form or does not fit it, which is always found out
/// before a region is written.
pub fn print(printer: &mut Printer, op: &Operation) -> Option<()> {
    let form = find(&op.name)?;
    let has_room = op.successors.is_empty()
        && (op.regions.is_empty() || form.iter().any(Piece::holds_regions))
        && (op.operands.is_empty() || form.iter().any(Piece::holds_operands));
    require(has_room)?;
    let mut unwritten: Attrs = op.attrs.clone();
    form.iter().try_for_each(|piece| piece.print(printer, op, &mut unwritten))
}

fn is_among(names: &str, op: &str) -> bool {
    names.split_ascii_whitespace().any(|name| name == op)
}

/// For a form that is read, and then written in the generic way.
fn generic(_: &mut Printer, _: &Operation, _: &mut Attrs) -> Option<()> {
    None
}

fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}
