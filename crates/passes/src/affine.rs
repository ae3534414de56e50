//! The one form of every float op that scales or shifts by a constant.

use litesmith_core::Miss::NoMatch;
use litesmith_core::require;
use litesmith_ir::{Activation, Binary, CoreOp, Graph, Tensor, Unary, Value};

use crate::view::{Match, definition, is_float32, matched, small_constant};

/// Moving a larger shift past a product would cost digits that the source kept by subtracting first.
pub const MAX_MOVED_SHIFT: f32 = 256.0;

/// `activation(input * scale + shift)`, with finite constants that broadcast.
#[derive(Clone)]
pub struct Affine {
    pub input: Value,
    pub scale: Option<Tensor>,
    pub shift: Option<Tensor>,
    pub activation: Activation,
}

impl Affine {
    /// The operand that is not constant, if `value` may be a scale or a shift of it. Nothing is read.
    pub fn input_of(graph: &Graph, value: Value) -> Match<Value> {
        matched(is_float32(graph, value))?;
        let is_constant = |value| graph.as_constant(value).is_some();
        match definition(graph, value)? {
            (CoreOp::Unary { kind: Unary::Neg }, &[x]) => Ok(x),
            (CoreOp::Binary { kind, .. }, &[x, y]) => match kind {
                Binary::Add | Binary::Sub | Binary::Mul | Binary::Div if is_constant(y) => Ok(x),
                Binary::Add | Binary::Sub | Binary::Mul if is_constant(x) => Ok(y),
                _ => Err(NoMatch),
            },
            _ => Err(NoMatch),
        }
    }

    pub fn of(graph: &Graph, value: Value) -> Match<Affine> {
        let input = Affine::input_of(graph, value)?;
        let negation = Some(Tensor::scalar(-1f32));
        let (&CoreOp::Binary { kind, activation }, &[x, y]) = definition(graph, value)? else {
            return Ok(Affine { input, scale: negation, shift: None, activation: Activation::None });
        };
        let constant = small_constant(graph, if x == input { y } else { x })?;
        let (scale, shift) = match kind {
            Binary::Add => (None, Some(constant)),
            Binary::Sub if x == input => (None, Some(constant.map(|c: f32| -c))),
            Binary::Sub => (negation, Some(constant)),
            Binary::Mul => (Some(constant), None),
            _ => (Some(constant.map(f32::recip)), None),
        };
        Affine { input, scale, shift, activation }.checked()
    }

    fn checked(self) -> Match<Affine> {
        let is_ordinary = |c: &f32| c.is_normal() || *c == 0.0;
        let all_ordinary = self.constants().all(|constant| constant.as_slice().iter().all(is_ordinary));
        require(all_ordinary, "a constant is infinite, NaN or vanishingly small").map(|()| self)
    }

    pub fn constants(&self) -> impl Iterator<Item = &Tensor> {
        self.scale.iter().chain(&self.shift)
    }

    /// This, and then `next`, as one.
    pub fn then(&self, next: &Affine) -> Match<Affine> {
        require(self.activation == Activation::None, "an activation stands between the two")?;
        let times_next =
            |first: &Tensor| next.scale.as_ref().map_or(Ok(first.clone()), |by| zip(first, by, |a, b| a * b));
        let scale = self.scale.as_ref().map(times_next).transpose()?.or(next.scale.clone());
        let moved = self.shift.as_ref().map(times_next).transpose()?;
        let is_moderate = self.shift.iter().chain(&moved).all(|shift| magnitude(shift) <= MAX_MOVED_SHIFT);
        require(is_moderate, "the shift is so large that regrouping would lose digits")?;
        let shift = match (moved, &next.shift) {
            (Some(first), Some(second)) => Some(zip(&first, second, |a, b| a + b)?),
            (first, second) => first.or(second.clone()),
        };
        Affine { input: self.input, scale, shift, activation: next.activation }.checked()
    }
}

pub fn magnitude(tensor: &Tensor) -> f32 {
    tensor.as_slice::<f32>().iter().fold(0.0, |most, x| x.abs().max(most))
}

/// Combines two constants, unless the result would be much larger than either.
fn zip(a: &Tensor, b: &Tensor, combine: fn(f32, f32) -> f32) -> Match<Tensor> {
    const NEGLIGIBLE: usize = 256;
    let size = |tensor: &Tensor, back: usize| tensor.shape().iter().rev().nth(back).copied().unwrap_or(1);
    let common = |back| if size(a, back) == 1 { size(b, back) } else { size(a, back) };
    let shape: Vec<usize> = (0..a.rank().max(b.rank())).rev().map(common).collect();
    matched((0..shape.len()).all(|back| [1, common(back)].contains(&size(b, back))))?;
    let count = litesmith_tensor::element_count(&shape).unwrap_or(usize::MAX);
    require(count <= a.len().max(b.len()).max(NEGLIGIBLE), "the merged constant would be larger than the two")?;
    let (a, b) = (a.broadcast_to(&shape), b.broadcast_to(&shape));
    Ok(Tensor::new(shape, a.as_slice().iter().zip(b.as_slice()).map(|(&a, &b)| combine(a, b)).collect()))
}

/// Declines where a user would turn a difference in the last digit into a whole step.
pub fn require_smooth_users(graph: &Graph, value: Value) -> Match<()> {
    const LOOKED_AT: usize = 16;
    let is_step = |op: &CoreOp| match op {
        CoreOp::Unary { kind } => matches!(kind, Unary::Floor | Unary::Ceil | Unary::Round | Unary::Sign),
        CoreOp::Binary { kind, .. } => kind.is_comparison() || matches!(kind, Binary::FloorDiv | Binary::FloorMod),
        CoreOp::Cast { to } => !to.is_float(),
        _ => false,
    };
    let is_stepped = graph.uses(value).iter().take(LOOKED_AT).flat_map(|used| graph.core_op(used.op)).any(is_step);
    require(!is_stepped, "the result is rounded or compared next, where its last digit counts")
}
