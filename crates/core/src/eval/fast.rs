//! Which float32 ops have a kernel. Each function takes checked operands, and gives `None` where there is none.

use litesmith_ir::{Activation, Binary, Reduction, Unary};
use litesmith_kernels::{self as kernels, Clamp, Spread};
use litesmith_tensor::{DType, Tensor};

use super::Buffers;

pub fn floats(x: &Tensor) -> Option<&[f32]> {
    (x.dtype() == DType::F32 && !x.is_empty()).then(|| x.as_slice())
}

fn spread<'a>(x: &'a Tensor, shape: &[usize]) -> Option<Spread<'a, f32>> {
    Some(Spread::new(floats(x)?, x.shape(), shape))
}

/// The bounds that an activation puts on its input.
pub fn clamp(activation: Activation) -> Clamp {
    match activation {
        Activation::None => Clamp::NONE,
        Activation::Relu => Clamp(0.0, f32::INFINITY),
        Activation::Relu6 => Clamp(0.0, 6.0),
        Activation::ReluN1To1 => Clamp(-1.0, 1.0),
    }
}

pub fn unary(x: &Tensor, kind: Unary, buffers: &mut Buffers) -> Option<Tensor> {
    use kernels::unary::*;
    let function: Loop = match kind {
        Unary::Abs => abs,
        Unary::Neg => neg,
        Unary::Square => square,
        Unary::Sqrt => sqrt,
        Unary::Rsqrt => rsqrt,
        Unary::Exp => exp,
        Unary::Erf => erf,
        Unary::Erfc => erfc,
        Unary::Floor => floor,
        Unary::Logistic => logistic,
        Unary::Tanh => tanh,
        Unary::Relu => relu,
        Unary::Relu6 => relu6,
        Unary::Elu => elu,
        Unary::HardSwish => hard_swish,
        Unary::Gelu => gelu,
        Unary::GeluTanh => gelu_tanh,
        _ => return None,
    };
    let values = floats(x)?;
    Some(buffers.tensor(x.shape(), &mut |out| apply(function, values, out)))
}

pub fn binary(
    [a, b]: [&Tensor; 2],
    shape: &[usize],
    kind: Binary,
    activation: Activation,
    buffers: &mut Buffers,
) -> Option<Tensor> {
    use kernels::binary::*;
    let (a, b) = (&spread(a, shape)?, &spread(b, shape)?);
    let compared = |function: Loop<bool>, operands| {
        let mut out = vec![false; shape.iter().product()];
        compare(function, operands, &mut out);
        Some(Tensor::new(shape, out))
    };
    let function: Loop<f32> = match kind {
        Binary::Add => add,
        Binary::Sub => sub,
        Binary::Mul => mul,
        Binary::Div => div,
        Binary::Pow => pow,
        Binary::SquaredDifference => squared_difference,
        Binary::Maximum => maximum,
        Binary::Minimum => minimum,
        Binary::Prelu => prelu,
        Binary::Equal => return compared(equal, [a, b]),
        Binary::Less => return compared(less, [a, b]),
        Binary::LessEqual => return compared(less_equal, [a, b]),
        Binary::Greater => return compared(less, [b, a]),
        Binary::GreaterEqual => return compared(less_equal, [b, a]),
        _ => return None,
    };
    Some(buffers.tensor(shape, &mut |out| apply(function, [a, b], clamp(activation), out)))
}

pub fn select([condition, a, b]: [&Tensor; 3], shape: &[usize], buffers: &mut Buffers) -> Option<Tensor> {
    let (a, b) = (spread(a, shape)?, spread(b, shape)?);
    let condition = Spread::new(condition.as_slice(), condition.shape(), shape);
    Some(buffers.tensor(shape, &mut |out| kernels::binary::select(&condition, [&a, &b], out)))
}

/// Reduces the middle axis of `x`, which has three, to a result of `shape`.
pub fn reduce(x: &Tensor, kind: Reduction, shape: &[usize], buffers: &mut Buffers) -> Option<Tensor> {
    use kernels::reduce::{Along, max, sum};
    let (values, along) = (floats(x)?, Along { size: x.shape()[1], inner: x.shape()[2] });
    Some(match kind {
        Reduction::Sum => buffers.tensor(shape, &mut |out| sum(values, along, 1, out)),
        Reduction::Mean => buffers.tensor(shape, &mut |out| sum(values, along, along.size, out)),
        Reduction::Max => buffers.tensor(shape, &mut |out| max(values, along, out)),
        _ => return None,
    })
}
