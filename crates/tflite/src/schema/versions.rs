//! The lowest version of an operator that can do what is asked of it.
//!
//! A runtime refuses versions that it does not know, so each new ability of a kernel has a number. An operator needs
//! the greatest number among the abilities that it uses.

use litesmith_ir::DType::{self, *};
use litesmith_ir::{Granularity, Type};

use super::Builtin as B;
use crate::file::Options;

/// What decides an operator's version.
pub(crate) struct Usage<'a> {
    pub inputs: &'a [Option<Type>],
    pub outputs: &'a [Type],
    pub options: &'a Options,
    pub sparse_weights: bool,
}

/// The version in which the operator's main input gained each element type.
fn by_type(builtin: B) -> &'static [(DType, u32)] {
    match builtin {
        B::ABS => &[(I8, 2), (U8, 2), (I16, 3), (I32, 5)],
        B::ADD => &[(I8, 2), (I16, 3), (I64, 4), (F16, 6)],
        B::SUB => &[(I8, 2), (I64, 4)],
        B::MUL => &[(I8, 2), (I16, 4), (I64, 5), (C64, 6), (U32, 7), (F16, 8)],
        B::ARG_MAX | B::ARG_MIN => &[(I8, 2), (Bool, 3)],
        B::STRIDED_SLICE => &[(I8, 2), (Bool, 3), (String, 5), (U32, 7)],
        B::BROADCAST_TO => &[(I8, 3), (I16, 3)],
        B::CAST => &[(U32, 2), (I8, 3), (U16, 4), (F64, 5), (F16, 5), (I4, 6), (BF16, 7), (I2, 8), (U4, 8)],
        B::CONCATENATION => &[(I8, 2), (I16, 3), (U32, 4), (I4, 5), (F16, 6)],
        B::CONV_2D => &[(I8, 3), (I16, 4)],
        B::DEPTHWISE_CONV_2D => &[(I8, 3), (I16, 5)],
        B::FULLY_CONNECTED => &[(I8, 4), (I16, 7)],
        B::DEQUANTIZE => &[(I8, 2), (I16, 3), (F16, 3), (I4, 6), (I2, 7), (U4, 8)],
        B::DYNAMIC_UPDATE_SLICE => &[(F16, 3), (I16, 4), (I4, 5), (BF16, 6)],
        B::EMBEDDING_LOOKUP => &[(I4, 4), (I2, 5)],
        B::EQUAL => &[(I8, 2), (String, 3), (I16, 5)],
        B::NOT_EQUAL => &[(I8, 2), (String, 3), (I16, 4)],
        B::FILL => &[(Bool, 2), (String, 2), (I8, 3), (I16, 3), (F16, 4)],
        B::FLOOR_DIV => &[(F32, 2), (I8, 3), (I16, 3)],
        B::GATHER => &[(I8, 2), (Bool, 3), (I16, 4), (I4, 7)],
        B::GATHER_ND => &[(String, 2), (I16, 3), (Bool, 5)],
        B::GELU => &[(I8, 2), (U8, 2), (F16, 3)],
        B::LEAKY_RELU => &[(I16, 2)],
        B::PACK => &[(I8, 2), (I16, 3), (U32, 4)],
        B::UNPACK => &[(I8, 2), (U8, 2), (Bool, 3), (I16, 4), (F16, 5), (BF16, 5)],
        B::PAD | B::PADV2 => &[(I8, 2), (I16, 3), (Bool, 5)],
        B::QUANTIZE => &[(I4, 4), (U4, 5)],
        B::RANGE => &[(I64, 2)],
        B::RELU => &[(I8, 2), (U8, 2), (I16, 3)],
        B::REVERSE_V2 => &[(Bool, 2), (I8, 3)],
        B::SELECT => &[(I8, 2), (U32, 4)],
        B::SELECT_V2 => &[(U32, 2)],
        B::SIGN => &[(I32, 2)],
        B::SIN | B::COS => &[(F16, 2)],
        B::SLICE => &[(I8, 2), (String, 3), (I16, 4), (U32, 6), (I4, 7), (F16, 8)],
        B::SOFTMAX => &[(I8, 2), (I16, 3), (F16, 4)],
        B::SPARSE_TO_DENSE => &[(I64, 2), (I8, 3), (U8, 3)],
        B::SPLIT => &[(I8, 2), (I32, 3), (I16, 4)],
        B::SQUEEZE => &[(String, 2)],
        B::SVDF => &[(I8, 3)],
        B::TILE => &[(String, 2), (I8, 3)],
        B::TRANSPOSE => &[(I8, 2), (Bool, 3), (I16, 5), (I4, 7), (BF16, 8), (F16, 9)],
        B::EXP | B::LOG | B::SQRT | B::REDUCE_PROD | B::FLOOR_MOD => &[(I8, 2), (I16, 2)],
        B::MAXIMUM | B::MINIMUM | B::RESIZE_BILINEAR | B::RESIZE_NEAREST_NEIGHBOR => &[(I8, 2), (I16, 4)],
        B::SPACE_TO_BATCH_ND | B::BATCH_TO_SPACE_ND => &[(I8, 2), (I16, 4)],
        B::AVERAGE_POOL_2D | B::MAX_POOL_2D | B::BATCH_MATMUL | B::TANH | B::LOGISTIC | B::RELU6 | B::RSQRT => {
            &[(I8, 2), (I16, 3)]
        }
        B::MEAN | B::REDUCE_MAX | B::REDUCE_MIN | B::MIRROR_PAD | B::LESS | B::GREATER_EQUAL | B::TOPK_V2 => {
            &[(I8, 2), (I16, 3)]
        }
        B::SPACE_TO_DEPTH | B::DEPTH_TO_SPACE | B::SPLIT_V | B::TRANSPOSE_CONV | B::SQUARED_DIFFERENCE => &[(I8, 2)],
        B::SUM | B::LOG_SOFTMAX | B::L2_NORMALIZATION | B::GREATER | B::LESS_EQUAL => &[(I8, 2)],
        _ => &[],
    }
}

