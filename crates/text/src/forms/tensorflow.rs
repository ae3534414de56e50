//! TensorFlow's dialects. Those of `tf` and `tf_saved_model` have the generic form alone.

use litesmith_ir::{Attrs, DType, Result, Type};

use super::builtin::{CALL, FUNCTION};
use super::pieces::Piece::{self, *};
use super::pieces::{I64, Kind, TERMINATOR};
use super::{Form, bodies, is_among, require};
use crate::parse::Parser;
use crate::print::{Printer, joined, quoted, type_text};
use crate::syntax::{Argument, Operand, Operation, SEGMENT_SIZES, no_tensor, same_type, same_types, take};

/// A count in a custom form stands for that many results, so it needs a limit.
const MAX_RESULTS: usize = 1 << 16;

const ENDS_WITH_ATTRS: Form = &[Operands, OperandTypes, AttrDict, NoResults];

pub fn executor(op: &str) -> Option<Form> {
    const NODE_TYPES: Piece = Code(parse_node_types, print_node_types);
    Some(match op {
        "graph" => bodies::GRAPH,
        "island" => bodies::WRAPPER,
        "fetch" | "yield" => ENDS_WITH_ATTRS,
        "Switch" | "Merge" | "Exit" | "LoopCond" | "NextIteration.Source" => &[Operands, NODE_TYPES, AttrDict],
        "Enter" => &[Operands, Word("frame"), Code(parse_frame, print_frame), NODE_TYPES, AttrDict],
        "_SwitchN" => &[Whole(parse_switch_n, print_switch_n), NODE_TYPES, AttrDict],
        "NextIteration.Sink" => &[Whole(parse_sink, print_sink), NODE_TYPES, AttrDict],
        "ControlTrigger" => &[Operands, Code(parse_trigger, print_trigger), AttrDict],
        _ => return None,
    })
}

pub fn device(op: &str) -> Option<Form> {
    const KEY: Piece = Bare("key", Kind::Text);
    Some(match op {
        "return" => TERMINATOR,
        "replicate" => &[Whole(parse_replicate, print_replicate)],
        "send" => &[Operands, KEY, Bare("dst_host", Kind::Text), AttrDict, OperandType, NoResults],
        "receive" => &[KEY, Bare("src_host", Kind::Text), AttrDict, ResultTypes(":")],
        "remote_run" => {
            &[Bare("host", Kind::Text), Bare("callee", Kind::Symbol), OperandsInParentheses, AttrDict, FunctionalTypes]
        }
        _ => return None,
    })
}

pub fn lite(op: &str) -> Option<Form> {
    const BINARY: &str = "add div floor_div floor_mod greater greater_equal less less_equal logical_and logical_or mul \
        not_equal pow squared_difference sub";
    match op {
        "control_node" => Some(bodies::WRAPPER),
        _ if is_among(BINARY, op) => Some(&[Whole(parse_lite_binary, print_lite_binary)]),
        _ => None,
    }
}

/// The dialect in which composite ops are defined.
pub fn tfr(op: &str) -> Option<Form> {
    Some(match op {
        "func" => FUNCTION,
        "call" => CALL,
        "return" => &[Operands, AttrDict, OperandTypes, NoResults],
        "constant" => &[Bare("value", Kind::Any), AttrDict, ResultTypes("->")],
        "equal" | "get_element_type" | "get_length" | "get_shape" => &[Operands, AttrDict, ResultTypes("->")],
        "get_element" => &[Whole(parse_element, print_element), AttrDict, FunctionalTypes],
        _ if op.starts_with("quant_") => &[OperandsInParentheses, AttrDict, FunctionalTypes],
        _ => return None,
    })
}

pub fn control(dialect: &str) -> Type {
    no_tensor(&format!("!{dialect}.control"))
}

/// For a node on data of one type: the types of its operands before the control tokens, and those of its results.
fn node_types(op: &Operation, data: &Type) -> Option<(Vec<Type>, Vec<Type>)> {
    let (data, token) = (|| data.clone(), || no_tensor("!tf_executor.token"));
    let (operands, mut results) = match op.name.strip_prefix("tf_executor.")? {
        "Switch" => (vec![data(), Type::scalar(DType::Bool)], vec![data(); 2]),
        "Merge" => (vec![data(); 2], vec![data(), Type::scalar(DType::I32)]),
        "NextIteration.Source" => (Vec::new(), vec![data(), token()]),
        "NextIteration.Sink" => return Some((vec![token(), data()], Vec::new())),
        "_SwitchN" => {
            let count = op.attrs.get("num_outs").ok().filter(|&count| count <= MAX_RESULTS)?;
            (vec![data(), Type::scalar(DType::I32)], vec![data(); count])
        }
        _ => (vec![data()], vec![data()]),
    };
    results.push(control("tf_executor"));
    Some((operands, results))
}

