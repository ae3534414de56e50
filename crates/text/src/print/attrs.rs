//! Attributes.

use litesmith_ir::{Attr, Attrs, DType, Spelling, Type};

use super::{Printer, element_text, function_type_text, type_text};
use crate::forms::records;
use crate::numbers::{float_to_bits, is_float32, push_hex, scientific_float, shortest_float};
use crate::syntax::{function_type_parts, no_tensor, without_property};
use crate::type_names::{is_scalar_name, usual_dtype};

pub fn quoted(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len() + 2);
    text.push('"');
    for &byte in bytes {
        match byte {
            b'\\' => text += "\\\\",
            b' '..=b'~' if byte != b'"' => text.push(byte.into()),
            _ => {
                text.push('\\');
                push_hex(&mut text, &[byte]);
            }
        }
    }
    text + "\""
}

fn is_bare_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '.'))
}

pub(super) fn key_text(name: &str) -> String {
    if is_bare_name(name) { name.to_owned() } else { quoted(name.as_bytes()) }
}

pub fn symbol_text(name: &str) -> String {
    format!("@{}", key_text(name))
}

/// The type that is written as part of a constant.
pub fn value_type(attr: &Attr) -> Option<Type> {
    match attr {
        Attr::Bool(_) => Some(no_tensor("i1")),
        Attr::Int(_) => Some(no_tensor("i64")),
        Attr::Float(value) => Some(no_tensor(if is_float32(*value) { "f32" } else { "f64" })),
        Attr::Tensor(constant) => Some(Type::of(constant)),
        Attr::Spelled(value, spelling) => match &**spelling {
            Spelling::Typed(ty) => Some(ty.clone()),
            _ => value_type(value),
        },
        _ => None,
    }
}

/// The attributes of core ops that choose among a few words, which the short form leaves unquoted.
const CHOICES: [&str; 6] = ["activation", "distribution", "kind", "method", "mode", "padding"];

impl Printer {
    /// `{name = value, flag}`.
    pub(super) fn dictionary(&mut self, entries: Vec<(&str, &Attr)>) {
        self.push("{");
        self.separated(entries, |printer, (name, value)| {
            printer.push(key_text(name));
            if *without_property(value) != Attr::Unit {
                printer.push(" = ");
                printer.attr(value);
            }
        });
        self.push("}");
    }

    /// The attributes of a core op's short form. The op's fields have types of their own, so the text needs none.
    pub fn terse_attr_dict(&mut self, attrs: &Attrs) {
        if attrs.is_empty() {
            return;
        }
        self.push(" {");
        self.separated(attrs.iter(), |printer, (name, value)| {
            printer.push(format!("{} = ", key_text(name)));
            match value {
                Attr::Int(value) => printer.push(value.to_string()),
                Attr::Float(value) if value.is_finite() => {
                    printer.push(shortest_float(float_to_bits(*value, DType::F32), DType::F32))
                }
                Attr::String(word) if CHOICES.contains(&name) && !is_scalar_name(&String::from_utf8_lossy(word)) => {
                    printer.push(String::from_utf8_lossy(word));
                }
                _ => printer.terse_attr(value),
            }
        });
        self.push("}");
    }

    pub fn terse_attr(&mut self, attr: &Attr) {
        self.terse = true;
        self.attr(attr);
        self.terse = false;
    }

    pub fn attr(&mut self, attr: &Attr) {
        match attr {
            Attr::Unit => self.push("unit"),
            Attr::Bool(value) => self.push(value.to_string()),
            Attr::Int(_) | Attr::Float(_) | Attr::Tensor(_) => self.typed(attr, &value_type(attr).expect("it has one")),
            Attr::String(bytes) => self.push(quoted(bytes)),
            Attr::Element(element) => self.push(element_text(element, None)),
            Attr::Type(ty) => self.push(type_text(ty)),
            Attr::Shape(sizes) => self.push(format!("#tf_type.shape<{}>", shape_text(sizes.as_deref()))),
            Attr::Symbol(name, attrs) if attrs.is_empty() => self.push(symbol_text(name)),
            Attr::Symbol(name, attrs) => self.function_attr(name, attrs),
            Attr::List(items) => self.list(items),
            Attr::Dict(attrs) => self.dictionary(attrs.iter().collect()),
            Attr::Other(text) => self.push(text),
            Attr::Spelled(value, spelling) => self.spelled(value, spelling),
        }
    }

