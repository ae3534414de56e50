//! The members of the op families, and the other choices that core ops carry.

use crate::{Attr, FromAttr};

macro_rules! named_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident $text:literal),* $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $($(#[$doc])* $variant),*
        }

        impl $name {
            pub const ALL: &[$name] = &[$($name::$variant),*];

            pub const fn name(self) -> &'static str {
                match self {
                    $($name::$variant => $text),*
                }
            }

            pub fn from_name(name: &str) -> Option<$name> {
                $name::ALL.iter().copied().find(|kind| kind.name() == name)
            }
        }

        impl From<$name> for Attr {
            fn from(kind: $name) -> Attr {
                kind.name().into()
            }
        }

        impl FromAttr for $name {
            fn from_attr(attr: &Attr) -> Option<$name> {
                $name::from_name(&String::from_attr(attr)?)
            }
        }
    };
}

named_enum!(Unary {
    Abs "abs", Neg "neg", Sign "sign", Square "square", Sqrt "sqrt", Rsqrt "rsqrt", Exp "exp", Log "log",
    Sin "sin", Cos "cos", Erf "erf", Erfc "erfc", Floor "floor", Ceil "ceil",
    /// Halves go to the even neighbour.
    Round "round",
    /// Of booleans.
    Not "not",
    Logistic "logistic", Tanh "tanh", Relu "relu", Relu6 "relu6", ReluN1To1 "relu_n1_to_1", Relu0To1 "relu_0_to_1",
    Elu "elu", HardSwish "hard_swish", Gelu "gelu", GeluTanh "gelu_tanh",
    Real "real", Imag "imag", ComplexAbs "complex_abs",
});

named_enum!(
    /// Operands have one dtype and broadcast as in NumPy. Integers wrap.
    Binary {
        Add "add", Sub "sub", Mul "mul",
        /// Integers round toward zero.
        Div "div",
        FloorDiv "floor_div",
        /// Has the divisor's sign.
        FloorMod "floor_mod",
        Pow "pow", Atan2 "atan2", SquaredDifference "squared_difference",
        /// NaN if either operand is.
        Maximum "maximum",
        /// NaN if either operand is.
        Minimum "minimum",
        /// `x` where it is positive, and otherwise `x * alpha`.
        Prelu "prelu",
        Equal "equal", NotEqual "not_equal", Less "less", LessEqual "less_equal", Greater "greater",
        GreaterEqual "greater_equal",
        /// Logical on booleans and bitwise on integers, as are `Or` and `Xor`.
        And "and",
        Or "or", Xor "xor",
        /// The count is from 0 to the width less one.
        ShiftLeft "shift_left",
        /// Arithmetic on signed types. The count is from 0 to the width less one.
        ShiftRight "shift_right",
        /// Makes a complex number from its two parts.
        Complex "complex",
    }
);

impl Binary {
    pub fn is_comparison(self) -> bool {
        use Binary::*;
        matches!(self, Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual)
    }

    pub fn is_commutative(self) -> bool {
        use Binary::*;
        matches!(self, Add | Mul | SquaredDifference | Maximum | Minimum | Equal | NotEqual | And | Or | Xor)
    }
}

named_enum!(
    /// A clamp that is fused into the op before it.
    #[derive(Default)]
    Activation { #[default] None "none", Relu "relu", Relu6 "relu6", ReluN1To1 "relu_n1_to_1" }
);

impl Activation {
    pub fn as_unary(self) -> Option<Unary> {
        Unary::from_name(self.name())
    }

    pub fn from_unary(kind: Unary) -> Option<Activation> {
        Activation::from_name(kind.name())
    }
}

named_enum!(Reduction { Sum "sum", Mean "mean", Product "product", Max "max", Min "min", Any "any", All "all" });
named_enum!(Extreme { Max "max", Min "min" });
named_enum!(
    /// `Same` gives `ceil(size / stride)` positions, and puts the odd cell of padding at the end.
    Padding { Same "same", Valid "valid" }
);
named_enum!(
    /// Padding takes no part in the result: an average divides by the cells that are really there.
    Pooling { Max "max", Average "average", L2 "l2" }
);
named_enum!(Interpolation { Bilinear "bilinear", Nearest "nearest" });
named_enum!(
    /// `Symmetric` repeats the edge, and `Reflect` does not.
    Mirror { Reflect "reflect", Symmetric "symmetric" }
);
named_enum!(Distribution { Uniform "uniform", Normal "normal" });
