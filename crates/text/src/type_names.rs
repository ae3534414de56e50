//! MLIR's names for the element types.

use litesmith_ir::DType::{self, *};

const USUAL: [(DType, &str); 22] = [
    (Bool, "i1"),
    (I2, "i2"),
    (I4, "i4"),
    (I8, "i8"),
    (I16, "i16"),
    (I32, "i32"),
    (I64, "i64"),
    (U2, "ui2"),
    (U4, "ui4"),
    (U8, "ui8"),
    (U16, "ui16"),
    (U32, "ui32"),
    (U64, "ui64"),
    (F16, "f16"),
    (BF16, "bf16"),
    (F32, "f32"),
    (F64, "f64"),
    (C64, "complex<f32>"),
    (C128, "complex<f64>"),
    (String, "!tf_type.string"),
    (Resource, "!tf_type.resource"),
    (Variant, "!tf_type.variant"),
];

pub fn dtype_name(dtype: DType) -> &'static str {
    USUAL.iter().find(|entry| entry.0 == dtype).map_or("none", |entry| entry.1)
}

pub fn usual_dtype(name: &str) -> Option<DType> {
    USUAL.iter().find(|entry| entry.1 == name).map(|entry| entry.0)
}

/// What is stored for a type of another name: `index`, `si8`, and TensorFlow's references and quantized integers.
pub fn stored_dtype(name: &str) -> Option<DType> {
    let Some(name) = name.strip_prefix("!tf_type.") else {
        return if name == "index" { Some(I64) } else { usual_dtype(name.strip_prefix('s')?) };
    };
    let name = name.split_once('<').map_or(name, |(name, _subtypes)| name);
    let name = name.trim_end_matches("ref").trim_start_matches('q');
    if name == "half" { Some(F16) } else { DType::from_name(name).or_else(|| usual_dtype(name)) }
}

/// Whether this is the name of a built-in integer or floating-point type.
pub fn is_scalar_name(name: &str) -> bool {
    let is_width = |digits: &str| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    let is_integer = ["i", "si", "ui"].iter().any(|prefix| name.strip_prefix(prefix).is_some_and(is_width));
    is_integer || name == "index" || is_float_name(name)
}

pub fn is_float_name(name: &str) -> bool {
    matches!(name, "f16" | "bf16" | "tf32" | "f32" | "f64" | "f80" | "f128")
        || ["f4E", "f6E", "f8E"].iter().any(|prefix| name.starts_with(prefix))
}
