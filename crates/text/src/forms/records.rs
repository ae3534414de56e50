//! The dimension numbers of StableHLO, CHLO and MHLO, which are read as dictionaries.

use litesmith_ir::{Attr, Attrs, FromAttr, Result, Spelling};

use crate::parse::Parser;
use crate::print::joined;

/// The fields that are lists of integers, and those that are one integer.
fn fields(name: &str) -> Option<(&'static [&'static str], &'static [&'static str])> {
    let (dialect, record) = name.split_once('.')?;
    super::require(matches!(dialect, "stablehlo" | "mhlo"))?;
    Some(match record {
        "dot" => (
            &[
                "lhs_batching_dimensions",
                "rhs_batching_dimensions",
                "lhs_contracting_dimensions",
                "rhs_contracting_dimensions",
            ],
            &[],
        ),
        "gather" => (
            &[
                "offset_dims",
                "collapsed_slice_dims",
                "operand_batching_dims",
                "start_indices_batching_dims",
                "start_index_map",
            ],
            &["index_vector_dim"],
        ),
        "scatter" => (
            &[
                "update_window_dims",
                "inserted_window_dims",
                "input_batching_dims",
                "scatter_indices_batching_dims",
                "scatter_dims_to_operand_dims",
            ],
            &["index_vector_dim"],
        ),
        "conv" => (
            &["input_spatial_dimensions", "kernel_spatial_dimensions", "output_spatial_dimensions"],
            &[
                "input_batch_dimension",
                "input_feature_dimension",
                "kernel_input_feature_dimension",
                "kernel_output_feature_dimension",
                "output_batch_dimension",
                "output_feature_dimension",
            ],
        ),
        _ => return None,
    })
}

/// The record of this name, in which the fields that are not given are empty or 0.
pub fn record(name: &str, mut given: Attrs) -> Attr {
    let (lists, numbers) = fields(name).unwrap_or_default();
    let defaults = lists.iter().map(|field| (field, Attr::List(Vec::new())));
    for (field, default) in defaults.chain(numbers.iter().map(|field| (field, Attr::Int(0)))) {
        if given.find(field).is_none() {
            given.set(*field, default);
        }
    }
    Attr::Dict(given).spelled(Spelling::Record(name.to_owned()))
}

/// Moves the fields of the record `name`, such as `stablehlo.gather`, out of `attrs` and into such a record.
pub fn take_record(name: &str, attrs: &mut Attrs) -> Attr {
    let (lists, numbers) = fields(name).unwrap_or_default();
    let given = lists.iter().chain(numbers).filter_map(|&field| Some((field, attrs.remove(field)?.plain().clone())));
    record(name, given.collect())
}

/// What stands between the angle brackets of `#name<...>`. `None` if it is no record that we know.
pub fn parse(parser: &mut Parser, name: &str) -> Option<Attr> {
    let (lists, numbers) = fields(name)?;
    if name.ends_with(".conv") && !parser.eat_word("raw") {
        return parse_layouts(parser).ok().map(|fields| record(name, fields));
    }
    let mut given = Attrs::default();
    while !parser.sees(">") {
        let field = parser.optional_word()?;
        parser.expect("=").ok()?;
        if lists.contains(&field) {
            given.set(field, parser.list("[]", Parser::integer).ok()?);
        } else {
            given.set(field, parser.integer().ok().filter(|_| numbers.contains(&field))?);
        }
        parser.eat(",");
    }
    Some(record(name, given))
}

pub fn text(name: &str, given: &Attrs) -> String {
    let is_conv = name.ends_with(".conv");
    if let Some(layouts) = layouts_text(given).filter(|_| is_conv) {
        return format!("#{name}<{layouts}>");
    }
    let (lists, numbers) = fields(name).unwrap_or_default();
    let list = |field: &&str| {
        let values = Vec::<i64>::from_attr(given.find(field)?).filter(|values| !values.is_empty())?;
        Some(format!("{field} = [{}]", joined(values)))
    };
    let number = |field: &&str| Some(format!("{field} = {}", i64::from_attr(given.find(field)?)?));
    let written = joined(lists.iter().filter_map(list).chain(numbers.iter().filter_map(number)));
    format!("#{name}<{}{written}>", if is_conv { "raw " } else { "" })
}

/// What precedes a layout, its spatial field, and its letters with their fields.
type Layout = (&'static str, &'static str, [(&'static str, &'static str); 2]);

const LAYOUTS: [Layout; 3] = [
    ("", "input_spatial_dimensions", [("b", "input_batch_dimension"), ("f", "input_feature_dimension")]),
    (
        "x",
        "kernel_spatial_dimensions",
        [("i", "kernel_input_feature_dimension"), ("o", "kernel_output_feature_dimension")],
    ),
    ("->", "output_spatial_dimensions", [("b", "output_batch_dimension"), ("f", "output_feature_dimension")]),
];

/// `[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`
pub fn parse_layouts(parser: &mut Parser) -> Result<Attrs> {
    let mut fields = Attrs::default();
    for (before, spatial, letters) in LAYOUTS {
        parser.expect(before)?;
        let start = parser.offset();
        let labels = parser.list("[]", |parser| match parser.optional_word() {
            Some(letter) => Ok(letter.to_owned()),
            None => parser.count().map(|number| number.to_string()),
        })?;
        let axes: rustc_hash::FxHashMap<&str, usize> = labels.iter().map(String::as_str).zip(0..).collect();
        let axis = |label: &str| {
            axes.get(label)
                .copied()
                .ok_or_else(|| parser.error_at(start, format!("this layout has no dimension `{label}`")))
        };
        for (letter, field) in letters {
            fields.set(field, axis(letter)?);
        }
        fields.set(spatial, (0..labels.len() - 2).map(|number| axis(&number.to_string())).collect::<Result<Vec<_>>>()?);
    }
    Ok(fields)
}

/// `None` unless each layout names each of its axes once.
pub fn layouts_text(fields: &Attrs) -> Option<String> {
    let mut text = String::new();
    for (before, spatial, letters) in LAYOUTS {
        let spatial: Vec<usize> = fields.get(spatial).ok()?;
        let mut labels = vec![None; spatial.len() + 2];
        for (letter, field) in letters {
            *labels.get_mut(fields.get::<usize>(field).ok()?)? = Some(letter.to_owned());
        }
        for (number, &axis) in spatial.iter().enumerate() {
            *labels.get_mut(axis)? = Some(number.to_string());
        }
        text += &format!("{before}[{}]", joined(labels.into_iter().collect::<Option<Vec<_>>>()?));
    }
    Some(text)
}
