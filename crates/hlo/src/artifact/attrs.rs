//! VHLO's attributes, and the few of MLIR's own that hold them.

use litesmith_ir::{Attr, Attrs, Constant, DType, Element, Result, Spelling, Tensor, Type};
use litesmith_tensor::Bytes;

use super::container::Entry;
use super::cursor::{Cursor, damaged, entry};
use super::decoder::{Decoder, builtin};
use super::types::AnyType;
use crate::flat::{self, Enumeration};

mod code {
    pub const ARRAY: u64 = 1;
    pub const BOOLEAN: u64 = 2;
    pub const API_VERSION: u64 = 5;
    pub const DICTIONARY: u64 = 6;
    pub const FLOAT: u64 = 8;
    pub const INTEGER: u64 = 9;
    pub const STRING: u64 = 14;
    pub const TENSOR: u64 = 15;
    pub const TYPE: u64 = 17;
    pub const NEWEST: u64 = 25;
}

const ENUMERATIONS: [(u64, Enumeration); 7] = [
    (3, flat::COMPARISON_DIRECTION),
    (4, flat::COMPARISON_TYPE),
    (7, Enumeration("fft_type", &["FFT", "IFFT", "RFFT", "IRFFT"])),
    (11, Enumeration("precision", &["DEFAULT", "HIGH", "HIGHEST"])),
    (12, Enumeration("rng_algorithm", &["DEFAULT", "THREE_FRY", "PHILOX"])),
    (13, Enumeration("rng_distribution", &["INVALID", "UNIFORM", "NORMAL"])),
    (16, Enumeration("transpose", &["TRANSPOSE_INVALID", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"])),
];

impl Decoder<'_> {
    /// `None` for what has no bearing on results: shardings, aliases of buffers, and hints at accuracy.
    pub fn attr(&mut self, index: usize) -> Result<Option<Attr>> {
        let encoded = *entry(&self.container.attrs, index, "attribute")?;
        self.nested(|this| this.decode_attr(encoded))
    }

    /// A reference to a string attribute.
    pub fn name(&mut self, input: &mut Cursor) -> Result<String> {
        match self.attr(input.index()?)? {
            Some(Attr::String(name)) => Ok(String::from_utf8_lossy(&name).into_owned()),
            _ => Err(damaged("a name is no string")),
        }
    }

    fn decode_attr(&mut self, Entry { dialect, is_encoded, mut data }: Entry) -> Result<Option<Attr>> {
        if !is_encoded || !matches!(dialect, "builtin" | "vhlo") {
            return Ok(None);
        }
        let data = &mut data;
        Ok(Some(match (dialect, data.unsigned()?) {
            ("builtin", builtin::ARRAY) | ("vhlo", code::ARRAY) => {
                let items = data.list(|data| self.attr(data.index()?))?;
                return Ok(items.into_iter().collect::<Option<_>>().map(Attr::List));
            }
            ("builtin", builtin::DICTIONARY) | ("vhlo", code::DICTIONARY) => {
                let entries = data.list(|data| Ok((self.name(data)?, self.attr(data.index()?)?)))?;
                entries.into_iter().filter_map(|(name, value)| Some((name, value?))).collect::<Attrs>().into()
            }
            ("builtin", builtin::STRING) | ("vhlo", code::STRING) => Attr::String(self.string(data)?),
            ("builtin", builtin::UNIT) => Attr::Unit,
            ("builtin", _) => return Ok(None),
            (_, code::BOOLEAN) => Attr::Bool(data.unsigned()? != 0),
            (_, code::API_VERSION) => data.unsigned()?.into(),
            (_, code::INTEGER | code::FLOAT) => return number(self.element(data)?.dtype(), data),
            (_, code::TENSOR) => self.tensor(data)?,
            (_, code::TYPE) => match self.any_type(data.index()?)? {
                AnyType::Element(element) => element.into(),
                AnyType::Value(ty) => ty.into(),
            },
            (_, code) if let Some((_, cases)) = ENUMERATIONS.iter().find(|known| known.0 == code) => {
                cases.case(data.index()?).ok_or_else(|| damaged(format!("a `{}` is out of range", cases.0)))?
            }
            (_, ..=code::NEWEST) => return Ok(None),
            (_, code) => return Err(damaged(format!("it has an attribute of the unknown kind {code}"))),
        }))
    }

    fn tensor(&mut self, data: &mut Cursor) -> Result<Attr> {
        let ty = self.value_type(data.index()?)?;
        let bytes = self.file.slice(data.blob()?.range());
        if let Element::Other(_) = ty.element {
            self.spend(2 * bytes.len())?;
            let digits: String = bytes.iter().map(|byte| format!("{byte:02X}")).collect();
            return Ok(Attr::Other(format!("dense<\"0x{digits}\">")).spelled(Spelling::Typed(ty)));
        }
        if ty.dtype() == DType::Bool || ty.dtype().bits() < 8 {
            self.spend(8 * bytes.len())?;
        }
        let length = bytes.len();
        constant(&ty, bytes).map(Attr::Tensor).ok_or_else(|| damaged(format!("a constant of {ty} has {length} bytes")))
    }
}

/// `None` for a float of a width that we lack.
fn number(dtype: DType, data: &mut Cursor) -> Result<Option<Attr>> {
    if !dtype.is_integer() && !dtype.is_float() {
        return Ok(None);
    }
    let bits = data.bits(dtype.bits())?;
    if dtype.is_integer() {
        return Ok(Some(Attr::Int(extended(bits, dtype))));
    }
    let value = Tensor::from_bytes(dtype, [], &bits.to_le_bytes()[..dtype.size()]);
    Ok(value.map(|value| Attr::Float(value.to_f64s()[0])))
}

/// The integer in the low bits.
fn extended(bits: u64, dtype: DType) -> i64 {
    let spare = 64 - dtype.bits();
    if dtype.is_signed_integer() { (bits << spare) as i64 >> spare } else { (bits << spare >> spare) as i64 }
}

/// The bytes hold each element, or the one that all are equal to. `None` if they do neither.
fn constant(ty: &Type, bytes: Bytes) -> Option<Constant> {
    let (dtype, shape, count) = (ty.dtype(), ty.shape()?, ty.element_count()?);
    let bytes: Bytes = match dtype {
        DType::Bool if bytes.len() == count.div_ceil(8) && bytes.len() != count => {
            (0..count).map(|index| (bytes[index / 8] >> (index % 8)) & 1).collect()
        }
        DType::Bool => bytes.iter().map(|&byte| u8::from(byte != 0)).collect(),
        _ if dtype.is_integer() && dtype.bits() < 8 => {
            bytes.iter().map(|&byte| extended(byte.into(), dtype) as u8).collect()
        }
        _ => bytes,
    };
    match Tensor::from_bytes(dtype, [], &bytes) {
        Some(value) if count == 1 => Some(value.reshaped(shape).into()),
        Some(value) => Some(Constant::splat(&value, shape)),
        None => Constant::stored(dtype, shape, bytes, None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn elements(dtype: DType, count: usize, bytes: &'static [u8]) -> Option<Vec<i64>> {
        Some(constant(&Type::fixed(dtype, &[count]), Bytes::from_static(bytes))?.values().unwrap().to_i64s())
    }

    #[test]
    fn booleans_are_bits_or_bytes_or_all_alike() {
        assert_eq!(elements(DType::Bool, 3, &[0b110]), Some(vec![0, 1, 1]));
        assert_eq!(elements(DType::Bool, 3, &[0, 1, 1]), Some(vec![0, 1, 1]));
        assert_eq!(elements(DType::Bool, 9, &[1, 1]), Some(vec![1, 0, 0, 0, 0, 0, 0, 0, 1]));
        assert_eq!(elements(DType::Bool, 9, &[0xff]), Some(vec![1; 9]));
    }

    #[test]
    fn narrow_integers_get_their_sign() {
        assert_eq!(elements(DType::I4, 2, &[0x0f, 0x07]), Some(vec![-1, 7]));
        assert_eq!(elements(DType::U4, 2, &[0xff]), Some(vec![15, 15]));
    }

    #[test]
    fn bytes_that_do_not_fill_the_shape_are_no_constant() {
        assert_eq!(elements(DType::I16, 3, &[1, 0, 2, 0]), None);
    }
}
