//! One view of the ops that have weights and a bias.

use litesmith_core::Miss::{Declined, NoMatch};
use litesmith_core::{Builder, require};
use litesmith_ir::{Activation, Constant, CoreOp, Graph, Tensor, Value};

use crate::view::{Match, SMALL, definition, dims, is_float32, small_constant};

/// A convolution of any kind, or a dense layer.
pub struct Layer {
    pub op: CoreOp,
    pub input: Value,
    pub weights: Value,
    output_shape: Option<Value>,
    pub bias: Option<Value>,
}

impl Layer {
    pub fn of(graph: &Graph, value: Value) -> Match<Layer> {
        use CoreOp::*;
        let (op, operands) = definition(graph, value)?;
        let (input, weights, output_shape, rest) = match (op, operands) {
            (Conv { .. } | DepthwiseConv { .. } | Dense { .. }, &[x, w, ref rest @ ..]) => (x, w, None, rest),
            (TransposeConv { .. }, &[x, w, shape, ref rest @ ..]) => (x, w, Some(shape), rest),
            _ => return Err(NoMatch),
        };
        Ok(Layer { op: op.clone(), input, weights, output_shape, bias: rest.first().copied() })
    }

    pub fn emit(self, b: &mut Builder) -> Match<Value> {
        let operands: Vec<Value> =
            [self.input, self.weights].into_iter().chain(self.output_shape).chain(self.bias).collect();
        Ok(b.emit(self.op, &operands)?)
    }

    pub fn set_activation(&mut self, activation: Activation) {
        self.op.activation_mut().into_iter().for_each(|own| *own = activation);
    }

    /// The axis of the weights along which the output channels lie.
    pub fn output_axis(&self) -> usize {
        if matches!(self.op, CoreOp::DepthwiseConv { .. }) { 3 } else { 0 }
    }

    pub fn output_channels(&self, graph: &Graph) -> Match<usize> {
        dims(graph, self.weights)?.get(self.output_axis()).and_then(|dim| dim.size()).ok_or(NoMatch)
    }

    /// The weights, if they may be replaced by others.
    pub fn own_weights(&self, graph: &Graph) -> Match<Constant> {
        /// Each step is one more sweep over a band of the weights when they are written.
        const MAX_STEPS: usize = 12;
        let weights = graph.as_constant(self.weights).filter(|_| is_float32(graph, self.weights));
        let weights = weights.ok_or(Declined("the weights are not a float32 constant"))?;
        let is_own = graph.has_one_use(self.weights) || weights.len() <= SMALL;
        require(is_own, "the weights are shared, and would be stored twice")?;
        require(weights.depth() < MAX_STEPS, "too many steps are pending on the weights")?;
        Ok(weights.clone())
    }

    /// The bias of each output channel.
    pub fn bias_values(&self, graph: &Graph) -> Match<Vec<f32>> {
        let Some(bias) = self.bias else { return Ok(vec![0.0; self.output_channels(graph)?]) };
        let values = small_constant(graph, bias).ok().filter(|_| is_float32(graph, bias));
        values.map(Tensor::into_vec).ok_or(Declined("the bias is not a float32 constant"))
    }
}

/// One number for each index along the last axis of `of`, from a constant that broadcasts against it.
pub fn per_channel(graph: &Graph, constant: &Tensor, of: Value) -> Match<Vec<f32>> {
    let sizes = dims(graph, of)?;
    let channels = sizes.last().and_then(|dim| dim.size()).ok_or(Declined("the number of channels is open"))?;
    let last = constant.shape().last().copied().unwrap_or(1);
    require(constant.rank() <= sizes.len() && (last == 1 || last == channels), "the constant changes the shape")?;
    require(constant.len() == last, "the constant varies by more than the channel")?;
    Ok(constant.reshaped([last]).broadcast_to(&[channels]).into_vec())
}