/// The input whose element type picks the kernel.
fn main_input(builtin: B) -> usize {
    match builtin {
        B::SPLIT | B::FILL | B::EMBEDDING_LOOKUP | B::SELECT | B::SELECT_V2 | B::TRANSPOSE_CONV => 1,
        B::SPARSE_TO_DENSE => 2,
        _ => 0,
    }
}

impl Usage<'_> {
    pub fn version(&self, builtin: B) -> u32 {
        let of_type = |dtype| by_type(builtin).iter().find(|row| Some(row.0) == dtype).map_or(1, |row| row.1);
        let converts = matches!(builtin, B::CAST | B::QUANTIZE);
        let for_output = if converts { of_type(self.output(0)) } else { 1 };
        let abilities = self.abilities(builtin).into_iter().filter(|(used, _)| *used).map(|(_, version)| version);
        abilities.fold(of_type(self.dtype(main_input(builtin))).max(for_output), u32::max)
    }

    /// Whether each further ability is used, and the version that brought it.
    fn abilities(&self, builtin: B) -> Vec<(bool, u32)> {
        let (input, rank) = (self.dtype(0), self.rank(0));
        let flag = |name| self.options.flag(name);
        let plain_int16 = input == Some(I16) && !self.input(0).is_some_and(Type::is_quantized);
        let wide_broadcast = self.rank(0).max(self.rank(1)) > 4 && self.dims(0) != self.dims(1);
        match builtin {
            B::ABS => vec![(plain_int16, 4)],
            B::ADD => vec![(plain_int16, 5)],
            B::SUB => vec![(wide_broadcast, 3), (input == Some(I16), 5)],
            B::MUL => vec![(self.product_gains_scale(), 3), (plain_int16, 7)],
            B::DIV => vec![(wide_broadcast, 2)],
            B::MAXIMUM | B::MINIMUM => vec![(wide_broadcast, 3)],
            // Version 1 was withdrawn.
            B::BROADCAST_TO => vec![(true, 2)],
            B::DEQUANTIZE => vec![(self.input(0).is_some_and(has_many_scales), 5)],
            B::QUANTIZE => vec![(self.output(0) == Some(I16), 2), (self.outputs.iter().any(has_many_scales), 3)],
            B::DYNAMIC_UPDATE_SLICE => vec![(self.dtype(2) == Some(I64), 2)],
            B::EMBEDDING_LOOKUP => vec![(self.input(1).is_some_and(has_many_scales), 4)],
            B::FAKE_QUANT => vec![(flag("narrow_range"), 2)],
            B::GATHER => vec![(self.differs("batch_dims", 0), 5), (self.dtype(1) == Some(I16), 6)],
            B::GATHER_ND => vec![(self.dtype(1) == Some(I16), 4)],
            B::PAD | B::PADV2 => vec![(rank > 4, 4)],
            B::RESIZE_BILINEAR => vec![(flag("half_pixel_centers"), 3)],
            B::RESIZE_NEAREST_NEIGHBOR => vec![(flag("half_pixel_centers") || flag("align_corners"), 3)],
            B::SELECT => vec![(rank.max(self.rank(1)) > 4, 3)],
            B::SLICE => vec![(rank > 4, 5)],
            B::SPACE_TO_BATCH_ND | B::BATCH_TO_SPACE_ND => vec![(rank != 4, 3)],
            B::STRIDED_SLICE => {
                let changes_axes = self.differs("ellipsis_mask", 0) || self.differs("new_axis_mask", 0);
                vec![(rank > 4, 4), (changes_axes, 6), (flag("offset"), 8)]
            }
            B::TOPK_V2 => vec![(self.dtype(1) == Some(I16) || self.output(1) == Some(I16), 3)],
            B::TRANSPOSE => vec![(rank > 4, 4), (rank > 5, 6), (rank > 6, 8)],
            B::WHERE => vec![(input != Some(Bool), 2)],
            _ => self.abilities_with_weights(builtin),
        }
    }

    fn abilities_with_weights(&self, builtin: B) -> Vec<(bool, u32)> {
        let weights = if matches!(builtin, B::LSTM | B::UNIDIRECTIONAL_SEQUENCE_LSTM) { 2 } else { 1 };
        let narrow = |dtype| self.dtype(weights) == Some(dtype);
        // Float values meet integer weights.
        let hybrid = self.dtype(0) == Some(F32) && self.dtype(weights).is_some_and(DType::is_integer);
        let per_channel = hybrid && self.input(weights).is_some_and(has_many_scales);
        let asymmetric = hybrid && self.options.flag("asymmetric_quantize_inputs");
        let chosen = |name, default| self.options.text(name).is_some_and(|choice| choice != default);
        let stated_bias = chosen("quantized_bias_type", "FLOAT32") && self.output(0) == Some(I16);
        match builtin {
            B::CONV_2D => {
                let channels = |input| self.dims(input)?.last()?.size();
                let grouped = channels(0).zip(channels(1)).is_some_and(|(all, each)| all != each);
                vec![(hybrid, 2), (per_channel, 5), (grouped, 6), (narrow(I4), 7), (stated_bias, 8)]
            }
            B::DEPTHWISE_CONV_2D => {
                let dilated = self.differs("dilation_w_factor", 1) || self.differs("dilation_h_factor", 1);
                vec![(dilated, 2), (hybrid, 4), (per_channel, 6), (narrow(I4), 7)]
            }
            B::TRANSPOSE_CONV => {
                vec![(self.input(3).is_some(), 3), (chosen("fused_activation_function", "NONE"), 4), (stated_bias, 5)]
            }
            B::FULLY_CONNECTED => vec![
                (chosen("weights_format", "DEFAULT"), 2),
                (hybrid, 3),
                (self.options.flag("keep_num_dims"), 5),
                (self.inputs.len() == 2, 6),
                (self.sparse_weights, 8),
                (asymmetric, 9),
                (narrow(I4), 10),
                (stated_bias, 11),
                (per_channel, 12),
                (narrow(I4) && self.dtype(0) == Some(I16), 13),
                (narrow(I2), 14),
            ],
            B::BATCH_MATMUL => vec![(asymmetric, 4)],
            B::SVDF => vec![(hybrid, 2), (asymmetric, 4)],
            B::LSTM => vec![(chosen("kernel_type", "FULL"), 2), (hybrid, 3), (asymmetric, 4)],
            B::UNIDIRECTIONAL_SEQUENCE_LSTM => {
                vec![(hybrid, 2), (asymmetric, 3), (self.options.flag("diagonal_recurrent_tensors"), 4)]
            }
            B::RNN
            | B::UNIDIRECTIONAL_SEQUENCE_RNN
            | B::BIDIRECTIONAL_SEQUENCE_RNN
            | B::BIDIRECTIONAL_SEQUENCE_LSTM => {
                vec![(hybrid, 2), (asymmetric, 3)]
            }
            _ => Vec::new(),
        }
    }

    fn input(&self, index: usize) -> Option<&Type> {
        self.inputs.get(index)?.as_ref()
    }

    fn dtype(&self, index: usize) -> Option<DType> {
        self.input(index).map(Type::dtype)
    }

    fn dims(&self, index: usize) -> Option<&[litesmith_ir::Dim]> {
        self.input(index)?.dims.as_deref()
    }

    fn rank(&self, index: usize) -> usize {
        self.dims(index).map_or(0, <[_]>::len)
    }

    fn output(&self, index: usize) -> Option<DType> {
        self.outputs.get(index).map(Type::dtype)
    }

    fn differs(&self, option: &str, default: i64) -> bool {
        self.options.int(option).is_some_and(|value| value != default)
    }

    /// Whether a quantized product is rescaled by 1 or more, which the first kernels could not do.
    fn product_gains_scale(&self) -> bool {
        let scale = |ty: Option<&Type>| ty?.element.quantization()?.scales.first().copied();
        let factor = || Some(scale(self.input(0))? * scale(self.input(1))? / scale(self.outputs.first())?);
        factor().is_some_and(|factor| factor >= 1.0)
    }
}

fn has_many_scales(ty: &Type) -> bool {
    ty.element.quantization().is_some_and(|quantization| quantization.granularity != Granularity::Tensor)
}
