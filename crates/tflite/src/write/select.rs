//! The builtin that each core op is, with its inputs in LiteRT's order and its options.

use litesmith_ir::{Activation, Attrs, Binary, Constant, CoreOp, DType, Distribution, Element, Extreme, Granularity};
use litesmith_ir::{Interpolation, Mirror, Module, OpId, Padding, Quantization, Result, Tensor};
use litesmith_ir::{Type, Unary, Value, bail, ensure, error};

use crate::carried::{self, SPARSE_CONSTANT, STATE_PREFIX};
use crate::file::{OperatorCode, Options, Setting};
use crate::flexbuffer;
use crate::schema::families::{BINARY, POOLINGS, REDUCTIONS, SEGMENT_REDUCTIONS, UNARY};
use crate::schema::{Builtin as B, DETECTION_POST_PROCESS, TensorType, Usage};

/// One input of an operator.
#[derive(Clone)]
pub(super) enum Input {
    Value(Value),
    /// A value with its axes in the order that the kernel wants.
    Permuted(Value, [usize; 5]),
    /// What the kernel needs and the core op leaves out.
    Constant(Constant, Element),
    Variable(String),
    Table(String),
    Absent,
}

/// How a core op is written. Options that name subgraphs, and the values that those capture, are still to come.
pub(super) struct Selection {
    pub builtin: B,
    pub inputs: Vec<Input>,
    pub options: Options,
    pub custom_code: String,
    pub custom_options: Vec<u8>,
    pub intermediates: Vec<Type>,
    /// What the file that the op was read from said.
    stated_version: u32,
}

impl Selection {
    pub fn new(builtin: B, operands: &[Value]) -> Selection {
        Selection {
            builtin,
            inputs: operands.iter().map(|&value| Input::Value(value)).collect(),
            options: Options::default(),
            custom_code: String::new(),
            custom_options: Vec::new(),
            intermediates: Vec::new(),
            stated_version: 1,
        }
    }

    fn with(mut self, option: &'static str, value: impl Into<Setting>) -> Selection {
        self.options.set(option, value);
        self
    }

    fn with_type(self, option: &'static str, dtype: DType) -> Result<Selection> {
        Ok(self.with(option, tensor_type(dtype)?.name()))
    }

    fn activated(self, activation: Activation) -> Selection {
        self.with("fused_activation_function", activation.name().to_ascii_uppercase().as_str())
    }

    /// Sets the padding and the strides of a window with two or three axes.
    fn sliding(self, padding: Padding, strides: &[usize]) -> Selection {
        let padding = if padding == Padding::Same { "SAME" } else { "VALID" };
        self.with("padding", padding).per_axis(["stride_d", "stride_h", "stride_w"], strides)
    }

    fn dilated(self, dilations: &[usize]) -> Selection {
        self.per_axis(["dilation_d_factor", "dilation_h_factor", "dilation_w_factor"], dilations)
    }

    fn per_axis(self, options: [&'static str; 3], values: &[usize]) -> Selection {
        options.into_iter().rev().zip(values.iter().rev()).fold(self, |this, (option, &value)| this.with(option, value))
    }

    pub fn code(&self, module: &Module, outputs: &[Type]) -> OperatorCode {
        let input_type = |input: &Input| match input {
            Input::Value(value) | Input::Permuted(value, _) => Some(module.ty(*value).clone()),
            Input::Constant(constant, element) => Some(Type::fixed(element.clone(), constant.shape())),
            Input::Variable(_) | Input::Table(_) | Input::Absent => None,
        };
        let inputs: Vec<_> = self.inputs.iter().map(input_type).collect();
        let sparse_weights =
            matches!(self.inputs.get(1), Some(Input::Value(value)) if carried::sparse(module, *value).is_some());
        let usage = Usage { inputs: &inputs, outputs, options: &self.options, sparse_weights };
        let version = usage.version(self.builtin).max(self.stated_version);
        OperatorCode { builtin: self.builtin, custom: self.custom_code.clone(), version }
    }
}

pub(super) fn tensor_type(dtype: DType) -> Result<TensorType> {
    TensorType::from_dtype(dtype).ok_or_else(|| error!("a .tflite can't hold {dtype} values"))
}

/// `None` for an op that is a tensor of the file, or the end of a subgraph, and no operator.
pub(super) fn select(module: &Module, op: OpId) -> Result<Option<Selection>> {
    let Some(core) = module.core_op(op) else { bail!("`{}` has not been lowered", module.kind(op).full_name()) };
    let selection = match core {
        CoreOp::Const { .. } | CoreOp::Yield => return Ok(None),
        CoreOp::Composite { name, .. } if name == SPARSE_CONSTANT => return Ok(None),
        CoreOp::ReadVariable { name } if name.starts_with(STATE_PREFIX) => return Ok(None),
        _ => Selector { module, op, operands: module.operands(op) }.select(core)?,
    };
    selection.options.check(selection.builtin).map_err(|reason| error!("{reason}"))?;
    Ok(Some(selection))
}

struct Selector<'a> {
    module: &'a Module,
    op: OpId,
    operands: &'a [Value],
}

