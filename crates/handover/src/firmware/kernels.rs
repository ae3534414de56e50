//! What TFLite Micro's reference kernels are called, and what memory they ask for where pointers have 64 bits.

use litesmith_ir::DType;
use litesmith_tflite::Builtin;
use litesmith_tflite::file::{Operator, OperatorCode, Subgraph, Tensor};

pub struct Kernel {
    builtin: Builtin,
    /// What follows `Add` in the name of the resolver's method.
    pub method: &'static str,
    /// The bytes of each operator's parsed options.
    pub options: usize,
    /// The bytes that each operator keeps, whatever its tensors are.
    data: usize,
}

macro_rules! kernels {
    ($($builtin:ident $method:ident $options:literal $data:literal,)*) => {
        &[$(Kernel { builtin: Builtin::$builtin, method: stringify!($method), options: $options, data: $data }),*]
    };
}

#[rustfmt::skip]
const KERNELS: &[Kernel] = kernels! {
    ABS Abs 0 32, ADD Add 8 64, ADD_N AddN 0 48, ARG_MAX ArgMax 4 0, ARG_MIN ArgMin 4 0,
    ASSIGN_VARIABLE AssignVariable 0 0, AVERAGE_POOL_2D AveragePool2D 40 32, BATCH_MATMUL BatchMatMul 4 96,
    BATCH_TO_SPACE_ND BatchToSpaceNd 0 32, BROADCAST_ARGS BroadcastArgs 0 0, BROADCAST_TO BroadcastTo 0 0,
    CALL_ONCE CallOnce 4 16, CAST Cast 8 0, CEIL Ceil 0 0, CONCATENATION Concatenation 8 48, CONV_2D Conv2D 28 80,
    COS Cos 0 0, CUMSUM CumSum 4 48, DEPTH_TO_SPACE DepthToSpace 4 32, DEPTHWISE_CONV_2D DepthwiseConv2D 28 80,
    DEQUANTIZE Dequantize 0 32, DIV Div 4 48, DYNAMIC_UPDATE_SLICE DynamicUpdateSlice 0 32, ELU Elu 0 256,
    EMBEDDING_LOOKUP EmbeddingLookup 0 48, EQUAL Equal 0 32, EXP Exp 0 0, EXPAND_DIMS ExpandDims 0 0, FILL Fill 0 0,
    FLOOR Floor 0 0, FLOOR_DIV FloorDiv 0 0, FLOOR_MOD FloorMod 0 0, FULLY_CONNECTED FullyConnected 16 80,
    GATHER Gather 8 32, GATHER_ND GatherNd 0 32, GREATER Greater 0 32, GREATER_EQUAL GreaterEqual 0 32,
    HARD_SWISH HardSwish 0 32, IF If 8 16, L2_NORMALIZATION L2Normalization 4 16, L2_POOL_2D L2Pool2D 40 32,
    LEAKY_RELU LeakyRelu 4 32, LESS Less 0 32, LESS_EQUAL LessEqual 0 32, LOG Log 0 0, LOG_SOFTMAX LogSoftmax 0 48,
    LOGICAL_AND LogicalAnd 0 0, LOGICAL_NOT LogicalNot 0 0, LOGICAL_OR LogicalOr 0 0, LOGISTIC Logistic 0 16,
    MAX_POOL_2D MaxPool2D 40 32, MAXIMUM Maximum 0 0, MEAN Mean 4 64, MINIMUM Minimum 0 0, MIRROR_PAD MirrorPad 4 32,
    MUL Mul 4 48, NEG Neg 0 0, NOT_EQUAL NotEqual 0 32, PACK Pack 8 0, PAD Pad 0 64, PADV2 PadV2 0 64,
    PRELU Prelu 0 32, QUANTIZE Quantize 0 32, READ_VARIABLE ReadVariable 0 0, REDUCE_ALL ReduceAll 4 64,
    REDUCE_MAX ReduceMax 4 64, REDUCE_MIN ReduceMin 4 64, RELU Relu 0 32, RELU6 Relu6 0 16, RESHAPE Reshape 36 0,
    RESIZE_BILINEAR ResizeBilinear 4 0, RESIZE_NEAREST_NEIGHBOR ResizeNearestNeighbor 4 0, REVERSE_V2 ReverseV2 0 0,
    ROUND Round 0 0, RSQRT Rsqrt 0 32, SELECT_V2 SelectV2 0 48, SHAPE Shape 4 0, SIN Sin 0 0, SLICE Slice 0 0,
    SOFTMAX Softmax 4 80, SPACE_TO_BATCH_ND SpaceToBatchNd 0 48, SPACE_TO_DEPTH SpaceToDepth 4 32, SPLIT Split 4 0,
    SPLIT_V SplitV 4 0, SQRT Sqrt 0 0, SQUARE Square 0 0, SQUARED_DIFFERENCE SquaredDifference 0 128,
    SQUEEZE Squeeze 36 0, STRIDED_SLICE StridedSlice 24 96, SUB Sub 8 64, SUM Sum 4 64, SVDF Svdf 12 48,
    TANH Tanh 0 16, TRANSPOSE Transpose 0 0, TRANSPOSE_CONV TransposeConv 20 96,
    UNIDIRECTIONAL_SEQUENCE_LSTM UnidirectionalSequenceLSTM 16 768, UNPACK Unpack 8 0, VAR_HANDLE VarHandle 16 16,
    WHILE While 8 16, ZEROS_LIKE ZerosLike 0 0, CUSTOM DetectionPostprocess 0 128,
};

