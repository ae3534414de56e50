//! Shorthands for the ops that compute.

use litesmith_ir::{Binary, CoreOp, DType, Reduction, Result, Tensor, Unary, Value, bail, ensure};

use super::Builder;

/// A value, or a number that takes the type of the value beside it.
#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Value(Value),
    Int(i64),
    Float(f64),
}

impl From<Value> for Operand {
    fn from(value: Value) -> Operand {
        Operand::Value(value)
    }
}

impl From<i64> for Operand {
    fn from(number: i64) -> Operand {
        Operand::Int(number)
    }
}

impl From<f64> for Operand {
    fn from(number: f64) -> Operand {
        Operand::Float(number)
    }
}

macro_rules! unary_methods {
    ($($method:ident $kind:ident),*) => {$(
        pub fn $method(&mut self, x: Value) -> Result<Value> {
            self.unary(Unary::$kind, x)
        }
    )*};
}

macro_rules! binary_methods {
    ($($method:ident $kind:ident),*) => {$(
        pub fn $method(&mut self, a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Value> {
            self.binary(Binary::$kind, a, b)
        }
    )*};
}

impl Builder {
    unary_methods!(
        abs Abs, neg Neg, sign Sign, square Square, sqrt Sqrt, rsqrt Rsqrt, exp Exp, log Log, sin Sin, cos Cos,
        floor Floor, ceil Ceil, round Round, not Not, logistic Logistic, tanh Tanh, relu Relu
    );

    binary_methods!(
        add Add, sub Sub, mul Mul, div Div, floor_div FloorDiv, floor_mod FloorMod, pow Pow, atan2 Atan2,
        maximum Maximum, minimum Minimum, equal Equal, not_equal NotEqual, less Less, less_equal LessEqual,
        greater Greater, greater_equal GreaterEqual, and And, or Or, xor Xor
    );

    pub fn unary(&mut self, kind: Unary, x: Value) -> Result<Value> {
        self.emit(CoreOp::unary(kind), &[x])
    }

    pub fn binary(&mut self, kind: Binary, a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Value> {
        let operands = self.pair(a.into(), b.into())?;
        self.emit(CoreOp::binary(kind), &operands)
    }

    fn pair(&mut self, a: Operand, b: Operand) -> Result<[Value; 2]> {
        let dtype = match (a, b) {
            (Operand::Value(a), Operand::Value(b)) => return Ok([a, b]),
            (Operand::Value(value), _) | (_, Operand::Value(value)) => self.ty(value).element.expressed(),
            _ => bail!("two numbers have no type to take"),
        };
        ensure!(dtype.is_numeric(), "this op needs numbers, not {dtype}");
        Ok([a, b].map(|operand| match operand {
            Operand::Value(value) => value,
            Operand::Int(number) => self.constant(Tensor::from_i64s(dtype, [], &[number])),
            Operand::Float(number) => self.scalar(dtype, number),
        }))
    }

    /// `a` where `condition` holds, and `b` elsewhere. At least one of the two is a value.
    pub fn select(&mut self, condition: Value, a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Value> {
        let [a, b] = self.pair(a.into(), b.into())?;
        self.emit(CoreOp::Select, &[condition, a, b])
    }

    pub fn clamp(&mut self, x: Value, low: impl Into<Operand>, high: impl Into<Operand>) -> Result<Value> {
        let capped = self.minimum(x, high)?;
        self.maximum(capped, low)
    }

    pub fn cast(&mut self, x: Value, to: DType) -> Result<Value> {
        if self.dtype(x) == to { Ok(x) } else { self.emit(CoreOp::Cast { to }, &[x]) }
    }

    pub fn reduce(&mut self, kind: Reduction, x: Value, axes: &[i64], keep_dims: bool) -> Result<Value> {
        let axes = self.ints(axes);
        self.emit(CoreOp::Reduce { kind, keep_dims }, &[x, axes])
    }

    pub fn matmul(&mut self, a: Value, b: Value) -> Result<Value> {
        self.emit(CoreOp::MatMul { transpose_a: false, transpose_b: false }, &[a, b])
    }
}
