//! The fused recurrent cells of TensorFlow 1.

use litesmith_core::{Rule, SourceOp};
use litesmith_ir::{Result, bail};
use litesmith_library::{Expr, dims, repeat};

use super::formula::formula;

pub(super) const RULES: &[Rule] = &[
    formula!("LSTMBlockCell", |op, [x, cell, hidden, ref weights @ ..]| lstm_step(op, [x, cell, hidden], weights)?),
    formula!("BlockLSTM BlockLSTMV2", |op, [steps, x, cell, hidden, ref weights @ ..]| {
        lstm(op, steps, [x, cell, hidden], weights)?
    }),
    formula!("GRUBlockCell", |_, [x, hidden, gate_weights, weights, gate_bias, bias]| {
        let [reset, update] = (x.concat(&[hidden], 1).matmul(gate_weights) + gate_bias).logistic().split(1);
        let candidate = (x.concat(&[hidden * reset], 1).matmul(weights) + bias).tanh();
        [reset, update, candidate, update * (hidden - candidate) + candidate]
    }),
];

/// The input gate, the cell, the forget gate, the output gate, the candidate, the squashed cell and the output.
fn lstm_step<'a>(op: &SourceOp, [x, cell, hidden]: [Expr<'a>; 3], weights: &[Expr<'a>]) -> Result<[Expr<'a>; 7]> {
    let &[weights, input_peep, forget_peep, output_peep, bias] = weights else { bail!("an LSTM takes five weights") };
    let (is_v2, has_peepholes) = (op.name.ends_with("V2"), op.get_or("use_peephole", false)?);
    let [input, second, third, output] = (x.concat(&[hidden], 1).matmul(weights) + bias).split(1);
    let (forget, candidate) =
        if is_v2 { (second, third) } else { (third + op.get_or::<f64>("forget_bias", 1.0)?, second) };
    let gate =
        |sum: Expr<'a>, cell: Expr<'a>, peep: Expr<'a>| if has_peepholes { sum + cell * peep } else { sum }.logistic();

    let (input, forget, candidate) = (gate(input, cell, input_peep), gate(forget, cell, forget_peep), candidate.tanh());
    let (cell, limit) = (candidate * input + cell * forget, op.get_or("cell_clip", if is_v2 { 0.0 } else { 3.0 })?);
    let cell = if limit > 0.0 { cell.clamp(-limit, limit) } else { cell };
    let (output, squashed) = (gate(output, cell, output_peep), cell.tanh());
    Ok([input, cell, forget, output, candidate, squashed, squashed * output])
}

/// The results of [`lstm_step`] for the first `steps` entries of `x`, and zeros for the rest.
fn lstm<'a>(
    op: &SourceOp,
    steps: Expr<'a>,
    [x, cell, hidden]: [Expr<'a>; 3],
    weights: &[Expr<'a>],
) -> Result<Vec<Expr<'a>>> {
    let zeros = x.number(0.0).broadcast_to(&dims![x.dim(0), cell.dim(0), cell.dim(1)]);
    let start = [cell, hidden, zeros, zeros, zeros, zeros, zeros, zeros, zeros];
    let end = repeat(&steps.to_size(), start, &|time, mut state| {
        let results = lstm_step(op, [x.gather(time, 0), state[0], state[1]], weights)?;
        for (history, result) in state[2..].iter_mut().zip(results) {
            *history = history.with_entry(time, result);
        }
        (state[0], state[1]) = (results[1], results[6]);
        Ok(state)
    })?;
    Ok(end[2..].to_vec())
}