impl Selector<'_> {
    /// The builtin, on the operands as they are.
    fn plain(&self, builtin: B) -> Selection {
        Selection::new(builtin, self.operands)
    }

    /// The builtin of a member of a family, if it has one.
    fn member(&self, builtin: Option<B>) -> Result<Selection> {
        let name = || self.module.kind(self.op).full_name();
        Ok(self.plain(builtin.ok_or_else(|| error!("LiteRT has no operator for `{}`", name()))?))
    }

    /// The builtin, on those of these operands that are there.
    fn reordered(&self, builtin: B, order: &[usize]) -> Selection {
        Selection::new(
            builtin,
            &order.iter().filter_map(|&index| self.operands.get(index).copied()).collect::<Vec<_>>(),
        )
    }

    fn operand(&self, index: usize) -> Result<&Type> {
        Ok(self.module.ty(*self.operands.get(index).ok_or_else(|| error!("operand {index} is missing"))?))
    }

    fn result(&self) -> Result<&Type> {
        Ok(self.module.ty(*self.module.results(self.op).first().ok_or_else(|| error!("the result is missing"))?))
    }

    fn select(&self, op: &CoreOp) -> Result<Selection> {
        let count = self.operands.len();
        Ok(match *op {
            CoreOp::Unary { kind: Unary::GeluTanh } => self.plain(B::GELU).with("approximate", true),
            CoreOp::Unary { kind } => self.member(UNARY.builtin(kind))?,
            CoreOp::LeakyRelu { alpha } => self.plain(B::LEAKY_RELU).with("alpha", alpha),
            CoreOp::Binary { kind, activation } => self.binary(kind, activation)?,
            CoreOp::Select => self.plain(B::SELECT_V2),
            CoreOp::Cast { to } => self
                .plain(B::CAST)
                .with_type("in_data_type", self.operand(0)?.dtype())?
                .with_type("out_data_type", to)?,
            CoreOp::Bitcast { .. } => self.plain(B::BITCAST),

            CoreOp::Reduce { kind, keep_dims } => self.member(REDUCTIONS.builtin(kind))?.with("keep_dims", keep_dims),
            CoreOp::ArgReduce { kind, index } => self
                .plain(if kind == Extreme::Max { B::ARG_MAX } else { B::ARG_MIN })
                .with_type("output_type", index)?,
            CoreOp::Cumsum { exclusive, reverse } => {
                self.plain(B::CUMSUM).with("exclusive", exclusive).with("reverse", reverse)
            }
            CoreOp::TopK => self.plain(B::TOPK_V2),
            CoreOp::Softmax { beta } => self.plain(B::SOFTMAX).with("beta", beta),
            CoreOp::LogSoftmax => self.plain(B::LOG_SOFTMAX),
            CoreOp::L2Normalize => self.plain(B::L2_NORMALIZATION),
            CoreOp::Lrn { radius, bias, alpha, beta } => {
                let window = self.plain(B::LOCAL_RESPONSE_NORMALIZATION).with("radius", radius);
                window.with("bias", bias).with("alpha", alpha).with("beta", beta)
            }

            CoreOp::Conv { ref strides, ref dilations, padding, activation } => {
                self.conv(strides.len())?.sliding(padding, strides).dilated(dilations).activated(activation)
            }
            CoreOp::DepthwiseConv { strides, dilations, padding, activation } => {
                self.depthwise_conv()?.sliding(padding, &strides).dilated(&dilations).activated(activation)
            }
            CoreOp::TransposeConv { ref strides, padding, activation } => {
                self.transpose_conv(strides.len())?.sliding(padding, strides).activated(activation)
            }
            CoreOp::Pool { kind, window: [height, width], strides, padding, activation } => {
                let pool =
                    self.member(POOLINGS.builtin(kind))?.with("filter_height", height).with("filter_width", width);
                pool.sliding(padding, &strides).activated(activation)
            }
            CoreOp::Dense { activation } => self.dense()?.activated(activation),
            CoreOp::MatMul { transpose_a, transpose_b } => {
                self.product(B::BATCH_MATMUL)?.with("adj_x", transpose_a).with("adj_y", transpose_b)
            }
            CoreOp::Resize { method, align_corners, half_pixel_centers } => {
                let bilinear = method == Interpolation::Bilinear;
                let resize = self.plain(if bilinear { B::RESIZE_BILINEAR } else { B::RESIZE_NEAREST_NEIGHBOR });
                resize.with("align_corners", align_corners).with("half_pixel_centers", half_pixel_centers)
            }

            CoreOp::Shape => self.plain(B::SHAPE).with_type("out_type", DType::I32)?,
            CoreOp::Reshape => self.plain(B::RESHAPE),
            CoreOp::ExpandDims => self.plain(B::EXPAND_DIMS),
            CoreOp::Squeeze { ref axes } => self.plain(B::SQUEEZE).with("squeeze_dims", axes.clone()),
            CoreOp::Transpose => self.plain(B::TRANSPOSE),
            // BROADCAST_TO takes no strings.
            CoreOp::BroadcastTo if *self.operand(0)? == Type::scalar(DType::String) => self.reordered(B::FILL, &[1, 0]),
            CoreOp::BroadcastTo => self.plain(B::BROADCAST_TO),
            CoreOp::Concat { axis } => self.plain(B::CONCATENATION).with("axis", axis),
            CoreOp::Split { count: parts } if count == 2 => self.reordered(B::SPLIT, &[1, 0]).with("num_splits", parts),
            CoreOp::Split { count: parts } => self.reordered(B::SPLIT_V, &[0, 2, 1]).with("num_splits", parts),
            CoreOp::Pack { axis } => self.plain(B::PACK).with("values_count", count).with("axis", axis),
            CoreOp::Unpack { axis, count } => self.plain(B::UNPACK).with("num", count).with("axis", axis),
            CoreOp::Slice => self.plain(B::SLICE),
            CoreOp::StridedSlice { begin_mask, end_mask, shrink_mask } => {
                let mask = |bits: u64| i64::from(bits as i32);
                let slice = self.plain(B::STRIDED_SLICE).with("shrink_axis_mask", mask(shrink_mask));
                slice.with("begin_mask", mask(begin_mask)).with("end_mask", mask(end_mask))
            }
            CoreOp::Pad => self.plain(if count == 2 { B::PAD } else { B::PADV2 }),
            CoreOp::MirrorPad { mode } => {
                self.plain(B::MIRROR_PAD).with("mode", if mode == Mirror::Reflect { "REFLECT" } else { "SYMMETRIC" })
            }
            CoreOp::Tile => self.plain(B::TILE),
            CoreOp::Reverse => self.plain(B::REVERSE_V2),
            CoreOp::ReverseSequence { sequence_axis, batch_axis } => {
                self.plain(B::REVERSE_SEQUENCE).with("seq_dim", sequence_axis).with("batch_dim", batch_axis)
            }
            CoreOp::SpaceToBatch => self.plain(B::SPACE_TO_BATCH_ND),
            CoreOp::BatchToSpace => self.plain(B::BATCH_TO_SPACE_ND),
            CoreOp::SpaceToDepth { block } => self.plain(B::SPACE_TO_DEPTH).with("block_size", block),
            CoreOp::DepthToSpace { block } => self.plain(B::DEPTH_TO_SPACE).with("block_size", block),

            CoreOp::Gather { axis, batch_dims } => self.gather(axis, batch_dims)?,
            CoreOp::GatherNd => self.plain(B::GATHER_ND),
            CoreOp::ScatterNd => self.plain(B::SCATTER_ND),
            CoreOp::DynamicUpdateSlice => self.plain(B::DYNAMIC_UPDATE_SLICE),
            CoreOp::OneHot { axis } => self.plain(B::ONE_HOT).with("axis", axis),
            CoreOp::Range => self.plain(B::RANGE),
            CoreOp::Where => self.plain(B::WHERE),
            CoreOp::Unique { index } => self.plain(B::UNIQUE).with_type("idx_out_type", index)?,
            CoreOp::SegmentReduce { kind } => self.member(SEGMENT_REDUCTIONS.builtin(kind))?,

            CoreOp::Rfft2d => self.plain(B::RFFT2D),
            CoreOp::NonMaxSuppression if count == 5 => self.plain(B::NON_MAX_SUPPRESSION_V4),
            CoreOp::NonMaxSuppression => self.plain(B::NON_MAX_SUPPRESSION_V5),
            CoreOp::DetectionPostProcess { ref options } => Selection {
                custom_code: DETECTION_POST_PROCESS.to_owned(),
                custom_options: flexbuffer::encode(options)?,
                ..self.plain(B::CUSTOM)
            },
            CoreOp::Random { distribution: Distribution::Uniform, seeds } => self.seeded(B::RANDOM_UNIFORM, seeds),
            CoreOp::Random { distribution: Distribution::Normal, seeds } => {
                self.seeded(B::RANDOM_STANDARD_NORMAL, seeds)
            }
            CoreOp::Multinomial { seeds, .. } => self.seeded(B::MULTINOMIAL, seeds),

            CoreOp::Quantize => self.plain(B::QUANTIZE),
            CoreOp::Dequantize => self.plain(B::DEQUANTIZE),
            CoreOp::FakeQuant { bits, narrow_range } => self.fake_quant(bits, narrow_range)?,

            CoreOp::ReadVariable { ref name } => self.on_resource(B::READ_VARIABLE, Input::Variable(name.clone())),
            CoreOp::AssignVariable { ref name } => {
                ensure!(!name.starts_with(STATE_PREFIX), "only a fused operator can write its state tensor");
                self.on_resource(B::ASSIGN_VARIABLE, Input::Variable(name.clone()))
            }
            CoreOp::TableFind { ref name } => self.on_resource(B::HASHTABLE_FIND, Input::Table(name.clone())),
            CoreOp::If => self.plain(B::IF),
            CoreOp::While => self.plain(B::WHILE),
            CoreOp::Composite { ref name, ref attrs } if !carried::is_kept_builtin(op) => {
                self.composite(name, attrs)?
            }
            CoreOp::Composite { ref name, ref attrs } | CoreOp::Opaque { ref name, ref attrs } => {
                self.kept(name, attrs)?
            }
            CoreOp::Const { .. } | CoreOp::Yield => bail!("`core.{}` is no operator", op.name()),
        })
    }

    fn binary(&self, kind: Binary, activation: Activation) -> Result<Selection> {
        let dtype = self.operand(0)?.dtype();
        let selection = self.member(BINARY.builtin(kind))?;
        Ok(match kind {
            Binary::And | Binary::Or if dtype != DType::Bool => bail!("LiteRT has no bitwise `{}`", kind.name()),
            Binary::Xor if dtype == DType::Bool => self.plain(B::NOT_EQUAL),
            // The default is a kernel that takes only scales that are powers of two.
            Binary::Add | Binary::Sub if dtype == DType::I16 => {
                selection.activated(activation).with("pot_scale_int16", false)
            }
            _ if activation == Activation::None => selection,
            _ => selection.activated(activation),
        })
    }

    fn conv(&self, spatial_axes: usize) -> Result<Selection> {
        match spatial_axes {
            2 => self.stating_bias_type(self.with_bias(B::CONV_2D, 0)?, 2),
            3 => {
                ensure!(channels(self.operand(0)?) == channels(self.operand(1)?), "CONV_3D has no groups");
                let mut conv = self.plain(B::CONV_3D);
                conv.inputs[1] = Input::Permuted(self.operands[1], [1, 2, 3, 4, 0]);
                Ok(conv)
            }
            _ => bail!("LiteRT has no convolution over {spatial_axes} axes"),
        }
    }

    fn depthwise_conv(&self) -> Result<Selection> {
        // Kernels work the multiplier out for themselves, and delegates check it.
        let ratio = channels(self.operand(1)?).zip(channels(self.operand(0)?));
        let multiplier = ratio.and_then(|(outputs, inputs)| outputs.checked_div(inputs)).unwrap_or(0);
        Ok(self.with_bias(B::DEPTHWISE_CONV_2D, 3)?.with("depth_multiplier", multiplier))
    }

    fn transpose_conv(&self, spatial_axes: usize) -> Result<Selection> {
        self.operand(2)?;
        match spatial_axes {
            2 => self.stating_bias_type(self.reordered(B::TRANSPOSE_CONV, &[2, 1, 0, 3]), 3),
            3 => {
                let mut conv = self.reordered(B::CONV_3D_TRANSPOSE, &[2, 1, 0, 3]);
                conv.inputs[1] = Input::Permuted(self.operands[1], [1, 2, 3, 0, 4]);
                Ok(conv)
            }
            _ => bail!("LiteRT has no transposed convolution over {spatial_axes} axes"),
        }
    }

    fn dense(&self) -> Result<Selection> {
        let mut dense = self.product(B::FULLY_CONNECTED)?.with("keep_num_dims", self.operand(0)?.rank() != Some(2));
        dense.inputs.resize(3, Input::Absent);
        self.stating_bias_type(dense, 2)
    }

    /// Where floats meet integer weights, the kernel quantizes them as it goes, and loses least with a zero point.
    fn product(&self, builtin: B) -> Result<Selection> {
        let hybrid = self.operand(0)?.dtype() == DType::F32 && self.operand(1)?.is_quantized();
        Ok(self.plain(builtin).with("asymmetric_quantize_inputs", hybrid))
    }

    /// 16-bit kernels expect a 64-bit bias unless they are told otherwise.
    fn stating_bias_type(&self, selection: Selection, bias: usize) -> Result<Selection> {
        let narrow_bias = self.operand(bias).is_ok_and(|bias| bias.dtype() == DType::I32);
        if narrow_bias && self.operand(0)?.dtype() == DType::I16 {
            return selection.with_type("quantized_bias_type", DType::I32);
        }
        Ok(selection)
    }

    /// A convolution's kernel insists on a bias, so one of zeros stands in.
    fn with_bias(&self, builtin: B, channel_axis: usize) -> Result<Selection> {
        let mut conv = self.plain(builtin);
        if self.operands.len() == 2 {
            let (x, filter) = (self.operand(0)?, self.operand(1)?);
            let count = filter.dims.as_ref().and_then(|dims| dims.get(channel_axis)?.size());
            let count =
                count.ok_or_else(|| error!("{builtin} needs a bias, or a filter with known output channels"))?;
            let element = bias_element(&x.element, &filter.element);
            conv.inputs.push(Input::Constant(Constant::splat(&Tensor::zeros(element.dtype(), []), [count]), element));
        }
        Ok(conv)
    }

    fn gather(&self, axis: usize, batch_dims: usize) -> Result<Selection> {
        if self.operand(0)?.is_quantized() && !self.result()?.is_quantized() {
            let by_rows = axis == 0 && self.operand(1)?.rank() == Some(1) && self.operand(1)?.dtype() == DType::I32;
            ensure!(by_rows, "EMBEDDING_LOOKUP takes rows alone, by a vector of int32 indices");
            return Ok(self.reordered(B::EMBEDDING_LOOKUP, &[1, 0]));
        }
        Ok(self.plain(B::GATHER).with("axis", axis).with("batch_dims", batch_dims))
    }

    fn seeded(&self, builtin: B, [seed, seed2]: [i64; 2]) -> Selection {
        self.plain(builtin).with("seed", seed).with("seed2", seed2)
    }

    fn fake_quant(&self, bits: usize, narrow_range: bool) -> Result<Selection> {
        ensure!(!narrow_range, "FAKE_QUANT has no kernel for a narrow range");
        let bound = |index| -> Result<f32> {
            match self.operands.get(index).and_then(|&value| self.module.as_constant(value)) {
                Some(bound) if bound.len() == 1 && bound.dtype() == DType::F32 => Ok(bound.values()?.as_slice()[0]),
                _ => bail!("FAKE_QUANT takes one constant range for the whole tensor"),
            }
        };
        Ok(self.reordered(B::FAKE_QUANT, &[0]).with("min", bound(1)?).with("max", bound(2)?).with("num_bits", bits))
    }

    fn on_resource(&self, builtin: B, handle: Input) -> Selection {
        let mut selection = self.plain(builtin);
        selection.inputs.insert(0, handle);
        selection
    }

    fn composite(&self, name: &str, attrs: &Attrs) -> Result<Selection> {
        let mut own = attrs.clone();
        own.remove(carried::op::COMPOSITE_VERSION);
        let encoded = match own.remove(carried::op::COMPOSITE_ATTRIBUTES) {
            Some(_) => carried::bytes(attrs, carried::op::COMPOSITE_ATTRIBUTES)?.to_vec(),
            None => flexbuffer::encode(&own)?,
        };
        let composite = self.plain(B::STABLEHLO_COMPOSITE).with("name", name).with("composite_attributes", encoded);
        Ok(composite.with("version", attrs.get_or(carried::op::COMPOSITE_VERSION, 0i64)?))
    }

    fn kept(&self, name: &str, attrs: &Attrs) -> Result<Selection> {
        use carried::op::*;

        let builtin = carried::builtin_named(name).ok_or_else(|| error!("`{name}` is no operator of LiteRT"))?;
        let mut inputs = self.plain(builtin).inputs;
        for position in attrs.get_or::<Vec<usize>>(ABSENT, Vec::new())? {
            ensure!(position <= inputs.len(), "`{name}` has no input {position} to leave out");
            inputs.insert(position, Input::Absent);
        }
        Ok(Selection {
            builtin,
            inputs,
            options: carried::options_from_attrs(builtin, attrs)?,
            custom_code: attrs.text_or(CUSTOM_CODE, "")?,
            custom_options: carried::bytes(attrs, CUSTOM_OPTIONS)?.to_vec(),
            intermediates: attrs.get_or(INTERMEDIATES, Vec::new())?,
            stated_version: attrs.get_or(VERSION, 1usize)? as u32,
        })
    }
}

fn channels(ty: &Type) -> Option<usize> {
    ty.dims.as_ref()?.last()?.size()
}

/// A quantized bias has the product of the other two scales.
fn bias_element(x: &Element, filter: &Element) -> Element {
    let (Some(input), Some(weights)) = (x.quantization(), filter.quantization()) else { return x.clone() };
    let input_scale = input.scales.first().copied().unwrap_or(1.0);
    Element::from(Quantization {
        storage: if input.storage == DType::I16 { DType::I64 } else { DType::I32 },
        granularity: if weights.scales.len() == 1 { Granularity::Tensor } else { Granularity::Axis(0) },
        scales: weights.scales.iter().map(|scale| scale * input_scale).collect(),
        zero_points: vec![0; weights.scales.len()],
    })
}
