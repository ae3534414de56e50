use std::fmt;

/// The type of a tensor's elements. Integers narrower than a byte take a whole byte each in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum DType {
    Bool,
    I2,
    I4,
    I8,
    I16,
    I32,
    I64,
    U2,
    U4,
    U8,
    U16,
    U32,
    U64,
    F16,
    BF16,
    F32,
    F64,
    C64,
    C128,
    String,
    /// A handle to a variable or a table. No tensor holds one.
    Resource,
    /// A list, or another value that is no array. No tensor holds one.
    Variant,
}

use DType::*;

const NAMES: [(DType, &str); 22] = [
    (Bool, "bool"),
    (I2, "int2"),
    (I4, "int4"),
    (I8, "int8"),
    (I16, "int16"),
    (I32, "int32"),
    (I64, "int64"),
    (U2, "uint2"),
    (U4, "uint4"),
    (U8, "uint8"),
    (U16, "uint16"),
    (U32, "uint32"),
    (U64, "uint64"),
    (F16, "float16"),
    (BF16, "bfloat16"),
    (F32, "float32"),
    (F64, "float64"),
    (C64, "complex64"),
    (C128, "complex128"),
    (String, "string"),
    (Resource, "resource"),
    (Variant, "variant"),
];

impl DType {
    /// NumPy's name for the type.
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1
    }

    pub fn from_name(name: &str) -> Option<DType> {
        NAMES.iter().find(|entry| entry.1 == name).map(|entry| entry.0)
    }

    /// The width of one element, or 0 where elements have no fixed width.
    pub fn bits(self) -> usize {
        match self {
            I2 | U2 => 2,
            I4 | U4 => 4,
            Bool | I8 | U8 => 8,
            I16 | U16 | F16 | BF16 => 16,
            I32 | U32 | F32 => 32,
            I64 | U64 | F64 | C64 => 64,
            C128 => 128,
            String | Resource | Variant => 0,
        }
    }

    /// The bytes that one element takes in memory.
    pub fn size(self) -> usize {
        self.bits().div_ceil(8)
    }

    pub fn is_signed_integer(self) -> bool {
        matches!(self, I2 | I4 | I8 | I16 | I32 | I64)
    }

    pub fn is_unsigned_integer(self) -> bool {
        matches!(self, U2 | U4 | U8 | U16 | U32 | U64)
    }

    pub fn is_integer(self) -> bool {
        self.is_signed_integer() || self.is_unsigned_integer()
    }

    pub fn is_float(self) -> bool {
        matches!(self, F16 | BF16 | F32 | F64)
    }

    pub fn is_complex(self) -> bool {
        matches!(self, C64 | C128)
    }

    /// Whether this is a number or a boolean.
    pub fn is_numeric(self) -> bool {
        self.bits() > 0
    }

    /// The type of each half of a complex number; any other type is its own.
    pub fn real(self) -> DType {
        match self {
            C64 => F32,
            C128 => F64,
            other => other,
        }
    }

    /// The least and the greatest value of an integer type.
    pub fn integer_range(self) -> Option<(i128, i128)> {
        let bits = self.bits();
        if self.is_signed_integer() {
            Some((-(1 << (bits - 1)), (1 << (bits - 1)) - 1))
        } else {
            self.is_unsigned_integer().then(|| (0, (1 << bits) - 1))
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_type_is_found_by_its_name() {
        for (dtype, name) in NAMES {
            assert_eq!((dtype.name(), DType::from_name(name)), (name, Some(dtype)));
        }
    }
}
