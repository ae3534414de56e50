//! The plain recurrent cell.

use litesmith_ir::Result;
use litesmith_library::Expr;

use super::{Cell, Layer, Positions};

/// Its inputs are the weights, the recurrent weights and the bias.
pub(super) struct Rnn<'l, 'a> {
    pub layer: &'l Layer<'l, 'a>,
    pub at: &'l Positions,
}

impl<'a> Cell<'a> for Rnn<'_, 'a> {
    fn step(&self, x: Expr<'a>, auxiliary: Option<Expr<'a>>, [last, unused]: [Expr<'a>; 2]) -> Result<[Expr<'a>; 2]> {
        let (layer, first) = (self.layer, self.at.weights);
        let sum = layer.input(first + 2)? + layer.product(x, layer.input(first)?)?;
        let sum = layer.plus_auxiliary(sum, auxiliary, self.at.auxiliary_weights)?;
        Ok([layer.activated(sum + layer.product(last, layer.input(first + 1)?)?)?, unused])
    }
}
