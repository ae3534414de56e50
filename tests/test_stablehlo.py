"""StableHLO from JAX, converted and played on LiteRT, against JAX itself."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import LiteRT, assert_agrees, convert, operators, refusal, scratch
from jax import lax
from jax.extend.backend import get_backend

RNG = np.random.default_rng(0)
NAN, INF = np.nan, np.inf


def floats(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def ints(*shape, low=-9, high=9, dtype=np.int32):
    return RNG.integers(low, high, shape, dtype)


def f32(*values):
    return np.array(values, np.float32)


def i32(*values):
    return np.array(values, np.int32)


def written(text):
    path = scratch() / "model.mlir"
    path.write_text(text)
    return path


def play(path, function, inputs):
    got = LiteRT(path).run_by_position(*inputs)
    assert_agrees(got, [np.asarray(leaf) for leaf in jax.tree.leaves(function(*inputs))])


def check(function, *inputs):
    """Converts a JAX function, and compares LiteRT with it. Returns the counts of the operators."""
    jitted = jax.jit(function, keep_unused=True)
    path = convert(written(jitted.lower(*inputs).as_text()))
    play(path, jitted, inputs)
    return operators(path)


def module(signature, body):
    return written(f"func.func @main{signature} {{\n{body}\n}}")


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.int32, np.uint32])
def test_integer_edges(dtype):
    info = np.iinfo(dtype)
    edges = np.array([0, 1, 3, 7, info.bits - 1, info.bits, -1, -5, info.min, info.max]).astype(dtype)

    def function(x, y):
        shifts = lax.shift_left(x, y), lax.shift_right_logical(x, y), lax.shift_right_arithmetic(x, y)
        return lax.div(x, y), lax.rem(x, y), *shifts, ~x, lax.clz(x), lax.population_count(x), jnp.sort(x)

    check(function, np.repeat(edges, len(edges)), np.tile(edges, len(edges)))


def test_float_edges():
    def function(x):
        rounded = lax.round(x), lax.reduce_precision(x, 5, 10), lax.reduce_precision(x, 8, 2)
        return *rounded, jnp.sign(x), jnp.cbrt(x), jnp.argsort(x), lax.top_k(x, 4), jnp.argmax(x), jnp.argmin(x)

    check(function, f32(0.0, 2.5, -0.0, -0.5, NAN, 1e-6, INF, -INF, 1.3, -7.7, 2.5))


def test_the_next_float_and_a_shorter_one_are_exact():
    def function(x, y):
        return [lax.bitcast_convert_type(z, np.int32) for z in (lax.nextafter(x, y), lax.reduce_precision(x, 5, 10))]

    check(function, f32(0, 0, 1, 1, -1, -1, 2, INF, 7e4, 1.2345), f32(1, -1, 2, 0, 0, -2, 2, 0, 0, 0))


def test_special_functions():
    special = jax.scipy.special
    functions = [jnp.arcsin, jnp.arctanh, jnp.sinh, jnp.tan, jnp.expm1, special.erfinv, special.erfc, special.gammaln]
    check(lambda x: [function(x) for function in functions], f32(0.1, 0.35, 0.6, 0.9))


def test_products():
    def function(x, y, a):
        batched = lax.dot_general(x, y, (((0,), (2,)), ((1,), (0,))))
        return batched, lax.dot(a, a.T, preferred_element_type=np.int32), jnp.dot(a > 0, a.T > 3)

    check(function, floats(3, 2, 4), floats(2, 5, 3), ints(3, 9, low=-128, high=127, dtype=np.int8))


def test_convolutions():
    def function(x, w):
        def conv(w, strides=(1, 1), padding="VALID", **options):
            return lax.conv_general_dilated(x, w, strides, padding, **options)

        return [
            conv(w, (2, 1), ((2, -1), (0, 3)), rhs_dilation=(1, 2)),
            conv(w[:, :2], feature_group_count=2),
            conv(w, batch_group_count=2),
            conv(w, (2, 1), ((1, 1), (1, 1)), lhs_dilation=(2, 3)),
            conv(w, padding=((4, 0), (-1, 3)), lhs_dilation=(2, 3)),
        ]

    check(function, floats(2, 4, 6, 7), floats(6, 4, 3, 2))


@pytest.mark.parametrize(("size", "padding"), [(3, "SAME"), (4, "SAME"), (3, "VALID"), (2, "VALID")])
def test_a_transposed_convolution_is_one_operator(size, padding):
    w = floats(size, size, 3, 4)
    assert check(lambda x: lax.conv_transpose(x, w, (2, 2), padding), floats(1, 5, 4, 3))["TRANSPOSE_CONV"] == 1


def test_reductions_with_any_body():
    def later_wins_ties(a, b):
        return tuple(lax.select(a[0] > b[0], *pair) for pair in zip(a, b, strict=True))

    def function(x, n):
        pairs = lax.reduce((n, x), (np.int32(-99), np.float32(0)), later_wins_ties, (0, 2))
        return pairs, lax.reduce(n, np.int32(0), lax.bitwise_xor, (1,)), lax.reduce(x, np.float32(1), lax.max, (2,))

    check(function, floats(3, 7, 5), ints(3, 7, 5))


def test_windows():
    def function(x, n):
        gradient = jax.grad(lambda x: (lax.reduce_window(x, -INF, lax.max, (2, 3, 1), (1, 2, 1), "SAME") ** 2).sum())
        return [
            lax.reduce_window(x, 0.0, lax.add, (2, 3, 2), (1, 2, 1), "SAME"),
            lax.reduce_window(x, INF, lax.min, (1, 1, 3), (1, 1, 2), ((0, 0), (0, 0), (2, 1))),
            lax.reduce_window(n, np.int32(0), lax.add, (2, 2, 1), (1, 2, 1), ((1, 0),) * 3, (2, 1, 1), (1, 2, 1)),
            lax.cummax(n, 1, reverse=True),
            lax.cumprod(x, 2),
            lax.cumlogsumexp(x, 1),
            gradient(x),
        ]

    check(function, floats(3, 6, 5), ints(3, 6, 5))


def test_gathers_and_slices_clamp():
    def function(x, i):
        return [
            x[i],
            x[:, i, i],
            jnp.take(x, i, axis=2),
            jax.vmap(lambda row, start: lax.dynamic_slice(row, (start, 1), (2, 3)))(x, i),
            lax.dynamic_slice(x, (i[0], i[1], i[2]), (2, 2, 5)),
            lax.dynamic_update_slice(x, -x[:2, :2, :2], (i[3], i[1], i[2])),
            lax.pad(x, 1.5, ((1, -2, 1), (-1, 0, 0), (0, 2, 2)))[::2, ::-1],
        ]

    check(function, floats(4, 6, 5), i32(1, -2, 9, 3))


def test_scatters_drop_and_combine():
    def function(x, i, rows):
        numbers = lax.ScatterDimensionNumbers((1, 2), (), (0,))
        return [
            x.at[i].add(rows),
            x.at[i].multiply(rows),
            x.at[i].apply(jnp.sin),
            x.at[i[1:], 1:3].set(rows[1:, :2]),
            (x > 0).at[i].max(rows > 0),
            lax.scatter_add(x, i[:, None], jnp.stack([rows, -rows], 1), numbers, mode="drop"),
            jax.vmap(lambda row, place: row.at[place].min(-1.0))(rows, i),
        ]

    check(function, floats(5, 3), i32(1, 4, 7, 1), floats(4, 3))


def test_a_scattered_maximum_keeps_nan_and_infinity():
    check(lambda x, i: jax.ops.segment_max(x, i, 5), f32(1, NAN, -INF, 2, INF, -3), i32(0, 0, 1, 2, 2, 4))


def test_sorting_by_several_keys():
    counts = check(lambda a, b, c: lax.sort((a, b, c), 0, num_keys=2), ints(9, 2, low=0, high=3), *floats(2, 9, 2))
    assert counts["TOPK_V2"] == 2


def test_sorting_with_any_comparator():
    body = """
    %0 = "stablehlo.sort"(%x) ({ ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %zero = stablehlo.constant dense<0> : tensor<i32>
      %d = stablehlo.subtract %a, %b : tensor<i32>
      %r = stablehlo.compare GT, %d, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %r : tensor<i1>
    }) {dimension = 1 : i64} : (tensor<2x9xi32>) -> tensor<2x9xi32>
    return %0 : tensor<2x9xi32>"""
    play(convert(module("(%x: tensor<2x9xi32>) -> tensor<2x9xi32>", body)), lambda x: -np.sort(-x), [ints(2, 9)])


@pytest.mark.parametrize("index", [-1, 0, 1, 2])
def test_control_flow(index):
    w = floats(3, 3)

    def function(x, i):
        last, steps = lax.scan(lambda h, row: (jnp.tanh(h @ w + row), h), x[0], x)
        chosen = lax.switch(i, [jnp.sin, jnp.cos, jnp.negative], last)
        return (
            steps,
            chosen,
            lax.cond(i > 0, jnp.exp, jnp.abs, last),
            lax.while_loop(lambda n: n < 9, lambda n: n + 2, i),
        )

    assert check(function, floats(4, 3), np.array(index, np.int32))["FULLY_CONNECTED"] == 1


def test_tuples_pass_through_loops_and_mhlo_shares_the_rules():
    pair = "tuple<tensor<i32>, tensor<2xf32>>"
    body = f"""
    %start = mhlo.tuple %n, %x : {pair}
    %end = mhlo.while(%t = %start) : {pair} cond {{
      %i = mhlo.get_tuple_element %t[0] : ({pair}) -> tensor<i32>
      %zero = mhlo.constant dense<0> : tensor<i32>
      %more = mhlo.compare GT, %i, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
      mhlo.return %more : tensor<i1>
    }} do {{
      %i = mhlo.get_tuple_element %t[0] : ({pair}) -> tensor<i32>
      %y = mhlo.get_tuple_element %t[1] : ({pair}) -> tensor<2xf32>
      %one = mhlo.constant dense<1> : tensor<i32>
      %two = chlo.constant dense<2.0> : tensor<f32>
      %j = mhlo.subtract %i, %one : tensor<i32>
      %z = chlo.broadcast_multiply %y, %two : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
      %next = mhlo.tuple %j, %z : {pair}
      mhlo.return %next : {pair}
    }}
    %0 = mhlo.get_tuple_element %end[1] : ({pair}) -> tensor<2xf32>
    return %0 : tensor<2xf32>"""
    path = convert(module("(%n: tensor<i32>, %x: tensor<2xf32>) -> tensor<2xf32>", body))
    play(path, lambda n, x: x * 8, [np.array(3, np.int32), floats(2)])


def test_transforms_and_random_bits():
    def function(x, seed):
        spectrum = jnp.fft.rfft(x)
        return jnp.abs(spectrum), jnp.fft.irfft(spectrum * spectrum), jax.random.uniform(jax.random.key(seed), (5,))

    check(function, floats(2, 12), np.array(7, np.int32))


def test_linear_algebra():
    def function(a, b):
        lower = lax.linalg.cholesky(a @ a.T + 3 * jnp.eye(3))
        solve = lax.linalg.triangular_solve
        return solve(lower, b, lower=True), solve(
            lower, b.T, left_side=True, lower=True, transpose_a=True, unit_diagonal=True
        )

    inputs = floats(3, 3), floats(2, 3)
    text = jax.jit(function).trace(*inputs).lower(lowering_platforms=("tpu",)).as_text()
    play(convert(written(text)), jax.jit(function), inputs)


def test_open_sizes():
    def function(x):
        rows = x.shape[0]
        joined = jnp.concatenate([x, jnp.ones((rows, 1))], 1) + jnp.arange(rows)[:, None]
        return [
            jax.nn.softmax(joined).reshape(-1),
            jnp.pad(x, ((rows, 1), (0, 0)))[1:],
            jnp.cumsum(x, 0),
            jnp.argmax(x, 0),
            x.mean(0),
            x.at[jnp.argmin(x[:, 0])].set(0.0),
            lax.reduce(x.astype(np.int32), np.int32(0), lax.bitwise_or, (0,)),
        ]

    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("rows, 3"), np.float32)
    path = convert(written(jax.export.export(jax.jit(function))(spec).mlir_module()))
    for rows in (1, 4):
        play(path, jax.jit(function), [floats(rows, 3) * 4])


X, V, S = "tensor<2x4x3xf32>", "tensor<4xf32>", "tensor<f32>"
NORM = "{epsilon = 0.01 : f32, feature_index = 1 : i64}"
OPS_THAT_JAX_NEVER_WRITES = {
    "batch_norm_inference": f"""
        %r = "stablehlo.batch_norm_inference"(%x, %v, %v, %v, %v) {NORM} : ({X}, {V}, {V}, {V}, {V}) -> {X}""",
    "batch_norm_training": f"""
        %y, %m, %s = "stablehlo.batch_norm_training"(%x, %v, %v) {NORM} : ({X}, {V}, {V}) -> ({X}, {V}, {V})
        %r = "stablehlo.batch_norm_inference"(%y, %m, %s, %v, %v) {NORM} : ({X}, {V}, {V}, {V}, {V}) -> {X}""",
    "batch_norm_grad": f"""
        %dy = stablehlo.sine %x : {X}
        %y, %a, %b = "stablehlo.batch_norm_grad"(%x, %v, %v, %v, %dy) {NORM}
            : ({X}, {V}, {V}, {V}, {X}) -> ({X}, {V}, {V})
        %r = "stablehlo.batch_norm_inference"(%y, %a, %b, %v, %v) {NORM} : ({X}, {V}, {V}, {V}, {V}) -> {X}""",
    "a broadcast that transposes": f"""
        %t = stablehlo.reshape %x : ({X}) -> tensor<3x2x4xf32>
        %u = stablehlo.broadcast_in_dim %t, dims = [2, 0, 1] : (tensor<3x2x4xf32>) -> {X}
        %r = stablehlo.add %u, %x : {X}""",
    "a reversed window": f"""
        %w = stablehlo.reshape %v : ({V}) -> tensor<4x1x1xf32>
        %i = stablehlo.reshape %x : ({X}) -> tensor<8x1x3xf32>
        %o = stablehlo.convolution(%i, %w) dim_numbers = [b, f, 0]x[0, i, o]->[b, f, 0],
            window = {{pad = [[1, 2]], reverse = [true]}} {{batch_group_count = 1 : i64, feature_group_count = 1 : i64}}
            : (tensor<8x1x3xf32>, tensor<4x1x1xf32>) -> tensor<8x1x3xf32>
        %r = stablehlo.reshape %o : (tensor<8x1x3xf32>) -> {X}""",
    "map": f"""
        %r = "stablehlo.map"(%x) ({{ ^bb0(%a: {S}):
          %c = stablehlo.constant dense<2.0> : {S}
          %s = stablehlo.power %c, %a : {S}
          stablehlo.return %s : {S}
        }}) {{dimensions = array<i64: 0, 1, 2>}} : ({X}) -> {X}""",
    "an index past the branches": f"""
        %i = stablehlo.convert %s0 : ({S}) -> tensor<i32>
        %r = "stablehlo.case"(%i) ({{ stablehlo.return %x : {X} }}, {{ stablehlo.return %x : {X} }}, {{
          %n = stablehlo.negate %x : {X}
          stablehlo.return %n : {X}
        }}) : (tensor<i32>) -> {X}""",
}


@pytest.mark.parametrize("name", OPS_THAT_JAX_NEVER_WRITES)
def test_text_against_xla(name):
    source = module(f"(%x: {X}, %v: {V}, %s0: {S}) -> {X}", f"{OPS_THAT_JAX_NEVER_WRITES[name]}\nreturn %r : {X}")
    compiled = get_backend().compile_and_load(source.read_text(), jax.devices()[:1])
    inputs = [floats(2, 4, 3), f32(0.5, 1, 2, 3), np.array(-4, np.float32)]
    play(convert(source), lambda *inputs: compiled.execute([jnp.asarray(x) for x in inputs]), inputs)


def test_a_composite_is_its_decomposition():
    counts = check(lax.composite(lambda x: jnp.sin(x) + 1, name="my.wave"), floats(3))
    assert counts == {"SIN": 1, "ADD": 1}


def test_quantizing_rounds_and_random_numbers_keep_their_bounds():
    quantized = "tensor<4x!quant.uniform<i8:f32, 0.5:3>>"
    body = f"""
    %q = stablehlo.uniform_quantize %v : ({V}) -> {quantized}
    %0 = stablehlo.uniform_dequantize %q : ({quantized}) -> {V}
    %low = stablehlo.constant dense<2.0> : {S}
    %high = stablehlo.constant dense<5.0> : {S}
    %shape = stablehlo.constant dense<[200]> : tensor<1xi64>
    %1 = stablehlo.rng %low, %high, %shape, distribution = UNIFORM : ({S}, {S}, tensor<1xi64>) -> tensor<200xf32>
    return %0, %1 : {V}, tensor<200xf32>"""
    path = convert(module(f"(%v: {V}) -> ({V}, tensor<200xf32>)", body))
    rounded, samples = LiteRT(path).run_by_position(f32(0.2, 0.8, -3.1, 100))
    assert_agrees(rounded, f32(0, 1, -3, 62))
    assert 2 <= samples.min() < 3 and 4 < samples.max() <= 5


def test_pictures_of_open_size():
    def function(x):
        y = lax.conv_general_dilated(x, FILTER, (2, 2), "SAME", None, None, PICTURES)
        return window_sums(y, "SAME"), lax.top_k(y, 2), y[:, ::2, -1], jnp.take(x, jnp.array([0, 2]), axis=1)

    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, h, 6, 4", constraints=["h >= 4"]), np.float32)
    source = written(jax.export.export(jax.jit(function))(spec).mlir_module())
    path = convert(source)
    for batch, height in [(1, 5), (2, 8)]:
        play(path, jax.jit(function), [floats(batch, height, 6, 4)])
    assert "exported for" in refusal(source, "--input", "arg0=1x3x6x4")


def window_sums(x, padding):
    return lax.reduce_window(x, 0.0, lax.add, (1, 3, 3, 1), (1, 2, 2, 1), padding)


WEIGHTS, BIAS, FILTER = floats(4, 5), floats(5), floats(3, 3, 4, 5)
PICTURES = ("NHWC", "HWIO", "NHWC")
LAYERS = {
    "ARG_MAX": lambda x: jnp.argmax(x.astype(np.int32), 2),
    "AVERAGE_POOL_2D": lambda x: window_sums(x, "VALID") / 9,
    "AVERAGE_POOL_2D without the padding": lambda x: (
        window_sums(x, "SAME") / window_sums(jnp.ones((1, 6, 7, 1)), "SAME")
    ),
    "CONV_2D": lambda x: jax.nn.relu(lax.conv_general_dilated(x, FILTER, (2, 2), "SAME", None, None, PICTURES) + BIAS),
    "CUMSUM": lambda x: lax.cumsum(x, 1, reverse=True),
    "FULLY_CONNECTED": lambda x: jax.nn.relu(x @ WEIGHTS + BIAS),
    "GELU": jax.nn.gelu,
    "GELU exactly": lambda x: jax.nn.gelu(x, approximate=False),
    "LOG_SOFTMAX": jax.nn.log_softmax,
    "MAX_POOL_2D": lambda x: lax.reduce_window(x, -INF, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME"),
    "MEAN": lambda x: x.mean((1, 2)),
    "SOFTMAX": jax.nn.softmax,
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_is_one_operator(name):
    counts = check(LAYERS[name], floats(2, 6, 7, 4) * 3)
    del counts["CAST"]
    assert counts == {name.split()[0]: 1}


def test_averages_along_any_axis_need_no_arithmetic():
    def average(x):
        sums, counts = (
            lax.reduce_window(y, 0.0, lax.add, (3, 1, 1), (2, 1, 1), "SAME") for y in (x, jnp.ones((7, 1, 1)))
        )
        return sums / counts

    assert not {"MUL", "DIV"} & check(average, floats(7, 2, 3)).keys()


def test_the_erfc_of_an_export_is_found_by_its_coefficients():
    x, gelu = floats(40) * 2, jax.jit(LAYERS["GELU exactly"])
    text = jax.export.export(gelu)(x).mlir_module()
    path = convert(written(text))
    play(path, gelu, [x])
    assert operators(path) == {"GELU": 1}
    assert "GELU" not in operators(convert(written(text.replace("0.621000468", "0.7"))))


def test_a_layer_norm_as_flax_writes_it_is_nine_operators():
    scale, offset = floats(2, 4)

    def norm(x):
        mean = x.mean(-1)
        variance = jnp.maximum(0, jnp.square(x).mean(-1) - jnp.square(mean))
        return (x - mean[..., None]) * (lax.rsqrt(variance[..., None] + 1e-6) * scale) + offset

    assert check(norm, floats(2, 3, 4)).total() == 9


def test_sums_divided_by_other_numbers_stay_sums():
    check(lambda x: window_sums(x, "SAME") / np.arange(1.0, 13.0).reshape(1, 3, 4, 1), floats(2, 6, 7, 4))


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ("stablehlo.custom_call @my_kernel(%x) : (tensor<4xf32>) -> tensor<4xf32>", "custom call `my_kernel`"),
        ("stablehlo.slice %x [2:6] : (tensor<4xf32>) -> tensor<4xf32>", "2:6 does not lie inside"),
        ("stablehlo.broadcast_in_dim %x, dims = [3] : (tensor<4xf32>) -> tensor<4xf32>", "not distinct axes"),
        ('"stablehlo.all_to_all"(%x) : (tensor<4xf32>) -> tensor<4xf32>', "several devices"),
        (
            """stablehlo.uniform_quantize %x : (tensor<4xf32>) -> tensor<4x!quant.uniform<i8:f32, 0.5>>
            %1 = stablehlo.abs %0 : tensor<4x!quant.uniform<i8:f32, 0.5>>""",
            "`abs` is not supported on quantized tensors",
        ),
        (
            """ "stablehlo.map"(%x) ({ ^bb0(%a: tensor<f32>):
              %v = stablehlo.reshape %a : (tensor<f32>) -> tensor<1xf32>
              %s = stablehlo.reshape %v : (tensor<1xf32>) -> tensor<f32>
              stablehlo.return %s : tensor<f32>
            }) {dimensions = array<i64: 0>} : (tensor<4xf32>) -> tensor<4xf32>""",
            "elementwise ops on scalars",
        ),
    ],
)
def test_refusals(op, message):
    result = "%x" if "quantize" in op else "%0"
    assert message in refusal(
        module("(%x: tensor<4xf32>) -> tensor<4xf32>", f"%0 = {op}\nreturn {result} : tensor<4xf32>")
    )
