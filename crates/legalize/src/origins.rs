//! Where values come from, so that corrections are made only where a difference can arise.

use litesmith_ir::{Binary, CoreOp, Dim, Module, Unary, Value};

use crate::node::Node;

/// Whether the NaNs and infinities in a value have to be kept. Of two origins, the later one prevails.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Floats {
    /// It has none.
    #[default]
    Finite,
    /// It is made of inputs by plain arithmetic, so the source says where they are.
    Raw,
    /// It comes out of a layer or an activation. Those need not keep them, and then nothing after them can.
    Activations,
}

#[derive(Clone, Copy, Default)]
struct Origin {
    floats: Floats,
    /// Whether it depends on a size that data decide, as the number of detections.
    is_counted: bool,
}

/// Filled op by op, in order.
pub struct Origins(Vec<Origin>);

impl Origins {
    pub fn new(module: &Module) -> Origins {
        let mut origins = Origins(Vec::new());
        for &argument in module.functions().iter().flat_map(|function| module.arguments(function.body)) {
            let floats = if has_floats(module, argument) { Floats::Raw } else { Floats::Finite };
            origins.set(argument, Origin { floats, is_counted: false });
        }
        origins
    }

    fn get(&self, value: Value) -> Origin {
        self.0.get(value.index()).copied().unwrap_or_default()
    }

    fn set(&mut self, value: Value, origin: Origin) {
        self.0.resize(self.0.len().max(value.index() + 1), Origin::default());
        self.0[value.index()] = origin;
    }

    /// Whether the value may hold a NaN that must not be lost.
    pub fn is_raw(&self, module: &Module, value: Value) -> bool {
        module.ty(value).dtype().is_float() && self.get(value).floats == Floats::Raw
    }

    /// Whether the value may well be empty for inputs that are not.
    pub fn may_run_empty(&self, module: &Module, value: Value) -> bool {
        self.get(value).is_counted && module.ty(value).shape().is_none()
    }

    /// Notes the origin of a node's results, and of the arguments of its regions.
    pub fn visit(&mut self, module: &Module, node: &Node) {
        let regions = module.regions(node.id);
        let used = [&node.operands[..], &module.captures(regions)].concat();
        let inner = regions.iter().flat_map(|&region| module.walk(region)).filter_map(|op| Node::new(module, op));
        let (mut floats, mut is_counted) = (own_floats(module, node), counts(module, node));
        for inner in inner {
            floats = floats.max(own_floats(module, &inner));
            is_counted |= counts(module, &inner);
        }
        for origin in used.iter().map(|&value| self.get(value)) {
            floats = floats.max(origin.floats);
            is_counted |= origin.is_counted;
        }
        for &value in node.results.iter().chain(regions.iter().flat_map(|&region| module.arguments(region))) {
            let floats = if has_floats(module, value) { floats } else { Floats::Finite };
            self.set(value, Origin { floats, is_counted });
        }
    }

    pub fn hand_over(&mut self, old: Value, new: Value) {
        self.set(new, self.get(old));
    }
}

fn has_floats(module: &Module, value: Value) -> bool {
    module.ty(value).element.expressed().real().is_float()
}

/// The origin that an op gives its results, whatever its operands are.
fn own_floats(module: &Module, node: &Node) -> Floats {
    use Unary::*;
    match &node.op {
        _ if node.is_product() || node.is_quantized(module) => Floats::Activations,
        CoreOp::Pool { .. } | CoreOp::Softmax { .. } | CoreOp::LogSoftmax | CoreOp::Lrn { .. } => Floats::Activations,
        CoreOp::LeakyRelu { .. } | CoreOp::Rfft2d | CoreOp::ReadVariable { .. } => Floats::Activations,
        CoreOp::Unary { kind: Relu | Relu6 | ReluN1To1 | Relu0To1 | Elu | HardSwish | Gelu | GeluTanh } => {
            Floats::Activations
        }
        CoreOp::Unary { kind: Sqrt | Rsqrt | Log } | CoreOp::Bitcast { .. } => Floats::Raw,
        CoreOp::Binary { kind: Binary::Div | Binary::FloorMod | Binary::Pow, .. } => {
            let second = module.as_constant(node.operands[1]).and_then(|constant| constant.as_tensor());
            let is_harmless = second.is_some_and(|tensor| tensor.to_f64s().iter().all(|&number| number >= 1.0));
            if is_harmless && node.op.name() != Binary::Pow.name() { Floats::Finite } else { Floats::Raw }
        }
        CoreOp::Const { value } => {
            let small = value.as_tensor().filter(|tensor| tensor.dtype().is_float() && tensor.len() <= 64);
            let has_nan = small.is_some_and(|tensor| tensor.to_f64s().iter().any(|number| number.is_nan()));
            if has_nan { Floats::Raw } else { Floats::Finite }
        }
        _ => Floats::Finite,
    }
}

/// Whether data decide the size of the op's result.
fn counts(module: &Module, node: &Node) -> bool {
    let is_from_shapes = |value| module.contents(value).is_some_and(|dims| dims.iter().all(Dim::is_shape_derived));
    match node.op {
        CoreOp::Where | CoreOp::Unique { .. } | CoreOp::NonMaxSuppression => true,
        CoreOp::Range => !node.data().all(is_from_shapes),
        CoreOp::Slice => !is_from_shapes(node.operands[2]),
        CoreOp::StridedSlice { shrink_mask: 0, .. } => !node.indices().all(is_from_shapes),
        _ => false,
    }
}
