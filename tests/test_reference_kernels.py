"""On quantized and seeded operators, `litesmith run` equals LiteRT's reference kernels bit for bit."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import OpResolverType
from flatbuffer_model import ABSENT, Model, scales, table
from harness import DIGITS, LiteRT, assert_agrees, interpret, scratch

RELU6 = schema.ActivationFunctionType.RELU6
SAME = schema.Padding.SAME
BYTES = ["int8", "uint8"]
ALL = [*BYTES, "int16"]


def on_litert(path, inputs, kernels=OpResolverType.BUILTIN_REF):
    return LiteRT(path, experimental_op_resolver_type=kernels).run_by_position(*inputs)


def assert_same_bits(path, inputs, **options):
    for got, want in zip(interpret(path, *inputs), on_litert(path, inputs, **options), strict=True):
        np.testing.assert_array_equal(got, want, strict=True)
        assert len(np.unique(want)) > 1, "the result is saturated, and proves nothing"


class Bench:
    """A model of separate operators on random inputs. Each is added several times, with other scales."""

    def __init__(self):
        self.model, self.inputs, self.outputs, self.rng = Model(), [], [], np.random.default_rng(0)
        self.graph = self.model.main

    def affine(self, dtype, reach, positive=False):
        """A scale and a zero point for values of up to about `reach`."""
        info = np.iinfo(dtype)
        scale = 2 * reach * self.rng.uniform(0.8, 1.2) / (info.max - info.min)
        middle = info.min if positive else (info.max + info.min) // 2 + int(self.rng.integers(-20, 20))
        return scales(scale, 0 if dtype == "int16" else middle)

    def input(self, shape, dtype, quantization=None, least=None):
        if dtype == "float32":
            self.inputs.append(self.rng.normal(0.3, 1, shape).astype(dtype))
        else:
            info = np.iinfo(dtype)
            self.inputs.append(self.rng.integers(info.min if least is None else least, info.max + 1, shape, dtype))
        return self.graph.input(shape, dtype, quantization=quantization)

    def add(self, name, operands, dtype, quantization=None, options=None):
        result = self.graph.tensor((), dtype, quantization=quantization)
        self.outputs.append(self.graph.op(name, operands, [result], options))

    def check(self, **options):
        assert_same_bits(self.model.save(*self.outputs), self.inputs, **options)


@pytest.fixture
def bench():
    return Bench()


def cases(**dtypes):
    return [(name, dtype) for name, listed in dtypes.items() for dtype in listed]


SIGNED = ["int8", "int16"]
UNARY = cases(RELU=ALL, RELU6=ALL, RELU_N1_TO_1=BYTES, RELU_0_TO_1=BYTES, LEAKY_RELU=ALL, HARD_SWISH=BYTES)
UNARY += cases(ABS=SIGNED, EXP=SIGNED, LOG=SIGNED, SQRT=SIGNED, RSQRT=SIGNED, ELU=["int8"], GELU=ALL, QUANTIZE=ALL)


@pytest.mark.parametrize(("name", "dtype"), UNARY)
def test_unary(bench, name, dtype):
    positive = name in ("LOG", "SQRT", "RSQRT")
    options = table("LeakyReluOptions", alpha=0.3) if name == "LEAKY_RELU" else None
    for reach in (0.7, 2, 3, 5, 9):
        least = 0 if positive and dtype == "int16" else None
        x = bench.input([4000], dtype, bench.affine(dtype, reach, positive), least)
        bench.add(name, [x], dtype, bench.affine(dtype, 4 if name == "RSQRT" else reach), options)
    bench.check()


@pytest.mark.parametrize(("name", "dtype"), cases(LOGISTIC=ALL, TANH=ALL, SOFTMAX=ALL, L2_NORMALIZATION=BYTES))
def test_fixed_output_scale(bench, name, dtype):
    info, is_signed = np.iinfo(dtype), name in ("TANH", "L2_NORMALIZATION")
    byte = scales(1 / 128, info.min + 128) if is_signed else scales(1 / 256, info.min)
    options = table("SoftmaxOptions", beta=0.8) if name == "SOFTMAX" else None
    given = [bench.affine(dtype, reach) for reach in (0.5, 3, 8, 30)] + [scales(2**-12), scales(2**-11)]
    for quantization in given:
        x = bench.input([300, 11], dtype, quantization)
        bench.add(name, [x], dtype, scales(2**-15) if dtype == "int16" else byte, options)
    bench.check()


@pytest.mark.parametrize("dtype", ALL)
def test_to_and_from_float(bench, dtype):
    bench.add("QUANTIZE", [bench.input([2000], "float32")], dtype, bench.affine(dtype, 2))
    bench.add("DEQUANTIZE", [bench.input([2000], dtype, bench.affine(dtype, 2))], "float32")
    bench.check()


BINARY = cases(ADD=ALL, SUB=ALL, MUL=ALL, DIV=BYTES, SQUARED_DIFFERENCE=["int8"], PRELU=ALL, LESS=BYTES)


@pytest.mark.parametrize(("name", "dtype"), BINARY)
def test_binary(bench, name, dtype):
    options = None
    if name in ("ADD", "SUB", "MUL", "DIV"):
        options = table(name.title() + "Options", fusedActivationFunction=RELU6)
    for reach, shape in [(1, [60, 90]), (2, [90]), (3, [60, 1]), (5, [60, 90])]:
        other = "int8" if (name, dtype) == ("PRELU", "int16") else dtype
        types = [bench.affine(dtype, reach), bench.affine(other, 2)]
        a, b = bench.input([60, 90], dtype, types[0]), bench.input(shape, other, types[1])
        if name == "DIV":
            # Near zero, LiteRT's kernel shifts by more than 31 bits, which C++ leaves undefined.
            for array, quantization in zip(bench.inputs[-2:], types, strict=True):
                array[abs(array.astype(int) - quantization.zeroPoint[0]) < 9] += 20
        if name == "LESS":
            bench.add(name, [a, b], "bool")
        else:
            bench.add(name, [a, b], dtype, bench.affine(dtype, 2 * reach), options)
    bench.check()


@pytest.mark.parametrize(("name", "dtype"), cases(MEAN=ALL, SUM=["uint8"]))
def test_sums(bench, name, dtype):
    for axes in ([1, 2], [3], [0, 2]):
        x = bench.input([6, 7, 5, 30], dtype, bench.affine(dtype, 1))
        result = bench.affine(dtype, 0.4 if name == "MEAN" else 12)
        bench.add(name, [x, bench.graph.constant(axes)], dtype, result, table("ReducerOptions", keepDims=True))
    bench.check()


@pytest.mark.parametrize("dtype", ALL)
def test_operators_that_keep_the_scale(bench, dtype):
    quantization, constant = bench.affine(dtype, 8), bench.graph.constant
    x = bench.input([2, 9, 7, 5], dtype, quantization)
    window = dict(padding=SAME, strideH=2, strideW=1, filterHeight=3, filterWidth=2, fusedActivationFunction=RELU6)
    operators = [
        ("AVERAGE_POOL_2D", [], table("Pool2DOptions", **window)),
        ("MAX_POOL_2D", [], table("Pool2DOptions", **window)),
        ("PAD", [constant([[0, 0], [1, 2], [0, 1], [0, 0]])], None),
        ("SPACE_TO_BATCH_ND", [constant([2, 2]), constant([[1, 0], [0, 1]])], None),
        ("REDUCE_MAX", [constant([1])], table("ReducerOptions")),
        ("MAXIMUM", [bench.input([5], dtype, quantization)], None),
    ]
    for sampling in ({}, {"alignCorners": True}, {"halfPixelCenters": True}):
        operators.append(("RESIZE_BILINEAR", [constant([20, 5])], table("ResizeBilinearOptions", **sampling)))
        nearest = table("ResizeNearestNeighborOptions", **sampling)
        operators.append(("RESIZE_NEAREST_NEIGHBOR", [constant([20, 5])], nearest))
    for name, operands, options in operators:
        bench.add(name, [x, *operands], dtype, quantization, options)
    bench.check()


def test_concatenation_of_other_scales(bench):
    parts = [bench.input([500, 3], "uint8", bench.affine("uint8", reach)) for reach in (1, 2, 3)]
    bench.add("CONCATENATION", parts, "uint8", bench.affine("uint8", 2), table("ConcatenationOptions", axis=1))
    bench.check()


# The shapes of the input and the weights, the weights' axis of output channels, and the options.
STEPS = dict(padding=SAME, strideH=2, strideW=1, fusedActivationFunction=RELU6)
LAYERS = {
    "CONV_2D": ([2, 9, 8, 70], [12, 3, 3, 70], 0, table("Conv2DOptions", dilationWFactor=2, **STEPS)),
    "DEPTHWISE_CONV_2D": ([2, 9, 8, 6], [1, 3, 2, 12], 3, table("DepthwiseConv2DOptions", depthMultiplier=2, **STEPS)),
    "TRANSPOSE_CONV": ([2, 5, 8, 20], [12, 3, 3, 20], 0, table("TransposeConvOptions", **STEPS)),
    "FULLY_CONNECTED": ([90, 1500], [12, 1500], 0, table("FullyConnectedOptions", asymmetricQuantizeInputs=True)),
}
KINDS = [("int8", 12), ("int8", 1), ("uint8", 1), ("int16", 12), ("float32", 12)]


@pytest.mark.parametrize(("dtype", "scale_count"), KINDS)
@pytest.mark.parametrize("name", LAYERS)
def test_layers(bench, name, dtype, scale_count):
    shape, weight_shape, axis, options = LAYERS[name]
    constant, rng, is_hybrid = bench.graph.constant, bench.rng, dtype == "float32"
    given, result = (None, None) if is_hybrid else (bench.affine(dtype, 2), bench.affine(dtype, 5))
    x = bench.input(shape, dtype, given)
    weight_scales = rng.uniform(0.5, 1, scale_count) / 30 / np.sqrt(np.prod(weight_shape) / 12)
    zero = 127 if dtype == "uint8" else 0
    stored = (rng.integers(-127, 128, weight_shape) + zero).astype("uint8" if zero else "int8")
    weights = constant(stored, quantization=scales(weight_scales, zero, axis))
    bias = rng.normal(size=12).astype(np.float32)
    if is_hybrid:
        bias = constant(bias)
    else:
        step = given.scale * weight_scales
        bias = constant((bias / step).astype("int64" if dtype == "int16" else "int32"), quantization=scales(step))
    operands = [constant([2, 10, 8, 12]), weights, x, bias] if name == "TRANSPOSE_CONV" else [x, weights, bias]
    bench.add(name, operands, dtype, result, options)
    if is_hybrid and name == "TRANSPOSE_CONV":
        # This kernel of LiteRT's rounds after each product, and ours after each sum.
        path = bench.model.save(*bench.outputs)
        assert_agrees(interpret(path, *bench.inputs), on_litert(path, bench.inputs), 1e-5)
    else:
        bench.check()


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32"])
def test_batched_products(bench, dtype):
    for transposed in (False, True):
        options = table("BatchMatMulOptions", adjX=transposed, adjY=transposed, asymmetricQuantizeInputs=True)
        given, result = (None, None) if dtype == "float32" else (bench.affine(dtype, 1), bench.affine(dtype, 6))
        other = "int8" if dtype == "float32" else dtype
        operands = [
            bench.input([3, 40, 40], dtype, given),
            bench.input([1, 40, 40], other, scales(1 / np.iinfo(other).max)),
        ]
        bench.add("BATCH_MATMUL", operands, dtype, result, options)
    bench.check()


def test_blockwise_weights(bench):
    constant = bench.graph.constant
    block_scales = constant(bench.rng.uniform(0.1, 1, [8, 4]).astype(np.float16))
    blocks = table("BlockwiseQuantization", scales=block_scales, zeroPoints=-1, blockSize=32)
    quantization = table("QuantizationParameters", detailsType=2, details=blocks)
    weights = constant(bench.rng.integers(0, 256, [8, 64], np.uint8), [8, 128], "int4", quantization=quantization)
    options = table("FullyConnectedOptions", asymmetricQuantizeInputs=True)
    bench.add("FULLY_CONNECTED", [bench.input([5, 128], "float32"), weights, ABSENT], "float32", None, options)
    bench.inputs.append(np.array([7, 0, 3], np.int32))
    bench.add("EMBEDDING_LOOKUP", [bench.graph.input([3], "int32"), weights], "float32")
    # The reference kernels have no blockwise product.
    bench.check(kernels=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)


def test_seeded_random_numbers(bench):
    options, constant = table("RandomOptions", seed=7, seed2=-3), bench.graph.constant
    bench.add("RANDOM_UNIFORM", [constant([3, 5])], "float32", None, options)
    bench.add("RANDOM_STANDARD_NORMAL", [constant([3, 5])], "float32", None, options)
    bench.add("MULTINOMIAL", [bench.input([3, 6], "float32"), constant(9)], "int64", None, options)
    bench.check()


def test_tensorflows_int8_conversion_of_a_trained_model():
    import tensorflow as tf

    converter = tf.lite.TFLiteConverter.from_saved_model(str(DIGITS / "saved_model"))
    images = next(iter(np.load(DIGITS / "pictures.npz").values()))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.representative_dataset = lambda: ([image[None]] for image in images)
    path = scratch() / "int8.tflite"
    path.write_bytes(converter.convert())
    assert_same_bits(path, [images])
