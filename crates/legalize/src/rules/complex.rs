//! Complex arithmetic, on the real and the imaginary parts.

use litesmith_core::{Miss, broadcast_dims};
use litesmith_ir::{Binary, CoreOp, DType, Reduction, Result, Unary, Value};

use super::carriers::converted;
use super::{Attempt, when};
use crate::fit::Fitter;
use crate::node::{Action, Node, same_shape};

/// The real part, then the imaginary one.
type Parts = [Value; 2];

fn parts(b: &mut Fitter, z: Value) -> Result<Parts> {
    // What was put together here need not be taken apart at run time.
    if let Some((CoreOp::Bitcast { .. }, &[pairs])) = b.definition(z)
        && let Some((CoreOp::Pack { axis }, &[real, imaginary])) = b.definition(pairs)
        && b.ty(real).rank() == Some(*axis)
        && b.dtype(real) == b.dtype(z).real()
    {
        return Ok([real, imaginary]);
    }
    Ok([b.unary(Unary::Real, z)?, b.unary(Unary::Imag, z)?])
}

/// LiteRT has no operator for this, but two floats in a row are a complex number.
fn joined(b: &mut Fitter, [mut real, mut imaginary]: Parts) -> Result<Value> {
    if !same_shape(b, real, imaginary) {
        let dims = broadcast_dims(&b.dims(real)?, &b.dims(imaginary)?)?;
        (real, imaginary) = (b.broadcast_to(real, &dims)?, b.broadcast_to(imaginary, &dims)?);
    }
    let to = if b.dtype(real) == DType::F64 { DType::C128 } else { DType::C64 };
    let pairs = b.pack(&[real, imaginary], -1)?;
    b.emit(CoreOp::Bitcast { to }, &[pairs])
}

pub fn by_parts(b: &mut Fitter, node: &Node) -> Attempt {
    let (x, is_complex) = (node.operands.first().copied().ok_or(Miss::NoMatch)?, node.dtype(b).is_complex());
    let result = match node.op {
        CoreOp::Binary { kind: Binary::Complex, .. } => joined(b, [x, node.operands[1]])?,
        CoreOp::Cast { to } if is_complex || to.is_complex() => cast(b, x, to)?,
        _ if !is_complex => return Err(Miss::NoMatch),
        CoreOp::Unary { kind } => unary(b, kind, x)?,
        CoreOp::Binary { kind, .. } => binary(b, kind, x, node.operands[1])?,
        _ if node.is_product() => product(b, node)?,
        _ => return linear(b, node),
    };
    Ok(vec![result])
}

fn cast(b: &mut Fitter, x: Value, to: DType) -> Result<Value> {
    let [real, imaginary] = if b.dtype(x).is_complex() { parts(b, x)? } else { [x, b.zero(to.real())] };
    let real = converted(b, real, to.real())?;
    if !to.is_complex() {
        return Ok(real);
    }
    let imaginary = converted(b, imaginary, to.real())?;
    joined(b, [real, imaginary])
}

/// An op that treats the two parts alike.
fn linear(b: &mut Fitter, node: &Node) -> Attempt {
    use Reduction::{Mean, Sum};
    let sums = matches!(node.op, CoreOp::Reduce { kind: Sum | Mean, .. } | CoreOp::SegmentReduce { kind: Sum });
    let moves = node.action() == Action::Moves && node.op != CoreOp::Shape;
    when(sums || moves || matches!(node.op, CoreOp::Cumsum { .. } | CoreOp::ScatterNd))?;
    let real = b.again_with_data(node, |b, z| Ok(parts(b, z)?[0]))?;
    let imaginary = b.again_with_data(node, |b, z| Ok(parts(b, z)?[1]))?;
    let join = |(real, imaginary): (Value, Value)| {
        let dims = b.dims(real)?;
        // Sizes that only show at run time are the same in both.
        let imaginary = b.assume_dims(imaginary, &dims);
        Ok(joined(b, [real, imaginary])?)
    };
    real.into_iter().zip(imaginary).map(join).collect()
}

fn multiply(
    b: &mut Fitter,
    [p, q]: Parts,
    [r, s]: Parts,
    times: &dyn Fn(&mut Fitter, Value, Value) -> Result<Value>,
) -> Result<Parts> {
    let (pr, qs, ps, qr) = (times(b, p, r)?, times(b, q, s)?, times(b, p, s)?, times(b, q, r)?);
    Ok([b.sub(pr, qs)?, b.add(ps, qr)?])
}