    fn list(&mut self, items: &[Attr]) {
        self.push("[");
        self.separated(items, |printer, item| match item {
            Attr::Int(value) => printer.push(value.to_string()),
            _ => printer.attr(item),
        });
        self.push("]");
    }

    fn function_attr(&mut self, name: &str, attrs: &Attrs) {
        self.push(format!("#tf_type.func<{}, ", symbol_text(name)));
        self.dictionary(attrs.iter().collect());
        self.push(">");
    }

    fn spelled(&mut self, value: &Attr, spelling: &Spelling) {
        match (spelling, value) {
            (Spelling::Typed(ty), _) => self.typed(value, ty),
            (Spelling::Resource { .. }, Attr::Tensor(constant)) => {
                self.typed(&value.clone().spelled(spelling.clone()), &Type::of(constant));
            }
            (Spelling::Array(element), Attr::List(items)) => {
                let name = element_text(element, None);
                self.push(format!("array<{name}{}", if items.is_empty() { "" } else { ": " }));
                self.separated(items, |printer, item| printer.untyped(item, &name));
                self.push(">");
            }
            (Spelling::Enum { dialect, kind }, Attr::String(case)) => {
                self.push(format!("#{dialect}<{kind} {}>", String::from_utf8_lossy(case)));
            }
            (Spelling::Record(_), Attr::Symbol(name, attrs)) => self.function_attr(name, attrs),
            (Spelling::Record(name), Attr::Dict(fields)) => self.push(records::text(name, fields)),
            (Spelling::FunctionType, _) if let Some([inputs, results]) = function_type_parts(value) => {
                self.push(function_type_text(&inputs, &results));
            }
            _ => self.attr(value),
        }
    }

    /// `value : type`.
    pub fn typed(&mut self, value: &Attr, ty: &Type) {
        let name = type_text(ty);
        self.untyped(value, &name);
        self.push(format!(" : {name}"));
    }

    /// A value, without the name of its type.
    fn untyped(&mut self, value: &Attr, type_name: &str) {
        match value {
            Attr::Int(value) if type_name == "ui64" => self.push(value.cast_unsigned().to_string()),
            Attr::Int(value) => self.push(value.to_string()),
            Attr::Float(value) => {
                // A finite value of a narrow type is kept as it was written, before rounding.
                let dtype = usual_dtype(type_name).filter(|&dtype| dtype == DType::F32 || !value.is_finite());
                let dtype = dtype.unwrap_or(DType::F64);
                self.float(float_to_bits(*value, dtype), dtype);
            }
            Attr::Tensor(constant) => self.dense(constant),
            Attr::Spelled(inner, spelling)
                if let (Attr::Tensor(constant), Spelling::Resource { name, alignment }) = (&**inner, &**spelling) =>
            {
                self.resource(name, *alignment, constant);
            }
            _ => self.attr(value),
        }
    }

    pub(super) fn float(&mut self, bits: u64, dtype: DType) {
        self.push(if self.terse { shortest_float(bits, dtype) } else { scientific_float(bits, dtype) });
    }
}

fn shape_text(sizes: Option<&[i64]>) -> String {
    let size = |size: &i64| if *size < 0 { "?".to_owned() } else { size.to_string() };
    sizes.map_or("*".to_owned(), |sizes| sizes.iter().map(size).collect::<Vec<_>>().join("x"))
}
