//! The slots of the tables that make up a file, apart from operators' options.

macro_rules! slots {
    ($($table:ident { $($field:ident = $slot:literal),* })*) => {
        $(pub(crate) mod $table {
            $(pub(crate) const $field: u16 = $slot;)*
        })*
    };
}

slots! {
    model {
        VERSION = 0, OPERATOR_CODES = 1, SUBGRAPHS = 2, DESCRIPTION = 3, BUFFERS = 4, METADATA = 6, SIGNATURES = 7
    }
    operator_code { NARROW_CODE = 0, CUSTOM_CODE = 1, VERSION = 2, CODE = 3 }
    subgraph { TENSORS = 0, INPUTS = 1, OUTPUTS = 2, OPERATORS = 3, NAME = 4 }
    buffer { DATA = 0, OFFSET = 1, SIZE = 2 }
    metadata { NAME = 0, BUFFER = 1 }
    signature { INPUTS = 0, OUTPUTS = 1, KEY = 2, SUBGRAPH = 4 }
    tensor_map { NAME = 0, TENSOR = 1 }
    operator {
        CODE = 0, INPUTS = 1, OUTPUTS = 2, OPTIONS_TAG = 3, OPTIONS = 4, CUSTOM_OPTIONS = 5, INTERMEDIATES = 8,
        LARGE_CUSTOM_OPTIONS_OFFSET = 9, LARGE_CUSTOM_OPTIONS_SIZE = 10, SECOND_OPTIONS_TAG = 11, SECOND_OPTIONS = 12
    }
    tensor {
        SHAPE = 0, TYPE = 1, BUFFER = 2, NAME = 3, QUANTIZATION = 4, IS_VARIABLE = 5, SPARSITY = 6,
        SHAPE_SIGNATURE = 7, HAS_RANK = 8, EXTERNAL_BUFFER = 10
    }
    quantization { MIN = 0, MAX = 1, SCALE = 2, ZERO_POINT = 3, DETAILS_TAG = 4, DETAILS = 5, DIMENSION = 6 }
    blockwise { SCALES = 0, ZERO_POINTS = 1, BLOCK_SIZE = 2, BLOCK_SHAPE = 3 }
    sparsity { TRAVERSAL_ORDER = 0, BLOCK_MAP = 1, DIMENSIONS = 2 }
    dimension { FORMAT = 0, DENSE_SIZE = 1, SEGMENTS_TAG = 2, SEGMENTS = 3, INDICES_TAG = 4, INDICES = 5 }
    index_vector { VALUES = 0 }
}

/// The members of the union of a sparse dimension's index vectors.
pub(crate) mod index_tag {
    pub(crate) const INT32: u8 = 1;
    pub(crate) const UINT16: u8 = 2;
    pub(crate) const UINT8: u8 = 3;
}

/// The member of the union of quantization details that describes blocks.
pub(crate) const BLOCKWISE_TAG: u8 = 2;
