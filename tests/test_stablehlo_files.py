"""Portable artifacts, files from jax.export, and the SavedModels of jax2tf, against JAX."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import ROOT, LiteRT, assert_agrees, convert, interpret, litesmith, refusal, scratch
from jax.interpreters.mlir import ir, make_ir_context
from jaxlib.mlir.dialects import stablehlo

RNG = np.random.default_rng(0)
WEIGHTS, FILTER = RNG.normal(size=(4, 3)).astype(np.float32), RNG.normal(size=(2, 3, 2, 2)).astype(np.float32)


def floats(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def written(data, name="model"):
    path = scratch() / name
    path.write_bytes(bytes(data))
    return path


def artifact(text, version="1.0.0"):
    return written(stablehlo.serialize_portable_artifact_str(text, version))


def exported(function, *specs, **options):
    return jax.export.export(jax.jit(function), **options)(*specs)


def names(model):
    signature = LiteRT(model).get_signature_list()["serving_default"]
    return sorted(signature["inputs"]), sorted(signature["outputs"])


def network(image, rows):
    """Has every kind of dimension numbers, regions, calls, and constants of several types."""
    features = jax.lax.conv(image, FILTER, (1, 2), "SAME").reshape(-1, 4) @ WEIGHTS
    looped = jax.lax.fori_loop(0, 3, lambda i, x: jnp.tanh(x) + i, features)
    masked = jnp.where(np.arange(30).reshape(10, 3) % 4 == 0, looped, -1.5)
    return masked[rows], masked.at[rows].add(2.0), masked.argmax(1)


@pytest.mark.parametrize("version", ["0.9.0", "0.10.0", "0.12.0", "0.14.0", "0.15.0", "1.0.0", "1.6.0", "newest"])
def test_each_encoding_of_an_artifact_converts(version):
    inputs = floats(1, 3, 5, 8), np.array([7, 0, 7], np.int32)
    version = stablehlo.get_current_version() if version == "newest" else version
    model = artifact(jax.jit(network).lower(*inputs).as_text(debug_info=True), version)
    assert_agrees(LiteRT(convert(model)).run_by_position(*inputs), network(*inputs))


def test_an_artifact_becomes_text_that_mlir_reads_and_that_converts():
    inputs = floats(1, 3, 5, 8), np.array([1, 2], np.int32)
    text = scratch() / "model.mlir"
    assert litesmith("convert", written(exported(network, *inputs).mlir_module_serialized), "-o", text).returncode == 0
    with make_ir_context():
        assert ir.Module.parse(text.read_text()).operation.verify()
    assert names(convert(text)) == (["image", "rows"], ["result0", "result1", "result2"])
    assert_agrees(interpret(text, *inputs), network(*inputs))


@pytest.mark.parametrize(
    ("literal", "element", "values"),
    [
        ("[true, false, true, true, false, false, false, true, true]", "i1", [1, 0, 1, 1, 0, 0, 0, 1, 1]),
        ("true", "i1", [1, 1, 1]),
        ("[-8, -1, 7]", "i4", [-8, -1, 7]),
        ("[15, 0]", "ui4", [15, 0]),
        ("[1.5, -2.0]", "bf16", [1.5, -2]),
        ("-3", "i64", [-3, -3]),
    ],
)
def test_constants_of_each_storage_keep_their_values(literal, element, values):
    given, result = f"tensor<{len(values)}x{element}>", f"tensor<{len(values)}xf32>"
    model = artifact(f"""func.func @main(%x: {result}) -> {result} {{
      %c = stablehlo.constant dense<{literal}> : {given}
      %f = stablehlo.convert %c : ({given}) -> {result}
      %y = stablehlo.add %x, %f : {result}
      return %y : {result} }}""")
    assert_agrees(interpret(model, np.zeros(len(values), np.float32)), [np.array(values, np.float32)])


def test_quantized_types_are_read():
    whole, rows = "!quant.uniform<u8:f32, 0.5:3>", "!quant.uniform<i8:f32:1, {0.25:1, 2.0:-1}>"
    types = f"tensor<2x{whole}>, tensor<1x2x{rows}>"
    model = artifact(f"func.func @main(%a: {types.replace(', tensor', ', %b: tensor')}) -> ({types}) {{"
                     f" return %a, %b : {types} }}")  # fmt: skip
    assert litesmith("convert", model, "-o", model.with_suffix(".mlir")).returncode == 0
    assert types in model.with_suffix(".mlir").read_text()


def test_an_export_keeps_its_names_its_order_and_its_unused_inputs():
    def function(batch, unused, scale):
        return {"sum": batch["z"] + batch["a"], "pair": (batch["a"] * scale, -batch["z"])}

    inputs = {"z": floats(2), "a": floats(2)}, np.zeros((3, 1), np.int32), np.array(3, np.float32)
    model = convert(written(exported(function, *inputs).serialize()))
    assert names(model) == (["arg2", "batch.a", "batch.z", "scale"], ["pair.0", "pair.1", "sum"])
    assert_agrees(LiteRT(model).run_by_position(*jax.tree.leaves(inputs)), jax.tree.leaves(function(*inputs)))


def test_an_export_for_several_platforms_gets_the_cpu():
    def function(x):
        return jax.lax.platform_dependent(x, cpu=jnp.sin, default=jnp.cos)

    x = floats(3)
    model = written(exported(function, x, platforms=["tpu", "cpu"]).serialize())
    assert_agrees(LiteRT(convert(model)).run_by_position(x), [np.sin(x)])


def test_shardings_are_ignored():
    sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices()[:1], ["data"]), jax.P("data"))
    x = floats(4)
    model = written(exported(lambda x: jax.lax.with_sharding_constraint(x * 2, sharding) + 1, x).serialize())
    assert_agrees(interpret(model, x), [x * 2 + 1])


def attend(x, mask):
    scores = jnp.where(mask[:, None, :], jnp.einsum("bik,bjk->bij", x, x), -1e9) + jnp.arange(x.shape[1])
    return (jax.nn.softmax(scores) @ x @ WEIGHTS).reshape(x.shape[0], -1) / x.shape[1]


def check_open_sizes(run):
    for batch, length in [(1, 5), (3, 2)]:
        x, mask = floats(batch, length, 4), RNG.random((batch, length)) < 0.8
        assert_agrees(run(x, mask), [attend(x, mask)])


@pytest.mark.parametrize("is_bare", [False, True])
def test_symbolic_shapes_stay_open(is_bare):
    batch, length = jax.export.symbolic_shape("b, n")
    specs = jax.ShapeDtypeStruct((batch, length, 4), np.float32), jax.ShapeDtypeStruct((batch, length), bool)
    export = exported(attend, *specs)
    source = written(export.mlir_module_serialized if is_bare else export.serialize())
    model = convert(source)
    assert names(model) == (["mask", "x"], ["result0"])
    check_open_sizes(LiteRT(model).run_by_position)
    fixed = LiteRT(convert(source, "--input", "x=2x3x4", "--input", "mask=2x3"))
    assert list(fixed.get_output_details()[0]["shape_signature"]) == [2, 9]


def test_jax2tf_models_convert_with_variables_and_symbolic_shapes():
    import tensorflow as tf
    from jax.experimental import jax2tf

    root, folder = tf.Module(), scratch()
    root.half = tf.Variable(0.5)
    first = jax2tf.convert(attend, polymorphic_shapes=["b, n, 4", "b, n"], with_gradient=False)
    second = jax2tf.convert(
        jnp.multiply,
        polymorphic_shapes=["b, m", None],
        with_gradient=False,
        native_serialization_platforms=["cuda", "cpu"],
    )
    specs = [tf.TensorSpec((None, None, 4), tf.float32, "x"), tf.TensorSpec((None, None), tf.bool, "mask")]
    serve = tf.function(lambda x, mask: {"y": second(first(x, mask) * 2, root.half)}, specs, autograph=False)
    tf.saved_model.save(root, folder, serve)
    model = LiteRT(convert(folder))
    check_open_sizes(lambda x, mask: [model.run({"x": x, "mask": mask})["y"]])


def test_what_is_newer_than_we_know_is_refused_by_version():
    data = (ROOT / "tests/stored/artifact-0.9.mlirbc").read_bytes()
    assert "StableHLO 7.1.0" in refusal(written(data.replace(b"StableHLO_v0.9.0", b"StableHLO_v7.1.0")))
    assert "version 9 of MLIR's bytecode" in refusal(written(data[:4] + bytes([9 << 1 | 1]) + data[5:]))
    assert "serialize_portable_artifact" in refusal(written(data.replace(b"StableHLO_v0.9.0", b"MLIR22.0.0git")))
    assert "is damaged" in refusal(written(data[: len(data) // 2]))


def test_deep_nesting_is_refused():
    body = "stablehlo.return %x : tensor<i32>"
    for level in range(120):
        body = f'%v{level} = "stablehlo.case"(%x) ({{ {body} }}) : (tensor<i32>) -> tensor<i32>\n'
        body += f"{'func' if level == 119 else 'stablehlo'}.return %v{level} : tensor<i32>"
    assert "nested more than 100 deep" in refusal(
        artifact(f"func.func @main(%x: tensor<i32>) -> tensor<i32> {{ {body} }}")
    )
