//! One op, with the parts that its operands play.

use std::ops::Range;

use litesmith_ir::{Binary, CoreOp, DType, Dim, Interpolation, Module, OpId, Pooling, Reduction, Type, Unary, Value};

/// A copy of an op that outlasts changes to the graph.
pub struct Node {
    pub id: OpId,
    pub op: CoreOp,
    pub operands: Vec<Value>,
    pub results: Vec<Value>,
}

/// What an op does with its data, which decides the types that it can be computed in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// Copies elements, so any type that holds their bits will do.
    Moves,
    /// Compares and picks elements, so any type that keeps their order will do.
    Orders,
    /// Computes what the low bits of a wider integer, or those of one of the other signedness, would be too.
    Wraps,
    /// Needs the true values.
    Computes,
}

impl Node {
    pub fn new(module: &Module, id: OpId) -> Option<Node> {
        let op = module.core_op(id)?.clone();
        Some(Node { id, op, operands: module.operands(id).to_vec(), results: module.results(id).to_vec() })
    }

    /// The positions of the operands that hold axes, sizes or indices.
    pub fn index_positions(&self) -> Range<usize> {
        use CoreOp::*;
        let count = self.operands.len();
        let positions = match self.op {
            Reduce { .. } | ArgReduce { .. } | Cumsum { .. } | TopK | Resize { .. } | Reshape | ExpandDims => 1..count,
            Transpose | BroadcastTo | Split { .. } | Slice | StridedSlice { .. } | MirrorPad { .. } | Tile => 1..count,
            Reverse | ReverseSequence { .. } | SpaceToBatch | BatchToSpace | Gather { .. } | GatherNd => 1..count,
            SegmentReduce { .. } | Rfft2d | Multinomial { .. } => 1..count,
            Pad => 1..2,
            TransposeConv { .. } | DynamicUpdateSlice | NonMaxSuppression => 2..3,
            OneHot { .. } => 0..2,
            Random { .. } => 0..1,
            // Its data stand between the two.
            ScatterNd => 0..3,
            _ => 0..0,
        };
        positions.start.min(count)..positions.end.min(count)
    }

    pub fn is_index(&self, position: usize) -> bool {
        self.index_positions().contains(&position) && !(self.op == CoreOp::ScatterNd && position == 1)
    }

    pub fn is_data(&self, position: usize) -> bool {
        let is_condition = position == 0 && matches!(self.op, CoreOp::Select | CoreOp::If);
        !(is_condition || self.is_index(position))
    }

