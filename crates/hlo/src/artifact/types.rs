//! VHLO's types.

use litesmith_ir::{DType, Dim, Element, Granularity, Quantization, Result, Type, bail};
use litesmith_text::type_text;

use super::container::Entry;
use super::cursor::{Cursor, damaged, entry};
use super::decoder::Decoder;

pub const TOKEN: &str = "!stablehlo.token";

/// The codes of the types that have parts.
mod code {
    pub const COMPLEX: u64 = 1;
    pub const RANKED: u64 = 20;
    pub const RANKED_WITH_BOUNDS: u64 = 21;
    pub const TUPLE: u64 = 23;
    pub const QUANTIZED: u64 = 24;
    pub const UNRANKED: u64 = 25;
    pub const QUANTIZED_PER_AXIS: u64 = 30;
}

#[rustfmt::skip]
const DTYPES: [(u64, DType); 18] = [
    (0, DType::Bool), (2, DType::BF16), (3, DType::F16), (4, DType::F32), (5, DType::F64),
    (31, DType::I2), (10, DType::I4), (11, DType::I8), (12, DType::I16), (13, DType::I32), (14, DType::I64),
    (32, DType::U2), (15, DType::U4), (16, DType::U8), (17, DType::U16), (18, DType::U32), (19, DType::U64),
    // `index`
    (9, DType::I64),
];

/// The elements that no tensor of ours holds.
#[rustfmt::skip]
const OTHER_ELEMENTS: [(u64, &str); 13] = [
    (6, "f8E4M3FN"), (7, "f8E5M2"), (27, "f8E4M3FNUZ"), (28, "f8E5M2FNUZ"), (29, "f8E4M3B11FNUZ"), (33, "none"),
    (34, "tf32"), (35, "f8E4M3"), (36, "f8E3M4"), (37, "f4E2M1FN"), (38, "f6E2M3FN"), (39, "f6E3M2FN"),
    (40, "f8E8M0FNU"),
];

/// The types of which we keep the name alone.
const OPAQUE: [(u64, &str); 5] =
    [(8, "!vhlo.func_v1"), (22, TOKEN), (26, "!shape.witness"), (41, "!vhlo.buffer_v1"), (42, "!vhlo.future_v1")];

#[derive(Clone)]
pub enum AnyType {
    Element(Element),
    Value(Type),
}

pub fn no_tensor(text: &str) -> Type {
    Type::unranked(Element::NoTensor(text.into()))
}

fn look_up<T: Copy>(table: &[(u64, T)], code: u64) -> Option<T> {
    table.iter().find(|entry| entry.0 == code).map(|entry| entry.1)
}

