//! StableHLO, and its kin: MHLO, CHLO, and the `check` and `interpreter` dialects of its tests.

use litesmith_ir::{Attrs, DType, Element, Result, Type};

use super::pieces::Piece::{self, *};
use super::pieces::{I64, Kind, eat_key, integers, print_key};
use super::{Form, hlo_products, hlo_regions, is_among, require};
use crate::parse::{Parser, typed_int};
use crate::print::{Printer, joined, result_types_text, type_text, types_text, value_type};
use crate::syntax::{Operation, no_tensor, same_type, same_types, take};

const ELEMENTWISE: &str = "abs add after_all and atan2 cbrt ceil clamp convert copy cosine count_leading_zeros divide \
    exponential exponential_minus_one floor log log_plus_one logistic maximum minimum multiply negate not or popcnt \
    power remainder round_nearest_afz round_nearest_even rsqrt shift_left shift_right_arithmetic shift_right_logical \
    sign sine sqrt subtract tan tanh uniform_dequantize uniform_quantize xor erf imag real";

const FUNCTIONAL: &str = "bitcast bitcast_convert dynamic_pad dynamic_reshape dynamic_update_slice is_finite \
    real_dynamic_slice reshape";

/// The other forms that MHLO shares. It writes the rest of its ops in the generic form.
const SHARED: &str = "compare complex composite constant convolution create_token custom_call get_tuple_element \
    optimization_barrier partition_id reduce reduce_precision replica_id return select tuple while";

/// Operands, some keyed attributes, the other attributes, and the types.
macro_rules! keyed {
    ($($key:literal => $name:literal: $kind:expr),* ; $types:expr) => {
        &[Operands, $(Keyed($key, $name, $kind),)* AttrDict, $types]
    };
}

pub fn mhlo(op: &str) -> Option<Form> {
    stablehlo(op).filter(|_| [ELEMENTWISE, FUNCTIONAL, SHARED].iter().any(|names| is_among(names, op)))
}

pub fn stablehlo(op: &str) -> Option<Form> {
    use Kind::{Case, Integers};
    Some(match op {
        _ if is_among(ELEMENTWISE, op) => &[Operands, AttrDict, SameType],
        _ if is_among(FUNCTIONAL, op) => &[Operands, AttrDict, FunctionalTypes],
        "constant" => &[Constant],
        "return" => &[Operands, AttrDict, OperandTypes, NoResults],
        "create_token" | "partition_id" | "replica_id" => &[AttrDict, ResultTypes(":")],
        "iota" => &[Keyed("dim", "iota_dimension", I64), AttrDict, ResultTypes(":")],
        "dynamic_iota" => keyed!("dim" => "iota_dimension": I64; FunctionalTypes),
        "concatenate" | "get_dimension_size" | "set_dimension_size" => {
            keyed!("dim" => "dimension": I64; FunctionalTypes)
        }
        "broadcast" => keyed!("sizes" => "broadcast_sizes": Integers; FunctionalTypes),
        "broadcast_in_dim" | "dynamic_broadcast_in_dim" => {
            keyed!("dims" => "broadcast_dimensions": Integers; FunctionalTypes)
        }
        "dynamic_slice" => keyed!("sizes" => "slice_sizes": Integers; FunctionalTypes),
        "transpose" => keyed!("dims" => "permutation": Integers; FunctionalTypes),
        "reverse" => keyed!("dims" => "dimensions": Integers; SameType),
        "pad" => keyed!(
            "low" => "edge_padding_low": Integers,
            "high" => "edge_padding_high": Integers,
            "interior" => "interior_padding": Integers;
            FunctionalTypes
        ),
        "fft" => keyed!("type" => "fft_type": Case("fft_type"), "length" => "fft_length": Integers; FunctionalTypes),
        "rng" => keyed!("distribution" => "rng_distribution": Case("rng_distribution"); FunctionalTypes),
        "rng_bit_generator" => keyed!("algorithm" => "rng_algorithm": Case("rng_algorithm"); FunctionalTypes),
        "einsum" | "unary_einsum" => keyed!("config" => "einsum_config": Kind::Text; FunctionalTypes),
        "cholesky" => &[Operands, OptionalKeyed("lower", "lower", Kind::Any), AttrDict, SameType],
        "compare" => &[
            Bare("comparison_direction", Case("comparison_direction")),
            Word(","),
            Operands,
            Code(parse_compare_type, print_compare_type),
            AttrDict,
            FunctionalTypes,
        ],
        "complex" => &[Operands, AttrDict, Code(parse_result_type, print_complex_types)],
        "select" => &[Operands, AttrDict, Code(parse_select_types, print_select_types)],
        "tuple" => &[Operands, AttrDict, Code(parse_result_type, print_tuple_type)],
        "get_tuple_element" => {
            &[Operands, Word("["), Bare("index", Kind::Integer("i32")), Word("]"), AttrDict, FunctionalTypes]
        }
        "optimization_barrier" => &[AttrDict, Operands, Code(parse_pairwise_types, print_pairwise_types)],
        "reduce_precision" => &[Operands, Code(parse_float_format, print_float_format), AttrDict, SameType],
        "slice" => &[Operands, Code(parse_ranges, print_ranges), AttrDict, FunctionalTypes],
        "custom_call" => {
            &[Bare("call_target_name", Kind::TextAsSymbol), OperandsInParentheses, AttrDict, FunctionalTypes]
        }
        "composite" => &[Bare("name", Kind::Text), Operands, Regions, AttrDict, FunctionalTypes],
        _ => return hlo_products::form(op).or_else(|| hlo_regions::form(op)),
    })
}

