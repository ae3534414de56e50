//! The fields of every options table, in the order of their slots.

use super::fields::*;
use super::types::NAMES as TENSOR_TYPES;

const WEIGHTS_FORMAT: &[&str] = &["DEFAULT", "SHUFFLED4x16INT8"];
const LSTM_KERNEL: &[&str] = &["FULL", "BASIC"];
const LSH_TYPE: &[&str] = &["UNKNOWN", "SPARSE", "DENSE"];
const COMBINER: &[&str] = &["SUM", "MEAN", "SQRTN"];
const MIRROR_MODE: &[&str] = &["REFLECT", "SYMMETRIC"];
const RNG_ALGORITHM: &[&str] = &["DEFAULT", "PHILOX", "THREEFRY"];
const ATTRIBUTES_FORMAT: &[&str] = &["FLEXBUFFERS"];

const PADDING: Field = choice("padding", &["SAME", "VALID"]);
const FUSED_ACTIVATION: Field =
    choice("fused_activation_function", &["NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT"]);
const ASYMMETRIC_INPUTS: Field = flag("asymmetric_quantize_inputs");
/// `FLOAT32`, the default, means that the type is not stated.
const BIAS_TYPE: Field = choice("quantized_bias_type", TENSOR_TYPES);

pub(super) const NONE: OptionsTable = first(0, &[]);

/// Each row names a table, then gives the union that holds it, its tag there, and its fields.
macro_rules! tables {
    ($($name:ident = $union:ident $tag:literal: $($field:expr),+;)*) => {
        $(pub(super) const $name: OptionsTable = $union($tag, &[$($field),+]);)*
    };
}