/// `: type` for the data, or the functional types.
fn parse_node_types(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    parser.expect(":")?;
    let (mut operands, results) = match parser.sees("(") {
        true => parser.function_type()?,
        false => {
            node_types(op, &parser.ty()?).ok_or_else(|| parser.error_at(op.offset, "this has too many results"))?
        }
    };
    op.types = results;
    operands.resize(operands.len().max(op.operands.len()), control("tf_executor"));
    parser.give_types(op, operands)
}

fn print_node_types(printer: &mut Printer, op: &Operation, _: &mut Attrs) -> Option<()> {
    let operands = op.operand_types();
    let data = op.types.first().or(operands.get(1).copied())?;
    let (mut implied, results) = node_types(op, data)?;
    implied.resize(implied.len().max(operands.len()), control("tf_executor"));
    if same_types(operands, &implied) && same_types(&op.types, &results) {
        printer.push(format!(" : {}", type_text(data)));
    } else {
        require(["Switch", "Merge", "Enter", "LoopCond"].iter().any(|name| op.name.ends_with(name)))?;
        printer.functional_types(op);
    }
    Some(())
}

const USUAL_ITERATIONS: i64 = 10;

/// `"name" parallel_iterations 4 constant`
fn parse_frame(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    Bare("frame_name", Kind::Text).parse(parser, op)?;
    op.set_property(
        "parallel_iterations",
        if parser.eat_word("parallel_iterations") { parser.integer()? } else { USUAL_ITERATIONS },
    );
    op.set_property("is_constant", parser.eat_word("constant"));
    Ok(())
}

fn print_frame(printer: &mut Printer, _: &Operation, attrs: &mut Attrs) -> Option<()> {
    printer.push(format!(" {}", quoted(take::<String>(attrs, "frame_name")?.as_bytes())));
    if let Some(iterations) = take::<i64>(attrs, "parallel_iterations").filter(|&count| count != USUAL_ITERATIONS) {
        printer.push(format!(" parallel_iterations {iterations}"));
    }
    printer.push(if take(attrs, "is_constant") == Some(true) { " constant" } else { "" });
    Some(())
}

/// `%data, %index of 5 (%control)`
fn parse_switch_n(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    [Operands, Word("of"), Bare("num_outs", I64)].iter().try_for_each(|piece| piece.parse(parser, op))?;
    if parser.sees("(") { OperandsInParentheses.parse(parser, op) } else { Ok(()) }
}

fn print_switch_n(printer: &mut Printer, op: &Operation, attrs: &mut Attrs) -> Option<()> {
    let (data, controls) = op.operands.split_at_checked(2).filter(|_| op.regions.is_empty())?;
    printer.push(format!(" {} of {}", joined(data), take::<i64>(attrs, "num_outs")?));
    if !controls.is_empty() {
        printer.push(format!(" ({})", joined(controls)));
    }
    Some(())
}

/// `[%token] %data, %control`
fn parse_sink(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    op.operands = parser.list("[]", Parser::operand)?;
    Operands.parse(parser, op)
}

fn print_sink(printer: &mut Printer, op: &Operation, _: &mut Attrs) -> Option<()> {
    let (token, rest) = op.operands.split_first().filter(|_| op.regions.is_empty())?;
    printer.push(format!("[{token}] {}", joined(rest)));
    Some(())
}

fn parse_trigger(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    op.types = vec![control("tf_executor")];
    parser.give_types(op, vec![control("tf_executor"); op.operands.len()])
}

fn print_trigger(_: &mut Printer, op: &Operation, _: &mut Attrs) -> Option<()> {
    let is_control = |ty: &Type| same_type(ty, &control("tf_executor"));
    require(op.types.len() == 1 && op.operand_types().into_iter().chain(&op.types).all(is_control))
}