/// The two lookup tables of an int16 softmax each have this many bytes.
const SOFTMAX_TABLE: usize = 1026;

impl Kernel {
    pub fn of(code: &OperatorCode) -> Option<&'static Kernel> {
        let exists = code.builtin != Builtin::CUSTOM || code.custom == litesmith_tflite::DETECTION_POST_PROCESS;
        KERNELS.iter().find(|kernel| kernel.builtin == code.builtin && exists)
    }

    /// The sizes of the buffers that the operator keeps for good.
    pub fn kept(&self, node: &Node) -> Vec<usize> {
        let per_channel = |channels: usize| vec![4 * channels; 2];
        let mut buffers = match self.builtin {
            Builtin::CONV_2D | Builtin::TRANSPOSE_CONV => per_channel(node.size(1, 0)),
            Builtin::DEPTHWISE_CONV_2D => per_channel(node.size(1, 3)),
            Builtin::FULLY_CONNECTED if node.input(1).is_some_and(|it| it.quantization.scales.len() > 1) => {
                per_channel(node.size(1, 0))
            }
            Builtin::SOFTMAX if node.is(0, DType::I16) => vec![SOFTMAX_TABLE; 2],
            // It transposes each operand that is not in the order in which it reads.
            Builtin::BATCH_MATMUL => {
                let turned = [node.operator.options.flag("adj_x"), !node.operator.options.flag("adj_y")];
                (0..2).filter(|&input| turned[input]).flat_map(|input| [32, 32, node.bytes(input)]).collect()
            }
            _ => Vec::new(),
        };
        buffers.push(self.data);
        buffers
    }

    /// The sizes of the buffers that the operator needs only while it runs.
    pub fn scratch(&self, node: &Node) -> Vec<usize> {
        let (rank, results) = (node.input(0).map_or(0, |x| x.shape.len()), node.output(0).map_or(0, elements));
        let is_integer = |input| node.is(input, DType::I8) || node.is(input, DType::I16);
        match self.builtin {
            Builtin::CONV_2D | Builtin::DEPTHWISE_CONV_2D | Builtin::FULLY_CONNECTED if node.is(1, DType::I4) => {
                vec![node.elements(1)]
            }
            Builtin::TRANSPOSE_CONV if node.is(2, DType::I16) => vec![8 * node.size(1, 0), 8 * results],
            Builtin::TRANSPOSE_CONV if is_integer(2) => vec![4 * results],
            Builtin::MEAN | Builtin::SUM if is_integer(0) => vec![4 * results, 4 * rank, 4 * node.elements(1)],
            Builtin::MEAN | Builtin::SUM | Builtin::REDUCE_MAX | Builtin::REDUCE_MIN | Builtin::REDUCE_ALL => {
                vec![4 * rank, 4 * node.elements(1)]
            }
            Builtin::MIRROR_PAD => vec![4 * rank; 2],
            Builtin::ADD_N => vec![8 * node.operator.inputs.len()],
            Builtin::SVDF => vec![4 * node.size(0, 0) * node.size(1, 0), 4 * results],
            Builtin::UNIDIRECTIONAL_SEQUENCE_LSTM => vec![node.bytes(19); 4],
            Builtin::CUSTOM => {
                let (boxes, most) = (node.size(0, 1), node.output(2).map_or(0, elements));
                let words = [4, node.size(1, 2), 1, 1, most, most, 1, most, node.size(1, 2).max(most), boxes.min(most)];
                std::iter::once(boxes).chain(words.map(|words| 4 * words * boxes)).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// An operator, with its tensors at hand.
pub struct Node<'a> {
    pub subgraph: &'a Subgraph,
    pub operator: &'a Operator,
}

impl<'a> Node<'a> {
    pub fn input(&self, position: usize) -> Option<&'a Tensor> {
        Some(&self.subgraph.tensors[(*self.operator.inputs.get(position)?)?])
    }

    fn output(&self, position: usize) -> Option<&'a Tensor> {
        Some(&self.subgraph.tensors[*self.operator.outputs.get(position)?])
    }

    fn is(&self, input: usize, dtype: DType) -> bool {
        self.input(input).is_some_and(|tensor| tensor.element.dtype() == Some(dtype))
    }

    fn size(&self, input: usize, axis: usize) -> usize {
        self.input(input).and_then(|tensor| tensor.shape.get(axis)).map_or(0, |&size| size as usize)
    }

    fn elements(&self, input: usize) -> usize {
        self.input(input).map_or(0, elements)
    }

    pub fn bytes(&self, input: usize) -> usize {
        self.input(input).map_or(0, bytes)
    }
}

/// Capped far above any arena, so that sums of sizes cannot overflow.
fn elements(tensor: &Tensor) -> usize {
    tensor.shape.iter().fold(1, |count: usize, &size| count.saturating_mul(size as usize)).min(u32::MAX as usize)
}

pub fn bytes(tensor: &Tensor) -> usize {
    let handle = size_of::<i32>();
    elements(tensor) * tensor.element.dtype().filter(|dtype| *dtype != DType::Resource).map_or(handle, DType::size)
}
