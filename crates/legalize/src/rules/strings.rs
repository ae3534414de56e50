//! Moves strings by moving their positions.

use litesmith_ir::{CoreOp, DType, Dim, Result, Value, error};

use super::{Attempt, when};
use crate::fit::Fitter;
use crate::node::{Action, Node};

/// Applies the op to the positions of the strings in one vector, and gathers from that.
pub fn by_position(b: &mut Fitter, node: &Node) -> Attempt {
    when(node.dtype(b) == DType::String && node.action() == Action::Moves)?;
    let mut sources: Vec<Value> = Vec::new();
    if matches!(node.op, CoreOp::SpaceToBatch) || (node.op == CoreOp::Pad && node.operands.len() == 2) {
        // Padding gives position 0.
        sources.push(b.zero(DType::String));
    }
    sources.extend(node.data());
    sources.dedup();
    if sources.len() > 1 && sources.iter().any(|&source| b.as_constant(source).is_none()) {
        return Err(error!("no kernel joins strings that are not constant").into());
    }

    let (mut vectors, mut positions, mut start) = (Vec::new(), rustc_hash::FxHashMap::default(), Dim::Known(0));
    for source in sources {
        let dims = b.dims(source)?;
        let count = Dim::product(&dims);
        vectors.push(b.reshape(source, std::slice::from_ref(&count))?);
        positions.insert(source, numbered(b, &start, &dims)?);
        start = start + count;
    }
    let pool = b.concat(&vectors, 0)?;
    let moved = b.again_with_data(node, |_, source| Ok(positions[&source]))?;
    moved.into_iter().map(|positions| Ok(b.gather(pool, positions, 0)?)).collect()
}

/// An int32 tensor that counts up from `start`.
pub fn numbered(b: &mut Fitter, start: &Dim, dims: &[Dim]) -> Result<Value> {
    let mut numbers = b.iota(Dim::product(dims))?;
    if !start.is(0) {
        let start = b.dim_value(start)?;
        numbers = b.add(numbers, start)?;
    }
    b.reshape(numbers, dims)
}
