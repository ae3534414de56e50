"""Core ops of every dtype and rank compute the right thing on LiteRT, with XNNPACK and without.

Set LITESMITH_SEEDS to a number to sweep that many times.
"""

import os

import numpy as np
import pytest
import sweep
from ai_edge_litert.interpreter import OpResolverType
from harness import LiteRT, assert_agrees, convert, scratch
from sweep import Case, Fixed

RESOLVERS = [OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES, OpResolverType.AUTO]
NAN, INF = np.nan, np.inf


def converted(text):
    path = scratch() / "model.mlir"
    path.write_text(text)
    return convert(path)


def run(runtime, key, case):
    inputs = dict(zip(sorted(runtime.get_signature_list()[key]["inputs"]), case.inputs, strict=True))
    return [array for _, array in sorted(runtime.run(inputs, key).items())]


def check(cases):
    """Converts the cases as the signatures of one model."""
    model = converted("".join(case.text(f"case{number}") for number, case in enumerate(cases)))
    for resolver in RESOLVERS:
        runtime = LiteRT(model, experimental_op_resolver_type=resolver, num_threads=1)
        for number, case in enumerate(cases):
            try:
                got = runtime.run_by_position(*case.inputs) if len(cases) == 1 else run(runtime, f"case{number}", case)
                assert_agrees(got, case.expected, case.tolerance)
            except (AssertionError, RuntimeError, ValueError) as error:
                pytest.fail(f"with {resolver.name}:\n{case.text('case')}{error}", pytrace=False)


@pytest.mark.parametrize("seed", range(int(os.environ.get("LITESMITH_SEEDS", "1"))))
@pytest.mark.parametrize("name", sweep.GENERATORS)
def test_sweep(name, seed):
    check(list(sweep.cases(name, seed)))


def floats(*values):
    return np.array(values, np.float32)


def test_the_edges_of_functions():
    x = floats(NAN, INF, 0, 4)
    functions = {"exp": np.exp, "log": np.log, "rsqrt": lambda x: 1 / np.sqrt(x)}
    with np.errstate(all="ignore"):
        check([Case(name, [x], function(x)) for name, function in functions.items()])


def test_nan_passes_a_constant_bound():
    x = np.resize(floats(NAN, 1, 3), 37)
    bounds = [Fixed(2, "float32"), Fixed([2] * 37, "float32")]
    check([Case("maximum", [x, bound], np.maximum(x, 2)) for bound in bounds])


def test_a_float_quotient_is_rounded_before_its_floor_is_taken():
    check([Case("floor_div", [floats(1, 6), floats(0.1, 0.2)], floats(10, 30))])


def test_a_long_range_does_not_drift():
    check([Case("range", list(floats(0, 1000, 0.01)), np.arange(100_000, dtype=np.float32) * np.float32(0.01))])


def test_a_negative_power_of_an_integer_is_cut_toward_zero():
    check([Case("pow", [np.int32([1, -1, -1, 2, 0]), np.int32([-3, -3, -2, -1, 0])], np.int32([1, -1, 1, 0, 1]))])


def test_softmax_with_a_negative_beta():
    check([Case("softmax", [floats([-200, 0, 0])], floats([1, 0, 0]), "beta = -1.0")])


def test_a_slice_that_ends_at_zero_is_empty():
    case = Case("strided_slice", [floats([1], [2], [3]), Fixed([-2, 0]), Fixed([0, 1]), Fixed([1, 1])], floats([1])[:0])
    case.is_open = True
    check([case])


def test_a_transform_of_rows_of_one():
    x = floats([1, 9], [2, 9], [3, 9], [5, 9])
    check([Case("rfft2d", [x, Fixed([4, 1])], np.fft.rfft2(x, (4, 1)).astype(np.complex64))])


EMPTY, ZEROS = np.zeros((2, 0), np.float32), np.zeros((2, 2), np.float32)


