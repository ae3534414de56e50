//! The ops that work in any order of axes, once their constants and attributes are permuted to match.

use litesmith_core::Builder;
use litesmith_ir::{CoreOp, Graph, OpId, Result, Tensor, Value};

use crate::permutation::{invert, permute};
use crate::view::{axes, has_scales_by_axis, integers, rank};

/// What an operand is to the order of axes.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// A tensor that is transposed along with the op.
    Data,
    /// A constant that names axes.
    Axes,
    /// A constant with one row for each axis.
    ByAxis,
    Indifferent,
}

fn role(op: &CoreOp, index: usize) -> Option<Role> {
    use CoreOp::*;
    let rest: &[Role] = match op {
        Binary { .. } | Select | Concat { .. } => return Some(Role::Data),
        Unary { .. } | LeakyRelu { .. } | Cast { .. } | Quantize | Dequantize => &[],
        Reduce { .. } | ArgReduce { .. } | Cumsum { .. } | Reverse | Split { .. } => &[Role::Axes],
        Pad | MirrorPad { .. } | Tile => &[Role::ByAxis],
        Slice | StridedSlice { .. } => &[Role::ByAxis; 3],
        Gather { batch_dims: 0, .. } | FakeQuant { .. } => &[],
        _ => return None,
    };
    Some(if index == 0 { Role::Data } else { rest.get(index - 1).copied().unwrap_or(Role::Indifferent) })
}

/// An op that can be rebuilt for transposed operands.
pub struct Agnostic {
    pub op: OpId,
    /// The rank of its widest data operand.
    pub rank: usize,
    /// The axes that its results lack.
    dropped: Vec<usize>,
}

impl Agnostic {
    pub fn of(graph: &Graph, op: OpId) -> Option<Agnostic> {
        let (core, operands) = (graph.core_op(op)?, graph.operands(op));
        let mut widest = 0;
        for (index, &operand) in operands.iter().enumerate() {
            match role(core, index)? {
                Role::Data => widest = widest.max(rank(graph, operand).ok()?),
                Role::Axes => _ = axes(graph, operand, operands[0]).ok()?,
                Role::ByAxis => _ = integers(graph, operand).ok().filter(|numbers| numbers.len() >= widest)?,
                Role::Indifferent => {}
            }
        }
        let is_plain = |&value: &Value| graph.ty(value).rank().is_some() && !has_scales_by_axis(graph, value);
        let is_data = graph.results(op).iter().all(|&result| graph.contents(result).is_none());
        let computes = graph.as_constant(*operands.first()?).is_none() || operands.len() > 1;
        if !(2..64).contains(&widest)
            || !is_data
            || !computes
            || !operands.iter().chain(graph.results(op)).all(is_plain)
        {
            return None;
        }
        let dropped = match *core {
            CoreOp::Reduce { keep_dims: false, .. } | CoreOp::ArgReduce { .. } => {
                axes(graph, operands[1], operands[0]).ok()?
            }
            CoreOp::StridedSlice { shrink_mask, .. } => {
                (0..widest).filter(|axis| shrink_mask >> axis & 1 == 1).collect()
            }
            CoreOp::Gather { axis, .. } if rank(graph, operands[1]).ok()? == 0 => vec![axis],
            CoreOp::Gather { .. } if rank(graph, operands[1]).ok()? > 1 => return None,
            CoreOp::FakeQuant { .. } if rank(graph, operands[1]).ok()? > 0 => return None,
            _ => Vec::new(),
        };
        Some(Agnostic { op, rank: widest, dropped })
    }

    pub fn keeps_rank(&self) -> bool {
        self.dropped.is_empty()
    }

    /// The operands that are transposed along with the op. They come first.
    pub fn data<'a>(&self, graph: &'a Graph) -> &'a [Value] {
        let is_data = |&index: &usize| graph.core_op(self.op).and_then(|op| role(op, index)) == Some(Role::Data);
        let operands = graph.operands(self.op);
        &operands[..(0..operands.len()).take_while(is_data).count()]
    }

    /// How the results are transposed when the operands are.
    pub fn result_permutation(&self, permutation: &[usize]) -> Vec<usize> {
        let kept: Vec<usize> = permutation.iter().copied().filter(|axis| !self.dropped.contains(axis)).collect();
        invert(&invert(&kept))
    }

    /// Builds the op anew on `data`, which is its own data transposed by `permutation`.
    pub fn rebuild(&self, b: &mut Builder, mut op: CoreOp, data: Vec<Value>, permutation: &[usize]) -> Result<OpId> {
        let (places, own) = (invert(permutation), b.operands(self.op).to_vec());
        let mut operands = data;
        for (index, &operand) in own.iter().enumerate().skip(operands.len()) {
            let numbers = match role(&op, index) {
                Some(Role::Axes) => {
                    let listed = axes(b, operand, own[0]).unwrap_or_default();
                    listed.into_iter().map(|axis| places[axis] as i64).collect()
                }
                Some(Role::ByAxis) => {
                    let numbers = integers(b, operand).unwrap_or_default();
                    permute(&numbers.chunks(numbers.len() / self.rank).collect::<Vec<_>>(), permutation).concat()
                }
                _ => {
                    operands.push(operand);
                    continue;
                }
            };
            let moved = Tensor::from_i64s(b.dtype(operand), b.known_shape(operand)?, &numbers);
            operands.push(b.constant(moved));
        }
        match &mut op {
            CoreOp::Concat { axis } | CoreOp::Gather { axis, .. } => *axis = places[*axis],
            CoreOp::StridedSlice { begin_mask, end_mask, shrink_mask } => {
                for mask in [begin_mask, end_mask, shrink_mask] {
                    *mask = (0..self.rank).map(|axis| (*mask >> axis & 1) << places[axis]).sum();
                }
            }
            _ => {}
        }
        let moved = self.result_permutation(permutation);
        let ty = |&result: &Value| Ok(b.ty(result).with_dims(permute(&b.dims(result)?, &moved)));
        let types = b.results(self.op).iter().map(ty).collect::<Result<_>>()?;
        Ok(b.insert(op, &operands, types, &[]))
    }
}
