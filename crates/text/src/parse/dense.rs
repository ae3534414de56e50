//! Tensor constants: `dense<...>`, and `dense_resource<...>` with its bytes at the end of the file.

use litesmith_ir::{Attr, Constant, DType, Element, Result, Spelling, Tensor, Type};
use litesmith_tensor::{element_count, note_read};
use rustc_hash::FxHashMap;

use super::Parser;
use super::scan::Literal;
use crate::numbers::{float_to_bits, from_hex};
use crate::type_names::dtype_name;

const NOT_HEX: &str = "expected `0x` and pairs of hexadecimal digits";
const MOST_DECODED_AT_ONCE: usize = 64 << 10;

/// An integer as its type stores it. MLIR's `i8` has no sign, so 255 is a way to write -1.
pub(super) fn wrap(value: i128, dtype: DType) -> Option<i128> {
    if dtype == DType::Bool {
        return (-1..=1).contains(&value).then_some(value & 1);
    }
    let (least, greatest) = dtype.integer_range()?;
    let count = 1 << dtype.bits();
    (least..count).contains(&value).then(|| if value > greatest { value - count } else { value })
}

/// The elements that have been read so far.
struct Elements {
    dtype: DType,
    bytes: Vec<u8>,
    strings: Vec<Vec<u8>>,
}

/// The constant that raw bytes stand for: all its elements, or one to repeat.
fn from_raw(dtype: DType, shape: &[usize], mut bytes: Vec<u8>) -> Option<Constant> {
    let count = element_count(shape)?;
    if dtype == DType::Bool && bytes.len() != count && bytes.len() == count.div_ceil(8) && bytes != [1] {
        // Older tools pack eight booleans into a byte.
        bytes = (0..count).map(|index| bytes[index / 8] >> (index % 8) & 1).collect();
    }
    let is_splat = bytes.len() == dtype.size() && count != 1;
    let mut tensor = Tensor::from_bytes(dtype, if is_splat { &[] } else { shape }, &bytes)?;
    if dtype.bits() < 8 {
        tensor = Tensor::from_i64s(dtype, tensor.shape(), &tensor.to_i64s());
    }
    Some(if is_splat { Constant::splat(&tensor, shape) } else { tensor.into() })
}

impl<'a> Parser<'a> {
    /// A tensor constant, and its type. One that no tensor of ours can hold is kept as text.
    pub fn elements(&mut self) -> Result<(Attr, Type)> {
        let start = self.offset();
        let keyword = self.word()?;
        let body = self.offset();
        self.skip_brackets()?;
        let end = self.at;
        self.expect(":")?;
        let ty = self.ty()?;
        let holds_data = ty.dtype().is_numeric() || ty.dtype() == DType::String;
        let value = match keyword {
            "dense" if holds_data => Some(Attr::Tensor(self.elsewhere(body, |parser| parser.dense(&ty))?)),
            "dense_resource" if holds_data => self.elsewhere(body, |parser| parser.resource(&ty))?,
            _ => None,
        };
        let attr = match value {
            Some(value) if matches!(ty.element, Element::Data(_)) => value,
            Some(value) => value.spelled(Spelling::Typed(ty.clone())),
            None => Attr::Other(self.verbatim(start..end)?).spelled(Spelling::Typed(ty.clone())),
        };
        Ok((attr, ty))
    }

    fn constant_shape(&mut self, ty: &Type) -> Result<Vec<usize>> {
        let shape = ty.shape().ok_or_else(|| self.error("the type of a constant must give all its dimensions"))?;
        let bytes = element_count(&shape).and_then(|count| isize::try_from(count.checked_mul(16)?).ok());
        bytes.map(|_| shape).ok_or_else(|| self.error("this constant has too many elements"))
    }

    fn dense(&mut self, ty: &Type) -> Result<Constant> {
        let (dtype, shape) = (ty.dtype(), self.constant_shape(ty)?);
        self.expect("<")?;
        let start = self.offset();
        let misfit = |parser: &Self| parser.error_at(start, format!("these values do not fill the type {ty}"));
        if self.sees("\"") && dtype != DType::String {
            let digits = self.hex_digits()?;
            let constant = self.hex_constant(start, digits, dtype, &shape)?;
            self.expect(">")?;
            return constant.ok_or_else(|| misfit(self));
        }
        let mut elements = Elements { dtype, bytes: Vec::new(), strings: Vec::new() };
        let is_splat = !self.sees("[") && !self.sees(">");
        if is_splat {
            self.dense_element(&mut elements)?;
        } else if self.sees("[") {
            self.dense_list(&shape, &mut elements)?;
        }
        self.expect(">")?;
        let Elements { bytes, strings, .. } = elements;
        let constant = match dtype {
            DType::String if element_count(&shape) == Some(strings.len()) => {
                Some(Tensor::from_strings(shape, strings).into())
            }
            DType::String => is_splat.then(|| Constant::splat(&Tensor::from_strings([], strings), shape)),
            _ => from_raw(dtype, &shape, bytes),
        };
        constant.ok_or_else(|| misfit(self))
    }