tables! {
    ADD = first 11: FUSED_ACTIVATION, flag("pot_scale_int16").or(1);
    POOL_2D = first 5:
        PADDING, int("stride_w"), int("stride_h"), int("filter_width"), int("filter_height"), FUSED_ACTIVATION;
    CONCATENATION = first 10: int("axis"), FUSED_ACTIVATION;
    CONV_2D = first 1:
        PADDING, int("stride_w"), int("stride_h"), FUSED_ACTIVATION, int("dilation_w_factor").or(1),
        int("dilation_h_factor").or(1), BIAS_TYPE;
    DEPTHWISE_CONV_2D = first 2:
        PADDING, int("stride_w"), int("stride_h"), int("depth_multiplier"), FUSED_ACTIVATION,
        int("dilation_w_factor").or(1), int("dilation_h_factor").or(1);
    DEPTH_TO_SPACE = first 94: int("block_size");
    FULLY_CONNECTED = first 8:
        FUSED_ACTIVATION, choice("weights_format", WEIGHTS_FORMAT), flag("keep_num_dims"), ASYMMETRIC_INPUTS, BIAS_TYPE,
        bytes("quant_spec");
    L2_NORMALIZATION = first 12: FUSED_ACTIVATION;
    LOCAL_RESPONSE_NORMALIZATION = first 13: int("radius"), float("bias"), float("alpha"), float("beta");
    LSH_PROJECTION = first 4: choice("type", LSH_TYPE);
    LSTM = first 14:
        FUSED_ACTIVATION, float("cell_clip"), float("proj_clip"), choice("kernel_type", LSTM_KERNEL), ASYMMETRIC_INPUTS;
    MUL = first 21: FUSED_ACTIVATION;
    RESHAPE = first 17: ints("new_shape");
    RESIZE_BILINEAR = first 15: int("new_height"), int("new_width"), flag("align_corners"), flag("half_pixel_centers");
    RNN = first 7: FUSED_ACTIVATION, ASYMMETRIC_INPUTS;
    SOFTMAX = first 9: float("beta");
    SPACE_TO_DEPTH = first 19: int("block_size");
    SVDF = first 6: int("rank"), FUSED_ACTIVATION, ASYMMETRIC_INPUTS;
    CONCAT_EMBEDDINGS = first 3:
        int("num_channels"), ints("num_columns_per_channel"), ints("embedding_dim_per_channel");
    SKIP_GRAM = first 18: int("ngram_size"), int("max_skip_size"), flag("include_all_ngrams");
    CALL = first 16: subgraph("subgraph");
    EMBEDDING_LOOKUP_SPARSE = first 20: choice("combiner", COMBINER);
    UNIDIRECTIONAL_SEQUENCE_RNN = first 31: flag("time_major"), FUSED_ACTIVATION, ASYMMETRIC_INPUTS;
    GATHER = first 23: int("axis"), int("batch_dims");
    REDUCER = first 27: flag("keep_dims");
    SUB = first 28: FUSED_ACTIVATION, flag("pot_scale_int16").or(1);
    DIV = first 29: FUSED_ACTIVATION;
    SQUEEZE = first 30: ints("squeeze_dims");
    UNIDIRECTIONAL_SEQUENCE_LSTM = first 71:
        FUSED_ACTIVATION, float("cell_clip"), float("proj_clip"), flag("time_major"), ASYMMETRIC_INPUTS,
        flag("diagonal_recurrent_tensors");
    STRIDED_SLICE = first 32:
        int("begin_mask"), int("end_mask"), int("ellipsis_mask"), int("new_axis_mask"), int("shrink_axis_mask"),
        flag("offset");
    BIDIRECTIONAL_SEQUENCE_RNN = first 70:
        flag("time_major"), FUSED_ACTIVATION, flag("merge_outputs"), ASYMMETRIC_INPUTS;
    SPLIT = first 35: int("num_splits");
    BIDIRECTIONAL_SEQUENCE_LSTM = first 69:
        FUSED_ACTIVATION, float("cell_clip"), float("proj_clip"), flag("merge_outputs"), flag("time_major").or(1),
        ASYMMETRIC_INPUTS;
    CAST = first 37: choice("in_data_type", TENSOR_TYPES), choice("out_data_type", TENSOR_TYPES);
    ARG_MAX = first 40: choice("output_type", TENSOR_TYPES);
    TRANSPOSE_CONV = first 49: PADDING, int("stride_w"), int("stride_h"), FUSED_ACTIVATION, BIAS_TYPE;
    SPARSE_TO_DENSE = first 50: flag("validate_indices");
    SHAPE = first 55: choice("out_type", TENSOR_TYPES);
    ARG_MIN = first 57: choice("output_type", TENSOR_TYPES);
    FAKE_QUANT = first 58: float("min"), float("max"), int("num_bits"), flag("narrow_range");
    PACK = first 59: int("values_count"), int("axis");
    ONE_HOT = first 61: int("axis");
    UNPACK = first 64: int("num"), int("axis");
    RESIZE_NEAREST_NEIGHBOR = first 74: flag("align_corners"), flag("half_pixel_centers");
    LEAKY_RELU = first 75: float("alpha");
    MIRROR_PAD = first 77: choice("mode", MIRROR_MODE);
    SPLIT_V = first 79: int("num_splits");
    UNIQUE = first 80: choice("idx_out_type", TENSOR_TYPES).or(2);
    REVERSE_SEQUENCE = first 87: int("seq_dim"), int("batch_dim");
    IF = first 92: subgraph("then_subgraph_index"), subgraph("else_subgraph_index");
    WHILE = first 93: subgraph("cond_subgraph_index"), subgraph("body_subgraph_index");
    BATCH_MATMUL = first 101: flag("adj_x"), flag("adj_y"), ASYMMETRIC_INPUTS;
    CUMSUM = first 102: flag("exclusive"), flag("reverse");
    CALL_ONCE = first 103: subgraph("init_subgraph_index");
    CONV_3D = first 106:
        PADDING, int("stride_d"), int("stride_w"), int("stride_h"), FUSED_ACTIVATION, int("dilation_d_factor").or(1),
        int("dilation_w_factor").or(1), int("dilation_h_factor").or(1);
    HASHTABLE = first 107: int("table_id"), choice("key_dtype", TENSOR_TYPES), choice("value_dtype", TENSOR_TYPES);
    VAR_HANDLE = first 111: text("container"), text("shared_name");
    RANDOM = first 114: long("seed"), long("seed2");
    BUCKETIZE = first 115: floats("boundaries");
    GELU = first 116: flag("approximate");
    STABLEHLO_CONCATENATE = second 1: long("dimension");
    STABLEHLO_BROADCAST_IN_DIM = second 2: longs("broadcast_dimensions");
    STABLEHLO_CONVOLUTION = second 4:
        longs("window_strides"), longs("padding"), longs("lhs_dilation"), longs("rhs_dilation"),
        flags("window_reversal"), long("input_batch_dimension"), long("input_feature_dimension"),
        longs("input_spatial_dimensions"), long("kernel_input_feature_dimension"),
        long("kernel_output_feature_dimension"), longs("kernel_spatial_dimensions"), long("output_batch_dimension"),
        long("output_feature_dimension"), longs("output_spatial_dimensions"), long("feature_group_count"),
        long("batch_group_count"), ints("precision_config");
    STABLEHLO_SLICE = second 3: longs("start_indices"), longs("limit_indices"), longs("strides");
    STABLEHLO_CUSTOM_CALL = second 5:
        text("call_target_name"), flag("has_side_effect"), text("backend_config"), int("api_version"),
        subgraphs("called_computations"), bytes("custom_attributes");
    STABLEHLO_REDUCE = second 6: longs("dimensions"), subgraph("body_subgraph_index");
    STABLEHLO_SCATTER = second 7:
        flag("indices_are_sorted"), longs("update_window_dims"), longs("inserted_window_dims"),
        longs("scatter_dims_to_operand_dims"), long("index_vector_dim"), flag("unique_indices"),
        subgraph("update_computation_subgraph_index");
    STABLEHLO_COMPARE = second 8: int("comparison_direction"), int("compare_type");
    STABLEHLO_DYNAMIC_SLICE = second 9: longs("slice_sizes");
    STABLEHLO_PAD = second 10: longs("edge_padding_low"), longs("edge_padding_high"), longs("interior_padding");
    STABLEHLO_IOTA = second 11: long("iota_dimension");
    STABLEHLO_DOT_GENERAL = second 12:
        longs("lhs_batching_dimensions"), longs("rhs_batching_dimensions"), longs("lhs_contracting_dimensions"),
        longs("rhs_contracting_dimensions"), ints("precision_config");
    STABLEHLO_REDUCE_WINDOW = second 13:
        longs("window_dimensions"), longs("window_strides"), longs("base_dilations"), longs("window_dilations"),
        longs("padding"), subgraph("body_subgraph_index");
    STABLEHLO_SORT = second 14: long("dimension"), flag("is_stable"), subgraph("comparator_subgraph_index");
    STABLEHLO_WHILE = second 15: subgraph("cond_subgraph_index"), subgraph("body_subgraph_index");
    STABLEHLO_GATHER = second 16:
        longs("offset_dims"), longs("collapsed_slice_dims"), longs("start_index_map"), long("index_vector_dim"),
        longs("slice_sizes"), flag("indices_are_sorted");
    STABLEHLO_TRANSPOSE = second 17: longs("permutation");
    STABLEHLO_RNG_BIT_GENERATOR = second 19: choice("algorithm", RNG_ALGORITHM);
    REDUCE_WINDOW = second 20: int("reduce_function");
    STABLEHLO_COMPOSITE = second 21:
        text("name"), subgraph("decomposition_subgraph_index"), bytes("composite_attributes"),
        choice("composite_attributes_format", ATTRIBUTES_FORMAT), int("version");
    STABLEHLO_CASE = second 23: subgraphs("branch_subgraph_indices");
}
