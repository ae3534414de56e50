use bytemuck::NoUninit;
use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

use crate::DType;

/// One element of any numeric type, without loss.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Int(i128),
    Float(f64),
    Complex(Complex64),
}

impl Number {
    /// The real part.
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            Number::Int(value) => value as f64,
            Number::Float(value) => value,
            Number::Complex(value) => value.re,
        }
    }

    #[inline]
    fn to_complex(self) -> Complex64 {
        match self {
            Number::Complex(value) => value,
            real => Complex64::new(real.to_f64(), 0.0),
        }
    }
}

/// A Rust type that a tensor can hold.
pub trait Scalar: NoUninit + PartialEq + Default + Send + Sync + std::fmt::Debug {
    const DTYPE: DType;

    fn view(bytes: &[u8]) -> &[Self];
    fn to_number(self) -> Number;
    /// Converts as a cast does: integers wrap, and floats are cut toward zero and saturate.
    fn from_number(number: Number) -> Self;
}

macro_rules! scalar {
    ($rust:ty, $dtype:ident, $($cast:ident)::+, $to:expr, $from:expr) => {
        impl Scalar for $rust {
            const DTYPE: DType = DType::$dtype;

            fn view(bytes: &[u8]) -> &[Self] {
                if bytes.is_empty() { &[] } else { $($cast)::+::cast_slice(bytes) }
            }

            #[inline]
            fn to_number(self) -> Number {
                $to(self)
            }

            #[inline]
            fn from_number(number: Number) -> Self {
                $from(number)
            }
        }
    };
}

macro_rules! primitives {
    ($variant:ident: $($rust:ty => $dtype:ident),*) => {$(
        scalar!($rust, $dtype, bytemuck, |value: $rust| Number::$variant(value.into()), |number| match number {
            Number::Int(value) => value as $rust,
            other => other.to_f64() as $rust,
        });
    )*};
}

primitives!(Int: i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32, u64 => U64);
primitives!(Float: f32 => F32, f64 => F64);
scalar!(f16, F16, bytemuck, |x: f16| Number::Float(x.into()), |n: Number| f16::from_f64(n.to_f64()));
scalar!(bf16, BF16, bytemuck, |x: bf16| Number::Float(x.into()), |n: Number| bf16::from_f64(n.to_f64()));
scalar!(bool, Bool, bytemuck::checked, |x: bool| Number::Int(x.into()), |n: Number| n.to_complex() != 0.0.into());
scalar!(Complex64, C128, bytemuck, Number::Complex, Number::to_complex);
scalar!(
    Complex32,
    C64,
    bytemuck,
    |x: Complex32| Number::Complex(Complex64::new(x.re.into(), x.im.into())),
    |n: Number| {
        let wide = n.to_complex();
        Complex32::new(wide.re as f32, wide.im as f32)
    }
);

/// Evaluates `$body` with `$T` naming the Rust type that stores `$dtype`, or `$otherwise` if it is not numeric.
#[macro_export]
macro_rules! with_scalar {
    ($dtype:expr, $T:ident => $body:expr, _ => $otherwise:expr) => {{
        use $crate::DType as D;
        match $dtype {
            D::Bool => {
                type $T = bool;
                $body
            }
            D::I2 | D::I4 | D::I8 => {
                type $T = i8;
                $body
            }
            D::I16 => {
                type $T = i16;
                $body
            }
            D::I32 => {
                type $T = i32;
                $body
            }
            D::I64 => {
                type $T = i64;
                $body
            }
            D::U2 | D::U4 | D::U8 => {
                type $T = u8;
                $body
            }
            D::U16 => {
                type $T = u16;
                $body
            }
            D::U32 => {
                type $T = u32;
                $body
            }
            D::U64 => {
                type $T = u64;
                $body
            }
            D::F16 => {
                type $T = $crate::f16;
                $body
            }
            D::BF16 => {
                type $T = $crate::bf16;
                $body
            }
            D::F32 => {
                type $T = f32;
                $body
            }
            D::F64 => {
                type $T = f64;
                $body
            }
            D::C64 => {
                type $T = $crate::Complex32;
                $body
            }
            D::C128 => {
                type $T = $crate::Complex64;
                $body
            }
            D::String | D::Resource | D::Variant => $otherwise,
        }
    }};
}