    fn hex_digits(&mut self) -> Result<&'a str> {
        let start = self.offset();
        self.raw_string()?.strip_prefix("0x").ok_or_else(|| self.error_at(start, NOT_HEX))
    }

    /// `None` if the digits, which are in the string at `start`, do not fill the shape. Many stay in the file.
    fn hex_constant(&self, start: usize, digits: &str, dtype: DType, shape: &[usize]) -> Result<Option<Constant>> {
        note_read(digits.len());
        let shared = self.source.share(digits).filter(|digits| digits.len() > MOST_DECODED_AT_ONCE);
        if let Some(constant) = shared.and_then(|digits| Constant::hex(dtype, shape.to_vec(), digits)) {
            return Ok(Some(constant));
        }
        let bytes = from_hex(digits.as_bytes()).ok_or_else(|| self.error_at(start, NOT_HEX))?;
        Ok(from_raw(dtype, shape, bytes))
    }

    fn dense_list(&mut self, shape: &[usize], into: &mut Elements) -> Result<()> {
        let Some((&size, inner)) = shape.split_first() else { return self.dense_element(into) };
        let start = self.offset();
        let found = self.nested(|parser| parser.list("[]", |parser| parser.dense_list(inner, into)))?.len();
        if found != size {
            return Err(self.error_at(start, format!("this list has {found} items, but the type calls for {size}")));
        }
        Ok(())
    }

    fn dense_element(&mut self, into: &mut Elements) -> Result<()> {
        if into.dtype == DType::String {
            into.strings.push(self.string()?);
        } else if into.dtype.is_complex() {
            for token in ["(", ","] {
                self.expect(token)?;
                self.dense_number(into.dtype.real(), &mut into.bytes)?;
            }
            self.expect(")")?;
        } else {
            self.dense_number(into.dtype, &mut into.bytes)?;
        }
        Ok(())
    }

    fn dense_number(&mut self, dtype: DType, bytes: &mut Vec<u8>) -> Result<()> {
        let start = self.offset();
        let bits = match self.optional_word() {
            Some(word) => word.parse::<bool>().ok().filter(|_| dtype == DType::Bool).map(i128::from),
            None => match (self.literal()?, dtype.is_float()) {
                (Literal::Hex(bits), true) => Some(bits).filter(|bits| bits >> dtype.bits() == 0),
                (Literal::Integer(value), true) => Some(float_to_bits(value as f64, dtype).into()),
                (Literal::Float(value), true) => Some(float_to_bits(value, dtype).into()),
                (Literal::Integer(value) | Literal::Hex(value), false) => wrap(value, dtype),
                (Literal::Float(_), false) => None,
            },
        };
        let bits =
            bits.ok_or_else(|| self.error_at(start, format!("this is no value of the type `{}`", dtype_name(dtype))))?;
        bytes.extend_from_slice(&bits.to_le_bytes()[..dtype.size()]);
        Ok(())
    }

    /// `None` if the file does not have the bytes, as when they were elided.
    fn resource(&mut self, ty: &Type) -> Result<Option<Attr>> {
        self.expect("<")?;
        let (start, name) = (self.offset(), self.key()?);
        if self.resources.is_none() {
            let section = self.source.lines().find(|(_, line)| line.trim_start().starts_with("{-#"));
            let found = section.map(|(offset, _)| self.elsewhere(offset, Self::metadata)).transpose()?;
            self.resources = Some(found.unwrap_or_default());
        }
        let Some(&offset) = self.resources.as_ref().and_then(|resources| resources.get(&name)) else { return Ok(None) };
        let blob = self.elsewhere(offset, Self::hex_digits)?;
        self.spend(blob.len() / 2)?;
        let shape = self.constant_shape(ty)?;
        let misfit = || self.error_at(start, format!("the resource `{name}` does not fill the type {ty}"));
        let (alignment, digits) = blob.split_at_checked(2 * size_of::<u32>()).ok_or_else(misfit)?;
        let alignment = from_hex(alignment.as_bytes()).and_then(|bytes| bytes.try_into().ok()).map(u32::from_le_bytes);
        let alignment = alignment.ok_or_else(|| self.error_at(offset, NOT_HEX))?;
        let constant = self.hex_constant(offset, digits, ty.dtype(), &shape)?.ok_or_else(misfit)?;
        Ok(Some(Attr::Tensor(constant).spelled(Spelling::Resource { name, alignment })))
    }

    /// `{-# dialect_resources: {builtin: {name: "0x..."}} #-}`: where the blob of each built-in resource starts.
    pub(super) fn metadata(&mut self) -> Result<FxHashMap<String, usize>> {
        let mut blobs = FxHashMap::default();
        self.expect("{-#")?;
        while !self.eat("#-}") {
            self.word()?;
            self.expect(":")?;
            self.list("{}", |parser| {
                let owner = parser.key()?;
                parser.expect(":")?;
                let entries = parser.list("{}", Self::resource_entry)?;
                blobs.extend(entries.into_iter().filter(|_| owner == "builtin"));
                Ok(())
            })?;
            self.eat(",");
        }
        Ok(blobs)
    }

    fn resource_entry(&mut self) -> Result<(String, usize)> {
        let name = self.key()?;
        self.expect(":")?;
        let offset = self.offset();
        if self.optional_word().is_none() {
            self.raw_string()?;
        }
        Ok((name, offset))
    }
}