/// `[%a, %b] as %x: type` for each replica's own value, or `%a as %x: type` for one that is packed.
fn parse_replicated_input(parser: &mut Parser) -> Result<(bool, Vec<Operand>, Argument)> {
    let is_packed = !parser.sees("[");
    let mut operands = if is_packed { vec![parser.operand()?] } else { parser.list("[]", Parser::operand)? };
    parser.expect_word("as")?;
    let argument = parser.argument()?;
    operands.iter_mut().for_each(|operand| operand.ty = Some(argument.ty.clone()));
    Ok((is_packed, operands, argument))
}

fn parse_replicate(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    let mut inputs = if parser.sees("(") { parser.list("()", parse_replicated_input)? } else { Vec::new() };
    inputs.sort_by_key(|(is_packed, ..)| *is_packed);
    parser.attr_dict(op)?;
    let count = op.attrs.get::<usize>("n").map_err(|error| parser.error_at(op.offset, error.message()))?;
    if inputs.iter().any(|(is_packed, operands, _)| !is_packed && operands.len() != count) {
        return Err(parser.error_at(op.offset, format!("each replicated input needs {count} values")));
    }
    let packed = inputs.iter().filter(|(is_packed, ..)| *is_packed).count();
    let (operands, arguments): (Vec<_>, _) =
        inputs.into_iter().map(|(_, operands, argument)| (operands, argument)).unzip();
    op.operands = operands.concat();
    op.set_segment_sizes(&[op.operands.len() - packed, packed]);
    let returned = bodies::parse_body(parser, op, arguments, "tf_device.return")?;
    if count.saturating_mul(returned.len()) > MAX_RESULTS {
        return Err(parser.error_at(op.offset, "this has too many results"));
    }
    op.types = returned.into_iter().flat_map(|ty| vec![ty; count]).collect();
    Ok(())
}

fn print_replicate(printer: &mut Printer, op: &Operation, attrs: &mut Attrs) -> Option<()> {
    let (body, returned) = (op.only_block()?, bodies::returned_types(op, "tf_device.return")?);
    let count = op.attrs.get::<usize>("n").ok().filter(|&count| count > 0)?;
    let [replicated, packed]: [usize; 2] = take(attrs, SEGMENT_SIZES)?;
    let (own, shared) = op.operands.split_at_checked(replicated).filter(|(_, shared)| shared.len() == packed)?;
    require(replicated.is_multiple_of(count) && body.arguments.len() == replicated / count + packed)?;
    require(same_types(returned.iter().flat_map(|&ty| std::iter::repeat_n(ty, count)), &op.types))?;
    let groups: Vec<_> = own.chunks(count).chain(shared.chunks(1)).zip(&body.arguments).collect();
    let fits = |operand: &Operand, argument: &Argument| same_types(&operand.ty, [&argument.ty]);
    require(groups.iter().all(|(operands, argument)| operands.iter().all(|operand| fits(operand, argument))))?;
    if !groups.is_empty() {
        printer.push("(");
        printer.separated(groups.iter().enumerate(), |printer, (index, (operands, argument))| {
            let operands = joined(*operands);
            printer.push(if index < replicated / count {
                format!("[{operands}] as ")
            } else {
                format!("{operands} as ")
            });
            printer.argument(argument, &Attrs::default());
        });
        printer.push(")");
    }
    printer.attr_dict(attrs);
    printer.push(" ");
    printer.region(&op.regions[0], false);
    Some(())
}

const ALL_ALIKE: Form = &[Operands, AttrDict, SameType];

/// `%a, %b {...} : type`, or all that follows the name in the generic form.
fn parse_lite_binary(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    if parser.sees("(") {
        parser.generic_form(op)
    } else {
        ALL_ALIKE.iter().try_for_each(|piece| piece.parse(parser, op))
    }
}

fn print_lite_binary(printer: &mut Printer, op: &Operation, attrs: &mut Attrs) -> Option<()> {
    let [ty] = op.types.as_slice() else { return None };
    require(op.regions.is_empty())?;
    if same_types(op.operand_types(), [ty, ty]) {
        return ALL_ALIKE.iter().try_for_each(|piece| piece.print(printer, op, attrs));
    }
    printer.generic_tail(op);
    Some(())
}

/// `%list[%index]`
fn parse_element(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    op.operands = [vec![parser.operand()?], parser.list("[]", Parser::operand)?].concat();
    Ok(())
}

fn print_element(printer: &mut Printer, op: &Operation, _: &mut Attrs) -> Option<()> {
    let ([list, index], []) = (op.operands.as_slice(), op.regions.as_slice()) else { return None };
    printer.push(format!(" {list}[{index}]"));
    Some(())
}
