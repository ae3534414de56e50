//! LiteRT's GPU delegate: what the compatibility check of TensorFlow 2.13 accepts, in float tensors of up to four axes.

use super::*;
use crate::quirks;

pub static GPU: Table = Table {
    name: "the GPU delegate",
    rows: &[ROWS],
    quirks: &[quirks::EVERYWHERE, quirks::LITERT, quirks::GPU],
    complete: false,
    fixed_shapes: false,
    quantized: DTypes::of(&[DType::I8, DType::U8]),
    wide_indices: &[],
};

const ROWS: &[Row] = rows! {
    ABS NEG SQUARE SQRT RSQRT EXP LOG SIN COS FLOOR LOGISTIC TANH RELU RELU6 RELU_N1_TO_1 LEAKY_RELU ELU HARD_SWISH
        GELU ADD SUB MUL DIV FLOOR_DIV FLOOR_MOD POW SQUARED_DIFFERENCE MAXIMUM MINIMUM PRELU
        EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL SELECT_V2
        SUM MEAN REDUCE_PROD REDUCE_MAX REDUCE_MIN CUMSUM SOFTMAX
        CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV AVERAGE_POOL_2D MAX_POOL_2D FULLY_CONNECTED
        RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR CONCATENATION PACK SPLIT SPLIT_V TILE SPACE_TO_DEPTH DEPTH_TO_SPACE
        QUANTIZE LSTM: [F32] 0..=4;
    DEQUANTIZE DENSIFY: [F16 F32] 0..=4;
    TRANSPOSE: [F32] 1..=4;
    BATCH_MATMUL: [F32] 2..=4;
    SLICE STRIDED_SLICE PAD PADV2 MIRROR_PAD: [F32] 3..=4;
    LOGICAL_AND: [Bool] 0..=4;
    CAST RESHAPE: [Bool I32 F32] 0..=4;
};