fn times(b: &mut Fitter, x: Parts, y: Parts) -> Result<Parts> {
    multiply(b, x, y, &|b, x, y| b.mul(x, y))
}

fn product(b: &mut Fitter, node: &Node) -> Result<Value> {
    let (factors, bias) = node.split_bias();
    let (x, y) = (parts(b, factors[0])?, parts(b, factors[1])?);
    let sums = multiply(b, x, y, &|b, x, y| b.emit(node.op.clone(), &[&[x, y], &factors[2..]].concat()))?;
    let result = joined(b, sums)?;
    bias.map_or(Ok(result), |bias| b.add(result, bias))
}

fn divide(b: &mut Fitter, x: Parts, [r, s]: Parts) -> Result<Parts> {
    // Scaling the divisor first keeps its square in range.
    let (size_r, size_s) = (b.abs(r)?, b.abs(s)?);
    let scale = b.maximum(size_r, size_s)?;
    let (unit_r, unit_s) = (b.div(r, scale)?, b.div(s, scale)?);
    let (rr, ss) = (b.mul(r, unit_r)?, b.mul(s, unit_s)?);
    let (norm, conjugate) = (b.add(rr, ss)?, [unit_r, b.neg(unit_s)?]);
    let [real, imaginary] = times(b, x, conjugate)?;
    Ok([b.div(real, norm)?, b.div(imaginary, norm)?])
}

fn polar(b: &mut Fitter, radius: Value, angle: Value) -> Result<Parts> {
    let (cosine, sine) = (b.cos(angle)?, b.sin(angle)?);
    Ok([b.mul(radius, cosine)?, b.mul(radius, sine)?])
}

fn exponential(b: &mut Fitter, [real, imaginary]: Parts) -> Result<Parts> {
    let radius = b.exp(real)?;
    polar(b, radius, imaginary)
}

fn logarithm(b: &mut Fitter, z: Value) -> Result<Parts> {
    let ([real, imaginary], radius) = (parts(b, z)?, b.unary(Unary::ComplexAbs, z)?);
    Ok([b.log(radius)?, b.atan2(imaginary, real)?])
}

fn unary(b: &mut Fitter, kind: Unary, z: Value) -> Result<Value, Miss> {
    let [real, imaginary] = parts(b, z)?;
    let result = match kind {
        Unary::Real => return Ok(real),
        Unary::Imag => return Ok(imaginary),
        Unary::Neg => [b.neg(real)?, b.neg(imaginary)?],
        Unary::Square => times(b, [real, imaginary], [real, imaginary])?,
        Unary::Exp => exponential(b, [real, imaginary])?,
        Unary::Log => logarithm(b, z)?,
        Unary::Sqrt | Unary::Rsqrt => {
            let (radius, angle) = (b.unary(Unary::ComplexAbs, z)?, b.atan2(imaginary, real)?);
            let (radius, angle) = (b.unary(kind, radius)?, b.mul(angle, if kind == Unary::Sqrt { 0.5 } else { -0.5 })?);
            polar(b, radius, angle)?
        }
        Unary::Sign => {
            let radius = b.unary(Unary::ComplexAbs, z)?;
            let is_zero = b.equal(radius, 0.0)?;
            let radius = b.select(is_zero, 1.0, radius)?;
            [b.div(real, radius)?, b.div(imaginary, radius)?]
        }
        _ => return Err(Miss::NoMatch),
    };
    Ok(joined(b, result)?)
}

fn binary(b: &mut Fitter, kind: Binary, z: Value, w: Value) -> Result<Value, Miss> {
    let (x, y) = (parts(b, z)?, parts(b, w)?);
    let result = match kind {
        Binary::Add | Binary::Sub => [b.binary(kind, x[0], y[0])?, b.binary(kind, x[1], y[1])?],
        Binary::Mul => times(b, x, y)?,
        Binary::Div => divide(b, x, y)?,
        Binary::Equal | Binary::NotEqual => {
            let (real, imaginary) = (b.binary(kind, x[0], y[0])?, b.binary(kind, x[1], y[1])?);
            return Ok(b.binary(if kind == Binary::Equal { Binary::And } else { Binary::Or }, real, imaginary)?);
        }
        _ => return Err(Miss::NoMatch),
    };
    Ok(joined(b, result)?)
}