pub fn chlo(op: &str) -> Option<Form> {
    Some(match op {
        "constant" => &[Constant],
        "scan" => hlo_regions::SCAN,
        "top_k" => &[
            Word("("),
            Operands,
            Keyed("k", "k", I64),
            Word(")"),
            AttrDict,
            Code(parse_arrow_types, print_arrow_types),
        ],
        "constant_like" | "ragged_dot" => return None,
        _ if op.starts_with("broadcast_") => &[Operands, AttrDict, FunctionalTypes],
        _ => &[Operands, AttrDict, Code(parse_arrow_types, print_arrow_types)],
    })
}

pub fn testing(name: &str) -> Option<Form> {
    const TOLERANCE: Piece = OptionalKeyed("tolerance", "tolerance", Kind::Float64);
    const PROBE: Piece = Keyed("probe_id", "probe_id", Kind::Text);
    Some(match name {
        "check.expect_eq" | "check.expect_almost_eq" => &[Operands, TOLERANCE, AttrDict, OperandType, NoResults],
        "check.expect_eq_const" | "check.expect_almost_eq_const" => &[
            Operands,
            Word(","),
            Bare("value", Kind::Any),
            TOLERANCE,
            AttrDict,
            Code(|_, _| Ok(()), has_type_of_value),
        ],
        "check.expect_close" => &[
            Operands,
            OptionalKeyed("max_ulp_difference", "max_ulp_difference", Kind::Integer("ui64")),
            OptionalKeyed("min_ulp_difference", "min_ulp_difference", Kind::Integer("ui64")),
            AttrDict,
            OperandTypes,
            NoResults,
        ],
        "check.expect_serialized_eq" => &[
            Operands,
            PROBE,
            OptionalKeyed("iter", "iteration", Kind::Integer("ui32")),
            AttrDict,
            OperandType,
            NoResults,
        ],
        "interpreter.probe" => &[Operands, PROBE, AttrDict, SameType],
        "interpreter.print" => &[Operands, AttrDict, OperandType, NoResults],
        _ => return None,
    })
}

fn has_type_of_value(_: &mut Printer, op: &Operation, _: &mut Attrs) -> Option<()> {
    let ty = value_type(op.attrs.find_spelled("value")?)?;
    require(op.types.is_empty() && same_types([&ty], op.operand_types()))
}

const COMPARE_TYPE: Piece = Bare("compare_type", Kind::Case("comparison_type"));

fn parse_compare_type(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    if parser.eat(",") { COMPARE_TYPE.parse(parser, op) } else { Ok(()) }
}

fn print_compare_type(printer: &mut Printer, op: &Operation, attrs: &mut Attrs) -> Option<()> {
    if attrs.find("compare_type").is_some() {
        printer.push(",");
        COMPARE_TYPE.print(printer, op, attrs)?;
    }
    Some(())
}

/// Reads the colon, and then the functional types if they are there. Says whether a short form follows instead.
fn has_short_types(parser: &mut Parser, op: &mut Operation) -> Result<bool> {
    parser.expect(":")?;
    if parser.sees("(") { parser.functional_types(op).map(|()| false) } else { Ok(true) }
}

/// Writes the short form of the types if there is one.
fn print_types(printer: &mut Printer, op: &Operation, short: Option<String>) -> Option<()> {
    match short {
        Some(short) => printer.push(format!(" : {short}")),
        None => printer.functional_types(op),
    }
    Some(())
}

/// The result's type alone.
fn parse_result_type(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    if has_short_types(parser, op)? {
        op.types = vec![parser.ty()?];
    }
    Ok(())
}

fn print_complex_types(printer: &mut Printer, op: &Operation, _: &mut Attrs) -> Option<()> {
    let is_part = |whole: &Type, part: &Type| same_type(part, &whole.with_element(Element::from(whole.dtype().real())));
    let whole = op
        .types
        .first()
        .filter(|whole| op.types.len() == 1 && op.operand_types().iter().all(|part| is_part(whole, part)));
    print_types(printer, op, whole.map(type_text))
}

