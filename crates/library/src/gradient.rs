//! Losses, and the gradients of normalization layers. Those of convolutions and pooling are with their windows.

use litesmith_ir::{Reduction, Result};

use crate::Expr;

/// The cross-entropy of `labels` and the softmax of `logits` along the last axis, and its gradient for the logits.
pub fn cross_entropy<'a>(logits: Expr<'a>, labels: Expr<'a>) -> Result<[Expr<'a>; 2]> {
    let [logits, labels] = Expr::broadcast_together([logits, labels])?;
    let log_probabilities = logits.log_softmax();
    Ok([-(labels * log_probabilities).sum(-1), log_probabilities.exp() - labels])
}

/// As [`cross_entropy`], where each label is the index of a class.
pub fn sparse_cross_entropy<'a>(logits: Expr<'a>, labels: Expr<'a>) -> [Expr<'a>; 2] {
    let (log_probabilities, is_label) =
        (logits.log_softmax(), logits.indices_along(-1).equals(labels.to_int().expand(-1)));
    [-is_label.select(log_probabilities, 0).sum(-1), log_probabilities.exp() - is_label.cast_like(logits)]
}

/// Reduces over all axes but the last.
pub fn per_channel(x: Expr, kind: Reduction) -> Result<Expr> {
    Ok(x.reduce(kind, &(0..x.rank()? as i64 - 1).collect::<Vec<_>>(), false))
}

/// A batch normalization along the last axis.
pub struct BatchNorm<'a> {
    pub scale: Expr<'a>,
    pub mean: Expr<'a>,
    pub variance: Expr<'a>,
    pub epsilon: f64,
    /// Whether the mean and the variance are those of the input, and so depend on it.
    pub is_training: bool,
}

impl<'a> BatchNorm<'a> {
    /// The gradients for the input `x`, the scale and the offset.
    pub fn gradients(&self, x: Expr<'a>, dy: Expr<'a>) -> Result<[Expr<'a>; 3]> {
        let inverse = (self.variance + self.epsilon).rsqrt();
        let normalized = (x - self.mean) * inverse;
        let (aligned, mut free) = (dy * normalized, dy);
        if self.is_training {
            free = dy - per_channel(dy, Reduction::Mean)? - normalized * per_channel(aligned, Reduction::Mean)?;
        }
        Ok([free * (self.scale * inverse), per_channel(aligned, Reduction::Sum)?, per_channel(dy, Reduction::Sum)?])
    }
}

/// The gradient of local response normalization, `y = x / (bias + alpha * sum of nearby squares) ^ beta`.
pub fn local_response_gradient<'a>([x, y, dy]: [Expr<'a>; 3], radius: f64, [bias, alpha, beta]: [f64; 3]) -> Expr<'a> {
    let channels = x.indices_along(-1).cast_like(x);
    let is_near = (channels.expand(1) - channels).abs().at_most(radius).cast_like(x);
    let norm = x.square().dense(is_near) * alpha + bias;
    dy * norm.pow(-beta) - x * (dy * y / norm).dense(is_near) * (2.0 * alpha * beta)
}
