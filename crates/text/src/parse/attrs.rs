//! Attributes.

use litesmith_ir::{Attr, Attrs, DType, Result, Spelling, Type};

use super::Parser;
use super::dense::wrap;
use super::scan::Literal;
use crate::FORMAT_VERSION;
use crate::forms::records;
use crate::numbers::{float_from_bits, is_float32};
use crate::print::{element_text, type_text, value_type};
use crate::syntax::{VERSION, function_type, no_tensor};
use crate::type_names::{is_float_name, is_scalar_name, stored_dtype, usual_dtype};

/// An integer of another type than `i64`.
pub fn typed_int(value: i64, ty: &str) -> Attr {
    Attr::Int(value).spelled(Spelling::Typed(no_tensor(ty)))
}

/// What a literal means as the scalar type of this name. `None` if it is no such value.
fn scalar(literal: Literal, name: &str) -> Option<Attr> {
    let dtype = usual_dtype(name).or_else(|| stored_dtype(name));
    if is_float_name(name) {
        let value = match literal {
            Literal::Hex(bits) => float_from_bits(bits.try_into().ok()?, dtype?),
            Literal::Integer(value) => value as f64,
            Literal::Float(value) => value,
        };
        return Some(Attr::Float(if name == "f32" { f64::from(value as f32) } else { value }));
    }
    let (Literal::Integer(value) | Literal::Hex(value)) = literal else { return None };
    match dtype {
        Some(DType::Bool) => Some(Attr::Bool(wrap(value, DType::Bool)? != 0)),
        Some(dtype) => Some(Attr::Int(wrap(value, dtype)? as i64)),
        None => value.try_into().ok().map(Attr::Int),
    }
}

