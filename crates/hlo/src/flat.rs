//! StableHLO's attributes from the flat form that VHLO and LiteRT's options share, in which dimension numbers are
//! attributes of their own and lists may be tensors.

use litesmith_ir::{Attr, Attrs, DType, Element, FromAttr, Result, Spelling, Type, error};
use litesmith_text::take_record;

/// The name of an enumeration in text, and its cases in the order of their numbers.
#[derive(Clone, Copy)]
pub struct Enumeration(pub &'static str, pub &'static [&'static str]);

pub const COMPARISON_DIRECTION: Enumeration =
    Enumeration("comparison_direction", &["EQ", "NE", "GE", "GT", "LE", "LT"]);
pub const COMPARISON_TYPE: Enumeration =
    Enumeration("comparison_type", &["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"]);

impl Enumeration {
    pub fn case(&self, number: usize) -> Option<Attr> {
        let spelling = Spelling::Enum { dialect: "stablehlo".to_owned(), kind: self.0.to_owned() };
        Some(Attr::from(*self.1.get(number)?).spelled(spelling))
    }
}

/// The attribute that holds an op's dimension numbers, and the name of its kind.
pub fn record_of(op: &str) -> Option<(&'static str, &'static str)> {
    Some(match op {
        "dot_general" => ("dot_dimension_numbers", "stablehlo.dot"),
        "convolution" | "dynamic_conv" => ("dimension_numbers", "stablehlo.conv"),
        "gather" | "dynamic_gather" => ("dimension_numbers", "stablehlo.gather"),
        "scatter" => ("scatter_dimension_numbers", "stablehlo.scatter"),
        _ => return None,
    })
}

/// How a device may round a product, and how buffers lie in its memory.
const HINTS: &str = "accumulation_type allow_imprecise_accumulation lhs_component_count lhs_precision_type \
    num_primitive_operations rhs_component_count rhs_precision_type operand_layouts result_layouts result_tilings";

/// The attributes that an op defines, as they are in StableHLO's text.
pub fn to_stablehlo(op: &str, flat: &Attrs) -> Result<Attrs> {
    let mut attrs = Attrs::default();
    for (name, value) in flat.iter().filter(|(name, value)| !says_nothing(op, name, value)) {
        let invalid = || error!("the attribute `{name}` has a value that is not valid");
        let converted = match (name, value) {
            ("value" | "padding" | "replica_groups" | "source_target_pairs", _) => value.clone(),
            ("window_reversal", _) => array(Vec::<bool>::from_attr(value).ok_or_else(invalid)?, DType::Bool),
            (_, Attr::Tensor(_)) => array(Vec::<i64>::from_attr(value).ok_or_else(invalid)?, DType::I64),
            ("index" | "exponent_bits" | "mantissa_bits" | "version" | "api_version", _) => {
                value.clone().spelled(Spelling::Typed(Type::unranked(Element::NoTensor("i32".into()))))
            }
            _ => value.clone(),
        };
        attrs.set(name, converted);
    }
    if let Some((name, kind)) = record_of(op) {
        let record = take_record(kind, &mut attrs);
        attrs.set(name, record);
    }
    Ok(attrs)
}

fn array(items: impl Into<Attr>, dtype: DType) -> Attr {
    items.into().spelled(Spelling::Array(dtype.into()))
}

fn says_nothing(op: &str, name: &str, value: &Attr) -> bool {
    let is = |case: &str, value: &Attr| String::from_attr(value).is_some_and(|own| own == case);
    match (name, value) {
        ("compare_type", _) => is("NOTYPE", value),
        ("window_reversal", _) => Vec::<bool>::from_attr(value).is_some_and(|flags| !flags.contains(&true)),
        ("precision_config", Attr::List(cases)) => cases.iter().all(|case| is("DEFAULT", case)),
        ("called_computations" | "output_operand_aliases", Attr::List(items)) => items.is_empty(),
        // Its operand replaces it.
        ("padding", _) => op == "dynamic_conv",
        _ => HINTS.split(' ').any(|hint| hint == name),
    }
}
