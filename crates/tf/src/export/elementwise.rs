//! Arithmetic, activations, comparisons and casts.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use litesmith_ir::{Binary, CoreOp, DType, Unary, Value};

use super::writer::{Writer, attrs};

pub fn write(w: &mut Writer, core: &CoreOp) -> Option<Value> {
    let operands = w.operands.clone();
    Some(match (core, &operands[..]) {
        (CoreOp::Unary { kind }, &[x]) => unary(w, *kind, x),
        (CoreOp::Binary { kind: Binary::Prelu, .. }, &[x, alpha]) => {
            let zero = w.number(w.dtype(x), 0.0);
            let is_positive = w.typed("Greater", &[x, zero], attrs!(), w.ty(x).with_element(DType::Bool));
            let scaled = w.result("Mul", &[x, alpha], attrs!());
            w.result("SelectV2", &[is_positive, x, scaled], attrs!())
        }
        (CoreOp::Binary { kind, .. }, &[x, _]) => w.result(binary_name(*kind, w.dtype(x)), &operands, attrs!()),
        (CoreOp::LeakyRelu { alpha }, _) => w.result("LeakyRelu", &operands, attrs!(alpha = *alpha)),
        (CoreOp::Select, _) => w.result("SelectV2", &operands, attrs!()),
        (CoreOp::Cast { .. } | CoreOp::Dequantize, _) => w.result("Cast", &operands, attrs!()),
        (CoreOp::Bitcast { .. }, _) => w.result("Bitcast", &operands, attrs!()),
        _ => return None,
    })
}

pub fn unary(w: &mut Writer, kind: Unary, x: Value) -> Value {
    let is_unsigned = w.dtype(x).is_unsigned_integer();
    let name = match kind {
        Unary::Abs if is_unsigned => return x,
        Unary::Floor | Unary::Ceil | Unary::Round if w.dtype(x).is_integer() => return x,
        Unary::Sign if is_unsigned => return w.with_number("Minimum", x, 1.0),
        Unary::ReluN1To1 => return clamp(w, x, -1.0, 1.0),
        Unary::Relu0To1 => return clamp(w, x, 0.0, 1.0),
        Unary::HardSwish | Unary::Gelu | Unary::GeluTanh => return gated(w, kind, x),
        Unary::Abs => "Abs",
        Unary::Neg => "Neg",
        Unary::Sign => "Sign",
        Unary::Square => "Square",
        Unary::Sqrt => "Sqrt",
        Unary::Rsqrt => "Rsqrt",
        Unary::Exp => "Exp",
        Unary::Log => "Log",
        Unary::Sin => "Sin",
        Unary::Cos => "Cos",
        Unary::Erf => "Erf",
        Unary::Erfc => "Erfc",
        Unary::Floor => "Floor",
        Unary::Ceil => "Ceil",
        Unary::Round => "Round",
        Unary::Not => "LogicalNot",
        Unary::Logistic => "Sigmoid",
        Unary::Tanh => "Tanh",
        Unary::Relu => "Relu",
        Unary::Relu6 => "Relu6",
        Unary::Elu => "Elu",
        Unary::Real => "Real",
        Unary::Imag => "Imag",
        Unary::ComplexAbs => "ComplexAbs",
    };
    w.result(name, &[x], attrs!())
}

fn clamp(w: &mut Writer, x: Value, least: f64, greatest: f64) -> Value {
    let raised = w.with_number("Maximum", x, least);
    w.with_number("Minimum", raised, greatest)
}

/// `x` times a gate that rises from 0 to 1.
fn gated(w: &mut Writer, kind: Unary, x: Value) -> Value {
    // It goes from -1 to 1.
    let step = match kind {
        Unary::HardSwish => {
            let third = w.with_number("RealDiv", x, 3.0);
            clamp(w, third, -1.0, 1.0)
        }
        Unary::Gelu => {
            let scaled = w.with_number("Mul", x, FRAC_1_SQRT_2);
            w.alike("Erf", &[scaled])
        }
        _ => {
            let cube = w.with_number("Pow", x, 3.0);
            let bend = w.with_number("Mul", cube, 0.044715);
            let bent = w.alike("AddV2", &[x, bend]);
            let scaled = w.with_number("Mul", bent, FRAC_2_PI.sqrt());
            w.alike("Tanh", &[scaled])
        }
    };
    let (half, doubled_gate) = (w.with_number("Mul", x, 0.5), w.with_number("AddV2", step, 1.0));
    w.alike("Mul", &[half, doubled_gate])
}

fn binary_name(kind: Binary, dtype: DType) -> &'static str {
    let is_logical = dtype == DType::Bool;
    match kind {
        Binary::Add => "AddV2",
        Binary::Sub => "Sub",
        Binary::Mul | Binary::Prelu => "Mul",
        Binary::Div if dtype.is_integer() => "TruncateDiv",
        Binary::Div => "RealDiv",
        Binary::FloorDiv => "FloorDiv",
        Binary::FloorMod => "FloorMod",
        Binary::Pow => "Pow",
        Binary::Atan2 => "Atan2",
        Binary::SquaredDifference => "SquaredDifference",
        Binary::Maximum => "Maximum",
        Binary::Minimum => "Minimum",
        Binary::Equal => "Equal",
        Binary::NotEqual => "NotEqual",
        Binary::Less => "Less",
        Binary::LessEqual => "LessEqual",
        Binary::Greater => "Greater",
        Binary::GreaterEqual => "GreaterEqual",
        Binary::And if is_logical => "LogicalAnd",
        Binary::Or if is_logical => "LogicalOr",
        Binary::Xor if is_logical => "NotEqual",
        Binary::And => "BitwiseAnd",
        Binary::Or => "BitwiseOr",
        Binary::Xor => "BitwiseXor",
        Binary::ShiftLeft => "LeftShift",
        Binary::ShiftRight => "RightShift",
        Binary::Complex => "Complex",
    }
}