impl Parser<'_> {
    pub fn attr(&mut self) -> Result<Attr> {
        self.nested(|parser| match parser.through_alias(Self::attr)? {
            Some(attr) => Ok(attr),
            None => parser.unaliased_attr(),
        })
    }

    fn unaliased_attr(&mut self) -> Result<Attr> {
        match self.peek() {
            b'[' => Ok(Attr::List(self.list("[]", Self::attr)?)),
            b'{' => Ok(Attr::Dict(self.dictionary()?)),
            b'"' => self.string().and_then(|bytes| self.with_optional_type(Attr::String(bytes))),
            b'@' => self.symbol_attr(),
            b'-' | b'0'..=b'9' => self.number_attr(),
            b'#' => self.dialect_attr(),
            b'(' => self.function_type().map(|(inputs, results)| function_type(inputs, results)),
            b'!' => self.element(None).map(Attr::Element),
            _ => self.keyword_attr(),
        }
    }

    fn keyword_attr(&mut self) -> Result<Attr> {
        let start = self.offset();
        let word = self.optional_word().ok_or_else(|| self.expected("an attribute value"))?;
        match word {
            "true" | "false" => Ok(Attr::Bool(word == "true")),
            "unit" => Ok(Attr::Unit),
            "dense" | "dense_resource" | "sparse" => self.reread(start, Self::elements).map(|(attr, _)| attr),
            "array" => self.array_attr(),
            "tensor" => self.reread(start, Self::ty).map(Attr::Type),
            "affine_map" | "affine_set" | "strided" => self.rest_verbatim(start).map(Attr::Other),
            "loc" => self.skip_brackets().and_then(|()| self.verbatim(start..self.at)).map(Attr::Other),
            _ if self.bare_words && !is_scalar_name(word) && !self.sees("<") => Ok(word.into()),
            _ => self.reread(start, |parser| parser.element(None)).map(Attr::Element),
        }
    }

    /// Reads again from `start`, now that it is known what stands there.
    fn reread<T>(&mut self, start: usize, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.at = start;
        read(self)
    }

    fn with_optional_type(&mut self, attr: Attr) -> Result<Attr> {
        Ok(if self.eat(":") { attr.spelled(Spelling::Typed(self.ty()?)) } else { attr })
    }

    fn symbol_attr(&mut self) -> Result<Attr> {
        let start = self.offset();
        let name = self.symbol()?;
        let mut nested_end = None;
        while self.eat("::") {
            self.symbol()?;
            nested_end = Some(self.at);
        }
        nested_end.map_or(Ok(Attr::symbol(name)), |end| self.verbatim(start..end).map(Attr::Other))
    }

    fn number_attr(&mut self) -> Result<Attr> {
        let start = self.offset();
        let literal = self.literal()?;
        let end = self.at;
        let implied = if matches!(literal, Literal::Float(_)) { "f64" } else { "i64" };
        let ty = if self.eat(":") { self.ty()? } else { no_tensor(implied) };
        let name = type_text(&ty);
        let value = match scalar(literal, &name).filter(|_| is_scalar_name(&name)) {
            Some(value) => value,
            None if is_scalar_name(&name) && usual_dtype(&name).is_none() => Attr::Other(self.text[start..end].into()),
            None => return Err(self.error_at(start, format!("this is no value of the type `{name}`"))),
        };
        let is_usual = match value {
            Attr::Float(value) => name == if is_float32(value) { "f32" } else { "f64" },
            _ => name == "i64" || name == "i1",
        };
        Ok(if is_usual { value } else { value.spelled(Spelling::Typed(ty)) })
    }

    /// The rest of `array<i64: 1, 2>`.
    fn array_attr(&mut self) -> Result<Attr> {
        self.expect("<")?;
        let element = self.element(None)?;
        let name = element_text(&element, None);
        let item = |parser: &mut Self| {
            let start = parser.offset();
            let value = match parser.optional_word() {
                Some(word) => word.parse().ok().map(Attr::Bool).filter(|_| name == "i1"),
                None => scalar(parser.literal()?, &name),
            };
            value.ok_or_else(|| parser.error_at(start, format!("this is no value of the type `{name}`")))
        };
        let items = if self.eat(":") { self.separated(item)? } else { Vec::new() };
        self.expect(">")?;
        Ok(Attr::List(items).spelled(Spelling::Array(element)))
    }

    fn dialect_attr(&mut self) -> Result<Attr> {
        let start = self.offset();
        let name = &self.prefixed_name()?[1..];
        if self.byte(0) == b'<' {
            let body = self.at;
            if name == "tf_type.func" {
                return self.function_attr();
            }
            // An attribute with parts that we don't know is kept as text.
            match self.known_dialect_attr(name) {
                Some(attr) => return Ok(attr),
                None => self.at = body,
            }
        }
        let text = self.rest_verbatim(start)?;
        self.with_optional_type(Attr::Other(text))
    }

    /// The rest of `#tf_type.func<@name, {attributes}>`.
    fn function_attr(&mut self) -> Result<Attr> {
        self.expect("<")?;
        let name = self.symbol()?;
        self.expect(",")?;
        let attrs = self.dictionary()?;
        self.expect(">")?;
        let is_bare = attrs.is_empty();
        let symbol = Attr::Symbol(name, attrs);
        Ok(if is_bare { symbol.spelled(Spelling::Record("tf_type.func".into())) } else { symbol })
    }

    fn known_dialect_attr(&mut self, name: &str) -> Option<Attr> {
        self.eat("<");
        let attr = match name {
            "tf_type.shape" => Attr::Shape(self.sizes().ok()?),
            _ if name.contains('.') => records::parse(self, name)?,
            _ => {
                let kind = self.optional_word()?.to_owned();
                Attr::from(self.optional_word()?).spelled(Spelling::Enum { dialect: name.into(), kind })
            }
        };
        self.eat(">").then_some(attr)
    }

    /// `{name = value, flag}`.
    pub fn dictionary(&mut self) -> Result<Attrs> {
        let mut entries = self.list("{}", |parser| {
            let (offset, name) = (parser.offset(), parser.key()?);
            let value = if parser.eat("=") { parser.attr()? } else { Attr::Unit };
            if name == VERSION {
                parser.check_version(offset, &value)?;
            }
            Ok((name, offset, value))
        })?;
        entries.sort_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
        if let Some([_, (name, offset, _)]) = entries.array_windows().find(|[a, b]| a.0 == b.0) {
            return Err(self.error_at(*offset, format!("the attribute `{name}` is given twice")));
        }
        Ok(entries.into_iter().map(|(name, _, value)| (name, value)).collect())
    }

    /// The attributes of a core op's short form, among which a bare word is a string.
    pub fn terse_dictionary(&mut self) -> Result<Attrs> {
        self.bare_words = true;
        let attrs = self.dictionary();
        self.bare_words = false;
        attrs
    }

    /// This comes as early as possible, since the rest of a newer text may not parse.
    fn check_version(&self, offset: usize, version: &Attr) -> Result<()> {
        match version.plain() {
            Attr::Int(1..=FORMAT_VERSION) => Ok(()),
            Attr::Int(newer @ 1..) => {
                let message =
                    format!("this text is in format version {newer}, and this release reads up to {FORMAT_VERSION}");
                Err(self.error_at(offset, message).help("use a newer release of litesmith"))
            }
            _ => Err(self.error_at(offset, "the format version must be a positive integer")),
        }
    }

    /// A constant with its type, as `arith.constant` takes it.
    pub fn typed_value(&mut self) -> Result<(Attr, Type)> {
        if let Some(value) = self.through_alias(Self::typed_value)? {
            return Ok(value);
        }
        if ["dense", "dense_resource", "sparse"].iter().any(|word| self.sees_word(word)) {
            return self.elements();
        }
        let start = self.offset();
        let value = self.attr()?;
        let ty = value_type(&value);
        Ok((value, ty.ok_or_else(|| self.error_at(start, "expected a constant with its type"))?))
    }
}
