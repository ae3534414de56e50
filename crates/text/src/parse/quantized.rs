//! `!quant.uniform<i8<-127:127>:f32:0, {0.5:1, 0.25}>` and its kin.

use litesmith_ir::{DType, Dim, Element, Granularity, Quantization, Result, error};

use super::Parser;
use crate::print::{element_text, scale_text};
use crate::type_names::usual_dtype;

impl Parser<'_> {
    /// A uniform quantized type. One that the IR cannot describe is left to be read as another dialect's.
    pub(super) fn quantized_element(&mut self, dims: Option<&[Dim]>) -> Option<Element> {
        let start = self.offset();
        if !self.eat("!quant.uniform<") {
            return None;
        }
        let Ok((quantization, text)) = self.uniform(dims) else {
            self.at = start;
            return None;
        };
        // The text may say more than the IR keeps: a narrower range, or scales in double precision.
        let element = Element::from(quantization);
        Some(if element_text(&element, dims) == text { element } else { element.spelled(text) })
    }

    /// The meaning and the canonical text.
    fn uniform(&mut self, dims: Option<&[Dim]>) -> Result<(Quantization, String)> {
        let name = self.word()?;
        let storage = usual_dtype(&name.replace("ui", "u").replace('u', "ui").replace("si", "i"));
        let storage = storage.filter(|dtype| dtype.is_integer()).ok_or_else(|| error!("no such storage"))?;
        let mut text =
            format!("!quant.uniform<{}{}", if storage.is_signed_integer() { 'i' } else { 'u' }, storage.bits());
        text += &self.storage_range(storage)?;
        self.expect(":")?;
        text += &format!(":{}", self.word()?);
        let granularity = if self.eat(":") { self.granularity(dims, &mut text)? } else { Granularity::Tensor };
        self.expect(",")?;
        let mut quantization = Quantization { storage, granularity, scales: Vec::new(), zero_points: Vec::new() };
        let scales = self.scales(&mut quantization)?;
        self.expect(">")?;
        if granularity == Granularity::Tensor && quantization.scales.len() != 1 {
            return Err(error!("several scales need an axis"));
        }
        Ok((quantization, format!("{text}, {scales}>")))
    }

    /// The text of the range, or none where it is the whole of the storage type.
    fn storage_range(&mut self, storage: DType) -> Result<String> {
        if !self.eat("<") {
            return Ok(String::new());
        }
        let least = self.integer()?;
        self.expect(":")?;
        let greatest = self.integer()?;
        self.expect(">")?;
        let is_whole = storage.integer_range() == Some((least.into(), greatest.into()));
        Ok(if is_whole { String::new() } else { format!("<{least}:{greatest}>") })
    }

    /// An axis, or `{axis:block size, ...}`.
    fn granularity(&mut self, dims: Option<&[Dim]>, text: &mut String) -> Result<Granularity> {
        if !self.sees("{") {
            let axis = self.count()?;
            *text += &format!(":{axis}");
            return Ok(Granularity::Axis(axis));
        }
        let blocks =
            self.list("{}", |parser| Ok((parser.count()?, parser.expect(":").and_then(|()| parser.count())?)))?;
        let written: Vec<String> = blocks.iter().map(|(axis, size)| format!("{axis}:{size}")).collect();
        *text += &format!(":{{{}}}", written.join(", "));
        let rank = dims.map_or(blocks.len(), <[Dim]>::len);
        match blocks.split_last() {
            Some((&(last, size @ 1..), rest))
                if last + 1 == rank && rest.iter().copied().eq((0..last).map(|i| (i, 1))) =>
            {
                Ok(Granularity::Blocks(size))
            }
            _ => Err(error!("the blocks are not runs along the last axis")),
        }
    }

    fn scales(&mut self, into: &mut Quantization) -> Result<String> {
        if self.sees("{") {
            let inner = self.nested(|parser| parser.list("{}", |parser| parser.scales(into)))?;
            return Ok(format!("{{{}}}", inner.join(", ")));
        }
        let scale = self.float()?;
        let zero_point = if self.eat(":") { self.integer()? } else { 0 };
        into.scales.push(scale as f32);
        into.zero_points.push(zero_point);
        Ok(scale_text(scale.to_bits(), DType::F64, zero_point))
    }
}
