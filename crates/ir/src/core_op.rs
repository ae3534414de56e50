//! The one op set that every front end lowers to and every back end reads.
//!
//! It stands at LiteRT's level, without its limits on rank and dtype. Pictures are channels-last. Whatever LiteRT takes
//! as a tensor is an operand here too; such index operands are int32 or int64, and axes in them may be negative. Where
//! nothing else is said, an op means what TensorFlow's op of the same name means.

use litesmith_tensor::{Constant, DType};

use crate::kinds::*;
use crate::{Attr, Attrs, Result, bail};

macro_rules! core_ops {
    ($($(#[$doc:meta])* $variant:ident $name:literal $({ $($field:ident: $type:ty $(= $default:expr)?),* })?,)*) => {
        /// An operation with a meaning. Each variant's comment starts with its operands.
        #[derive(Clone, Debug, PartialEq)]
        pub enum CoreOp {
            $($(#[$doc])* $variant $({ $($field: $type),* })?,)*
        }

        impl CoreOp {
            /// The name of the variant, which members of the unary and the binary family share.
            pub fn family(&self) -> &'static str {
                match self {
                    $(CoreOp::$variant { .. } => $name,)*
                }
            }

            /// The fields that differ from their defaults.
            fn fields(&self) -> Attrs {
                let mut attrs = Attrs::default();
                match self {
                    $(CoreOp::$variant $({ $($field),* })? => {$($(
                        let default: Option<$type> = None $(.or(Some($default)))?;
                        if default.as_ref() != Some($field) {
                            attrs.set(stringify!($field), Attr::from($field.to_owned()));
                        }
                    )*)?})*
                }
                attrs
            }

            fn from_fields(family: &str, attrs: &Attrs) -> Result<CoreOp> {
                let (op, known): (CoreOp, &[&str]) = match family {
                    $($name => (
                        CoreOp::$variant $({ $($field: match attrs.optional(stringify!($field))? $(.or(Some($default)))? {
                            Some(value) => value,
                            None => attrs.get(stringify!($field))?,
                        }),* })?,
                        &[$($(stringify!($field)),*)?],
                    ),)*
                    _ => bail!("there is no op `core.{family}`"),
                };
                match attrs.iter().find(|(name, _)| !known.contains(name)) {
                    Some((name, _)) => bail!("`core.{family}` has no attribute `{name}`"),
                    None => Ok(op),
                }
            }
        }
    };
}

const NONE: Activation = Activation::None;

core_ops! {
    /// `()`.
    Const "const" { value: Constant },

    /// `(x)`.
    Unary "unary" { kind: Unary },
    /// `(x)`.
    LeakyRelu "leaky_relu" { alpha: f32 },
    /// `(a, b)`. Only `Add`, `Sub`, `Mul` and `Div` take an activation.
    Binary "binary" { kind: Binary, activation: Activation = NONE },
    /// `(condition, a, b)`, all broadcast together.
    Select "select",
    /// `(x)`. Floats are cut toward zero, integers wrap, and a complex number gives its real part.
    Cast "cast" { to: DType },
    /// `(x)`. A narrower type adds a last axis, and a wider one takes it away.
    Bitcast "bitcast" { to: DType },

    /// `(x, axes)`. Axes may repeat, and none reduces nothing. NaN spreads through `Max` and `Min`.
    Reduce "reduce" { kind: Reduction, keep_dims: bool = false },
    /// `(x, axis)`: the index of the first extreme. The axis goes.
    ArgReduce "arg_reduce" { kind: Extreme, index: DType = DType::I32 },
    /// `(x, axis)`.
    Cumsum "cumsum" { exclusive: bool = false, reverse: bool = false },
    /// `(x, k) -> (values, int32 indices)` along the last axis, descending; of equals the earlier comes first.
    TopK "top_k",
    /// `(x)`: the softmax of `beta * x` along the last axis.
    Softmax "softmax" { beta: f32 = 1.0 },
    /// `(x)`, along the last axis.
    LogSoftmax "log_softmax",
    /// `(x)`: `x / max(norm, 1e-6)` along the last axis.
    L2Normalize "l2_normalize",
    /// `(x)`: local response normalization along the last axis.
    Lrn "lrn" { radius: usize, bias: f32, alpha: f32, beta: f32 },

    /// `(x[N, spatial.., C], filter[O, window.., C / groups], bias[O]?)`, with two or three spatial axes.
    Conv "conv" { strides: Vec<usize>, dilations: Vec<usize>, padding: Padding, activation: Activation = NONE },
    /// `(x[N, H, W, C], filter[1, h, w, C * multiplier], bias?)`.
    DepthwiseConv "depthwise_conv" {
        strides: [usize; 2] = [1, 1], dilations: [usize; 2] = [1, 1], padding: Padding, activation: Activation = NONE
    },
    /// `(x[N, spatial.., C], filter[O, window.., C], output_shape, bias[O]?)`: the gradient of a convolution of
    /// something of `output_shape`, with two or three spatial axes.
    TransposeConv "transpose_conv" { strides: Vec<usize>, padding: Padding, activation: Activation = NONE },
    /// `(x[N, H, W, C])`.
    Pool "pool" { kind: Pooling, window: [usize; 2], strides: [usize; 2], padding: Padding, activation: Activation = NONE },
    /// `(x[.., K], weights[O, K], bias[O]?) -> [.., O]`.
    Dense "dense" { activation: Activation = NONE },
    /// `(a[.., M, K], b[.., K, N])`, with the leading axes broadcast.
    MatMul "matmul" { transpose_a: bool = false, transpose_b: bool = false },
    /// `(x[N, H, W, C], size[2])`, in the dtype of `x`.
    Resize "resize" { method: Interpolation, align_corners: bool = false, half_pixel_centers: bool = false },

    /// `(x) -> int32[rank]`.
    Shape "shape",
    /// `(x, shape)`. One size may be -1.
    Reshape "reshape",
    /// `(x, axis)`.
    ExpandDims "expand_dims",
    /// `(x)`. No axes means all those of size 1.
    Squeeze "squeeze" { axes: Vec<i64> = Vec::new() },
    /// `(x, permutation)`.
    Transpose "transpose",
    /// `(x, shape)`. With a scalar, this fills.
    BroadcastTo "broadcast_to",
    /// `(parts..)`.
    Concat "concat" { axis: usize },
    /// `(x, axis, sizes?)`: equal parts, or parts of the given sizes, of which one may be -1.
    Split "split" { count: usize },
    /// `(parts..)`.
    Pack "pack" { axis: usize },
    /// `(x)`.
    Unpack "unpack" { axis: usize, count: usize },
    /// `(x, begin, size)`. A size of -1 goes to the end.
    Slice "slice",
    /// `(x, begin, end, strides)`, with one entry and one bit of each mask for every axis; as Python slices.
    StridedSlice "strided_slice" { begin_mask: u64 = 0, end_mask: u64 = 0, shrink_mask: u64 = 0 },
    /// `(x, paddings[rank, 2], scalar?)`. No padding is negative, and the scalar is 0 by default.
    Pad "pad",
    /// `(x, paddings[rank, 2])`.
    MirrorPad "mirror_pad" { mode: Mirror },
    /// `(x, multiples)`.
    Tile "tile",
    /// `(x, axes)`.
    Reverse "reverse",
    /// `(x, lengths)`.
    ReverseSequence "reverse_sequence" { sequence_axis: usize, batch_axis: usize },
    /// `(x, block_shape, paddings)`.
    SpaceToBatch "space_to_batch",
    /// `(x, block_shape, crops)`.
    BatchToSpace "batch_to_space",
    /// `(x[N, H, W, C])`.
    SpaceToDepth "space_to_depth" { block: usize },
    /// `(x[N, H, W, C])`.
    DepthToSpace "depth_to_space" { block: usize },

    /// `(x, indices)`. A negative index is an error, as is one past the end.
    Gather "gather" { axis: usize = 0, batch_dims: usize = 0 },
    /// `(x, indices[.., depth])`.
    GatherNd "gather_nd",
    /// `(indices[.., depth], updates, shape)`: the updates, added into zeros.
    ScatterNd "scatter_nd",
    /// `(x, update, start[rank])`. The start is clamped so that the update fits.
    DynamicUpdateSlice "dynamic_update_slice",
    /// `(indices, depth, on, off)`. `axis` is the new axis in the result, or -1 for the last.
    OneHot "one_hot" { axis: i64 = -1 },
    /// `(start, limit, step)`.
    Range "range",
    /// `(x) -> int64[count, rank]`: where `x` is not zero.
    Where "where",
    /// `(x[N]) -> (values in order of appearance, index of each element)`.
    Unique "unique" { index: DType = DType::I32 },
    /// `(x, ids, count)`: TensorFlow's unsorted `Sum`, `Product`, `Max` or `Min`. Negative ids are dropped.
    SegmentReduce "segment_reduce" { kind: Reduction },

    /// `(x[.., H, W], lengths[2]) -> complex[.., lengths[0], lengths[1] / 2 + 1]`. Lengths are powers of two.
    Rfft2d "rfft2d",
    /// `(boxes[N, 4], scores[N], max_count, iou_threshold, score_threshold, soft_sigma?)` gives
    /// `(indices[max_count], scores[max_count] if soft, count)`. Entries past `count` are 0.
    NonMaxSuppression "non_max_suppression",
    /// `(box_encodings, class_scores, anchors) -> (boxes, classes, scores, count)`: LiteRT's
    /// `TFLite_Detection_PostProcess`, with its options by their own names.
    DetectionPostProcess "detection_post_process" { options: Attrs },
    /// `(shape) -> float32`.
    Random "random" { distribution: Distribution, seeds: [i64; 2] = [0, 0] },
    /// `(logits[N, classes], count) -> [N, count]`.
    Multinomial "multinomial" { index: DType = DType::I64, seeds: [i64; 2] = [0, 0] },

    /// `(x)`, to the result's quantized type, from float or from another quantized type.
    Quantize "quantize",
    /// `(x) -> float32`, from a quantized type or from float16. It is never folded.
    Dequantize "dequantize",
    /// `(x, min, max)`. The bounds are scalars, or vectors along the last axis.
    FakeQuant "fake_quant" { bits: usize = 8, narrow_range: bool = false },

    /// `()`: the value of one of the module's variables.
    ReadVariable "read_variable" { name: String },
    /// `(value) -> ()`.
    AssignVariable "assign_variable" { name: String },
    /// `(keys, scalar default)`, in one of the module's tables.
    TableFind "table_find" { name: String },

    /// `(boolean scalar)`, with a region for true and one for false. They take no arguments, and use outer values.
    If "if",
    /// `(initial values..)`, with a condition and a body that both take the loop's values, and may use outer ones.
    While "while",
    /// `(results..)`: ends a region or a function.
    Yield "yield",
    /// `(arguments..)`: a named op that some runtimes know, with a region that says what it means from its arguments
    /// alone.
    Composite "composite" { name: String, attrs: Attrs = Attrs::default() },
    /// An op of a source format with declared results and unknown effects. Only that format's writer accepts it.
    Opaque "opaque" { name: String, attrs: Attrs = Attrs::default() },
}

/// What an op does apart from computing its results. The ops in its regions speak for themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect<'a> {
    None,
    /// May be dropped when unused, but not merged or moved across a write of this variable.
    Reads(&'a str),
    Writes(&'a str),
    /// May be dropped when unused, but never merged or folded.
    Random,
    Unknown,
}

impl CoreOp {
    pub fn unary(kind: Unary) -> CoreOp {
        CoreOp::Unary { kind }
    }

    pub fn binary(kind: Binary) -> CoreOp {
        CoreOp::Binary { kind, activation: NONE }
    }

    /// The op's name in text, after `core.`: `add`, `relu`, `conv`.
    pub fn name(&self) -> &'static str {
        match self {
            CoreOp::Unary { kind } => kind.name(),
            CoreOp::Binary { kind, .. } => kind.name(),
            _ => self.family(),
        }
    }

    /// What [`CoreOp::from_attrs`] needs, beside the name, to make this op again.
    pub fn attrs(&self) -> Attrs {
        let mut attrs = self.fields();
        if self.name() != self.family() {
            attrs.remove("kind");
        }
        attrs
    }

    pub fn from_attrs(name: &str, attrs: &Attrs) -> Result<CoreOp> {
        let family = match (Unary::from_name(name), Binary::from_name(name)) {
            (Some(_), _) => "unary",
            (_, Some(_)) => "binary",
            _ => return CoreOp::from_fields(name, attrs),
        };
        CoreOp::from_fields(family, &attrs.clone().with("kind", name))
    }

    /// The fused activation, for the ops that can take one.
    pub fn activation_mut(&mut self) -> Option<&mut Activation> {
        match self {
            CoreOp::Binary { kind: Binary::Add | Binary::Sub | Binary::Mul | Binary::Div, activation }
            | CoreOp::Conv { activation, .. }
            | CoreOp::DepthwiseConv { activation, .. }
            | CoreOp::TransposeConv { activation, .. }
            | CoreOp::Pool { activation, .. }
            | CoreOp::Dense { activation } => Some(activation),
            _ => None,
        }
    }

    pub fn activation(&self) -> Activation {
        self.clone().activation_mut().map_or(NONE, |activation| *activation)
    }

    pub fn effect(&self) -> Effect<'_> {
        match self {
            CoreOp::ReadVariable { name } => Effect::Reads(name),
            CoreOp::AssignVariable { name } => Effect::Writes(name),
            CoreOp::Random { .. } | CoreOp::Multinomial { .. } => Effect::Random,
            CoreOp::Opaque { .. } => Effect::Unknown,
            _ => Effect::None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ops_survive_their_attributes() {
        let fused = CoreOp::Binary { kind: Binary::Add, activation: Activation::Relu };
        for op in [fused, CoreOp::unary(Unary::Gelu), CoreOp::Gather { axis: 2, batch_dims: 0 }, CoreOp::Select] {
            assert_eq!(CoreOp::from_attrs(op.name(), &op.attrs()), Ok(op));
        }
    }

    #[test]
    fn a_misspelt_attribute_is_refused() {
        let error = CoreOp::from_attrs("gather", &Attrs::default().with("axes", 1i64)).unwrap_err();
        assert_eq!(error.message(), "`core.gather` has no attribute `axes`");
    }
}
