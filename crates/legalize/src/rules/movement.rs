//! Ops that move elements, in other such ops.

use litesmith_core::{Miss, slice_ranges};
use litesmith_ir::{CoreOp, DType, Dim, Result, Tensor, Value};

use super::{Attempt, known, when};
use crate::fit::Fitter;
use crate::node::Node;

/// An op that changes the shape alone, by a reshape with sizes that are as constant as they can be.
pub fn as_reshape(b: &mut Fitter, node: &Node) -> Attempt {
    when(matches!(node.op, CoreOp::Reshape | CoreOp::ExpandDims | CoreOp::Squeeze { .. }))?;
    let dims = b.dims(node.results[0])?;
    Ok(vec![b.reshape(node.operands[0], &dims)?])
}

pub fn unpack_by_split(b: &mut Fitter, node: &Node) -> Attempt {
    let CoreOp::Unpack { axis, count } = node.op else { return Err(Miss::NoMatch) };
    let parts = b.split(node.operands[0], axis as i64, count)?;
    parts.into_iter().map(|part| Ok(b.squeeze(part, &[axis as i64])?)).collect()
}

pub fn pack_by_concat(b: &mut Fitter, node: &Node) -> Attempt {
    let CoreOp::Pack { axis } = node.op else { return Err(Miss::NoMatch) };
    let parts = node.operands.iter().map(|&part| b.expand_dims(part, axis as i64)).collect::<Result<Vec<_>>>()?;
    Ok(vec![b.concat(&parts, axis as i64)?])
}

pub fn broadcast_by_tile(b: &mut Fitter, node: &Node) -> Attempt {
    when(node.op == CoreOp::BroadcastTo)?;
    let (own, wanted) = (b.dims(node.operands[0])?, b.dims(node.results[0])?);
    let own = [vec![Dim::Known(1); wanted.len().saturating_sub(own.len())], own].concat();
    let x = b.reshape(node.operands[0], &own)?;
    let multiple = |(own, wanted): (&Dim, &Dim)| match own {
        _ if own == wanted => Some(Dim::Known(1)),
        Dim::Known(size) => Some(if *size == 1 { wanted.clone() } else { Dim::Known(1) }),
        _ => None,
    };
    let multiples = own.iter().zip(&wanted).map(multiple).collect::<Option<Vec<_>>>();
    let multiples = match multiples.and_then(|multiples| b.dims_vector(&multiples).ok()) {
        Some(multiples) => multiples,
        None => {
            let (own, wanted) = (b.shape_of(x)?, b.cast(node.operands[1], DType::I32)?);
            let is_repeated = b.equal(own, 1)?;
            b.select(is_repeated, wanted, 1)?
        }
    };
    Ok(vec![b.emit(CoreOp::Tile, &[x, multiples])?])
}

pub fn tile_by_broadcast(b: &mut Fitter, node: &Node) -> Attempt {
    when(node.op == CoreOp::Tile)?;
    let (mut x, multiples) = (node.operands[0], known(node.contents(b, 1))?.to_vec());
    let mut dims = b.dims(x)?;
    for (axis, multiple) in multiples.into_iter().enumerate().filter(|(_, multiple)| !multiple.is(1)) {
        let (outer, inner) = (Dim::product(&dims[..axis]), Dim::product(&dims[axis..]));
        x = b.reshape(x, &[outer.clone(), 1.into(), inner.clone()])?;
        x = b.broadcast_to(x, &[outer, multiple.as_size(), inner])?;
        dims[axis] = &dims[axis] * b.dim(x, 1)?;
    }
    Ok(vec![b.reshape(x, &dims)?])
}

pub fn reverse_each_axis(b: &mut Fitter, node: &Node) -> Attempt {
    let (mut x, axes) = (node.operands[0], node.operands[1]);
    for position in 0..b.known_dim(axes, 0, "number of axes")? {
        let axis = b.narrow(axes, 0, position, 1)?;
        x = b.again(node, &[x, axis])?[0];
    }
    Ok(vec![x])
}

pub fn reverse_by_slice(b: &mut Fitter, node: &Node) -> Attempt {
    when(node.op == CoreOp::Reverse)?;
    let (axes, rank) = (known(node.axes(b, 1))?, b.rank(node.operands[0])?);
    when(rank < 32)?;
    let steps: Vec<i64> = (0..rank).map(|axis| if axes.contains(&axis) { -1 } else { 1 }).collect();
    let (zeros, steps, whole) = (b.ints(&vec![0; rank]), b.ints(&steps), (1 << rank) - 1);
    let op = CoreOp::StridedSlice { begin_mask: whole, end_mask: whole, shrink_mask: 0 };
    Ok(b.emit_many(op, &[node.operands[0], zeros, zeros, steps])?)
}

/// A strided slice whose steps are all 1.
pub fn strided_as_slice(b: &mut Fitter, node: &Node) -> Attempt {
    let ranges = known(slice_ranges(b, &node.op, &node.operands))?;
    when(ranges.iter().all(|range| range.step.is(1) || range.shrinks))?;
    let (starts, sizes): (Vec<Dim>, Vec<Dim>) = ranges.into_iter().map(|range| (range.start, range.count)).unzip();
    let (dims, block) = (b.dims(node.results[0])?, b.slice(node.operands[0], &starts, &sizes)?);
    Ok(vec![b.reshape(block, &dims)?])
}

