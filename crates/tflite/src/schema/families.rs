//! The builtin of each member of the core ops' families, for both reading and writing.

use litesmith_ir::{Binary, Pooling, Reduction, Unary};

use super::Builtin as B;

pub(crate) struct Family<Kind: 'static>(&'static [(Kind, B)]);

impl<Kind: Copy + PartialEq> Family<Kind> {
    pub fn builtin(&self, kind: Kind) -> Option<B> {
        self.0.iter().find(|row| row.0 == kind).map(|row| row.1)
    }

    pub fn kind(&self, builtin: B) -> Option<Kind> {
        self.0.iter().find(|row| row.1 == builtin).map(|row| row.0)
    }
}

pub(crate) const UNARY: Family<Unary> = Family(&[
    (Unary::Abs, B::ABS),
    (Unary::Neg, B::NEG),
    (Unary::Sign, B::SIGN),
    (Unary::Square, B::SQUARE),
    (Unary::Sqrt, B::SQRT),
    (Unary::Rsqrt, B::RSQRT),
    (Unary::Exp, B::EXP),
    (Unary::Log, B::LOG),
    (Unary::Sin, B::SIN),
    (Unary::Cos, B::COS),
    (Unary::Floor, B::FLOOR),
    (Unary::Ceil, B::CEIL),
    (Unary::Round, B::ROUND),
    (Unary::Not, B::LOGICAL_NOT),
    (Unary::Logistic, B::LOGISTIC),
    (Unary::Tanh, B::TANH),
    (Unary::Relu, B::RELU),
    (Unary::Relu6, B::RELU6),
    (Unary::ReluN1To1, B::RELU_N1_TO_1),
    (Unary::Relu0To1, B::RELU_0_TO_1),
    (Unary::Elu, B::ELU),
    (Unary::HardSwish, B::HARD_SWISH),
    (Unary::Gelu, B::GELU),
    (Unary::Real, B::REAL),
    (Unary::Imag, B::IMAG),
    (Unary::ComplexAbs, B::COMPLEX_ABS),
]);

pub(crate) const BINARY: Family<Binary> = Family(&[
    (Binary::Add, B::ADD),
    (Binary::Sub, B::SUB),
    (Binary::Mul, B::MUL),
    (Binary::Div, B::DIV),
    (Binary::FloorDiv, B::FLOOR_DIV),
    (Binary::FloorMod, B::FLOOR_MOD),
    (Binary::Pow, B::POW),
    (Binary::Atan2, B::ATAN2),
    (Binary::SquaredDifference, B::SQUARED_DIFFERENCE),
    (Binary::Maximum, B::MAXIMUM),
    (Binary::Minimum, B::MINIMUM),
    (Binary::Prelu, B::PRELU),
    (Binary::Equal, B::EQUAL),
    (Binary::NotEqual, B::NOT_EQUAL),
    (Binary::Less, B::LESS),
    (Binary::LessEqual, B::LESS_EQUAL),
    (Binary::Greater, B::GREATER),
    (Binary::GreaterEqual, B::GREATER_EQUAL),
    (Binary::And, B::LOGICAL_AND),
    (Binary::Or, B::LOGICAL_OR),
    (Binary::Xor, B::BITWISE_XOR),
    (Binary::ShiftRight, B::RIGHT_SHIFT),
]);

pub(crate) const REDUCTIONS: Family<Reduction> = Family(&[
    (Reduction::Sum, B::SUM),
    (Reduction::Mean, B::MEAN),
    (Reduction::Product, B::REDUCE_PROD),
    (Reduction::Max, B::REDUCE_MAX),
    (Reduction::Min, B::REDUCE_MIN),
    (Reduction::Any, B::REDUCE_ANY),
    (Reduction::All, B::REDUCE_ALL),
]);

pub(crate) const SEGMENT_REDUCTIONS: Family<Reduction> = Family(&[
    (Reduction::Sum, B::UNSORTED_SEGMENT_SUM),
    (Reduction::Product, B::UNSORTED_SEGMENT_PROD),
    (Reduction::Max, B::UNSORTED_SEGMENT_MAX),
    (Reduction::Min, B::UNSORTED_SEGMENT_MIN),
]);

pub(crate) const POOLINGS: Family<Pooling> =
    Family(&[(Pooling::Max, B::MAX_POOL_2D), (Pooling::Average, B::AVERAGE_POOL_2D), (Pooling::L2, B::L2_POOL_2D)]);
