//! The builtin operators: their codes, their options, and the first runtime that has each of their versions.

use std::fmt;

use super::RuntimeVersion;
use super::fields::{OptionsTable, first, second};
use super::tables::*;

/// One of LiteRT's builtin operators.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Builtin(u8);

struct Row {
    builtin: Builtin,
    name: &'static str,
    options: OptionsTable,
    /// The first runtime with version 1, 2, ... of the operator. Empty where no runtime has a kernel.
    runtimes: &'static str,
}

impl Builtin {
    /// Every builtin, in the order of their codes.
    pub fn all() -> impl Iterator<Item = Self> {
        ROWS.iter().map(|row| row.builtin)
    }

    pub fn from_code(code: i32) -> Option<Self> {
        let index = ROWS.binary_search_by_key(&code, |row| row.builtin.code()).ok()?;
        Some(ROWS[index].builtin)
    }

    /// The builtin that the schema calls `name`, in upper or lower case.
    pub fn from_name(name: &str) -> Option<Self> {
        ROWS.iter().find(|row| row.name.eq_ignore_ascii_case(name)).map(|row| row.builtin)
    }

    pub fn code(self) -> i32 {
        self.0.into()
    }

    /// The schema's name, such as `CONV_2D`.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// The oldest runtime that has this version of the operator, if any does.
    pub fn first_runtime(self, version: u32) -> Option<RuntimeVersion> {
        let index = usize::try_from(version.checked_sub(1)?).ok()?;
        self.row().runtimes.split_whitespace().nth(index)?.parse().ok()
    }

    pub(crate) fn options(self) -> &'static OptionsTable {
        &self.row().options
    }

    /// The inputs that a fused recurrent operator with this many inputs updates in place.
    pub(crate) fn state_inputs(self, count: usize) -> &'static [usize] {
        match self {
            Self::LSTM | Self::UNIDIRECTIONAL_SEQUENCE_LSTM if count >= 20 => &[18, 19],
            Self::BIDIRECTIONAL_SEQUENCE_LSTM => &[35, 36, 37, 38],
            Self::RNN | Self::UNIDIRECTIONAL_SEQUENCE_RNN | Self::SVDF => &[4],
            Self::BIDIRECTIONAL_SEQUENCE_RNN => &[4, 8],
            _ => &[],
        }
    }

    fn row(self) -> &'static Row {
        &ROWS[ROWS.partition_point(|row| row.builtin < self)]
    }
}

impl fmt::Display for Builtin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Builtin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

macro_rules! builtins {
    ($($name:ident = $code:literal, $options:expr, $runtimes:literal;)*) => {
        impl Builtin {
            $(pub const $name: Self = Self($code);)*
        }

        static ROWS: &[Row] =
            &[$(Row { builtin: Builtin::$name, name: stringify!($name), options: $options, runtimes: $runtimes }),*];
    };
}