@pytest.mark.parametrize(
    "case",
    [
        Case("matmul", [EMPTY, EMPTY.T], ZEROS),
        Case("dense", [EMPTY, EMPTY, floats(1, 2)], ZEROS + floats(1, 2)),
        Case("softmax", [EMPTY], EMPTY),
        Case("reverse", [EMPTY, Fixed([0])], EMPTY),
        Case("unpack", [EMPTY], list(EMPTY), "axis = 0, count = 2"),
        Case("reduce", [EMPTY, Fixed([1])], floats(-INF, -INF), "kind = max"),
        Case("reduce", [EMPTY.astype(np.int8), Fixed([1])], np.int8([127, 127]), "kind = min"),
        Case("concat", [EMPTY, ZEROS], ZEROS, "axis = 1"),
        Case("where", [np.float32(2)], np.zeros((1, 0), np.int64)),
    ],
    ids=lambda case: case.op,
)
def test_empty_tensors(case):
    check([case])


def test_what_was_found_may_be_nothing():
    model = converted("""func.func @f(%x: tensor<2x2xi1>) -> (tensor<?xi64>, tensor<?x2xi64>) {
      %found = core.where %x : tensor<?x2xi64>
      %rows, %columns = core.unpack %found {axis = 1, count = 2} : tensor<?xi64>, tensor<?xi64>
      %axes = core.const dense<[1]> : tensor<1xi32>
      %turned = core.reverse %found, %axes : tensor<?x2xi64>
      return %columns, %turned : tensor<?xi64>, tensor<?x2xi64>
    }""")
    runtime = LiteRT(model)
    for x in (np.eye(2, k=1) > 0, np.zeros((2, 2), bool)):
        assert_agrees(runtime.run_by_position(x), [np.argwhere(x)[:, 1], np.argwhere(x)[:, ::-1]])


@pytest.mark.parametrize("values", [np.float32([0.5, 1.5, 2.5, 3.5, 9]), np.array([b"a", b"b", b"c", b"d", b"none"])])
@pytest.mark.parametrize(
    "keys",
    [
        np.int32([7, 3, 5, 4, 2, 6, 8, -(2**31)]),
        np.int64([2**40, -5, 0, 900_000, 1, -6, 2**41, 2**40 - 1]),
        np.float32([0.5, -1, 8, 2, 0, -2, 9, NAN]),
        np.array([b"w", b"x", b"y", b"z", b"", b"ww", b"v", b"Z"]),
    ],
)
def test_a_table_of_any_types(keys, values):
    """The first four keys are in the table, and the last value is the default."""

    def dense(array):
        entries = ", ".join(f'"{x.decode()}"' if isinstance(x, bytes) else str(x) for x in array.tolist())
        return f"dense<[{entries}]> : {sweep.tensor_type(array)}"

    table = f'core.table {{name = "t", keys = {dense(keys[:4])}, values = {dense(values[:4])}}}\n'
    case = Case("table_find", [keys.reshape(2, 4), values[4]], values[[[0, 1, 2, 3], [4] * 4]], 'name = "t"')
    assert_agrees(LiteRT(converted(table + case.text("f"))).run_by_position(*case.inputs), case.expected)


@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_a_tensor_outlasts_a_sum_over_its_reshape(dtype):
    text = """func.func @f(%x: tensor<2x3xT>, %y: tensor<6xT>) -> (tensor<6xT>, tensor<2x3xT>) {
      %shape = core.const dense<[6]> : tensor<1xi32>
      %a = core.abs %x : tensor<2x3xT>
      %b = core.add %a, %x : tensor<2x3xT>
      %c = core.reshape %b, %shape : tensor<6xT>
      %d = core.add %c, %y : tensor<6xT>
      %e = core.abs %d : tensor<6xT>
      %f = core.abs %b : tensor<2x3xT>
      return %e, %f : tensor<6xT>, tensor<2x3xT>
    }"""
    model, x, y = converted(text.replace("T", sweep.MLIR_TYPES[dtype])), np.ones((2, 3), dtype), np.full(6, 9, dtype)
    for resolver in RESOLVERS:
        assert_agrees(LiteRT(model, experimental_op_resolver_type=resolver).run_by_position(x, y), [y + 2, 2 * x])