/// On an axis that goes, the kernel heeds the sign of the step, where it should not.
pub fn shrink_forward(b: &mut Fitter, node: &Node) -> Attempt {
    let CoreOp::StridedSlice { shrink_mask: mask @ 1.., .. } = node.op else { return Err(Miss::NoMatch) };
    let (mut operands, steps) = (node.operands.clone(), b.known_ints(node.operands[3]));
    let rank = b.known_dim(operands[3], 0, "rank")?;
    let goes: Vec<i64> = (0..rank.min(64)).map(|axis| (mask >> axis & 1) as i64).collect();
    when(rank <= 64 && steps.is_none_or(|steps| steps.iter().zip(&goes).any(|(&step, &goes)| goes == 1 && step < 0)))?;
    let goes = b.constant(Tensor::from_i64s(DType::Bool, [rank], &goes));
    operands[3] = b.select(goes, 1, operands[3])?;
    Ok(b.again(node, &operands)?)
}

/// XNNPACK takes an end of 0 for the end of the axis, where it means that nothing is left.
pub fn slice_to_nothing(b: &mut Fitter, node: &Node) -> Attempt {
    let CoreOp::StridedSlice { end_mask, shrink_mask: 0, .. } = node.op else { return Err(Miss::NoMatch) };
    let ends = known(b.known_ints(node.operands[2]))?;
    when(ends.iter().zip(0..64).any(|(&end, axis)| end == 0 && end_mask >> axis & 1 == 0))?;
    strided_as_slice(b, node)
}

/// `SpaceToBatch`, `BatchToSpace`, `SpaceToDepth` and `DepthToSpace`.
pub fn blocks_by_transpose(b: &mut Fitter, node: &Node) -> Attempt {
    let result = match node.op {
        CoreOp::SpaceToBatch => space_to_batch(b, node)?,
        CoreOp::BatchToSpace => batch_to_space(b, node)?,
        CoreOp::SpaceToDepth { block } | CoreOp::DepthToSpace { block } => {
            let is_down = matches!(node.op, CoreOp::SpaceToDepth { .. });
            let small = if is_down { node.results[0] } else { node.operands[0] };
            let ([batch, height, width, depth], dims) = (b.dims_array(small)?, b.dims(node.results[0])?);
            let (block, row) = (Dim::from(block), depth.floor_div(block));
            let middle = if is_down { [block, width] } else { [width, block] };
            let x = b.reshape(node.operands[0], &[batch * height, middle[0].clone(), middle[1].clone(), row])?;
            let x = b.transpose(x, &[0, 2, 1, 3])?;
            b.reshape(x, &dims)?
        }
        _ => return Err(Miss::NoMatch),
    };
    Ok(vec![result])
}

/// The block's sizes, and the amounts before and after each of its axes.
fn blocks_and_margins(b: &mut Fitter, node: &Node) -> Result<(Vec<Dim>, Vec<[Dim; 2]>), Miss> {
    let blocks = known(node.contents(b, 1))?.to_vec();
    let margins = known(node.contents(b, 2))?.as_chunks().0.to_vec();
    when(
        blocks.iter().all(Dim::is_known) && margins.len() == blocks.len() && blocks.len() < b.rank(node.operands[0])?,
    )?;
    Ok((blocks, margins))
}

fn space_to_batch(b: &mut Fitter, node: &Node) -> Result<Value, Miss> {
    let ((blocks, margins), rank) = (blocks_and_margins(b, node)?, b.rank(node.operands[0])?);
    let mut paddings = vec![[Dim::Known(0), Dim::Known(0)]; rank];
    paddings.splice(1..=blocks.len(), margins);
    let x = b.pad(node.operands[0], &paddings, None)?;
    let (dims, count) = (b.dims(x)?, blocks.len());
    let cells: Vec<Dim> = dims[1..].iter().zip(&blocks).map(|(size, block)| size.floor_div(block)).collect();
    let split = cells.iter().zip(&blocks).flat_map(|(cells, block)| [cells.clone(), block.clone()]);
    let rest = Dim::product(&dims[count + 1..]);
    let x = b.reshape(x, &[vec![dims[0].clone()], split.collect(), vec![rest]].concat())?;
    let order = (1..=count).map(|i| 2 * i).chain([0]).chain((1..=count + 1).map(|i| 2 * i - 1));
    let x = b.transpose(x, &order.collect::<Vec<_>>())?;
    Ok(b.reshape(x, &[&[&dims[0] * Dim::product(&blocks)], &cells[..], &dims[count + 1..]].concat())?)
}

fn batch_to_space(b: &mut Fitter, node: &Node) -> Result<Value, Miss> {
    let ((blocks, margins), dims) = (blocks_and_margins(b, node)?, b.dims(node.operands[0])?);
    let (count, batch) = (blocks.len(), dims[0].floor_div(Dim::product(&blocks)));
    let rest = Dim::product(&dims[count + 1..]);
    let x =
        b.reshape(node.operands[0], &[&blocks[..], std::slice::from_ref(&batch), &dims[1..=count], &[rest]].concat())?;
    let order = [count].into_iter().chain((0..count).flat_map(|i| [count + 1 + i, i])).chain([2 * count + 1]);
    let x = b.transpose(x, &order.collect::<Vec<_>>())?;
    let sizes: Vec<Dim> = dims[1..].iter().zip(&blocks).map(|(cells, block)| cells * block).collect();
    let mut dims = [&[batch], &sizes[..], &dims[count + 1..]].concat();
    let (x, mut starts) = (b.reshape(x, &dims)?, vec![Dim::Known(0); dims.len()]);
    for (axis, [before, after]) in (1..).zip(margins) {
        dims[axis] = &dims[axis] - &before - after;
        starts[axis] = before;
    }
    Ok(b.slice(x, &starts, &dims)?)
}
