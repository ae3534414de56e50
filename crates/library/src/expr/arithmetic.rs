//! The operators of expressions, and their methods that compute.

use std::ops;

use litesmith_ir::{Binary, CoreOp, DType, Dim, Extreme, Reduction, Unary};

use super::{Expr, Term};

macro_rules! operators {
    ($($trait:ident $method:ident $kind:ident),*) => {$(
        impl<'a, T: Term<'a>> ops::$trait<T> for Expr<'a> {
            type Output = Expr<'a>;

            fn $method(self, other: T) -> Expr<'a> {
                self.binary(Binary::$kind, other.beside(self))
            }
        }

        impl<'a> ops::$trait<Expr<'a>> for f64 {
            type Output = Expr<'a>;

            fn $method(self, other: Expr<'a>) -> Expr<'a> {
                other.number(self).binary(Binary::$kind, other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem FloorMod, BitAnd bitand And, BitOr bitor Or);

impl<'a> ops::Neg for Expr<'a> {
    type Output = Expr<'a>;

    fn neg(self) -> Expr<'a> {
        self.unary(Unary::Neg)
    }
}

impl<'a> ops::Not for Expr<'a> {
    type Output = Expr<'a>;

    fn not(self) -> Expr<'a> {
        self.unary(Unary::Not)
    }
}

macro_rules! methods {
    (unary: $($unary:ident $unary_kind:ident),*; binary: $($binary:ident $binary_kind:ident),*;) => {
        $(pub fn $unary(self) -> Expr<'a> {
            self.unary(Unary::$unary_kind)
        })*

        $(pub fn $binary(self, other: impl Term<'a>) -> Expr<'a> {
            self.binary(Binary::$binary_kind, other.beside(self))
        })*
    };
}

impl<'a> Expr<'a> {
    methods! {
        unary: abs Abs, sign Sign, square Square, sqrt Sqrt, rsqrt Rsqrt, exp Exp, log Log, sin Sin, cos Cos,
            floor Floor, ceil Ceil, round Round, logistic Logistic, tanh Tanh;
        binary: pow Pow, atan2 Atan2, floor_div FloorDiv, maximum Maximum, minimum Minimum, equals Equal,
            differs NotEqual, less Less, at_most LessEqual, greater Greater, at_least GreaterEqual;
    }

    pub fn unary(self, kind: Unary) -> Expr<'a> {
        self.emit(CoreOp::unary(kind), &[])
    }

    pub fn binary(self, kind: Binary, other: Expr<'a>) -> Expr<'a> {
        self.emit(CoreOp::binary(kind), &[other])
    }

    /// `a` where this holds, and `b` elsewhere. A number takes the other's type, and two are float32.
    pub fn select(self, a: impl Term<'a> + Copy, b: impl Term<'a>) -> Expr<'a> {
        let b = b.beside(a.beside(self.scope.float(0.0)));
        self.emit(CoreOp::Select, &[a.beside(b), b])
    }

    pub fn negated_if(self, condition: Expr<'a>) -> Expr<'a> {
        condition.select(-self, self)
    }

    pub fn clamp(self, low: impl Term<'a>, high: impl Term<'a>) -> Expr<'a> {
        self.minimum(high).maximum(low)
    }

    pub fn is_infinite(self) -> Expr<'a> {
        self.abs().equals(f64::INFINITY)
    }

    /// Whether this is an index into something of `size`.
    pub fn is_within(self, size: &Dim) -> Expr<'a> {
        self.at_least(0) & self.less(size)
    }

    /// The nearest integer, with halves going away from zero.
    pub fn round_away(self) -> Expr<'a> {
        let whole = self.abs().floor();
        (whole + (self.abs() - whole).at_least(0.5).cast_like(self)) * self.sign()
    }

    pub fn cast(self, to: DType) -> Expr<'a> {
        self.then(&|b, x| b.cast(x, to))
    }

    pub fn cast_like(self, other: Expr) -> Expr<'a> {
        self.cast(other.dtype())
    }

    /// As int32.
    pub fn to_int(self) -> Expr<'a> {
        self.cast(DType::I32)
    }

    /// As float32.
    pub fn to_float(self) -> Expr<'a> {
        self.cast(DType::F32)
    }

    pub fn reduce(self, kind: Reduction, axes: &[i64], keep_dims: bool) -> Expr<'a> {
        self.then(&|b, x| b.reduce(kind, x, axes, keep_dims))
    }

    pub fn sum(self, axis: i64) -> Expr<'a> {
        self.reduce(Reduction::Sum, &[axis], false)
    }

    /// The sum along an axis that stays, with size 1.
    pub fn sum_keeping(self, axis: i64) -> Expr<'a> {
        self.reduce(Reduction::Sum, &[axis], true)
    }

    pub fn max(self, axis: i64) -> Expr<'a> {
        self.reduce(Reduction::Max, &[axis], false)
    }

    /// Whether any element of this is true, as a scalar.
    pub fn any_element(self) -> Expr<'a> {
        self.flatten().reduce(Reduction::Any, &[0], false)
    }

    /// The int32 index of the first greatest element.
    pub fn argmax(self, axis: i64) -> Expr<'a> {
        self.emit(CoreOp::ArgReduce { kind: Extreme::Max, index: DType::I32 }, &[self.scope.int(axis)])
    }

    /// The `count` greatest elements along the last axis, and their indices. Of equals the earlier comes first.
    pub fn top(self, count: &Dim) -> [Expr<'a>; 2] {
        self.emit_many(CoreOp::TopK, &[self.scope.int(count)])
    }

    pub fn cumsum(self, axis: i64) -> Expr<'a> {
        self.emit(CoreOp::Cumsum { exclusive: false, reverse: false }, &[self.scope.int(axis)])
    }

    /// The sum of the elements before each.
    pub fn cumsum_before(self, axis: i64) -> Expr<'a> {
        self.emit(CoreOp::Cumsum { exclusive: true, reverse: false }, &[self.scope.int(axis)])
    }

    /// Reduces the entries along the first axis into `count` rows, each to the one that `ids` names. An entry with a
    /// negative id is dropped.
    pub fn segment_reduce(self, kind: Reduction, ids: Expr<'a>, count: &Dim) -> Expr<'a> {
        let rows = self.emit(CoreOp::SegmentReduce { kind }, &[ids.to_int(), self.scope.int(count)]);
        rows.then(&|b, rows| {
            let mut dims = b.dims(rows)?;
            dims[0] = count.clone();
            Ok(b.assume_dims(rows, &dims))
        })
    }

    pub fn segment_sum(self, ids: Expr<'a>, count: &Dim) -> Expr<'a> {
        self.segment_reduce(Reduction::Sum, ids, count)
    }

    pub fn matmul(self, other: Expr<'a>) -> Expr<'a> {
        self.emit(CoreOp::MatMul { transpose_a: false, transpose_b: false }, &[other])
    }

    /// Multiplies the last axis by `weights[outputs, inputs]`.
    pub fn dense(self, weights: Expr<'a>) -> Expr<'a> {
        self.emit(CoreOp::Dense { activation: Default::default() }, &[weights])
    }

    pub fn log_softmax(self) -> Expr<'a> {
        self.emit(CoreOp::LogSoftmax, &[])
    }
}
