//! Tensor constants.

use litesmith_ir::{Constant, DType, Tensor};

use super::attrs::key_text;
use super::{Printer, quoted};
use crate::numbers::push_hex;

/// Longer constants are written in hexadecimal, as MLIR's tools do.
const MAX_LISTED: usize = 100;

fn is_uniform(tensor: &Tensor) -> bool {
    // Every element equals the next one if the bytes equal themselves moved along by one element.
    let (bytes, size) = (tensor.bytes(), tensor.dtype().size());
    bytes[size..] == bytes[..bytes.len() - size] && tensor.strings().array_windows().all(|[a, b]| a == b)
}

impl Printer {
    fn values(&mut self, constant: &Constant) -> Option<Tensor> {
        constant.values().map_err(|error| self.failure.get_or_insert(error.into())).ok()
    }

    pub(super) fn dense(&mut self, constant: &Constant) {
        self.push("dense<");
        if !constant.is_empty()
            && let Some(tensor) = constant.splat_value().cloned().or_else(|| self.values(constant))
        {
            // MLIR's versions disagree on the bytes of booleans and of narrow integers.
            let has_plain_bytes = tensor.dtype().bits() >= 8 && tensor.dtype() != DType::Bool;
            if is_uniform(&tensor) {
                self.element(&tensor, 0);
            } else if tensor.len() > MAX_LISTED && has_plain_bytes {
                self.push("\"0x");
                push_hex(&mut self.out, tensor.bytes());
                self.push("\"");
            } else {
                self.nested_lists(&tensor);
            }
        }
        self.push(">");
    }

    fn nested_lists(&mut self, tensor: &Tensor) {
        let runs = tensor.shape().iter().rev().scan(1, |run, size| {
            *run *= size;
            Some(*run)
        });
        let runs: Vec<usize> = runs.collect();
        let lists_at = |index: usize| runs.iter().take_while(|&&run| index.is_multiple_of(run)).count();
        self.separated(0..tensor.len(), |printer, index| {
            printer.push("[".repeat(lists_at(index)));
            printer.element(tensor, index);
            printer.push("]".repeat(lists_at(index + 1)));
        });
    }

    fn element(&mut self, tensor: &Tensor, index: usize) {
        let dtype = tensor.dtype();
        let bytes = &tensor.bytes()[index * dtype.size()..][..dtype.size()];
        if dtype == DType::String {
            self.push(quoted(&tensor.strings()[index]));
        } else if dtype.is_complex() {
            self.push("(");
            self.separated(bytes.chunks(dtype.real().size()), |printer, half| printer.number(half, dtype.real()));
            self.push(")");
        } else {
            self.number(bytes, dtype);
        }
    }

    fn number(&mut self, bytes: &[u8], dtype: DType) {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        if dtype.is_float() {
            self.float(bits, dtype);
        } else if dtype.is_signed_integer() {
            let unused = 64 - dtype.bits();
            self.push((bits.cast_signed() << unused >> unused).to_string());
        } else if dtype == DType::Bool {
            self.push((bits != 0).to_string());
        } else {
            self.push(bits.to_string());
        }
    }

    pub(super) fn resource(&mut self, name: &str, alignment: u32, constant: &Constant) {
        self.push(format!("dense_resource<{}>", key_text(name)));
        if let Some(values) = constant.splat_value().cloned().or_else(|| self.values(constant)) {
            self.resources.entry(name.to_owned()).or_insert((alignment, values));
        }
    }

    pub(super) fn resource_section(&mut self) {
        if self.resources.is_empty() {
            return;
        }
        self.push("\n{-#\n  dialect_resources: {\n    builtin: {");
        for (index, (name, (alignment, values))) in std::mem::take(&mut self.resources).iter().enumerate() {
            self.push(format!("{}\n      {}: \"0x", if index > 0 { "," } else { "" }, key_text(name)));
            push_hex(&mut self.out, &alignment.to_le_bytes());
            push_hex(&mut self.out, values.bytes());
            self.push("\"");
        }
        self.push("\n    }\n  }\n#-}\n");
    }
}