/// The condition's type, then that of all the rest.
fn parse_select_types(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    if has_short_types(parser, op)? {
        let condition = parser.ty()?;
        parser.expect(",")?;
        let ty = parser.ty()?;
        parser.give_types(op, vec![condition, ty.clone(), ty.clone()])?;
        op.types = vec![ty];
    }
    Ok(())
}

fn print_select_types(printer: &mut Printer, op: &Operation, _: &mut Attrs) -> Option<()> {
    let short = match (op.operand_types().as_slice(), op.types.as_slice()) {
        (&[condition, a, b], [ty]) if same_types([a, b], [ty, ty]) => Some(types_text([condition, ty])),
        _ => None,
    };
    print_types(printer, op, short)
}

fn tuple_of<'a>(members: impl IntoIterator<Item = &'a Type>) -> Type {
    no_tensor(&format!("tuple<{}>", types_text(members)))
}

fn print_tuple_type(printer: &mut Printer, op: &Operation, _: &mut Attrs) -> Option<()> {
    require(same_types([&tuple_of(op.operand_types())], &op.types))?;
    print_types(printer, op, Some(types_text(&op.types)))
}

/// Each result has the type of its operand. Without any, there is `()`.
fn parse_pairwise_types(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    if op.operands.is_empty() {
        return parser.expect("(").and_then(|()| parser.expect(")"));
    }
    parser.expect(":")?;
    op.types = parser.types()?;
    parser.give_types(op, op.types.clone())
}

fn print_pairwise_types(printer: &mut Printer, op: &Operation, attrs: &mut Attrs) -> Option<()> {
    require(same_types(op.operand_types(), &op.types))?;
    ResultTypes(":").print(printer, op, attrs)
}

/// `: operand types -> result types`, without parentheses around the operands.
fn parse_arrow_types(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    if has_short_types(parser, op)? {
        let inputs = parser.types()?;
        // Older text leaves out a result of the operand's type.
        op.types = if parser.eat("->") { parser.result_types()? } else { inputs[..1].to_vec() };
        parser.give_types(op, inputs)?;
    }
    Ok(())
}

fn print_arrow_types(printer: &mut Printer, op: &Operation, _: &mut Attrs) -> Option<()> {
    require(!op.operands.is_empty())?;
    let results = result_types_text(&op.types);
    print_types(printer, op, Some(format!("{} -> {results}", types_text(op.operand_types()))))
}

/// `, format = e5m10`
fn parse_float_format(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    let start = parser.offset();
    let format = if eat_key(parser, "format") { parser.word()? } else { "" };
    let bits = format.strip_prefix('e').and_then(|rest| rest.split_once('m'));
    let bits = bits.and_then(|(exponent, mantissa)| Some([exponent.parse::<i32>().ok()?, mantissa.parse().ok()?]));
    let [exponent, mantissa] =
        bits.ok_or_else(|| parser.error_at(start, "expected a format, such as `format = e5m10`"))?;
    op.set_property("exponent_bits", typed_int(exponent.into(), "i32"));
    op.set_property("mantissa_bits", typed_int(mantissa.into(), "i32"));
    Ok(())
}

fn print_float_format(printer: &mut Printer, op: &Operation, attrs: &mut Attrs) -> Option<()> {
    let (exponent, mantissa): (usize, usize) = (take(attrs, "exponent_bits")?, take(attrs, "mantissa_bits")?);
    print_key(printer, op, "format");
    printer.push(format!("e{exponent}m{mantissa}"));
    Some(())
}

const RANGE_PARTS: [&str; 3] = ["start_indices", "limit_indices", "strides"];

/// `[0:4, 1:9:2]`
fn parse_ranges(parser: &mut Parser, op: &mut Operation) -> Result<()> {
    let ranges = parser.list("[]", |parser| {
        let start = parser.integer()?;
        parser.expect(":")?;
        Ok([start, parser.integer()?, if parser.eat(":") { parser.integer()? } else { 1 }])
    })?;
    for (part, name) in RANGE_PARTS.iter().enumerate() {
        let values = integers(op.dialect(), DType::I64, ranges.iter().map(|range| range[part]).collect());
        op.set_property(name, values);
    }
    Ok(())
}

fn print_ranges(printer: &mut Printer, _: &Operation, attrs: &mut Attrs) -> Option<()> {
    let [Some(starts), Some(limits), Some(strides)] = RANGE_PARTS.map(|name| take::<Vec<i64>>(attrs, name)) else {
        return None;
    };
    require(starts.len() == limits.len() && starts.len() == strides.len())?;
    let range = |axis: usize| match strides[axis] {
        1 => format!("{}:{}", starts[axis], limits[axis]),
        stride => format!("{}:{}:{stride}", starts[axis], limits[axis]),
    };
    printer.push(format!(" [{}]", joined((0..starts.len()).map(range))));
    Some(())
}