// Code 127 is no operator. It says that the real code is in the wider field that the schema gained later.
builtins! {
    ADD = 0, ADD, "1.5 1.14 2.4 2.6 2.13 2.23";
    AVERAGE_POOL_2D = 1, POOL_2D, "1.5 1.14 2.3";
    CONCATENATION = 2, CONCATENATION, "1.5 1.14 2.3 2.14 2.21 2.23 2.23";
    CONV_2D = 3, CONV_2D, "1.5 1.14 1.14 2.3 2.4 2.9 2.11 2.15";
    DEPTHWISE_CONV_2D = 4, DEPTHWISE_CONV_2D, "1.5 1.12 1.14 2.2 2.3 2.3 2.11";
    DEPTH_TO_SPACE = 5, DEPTH_TO_SPACE, "2.1 2.5";
    DEQUANTIZE = 6, first(38, &[]), "1.13.1 1.14 1.15 2.2 2.7 2.18 2.21 2.22 2.23";
    EMBEDDING_LOOKUP = 7, NONE, "1.13 1.14 1.14 2.18 2.21";
    FLOOR = 8, NONE, "1.9";
    FULLY_CONNECTED = 9, FULLY_CONNECTED, "1.5 1.10 1.14 1.14 2.0 2.1 2.3 2.3 2.3 2.11 2.15 2.17 2.18 2.21";
    HASHTABLE_LOOKUP = 10, NONE, "1.5";
    L2_NORMALIZATION = 11, L2_NORMALIZATION, "1.5 1.14";
    L2_POOL_2D = 12, POOL_2D, "1.5";
    LOCAL_RESPONSE_NORMALIZATION = 13, LOCAL_RESPONSE_NORMALIZATION, "1.5";
    LOGISTIC = 14, NONE, "1.14 1.14 2.3";
    LSH_PROJECTION = 15, LSH_PROJECTION, "1.5";
    LSTM = 16, LSTM, "1.7 1.10 1.14 2.3";
    MAX_POOL_2D = 17, POOL_2D, "1.5 1.14 2.3";
    MUL = 18, MUL, "1.5 1.14 1.15 2.3 2.6 2.11 2.13 2.23";
    RELU = 19, NONE, "1.5 2.1 2.5";
    RELU_N1_TO_1 = 20, NONE, "1.5";
    RELU6 = 21, NONE, "1.5 1.14 2.5";
    RESHAPE = 22, RESHAPE, "1.5";
    RESIZE_BILINEAR = 23, RESIZE_BILINEAR, "1.7 1.14 2.2 2.5";
    RNN = 24, RNN, "1.5 1.14 2.3";
    SOFTMAX = 25, SOFTMAX, "1.5 1.14 2.3 2.23";
    SPACE_TO_DEPTH = 26, SPACE_TO_DEPTH, "1.5 1.14";
    SVDF = 27, SVDF, "1.5 1.14 2.2 2.3";
    TANH = 28, NONE, "1.14 1.14 2.3";
    CONCAT_EMBEDDINGS = 29, CONCAT_EMBEDDINGS, "";
    SKIP_GRAM = 30, SKIP_GRAM, "1.5";
    CALL = 31, CALL, "";
    CUSTOM = 32, NONE, "";
    EMBEDDING_LOOKUP_SPARSE = 33, EMBEDDING_LOOKUP_SPARSE, "1.5";
    PAD = 34, first(22, &[]), "1.5 1.14 2.4 2.6 2.20 2.23";
    UNIDIRECTIONAL_SEQUENCE_RNN = 35, UNIDIRECTIONAL_SEQUENCE_RNN, "1.14 1.14 2.3";
    GATHER = 36, GATHER, "1.6 1.14 1.15 2.4 2.5 2.13 2.15 2.23";
    BATCH_TO_SPACE_ND = 37, first(24, &[]), "1.6 1.14 2.3 2.12";
    SPACE_TO_BATCH_ND = 38, first(25, &[]), "1.6 1.14 2.3 2.12";
    TRANSPOSE = 39, first(26, &[]), "1.6 1.14 1.15 2.3 2.4 2.12 2.14 2.22 2.23";
    MEAN = 40, REDUCER, "1.6 1.14 2.4";
    SUB = 41, SUB, "1.6 1.14 2.3 2.4 2.4";
    DIV = 42, DIV, "1.6 2.3";
    SQUEEZE = 43, SQUEEZE, "1.6 2.5";
    UNIDIRECTIONAL_SEQUENCE_LSTM = 44, UNIDIRECTIONAL_SEQUENCE_LSTM, "1.13.1 1.14 2.3 2.12";
    STRIDED_SLICE = 45, STRIDED_SLICE, "1.6 1.14 2.1 2.2 2.5 2.6 2.14 2.14";
    BIDIRECTIONAL_SEQUENCE_RNN = 46, BIDIRECTIONAL_SEQUENCE_RNN, "1.14 1.14 2.3";
    EXP = 47, first(33, &[]), "1.7 2.12";
    TOPK_V2 = 48, first(34, &[]), "1.7 1.14 2.13";
    SPLIT = 49, SPLIT, "1.5 1.14 1.14 2.3 2.23";
    LOG_SOFTMAX = 50, first(36, &[]), "1.14 1.14";
    DELEGATE = 51, NONE, "";
    BIDIRECTIONAL_SEQUENCE_LSTM = 52, BIDIRECTIONAL_SEQUENCE_LSTM, "1.14 1.14 1.14";
    CAST = 53, CAST, "1.5 2.7 2.8 2.9 2.12 2.15 2.17 2.21 2.23";
    PRELU = 54, NONE, "1.8";
    MAXIMUM = 55, first(39, &[]), "1.14 1.14 2.3 2.3";
    ARG_MAX = 56, ARG_MAX, "1.9 1.14 2.9";
    MINIMUM = 57, first(39, &[]), "1.14 1.14 2.3 2.3";
    LESS = 58, first(41, &[]), "1.14 1.14 2.13";
    NEG = 59, first(42, &[]), "1.9";
    PADV2 = 60, first(43, &[]), "1.9 1.14 2.4 2.6 2.20 2.23";
    GREATER = 61, first(44, &[]), "1.14 1.14";
    GREATER_EQUAL = 62, first(45, &[]), "1.14 1.14 2.13";
    LESS_EQUAL = 63, first(46, &[]), "1.14 1.14";
    SELECT = 64, first(47, &[]), "1.14 1.14 2.12 2.12";
    SLICE = 65, first(48, &[]), "1.14 1.14 1.14 2.4 2.5 2.14 2.21 2.23";
    SIN = 66, NONE, "1.9 2.23";
    TRANSPOSE_CONV = 67, TRANSPOSE_CONV, "1.9 2.2 2.3 2.13 2.15";
    SPARSE_TO_DENSE = 68, SPARSE_TO_DENSE, "1.9 1.14 1.15";
    TILE = 69, first(51, &[]), "1.10.1 2.2 2.8";
    EXPAND_DIMS = 70, first(52, &[]), "1.10";
    EQUAL = 71, first(53, &[]), "1.14 1.14 2.3 2.13 2.21";
    NOT_EQUAL = 72, first(54, &[]), "1.14 1.14 2.3 2.21";
    LOG = 73, NONE, "1.14 2.15";
    SUM = 74, REDUCER, "1.10 1.15";
    SQRT = 75, NONE, "1.10 2.21";
    RSQRT = 76, NONE, "1.10 2.5 2.15";
    SHAPE = 77, SHAPE, "1.10";
    POW = 78, first(56, &[]), "1.10";
    ARG_MIN = 79, ARG_MIN, "1.9 1.14 2.9";
    FAKE_QUANT = 80, FAKE_QUANT, "1.5 1.10";
    REDUCE_PROD = 81, REDUCER, "1.11 2.6";
    REDUCE_MAX = 82, REDUCER, "1.11 1.14 2.5";
    PACK = 83, PACK, "1.11 1.14 2.3 2.13 2.23";
    LOGICAL_OR = 84, first(60, &[]), "1.11";
    ONE_HOT = 85, ONE_HOT, "1.11";
    LOGICAL_AND = 86, first(62, &[]), "1.11";
    LOGICAL_NOT = 87, first(63, &[]), "1.11";
    UNPACK = 88, UNPACK, "1.11 1.14 2.2 2.3 2.22 2.23";
    REDUCE_MIN = 89, REDUCER, "1.11 1.14 2.5";
    FLOOR_DIV = 90, first(65, &[]), "1.14 1.14 2.13";
    REDUCE_ANY = 91, REDUCER, "1.11";
    SQUARE = 92, first(66, &[]), "1.12";
    ZEROS_LIKE = 93, first(67, &[]), "1.12";
    FILL = 94, first(68, &[]), "1.13 2.3 2.5 2.12 2.23";
    FLOOR_MOD = 95, first(72, &[]), "1.13 2.13";
    RANGE = 96, first(73, &[]), "1.13 2.14";
    RESIZE_NEAREST_NEIGHBOR = 97, RESIZE_NEAREST_NEIGHBOR, "1.13.1 1.14 2.3 2.4";
    LEAKY_RELU = 98, LEAKY_RELU, "1.13.1 2.3";
    SQUARED_DIFFERENCE = 99, first(76, &[]), "1.13.1 2.5";
    MIRROR_PAD = 100, MIRROR_PAD, "1.13.1 2.3 2.12";
    ABS = 101, first(78, &[]), "1.13 2.4 2.5 2.6 2.12";
    SPLIT_V = 102, SPLIT_V, "1.13.1 2.3 2.23";
    UNIQUE = 103, UNIQUE, "1.14";
    CEIL = 104, NONE, "1.14";
    REVERSE_V2 = 105, first(81, &[]), "1.14 2.2 2.5 2.23";
    ADD_N = 106, first(82, &[]), "1.14";
    GATHER_ND = 107, first(83, &[]), "1.14 2.3 2.5 2.13 2.16 2.23";
    COS = 108, first(84, &[]), "1.14 2.23";
    WHERE = 109, first(85, &[]), "1.14 2.8";
    RANK = 110, first(86, &[]), "1.14";
    ELU = 111, NONE, "1.14";
    REVERSE_SEQUENCE = 112, REVERSE_SEQUENCE, "1.14";
    MATRIX_DIAG = 113, first(88, &[]), "1.14";
    QUANTIZE = 114, first(89, &[]), "1.14 1.15 2.7 2.21 2.21 2.21";
    MATRIX_SET_DIAG = 115, first(90, &[]), "1.14";
    ROUND = 116, NONE, "1.14";
    HARD_SWISH = 117, first(91, &[]), "1.15";
    IF = 118, IF, "1.15";
    WHILE = 119, WHILE, "1.15";
    NON_MAX_SUPPRESSION_V4 = 120, first(95, &[]), "2.1";
    NON_MAX_SUPPRESSION_V5 = 121, first(96, &[]), "2.1";
    SCATTER_ND = 122, first(97, &[]), "2.1";
    SELECT_V2 = 123, first(98, &[]), "2.2 2.12";
    DENSIFY = 124, first(99, &[]), "2.2";
    SEGMENT_SUM = 125, first(100, &[]), "2.2";
    BATCH_MATMUL = 126, BATCH_MATMUL, "2.3 2.3 2.4 2.5";
    CUMSUM = 128, CUMSUM, "2.4";
    CALL_ONCE = 129, CALL_ONCE, "2.5";
    BROADCAST_TO = 130, first(104, &[]), "2.5 2.5 2.5 2.23";
    RFFT2D = 131, first(105, &[]), "2.5";
    CONV_3D = 132, CONV_3D, "2.5";
    IMAG = 133, NONE, "2.5";
    REAL = 134, NONE, "2.5";
    COMPLEX_ABS = 135, NONE, "2.5";
    HASHTABLE = 136, HASHTABLE, "2.5";
    HASHTABLE_FIND = 137, first(108, &[]), "2.5";
    HASHTABLE_IMPORT = 138, first(109, &[]), "2.5";
    HASHTABLE_SIZE = 139, first(110, &[]), "2.5";
    REDUCE_ALL = 140, REDUCER, "2.6";
    CONV_3D_TRANSPOSE = 141, CONV_3D, "2.6";
    VAR_HANDLE = 142, VAR_HANDLE, "2.6";
    READ_VARIABLE = 143, first(112, &[]), "2.6";
    ASSIGN_VARIABLE = 144, first(113, &[]), "2.6";
    BROADCAST_ARGS = 145, NONE, "2.6";
    RANDOM_STANDARD_NORMAL = 146, RANDOM, "2.8";
    BUCKETIZE = 147, BUCKETIZE, "2.8";
    RANDOM_UNIFORM = 148, RANDOM, "2.8";
    MULTINOMIAL = 149, RANDOM, "2.8";
    GELU = 150, GELU, "2.9 2.9 2.23";
    DYNAMIC_UPDATE_SLICE = 151, first(117, &[]), "2.9 2.17 2.19 2.20 2.21 2.22";
    RELU_0_TO_1 = 152, NONE, "2.10";
    UNSORTED_SEGMENT_PROD = 153, first(118, &[]), "2.10";
    UNSORTED_SEGMENT_MAX = 154, first(119, &[]), "2.10";
    UNSORTED_SEGMENT_SUM = 155, first(121, &[]), "2.10";
    ATAN2 = 156, first(122, &[]), "2.10";
    UNSORTED_SEGMENT_MIN = 157, first(120, &[]), "2.11";
    SIGN = 158, first(123, &[]), "2.11 2.12";
    BITCAST = 159, first(124, &[]), "2.13";
    BITWISE_XOR = 160, first(125, &[]), "2.13";
    RIGHT_SHIFT = 161, first(126, &[]), "2.13";
    STABLEHLO_LOGISTIC = 162, NONE, "";
    STABLEHLO_ADD = 163, NONE, "2.16";
    STABLEHLO_DIVIDE = 164, NONE, "";
    STABLEHLO_MULTIPLY = 165, NONE, "2.16";
    STABLEHLO_MAXIMUM = 166, NONE, "2.16";
    STABLEHLO_RESHAPE = 167, NONE, "";
    STABLEHLO_CLAMP = 168, NONE, "";
    STABLEHLO_CONCATENATE = 169, STABLEHLO_CONCATENATE, "";
    STABLEHLO_BROADCAST_IN_DIM = 170, STABLEHLO_BROADCAST_IN_DIM, "";
    STABLEHLO_CONVOLUTION = 171, STABLEHLO_CONVOLUTION, "";
    STABLEHLO_SLICE = 172, STABLEHLO_SLICE, "";
    STABLEHLO_CUSTOM_CALL = 173, STABLEHLO_CUSTOM_CALL, "";
    STABLEHLO_REDUCE = 174, STABLEHLO_REDUCE, "";
    STABLEHLO_ABS = 175, NONE, "";
    STABLEHLO_AND = 176, NONE, "2.17";
    STABLEHLO_COSINE = 177, NONE, "";
    STABLEHLO_EXPONENTIAL = 178, NONE, "";
    STABLEHLO_FLOOR = 179, NONE, "";
    STABLEHLO_LOG = 180, NONE, "";
    STABLEHLO_MINIMUM = 181, NONE, "2.16";
    STABLEHLO_NEGATE = 182, NONE, "";
    STABLEHLO_OR = 183, NONE, "";
    STABLEHLO_POWER = 184, NONE, "";
    STABLEHLO_REMAINDER = 185, NONE, "";
    STABLEHLO_RSQRT = 186, NONE, "";
    STABLEHLO_SELECT = 187, NONE, "";
    STABLEHLO_SUBTRACT = 188, NONE, "";
    STABLEHLO_TANH = 189, NONE, "";
    STABLEHLO_SCATTER = 190, STABLEHLO_SCATTER, "2.15";
    STABLEHLO_COMPARE = 191, STABLEHLO_COMPARE, "";
    STABLEHLO_CONVERT = 192, NONE, "";
    STABLEHLO_DYNAMIC_SLICE = 193, STABLEHLO_DYNAMIC_SLICE, "";
    STABLEHLO_DYNAMIC_UPDATE_SLICE = 194, NONE, "";
    STABLEHLO_PAD = 195, STABLEHLO_PAD, "2.16";
    STABLEHLO_IOTA = 196, STABLEHLO_IOTA, "";
    STABLEHLO_DOT_GENERAL = 197, STABLEHLO_DOT_GENERAL, "";
    STABLEHLO_REDUCE_WINDOW = 198, STABLEHLO_REDUCE_WINDOW, "2.16";
    STABLEHLO_SORT = 199, STABLEHLO_SORT, "";
    STABLEHLO_WHILE = 200, STABLEHLO_WHILE, "";
    STABLEHLO_GATHER = 201, STABLEHLO_GATHER, "2.16";
    STABLEHLO_TRANSPOSE = 202, STABLEHLO_TRANSPOSE, "";
    DILATE = 203, second(18, &[]), "2.15";
    STABLEHLO_RNG_BIT_GENERATOR = 204, STABLEHLO_RNG_BIT_GENERATOR, "2.15";
    REDUCE_WINDOW = 205, REDUCE_WINDOW, "2.15";
    STABLEHLO_COMPOSITE = 206, STABLEHLO_COMPOSITE, "2.17";
    STABLEHLO_SHIFT_LEFT = 207, second(22, &[]), "2.17";
    STABLEHLO_CBRT = 208, NONE, "2.17";
    STABLEHLO_CASE = 209, STABLEHLO_CASE, "2.17";
}