impl Decoder<'_> {
    pub fn any_type(&mut self, index: usize) -> Result<AnyType> {
        let encoded = *entry(&self.container.types, index, "type")?;
        let ty = match self.types[index].clone() {
            Some(known) => known,
            None => self.nested(|this| this.decode_type(encoded))?,
        };
        if let AnyType::Value(ty) = &ty {
            self.spend(ty.rank().unwrap_or(0) * size_of::<Dim>())?;
        }
        Ok(self.types[index].insert(ty).clone())
    }

    /// The type of a value, whose open dimensions are unrelated to any others.
    pub fn value_type(&mut self, index: usize) -> Result<Type> {
        match self.any_type(index)? {
            AnyType::Value(ty) => Ok(ty.with_fresh_dims()),
            AnyType::Element(_) => Err(damaged("a value has the type of an element")),
        }
    }

    pub fn element(&mut self, input: &mut Cursor) -> Result<Element> {
        match self.any_type(input.index()?)? {
            AnyType::Element(element) => Ok(element),
            AnyType::Value(_) => Err(damaged("an element has the type of a tensor")),
        }
    }

    fn decode_type(&mut self, Entry { dialect, is_encoded, mut data }: Entry) -> Result<AnyType> {
        if dialect != "vhlo" || !is_encoded {
            bail!("the artifact has a type of the dialect `{dialect}`, which is no part of StableHLO");
        }
        Ok(match data.unsigned()? {
            code if let Some(dtype) = look_up(&DTYPES, code) => AnyType::Element(dtype.into()),
            code if let Some(name) = look_up(&OTHER_ELEMENTS, code) => AnyType::Element(Element::Other(name.into())),
            code if let Some(name) = look_up(&OPAQUE, code) => AnyType::Value(no_tensor(name)),
            code::COMPLEX => AnyType::Element(match self.element(&mut data)?.dtype() {
                DType::F32 => DType::C64.into(),
                DType::F64 => DType::C128.into(),
                other => return Err(damaged(format!("it has complex numbers of {other}"))),
            }),
            code::QUANTIZED => AnyType::Element(self.quantized(&mut data, false)?),
            code::QUANTIZED_PER_AXIS => AnyType::Element(self.quantized(&mut data, true)?),
            code::RANKED => AnyType::Value(self.ranked(&mut data)?),
            code::RANKED_WITH_BOUNDS => AnyType::Value(data.index().and_then(|_bounds| self.ranked(&mut data))?),
            code::UNRANKED => AnyType::Value(Type::unranked(self.element(&mut data)?)),
            code::TUPLE => {
                let members = data.list(|data| {
                    let text = type_text(&self.value_type(data.index()?)?);
                    self.spend(text.len()).map(|()| text)
                })?;
                AnyType::Value(no_tensor(&format!("tuple<{}>", members.join(", "))))
            }
            code => return Err(damaged(format!("it has a type of the unknown kind {code}"))),
        })
    }

    fn ranked(&mut self, data: &mut Cursor) -> Result<Type> {
        // Old releases write an open dimension as -1.
        let dims = data.list(|data| match data.signed()? {
            size @ (i64::MIN | -1..) => Ok(Dim::from_signed(size)),
            size => Err(damaged(format!("a dimension has the size {size}"))),
        })?;
        let mut sizes = dims.iter().filter_map(Dim::known).map(|size| size.max(1));
        if sizes.try_fold(DType::C128.size() as i64, i64::checked_mul).is_none() {
            return Err(damaged("a tensor has too many elements"));
        }
        let element = self.element(data)?;
        if let Some(Quantization { granularity: Granularity::Axis(axis), scales, .. }) = element.quantization()
            && dims.get(*axis).is_none_or(|dim| dim.differs_from(&scales.len().into()))
        {
            return Err(damaged("a quantized tensor lacks a scale for each index along its axis"));
        }
        Ok(Type::new(element, dims))
    }

    fn quantized(&mut self, data: &mut Cursor, is_per_axis: bool) -> Result<Element> {
        let is_signed = data.unsigned()? & 1 == 1;
        let (stored, expressed) = (self.element(data)?.dtype(), self.element(data)?);
        let is_storage = |dtype: &DType| {
            stored.is_integer()
                && dtype.is_integer()
                && (dtype.bits(), dtype.is_signed_integer()) == (stored.bits(), is_signed)
        };
        let storage = DTYPES.iter().map(|entry| entry.1).find(is_storage);
        let storage = storage.ok_or_else(|| damaged(format!("quantized numbers are stored as {stored}")))?;
        if expressed != Element::Data(DType::F32) {
            bail!("numbers are quantized from {}, and only float32 is supported", expressed.dtype());
        }
        let scale = |data: &mut Cursor| Ok(f64::from_bits(data.bits(64)?) as f32);
        if !is_per_axis {
            return Ok(Quantization::per_tensor(storage, scale(data)?, data.signed()?).into());
        }
        let (granularity, _least, _greatest) = (Granularity::Axis(data.index()?), data.signed()?, data.signed()?);
        let (scales, zero_points) = (data.list(scale)?, data.list(Cursor::signed)?);
        if scales.len() != zero_points.len() {
            return Err(damaged("a quantized type lacks a zero point for each scale"));
        }
        Ok(Quantization { storage, granularity, scales, zero_points }.into())
    }
}
