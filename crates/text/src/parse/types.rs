//! Types.

use litesmith_ir::{Dim, Element, Result, Type};

use super::Parser;
use crate::print::{element_text, function_type_text, type_text, types_text};
use crate::syntax::no_tensor;
use crate::type_names::{is_scalar_name, stored_dtype, usual_dtype};

/// StableHLO has two ways to write the same bounds.
fn short_bounds(encoding: &str) -> String {
    match encoding.strip_prefix("#stablehlo.type_extensions<bounds = [").and_then(|rest| rest.strip_suffix("]>")) {
        Some(bounds) => format!("#stablehlo.bounds<{bounds}>"),
        None => encoding.to_owned(),
    }
}

impl Parser<'_> {
    pub fn ty(&mut self) -> Result<Type> {
        if let Some(ty) = self.through_alias(Self::ty)? {
            return Ok(ty);
        }
        if self.eat_word("tensor") {
            return self.nested(Self::tensor_type);
        }
        Ok(no_tensor(&element_text(&self.element(None)?, None)))
    }

    /// One or more types.
    pub fn types(&mut self) -> Result<Vec<Type>> {
        self.separated(Self::ty)
    }

    /// What follows an arrow: one type, or any number in parentheses.
    pub fn result_types(&mut self) -> Result<Vec<Type>> {
        if self.sees("(") { self.list("()", Self::ty) } else { Ok(vec![self.ty()?]) }
    }

    /// `(inputs) -> results`.
    pub fn function_type(&mut self) -> Result<(Vec<Type>, Vec<Type>)> {
        if let Some(types) = self.through_alias(Self::function_type)? {
            return Ok(types);
        }
        let inputs = self.list("()", Self::ty)?;
        self.expect("->")?;
        Ok((inputs, self.result_types()?))
    }

    fn tensor_type(&mut self) -> Result<Type> {
        self.expect("<")?;
        let sizes = self.sizes()?;
        let dims: Option<Vec<Dim>> = sizes.map(|sizes| sizes.into_iter().map(Dim::from_signed).collect());
        let mut element = self.element(dims.as_deref())?;
        if self.eat(",") {
            let start = self.offset();
            self.attr()?;
            let encoding = self.verbatim(start..self.at)?;
            let text = format!("{}, {}", element_text(&element, dims.as_deref()), short_bounds(encoding.trim_end()));
            element = element.spelled(text);
        }
        self.expect(">")?;
        Ok(Type { element, dims })
    }

    /// `2x?x`, with -1 for each open size, or `*x` for any rank. The last `x` may be missing before `>`.
    pub(super) fn sizes(&mut self) -> Result<Option<Vec<i64>>> {
        let end_size = |parser: &mut Self| if parser.sees(">") { Ok(()) } else { parser.expect("x") };
        if self.eat("*") {
            return end_size(self).map(|()| None);
        }
        let mut sizes = Vec::new();
        while self.peek() == b'?' || self.peek().is_ascii_digit() {
            let start = self.at;
            let size = if self.eat("?") { Ok(-1) } else { self.take_while(|byte| byte.is_ascii_digit()).parse() };
            sizes.push(size.map_err(|_| self.error_at(start, "this dimension is too large"))?);
            end_size(self)?;
        }
        Ok(Some(sizes))
    }

    /// Any type, as the element of a tensor of these dimensions.
    pub(super) fn element(&mut self, dims: Option<&[Dim]>) -> Result<Element> {
        if let Some(element) = self.through_alias(|parser| parser.element(dims))? {
            return Ok(element);
        }
        if let Some(element) = self.quantized_element(dims) {
            return Ok(element);
        }
        let text = self.nested(Self::element_name)?;
        Ok(match (usual_dtype(&text), stored_dtype(&text)) {
            (Some(dtype), _) => dtype.into(),
            (None, Some(dtype)) => Element::from(dtype).spelled(text),
            (None, None) => Element::Other(text.into()),
        })
    }

    /// The text of a type, made canonical as far as we understand it.
    fn element_name(&mut self) -> Result<String> {
        let start = self.offset();
        let name = match self.peek() {
            b'(' => return self.function_type().map(|(inputs, results)| function_type_text(&inputs, &results)),
            b'!' => self.prefixed_name()?,
            _ => self.optional_word().ok_or_else(|| self.expected("a type"))?,
        };
        match name {
            "tensor" => Ok(type_text(&self.tensor_type()?)),
            "complex" | "tuple" | "!tf_type.resource" | "!tf_type.variant" if self.sees("<") => {
                Ok(format!("{name}<{}>", types_text(&self.list("<>", Self::ty)?)))
            }
            _ if is_scalar_name(name) || name == "none" => Ok(name.to_owned()),
            _ if name.starts_with('!') || matches!(name, "vector" | "memref") => self.rest_verbatim(start),
            _ => Err(self.error_at(start, format!("expected a type, and `{name}` is none"))),
        }
    }
}