    pub fn indices(&self) -> impl Iterator<Item = Value> + '_ {
        self.index_positions().filter(|&position| self.is_index(position)).map(|position| self.operands[position])
    }

    pub fn data(&self) -> impl Iterator<Item = Value> + '_ {
        (0..self.operands.len()).filter(|&position| self.is_data(position)).map(|position| self.operands[position])
    }

    /// The type that the op works on.
    pub fn dtype(&self, module: &Module) -> DType {
        self.data().chain(self.results.iter().copied()).next().map_or(DType::F32, |value| module.ty(value).dtype())
    }

    /// The types of the operands, then of the results.
    pub fn types<'a>(&'a self, module: &'a Module) -> impl Iterator<Item = &'a Type> {
        self.operands.iter().chain(&self.results).map(|&value| module.ty(value))
    }

    pub fn is_quantized(&self, module: &Module) -> bool {
        self.types(module).any(Type::is_quantized)
    }

    /// The greatest rank among the data and the results, as far as they are known.
    pub fn rank(&self, module: &Module) -> Option<usize> {
        self.data().chain(self.results.iter().copied()).filter_map(|value| module.ty(value).rank()).max()
    }

    /// Whether the operands' shapes may differ.
    pub fn may_broadcast(&self, module: &Module) -> bool {
        self.operands.windows(2).any(|pair| !same_shape(module, pair[0], pair[1]))
    }

    /// The symbolic elements of an index operand.
    pub fn contents<'a>(&self, module: &'a Module, position: usize) -> Option<&'a [Dim]> {
        module.contents(*self.operands.get(position)?)
    }

    /// The axes of the first operand that another names, counted from the front, sorted and distinct.
    pub fn axes(&self, module: &Module, position: usize) -> Option<Vec<usize>> {
        let rank = module.ty(self.operands[0]).rank()?;
        let axis = |entry: &Dim| litesmith_core::normalize_axis(entry.known()?, rank).ok();
        let mut axes: Vec<usize> = self.contents(module, position)?.iter().map(axis).collect::<Option<_>>()?;
        axes.sort_unstable();
        axes.dedup();
        Some(axes)
    }

    /// Whether the op has regions or state, or means nothing that a rule could know.
    pub fn is_structural(&self) -> bool {
        use CoreOp::*;
        matches!(self.op, Const { .. } | Yield | If | While | Composite { .. } | Opaque { .. })
            || matches!(self.op, ReadVariable { .. } | AssignVariable { .. })
    }

    pub fn action(&self) -> Action {
        use CoreOp as Op;
        match &self.op {
            Op::Select | Op::Shape | Op::Reshape | Op::ExpandDims | Op::Squeeze { .. } | Op::Transpose => Action::Moves,
            Op::BroadcastTo | Op::Concat { .. } | Op::Split { .. } | Op::Pack { .. } | Op::Unpack { .. } => {
                Action::Moves
            }
            Op::Slice | Op::StridedSlice { .. } | Op::Pad | Op::MirrorPad { .. } | Op::Tile => Action::Moves,
            Op::Reverse | Op::ReverseSequence { .. } | Op::SpaceToBatch | Op::BatchToSpace => Action::Moves,
            Op::SpaceToDepth { .. } | Op::DepthToSpace { .. } | Op::Gather { .. } | Op::GatherNd => Action::Moves,
            Op::DynamicUpdateSlice | Op::OneHot { .. } | Op::Resize { method: Interpolation::Nearest, .. } => {
                Action::Moves
            }
            Op::ArgReduce { .. } | Op::TopK | Op::Unique { .. } | Op::Pool { kind: Pooling::Max, .. } => Action::Orders,
            Op::Reduce { kind, .. } | Op::SegmentReduce { kind } => match kind {
                Reduction::Sum | Reduction::Product => Action::Wraps,
                Reduction::Max | Reduction::Min => Action::Orders,
                _ => Action::Computes,
            },
            Op::Binary { kind: Binary::Equal | Binary::NotEqual, .. } => Action::Wraps,
            Op::Binary { kind, .. } if kind.is_comparison() => Action::Orders,
            Op::Binary { kind, .. } => match kind {
                Binary::Maximum | Binary::Minimum => Action::Orders,
                Binary::Add | Binary::Sub | Binary::Mul | Binary::SquaredDifference => Action::Wraps,
                Binary::And | Binary::Or | Binary::Xor | Binary::ShiftLeft => Action::Wraps,
                _ => Action::Computes,
            },
            Op::Unary { kind: Unary::Neg | Unary::Square } | Op::Cumsum { .. } | Op::ScatterNd => Action::Wraps,
            _ if self.is_product() => Action::Wraps,
            _ => Action::Computes,
        }
    }

    pub fn is_elementwise(&self) -> bool {
        matches!(self.op, CoreOp::Unary { .. } | CoreOp::LeakyRelu { .. } | CoreOp::Binary { .. } | CoreOp::Select)
    }

    /// Whether the op sums products of its first two operands.
    pub fn is_product(&self) -> bool {
        use CoreOp::*;
        matches!(self.op, Conv { .. } | DepthwiseConv { .. } | TransposeConv { .. } | Dense { .. } | MatMul { .. })
    }

    /// The operands of a product without its bias, and the bias.
    pub fn split_bias(&self) -> (&[Value], Option<Value>) {
        let count = if matches!(self.op, CoreOp::TransposeConv { .. }) { 3 } else { 2 };
        (&self.operands[..count], self.operands.get(count).copied())
    }
}

pub fn same_shape(module: &Module, a: Value, b: Value) -> bool {
    a == b || (module.ty(a).dims.is_some() && module.ty(a).dims == module.ty(b).dims)
}

pub fn is_empty(ty: &Type) -> bool {
    ty.dims.iter().flatten().any(|dim| dim.is(0))
}

/// Whether values of this type are computed in float32 or complex64.
pub fn is_other_float(dtype: DType) -> bool {
    matches!(dtype, DType::F16 | DType::BF16 | DType::F64 | DType::C128)
}
