"""MLIR text as a model: our own, and that of TensorFlow's and LiteRT's tools."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from harness import LiteRT, assert_agrees, convert, litesmith, operators, refusal, scratch

ROOT = Path(__file__).parent.parent
X = np.linspace(-2, 2, 6, dtype=np.float32).reshape(2, 3)


def file_of(text):
    path = scratch() / "model.mlir"
    path.write_text(text)
    return path


def as_text(model):
    path = scratch() / "model.mlir"
    done = litesmith("convert", model, "-o", path)
    assert done.returncode == 0, done.stderr
    return path


def test_a_model_converts_to_the_same_bytes_through_text():
    saved_model = ROOT / "examples/digits/saved_model"
    lite = convert(saved_model)
    assert convert(as_text(saved_model)).read_bytes() == lite.read_bytes()
    assert convert(as_text(lite)).read_bytes() == convert(lite).read_bytes()


def test_mlir_reads_our_generic_form():
    from jax.interpreters.mlir import make_ir_context
    from jaxlib.mlir import ir

    def printed(path, *flags):
        done = litesmith("opt", "-", *flags, input=path.read_text())
        assert done.returncode == 0, done.stderr
        return done.stdout

    def normal(text):
        return ir.Module.parse(text).operation.get_asm(print_generic_op_form=True)

    samples = ROOT / "crates/text/tests/text"
    with make_ir_context():
        hlo = samples / "stablehlo.mlir"
        assert normal(printed(hlo, "--generic")) == normal(hlo.read_text())
    with ir.Context() as context:
        context.allow_unregistered_dialects = True
        for path in [
            samples / "version_1.mlir",
            samples / "tensorflow.mlir",
            as_text(ROOT / "examples/digits/saved_model"),
        ]:
            assert '"func.return"' in normal(printed(path, "--generic"))


def test_opt_tells_wrong_usage_from_bad_text():
    assert "lower" in litesmith("opt", "--list-passes").stdout
    unknown = litesmith("opt", "-", "--pass", "lowr", input="")
    assert unknown.returncode == 2 and "`lower`" in unknown.stderr
    split = litesmith("opt", "-", "--split-input-file", input="oops\n// -----\nfunc.func @f() { return }")
    assert split.returncode == 1 and "<stdin>:1:1" in split.stderr and "@f" in split.stdout


def rows_summed_in_a_loop(x):
    rows = tf.TensorArray(tf.float32, size=2, element_shape=[3])
    body = lambda i, rows: (i + 1, rows.write(i, tf.reduce_sum(x[: i + 1], 0)))  # noqa: E731
    _, rows = tf.while_loop(lambda i, _: i < 2, body, (0, rows))
    first, second = tf.split(tf.concat([rows.stack(), tf.nn.softmax(x)], 1), 2, 1)
    return tf.cond(x[0, 0] < 0, lambda: first, lambda: second), tf.cast(tf.argmax(x, 1), tf.uint8)


@pytest.mark.parametrize("pipeline", ["", "tf-standard-pipeline,tf-functional-control-flow-to-regions"])
def test_tensorflows_text_of_a_function(pipeline):
    function = tf.function(rows_summed_in_a_loop, autograph=False).get_concrete_function(tf.TensorSpec([2, 3]))
    model = LiteRT(convert(file_of(tf.mlir.experimental.convert_function(function, pipeline, show_debug_info=True))))
    for x in (X, -X):
        assert_agrees(model.run_by_position(x), [result.numpy() for result in function(x)])


def test_an_executor_graph_with_switch_and_merge():
    text = """
    func.func @main(%x: tensor<f32>) -> tensor<f32> {
      %r = tf_executor.graph {
        %next:3 = tf_executor.NextIteration.Source : tensor<f32>
        %enter:2 = tf_executor.Enter %x frame "doubling" : tensor<f32>
        %value:3 = tf_executor.Merge %enter#0, %next#0 : tensor<f32>
        %small:2 = tf_executor.island(%value#2) {
          %limit = "tf.Const"() {value = dense<100.0> : tensor<f32>} : () -> tensor<f32>
          %less = "tf.Less"(%value#0, %limit) : (tensor<f32>, tensor<f32>) -> tensor<i1>
          tf_executor.yield %less : tensor<i1>
        }
        %go:2 = tf_executor.LoopCond %small#0 : tensor<i1>
        %way:3 = tf_executor.Switch %value#0, %go#0 : tensor<f32>
        %twice:2 = tf_executor.island wraps "tf.AddV2"(%way#1, %way#1) : (tensor<f32>, tensor<f32>) -> tensor<f32>
        tf_executor.NextIteration.Sink [%next#1] %twice#0 : tensor<f32>
        %exit:2 = tf_executor.Exit %way#0 : tensor<f32>
        tf_executor.fetch %exit#0 : tensor<f32>
      }
      return %r : tensor<f32>
    }"""
    assert LiteRT(convert(file_of(text))).run_by_position(np.float32(3)) == [192]
    assert "needs one sink" in refusal(file_of(text.replace("tf_executor.NextIteration.Sink", "//")))


def test_global_tensors_become_variables():
    handle = "tensor<!tf_type.resource<tensor<f32>>>"
    text = f"""
    module attributes {{tf_saved_model.semantics}} {{
      "tf_saved_model.global_tensor"() {{is_mutable, sym_name = "total", type = tensor<f32>,
          value = dense<10.0> : tensor<f32>}} : () -> ()
      func.func @f(%x: tensor<f32> {{tf_saved_model.index_path = ["step"]}},
                   %v: {handle} {{tf_saved_model.bound_input = @total}})
          -> (tensor<f32> {{tf_saved_model.index_path = ["sum"]}})
          attributes {{tf_saved_model.exported_names = ["add"]}} {{
        %r = tf_executor.graph {{
          %added = tf_executor.island wraps "tf.AssignAddVariableOp"(%v, %x) : ({handle}, tensor<f32>) -> ()
          %never = tf_executor.island wraps "tf.AssignVariableOp"(%v, %x) : ({handle}, tensor<f32>) -> ()
          %sum:2 = tf_executor.island(%added) wraps "tf.ReadVariableOp"(%v) : ({handle}) -> tensor<f32>
          tf_executor.fetch %sum#0 : tensor<f32>
        }}
        return %r : tensor<f32>
      }}
    }}"""
    model = LiteRT(convert(file_of(text)))
    assert [model.run({"step": np.array(2, np.float32)}, "add")["sum"] for _ in range(2)] == [12, 14]
    assert "no global tensor" in refusal(file_of(text.replace("@total", "@other")))


LITE = """
!weights = tensor<2x3x!quant.uniform<u8:f32, 0.5:128>>
func.func @main(%x: tensor<2x3xf32>) -> tensor<2x2xf32> attributes {tf.entry_function = {inputs = "x", outputs = "y"}} {
  %q = "tfl.pseudo_qconst"() {qtype = !weights, value = dense<[[130, 126, 128], [0, 255, 129]]> : tensor<2x3xi8>}
      : () -> !weights
  %w = "tfl.dequantize"(%q) : (!weights) -> tensor<2x3xf32>
  %none = "tfl.no_value"() {value} : () -> none
  %dense = "tfl.fully_connected"(%x, %w, %none) {fused_activation_function = "RELU", keep_num_dims = false,
      weights_format = "DEFAULT"} : (tensor<2x3xf32>, tensor<2x3xf32>, none) -> tensor<2x2xf32> loc("dense")
  %y = func.call @shifted(%dense) : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}
func.func @shifted(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %one = arith.constant dense<1.0> : tensor<2x2xf32>
  %y = tfl.sub %x, %one {fused_activation_function = "NONE"} : tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}"""


def test_literts_text():
    dense = np.maximum(X @ np.array([[1, -1, 0], [-64, 63.5, 0.5]], np.float32).T, 0)
    model = LiteRT(convert(file_of(LITE)))
    assert list(model.get_signature_list()) == ["serving_default"]
    assert_agrees(model.run({"x": X}), {"y": dense - 1})
    assert_agrees(LiteRT(convert(file_of(LITE), "--output", "dense")).run({"x": X}), {"dense": dense})
    assert "leaves out" in refusal(file_of(LITE.replace("dense<1.0>", "dense_resource<__elided__>")))


def test_literts_operators_mean_what_their_kernels_do():
    text = """
    func.func @main(%x: tensor<2x3xf32>) -> tensor<2xf32> {
      %axis = arith.constant dense<1> : tensor<1xi32>
      %y = "tfl.reduce_min"(%x, %axis) {keep_dims = false} : (tensor<2x3xf32>, tensor<1xi32>) -> tensor<2xf32>
      return %y : tensor<2xf32>
    }"""
    assert operators(convert(file_of(text))) == {"REDUCE_MIN": 1}


def test_a_lowering_shows_the_line_that_it_refuses():
    message = refusal(file_of(LITE.replace("tfl.dequantize", "tf.Unheard")))
    assert "model.mlir:6:8" in message and '%w = "tf.Unheard"(%q)' in message


def test_a_fused_operator_keeps_its_state():
    text = """
    func.func @main(%x: tensor<1x1xf32>) -> tensor<1x1xf32> {
      %one = arith.constant dense<1.0> : tensor<1x1xf32>
      %bias = arith.constant dense<0.0> : tensor<1xf32>
      %state = "tfl.pseudo_const"() {value = dense<0.000> : tensor<1x1xf32>} : () -> tensor<1x1xf32>
      %y = "tfl.rnn"(%x, %one, %one, %bias, %state) {fused_activation_function = "RELU"}
          : (tensor<1x1xf32>, tensor<1x1xf32>, tensor<1x1xf32>, tensor<1xf32>, tensor<1x1xf32>) -> tensor<1x1xf32>
      return %y : tensor<1x1xf32>
    }"""
    converted = convert(file_of(text))
    assert operators(converted) == {"RNN": 1}
    model = LiteRT(converted)
    assert [model.run({"arg0": np.array([[2]], np.float32)})["result0"].item() for _ in range(3)] == [2, 4, 6]
    assert "must start at zero" in refusal(file_of(text.replace("0.000", "3.0")))


def test_a_sparse_constant():
    text = """
    func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
      %sparse = "tfl.pseudo_sparse_const"() {compressed_data = dense<[5.0, 7.0]> : tensor<2xf32>,
          s_param = #tfl.sparsity_parameter<traversal_order = [0, 1], block_map = [], dim_metadata =
              #tfl.dimension_metadata<format = DENSE, dense_size = 2, segments = [], indices = []>,
              #tfl.dimension_metadata<format = SPARSE_CSR, dense_size = 0, segments = [0, 1, 2], indices = [1, 0]>>,
          value = dense<0.0> : tensor<2x2xf32>} : () -> tensor<2x2xf32>
      %dense = "tfl.densify"(%sparse) : (tensor<2x2xf32>) -> tensor<2x2xf32>
      %y = tfl.add %x, %dense : tensor<2x2xf32>
      return %y : tensor<2x2xf32>
    }"""
    assert LiteRT(convert(file_of(text))).run_by_position(np.ones((2, 2), np.float32))[0].tolist() == [[1, 6], [8, 1]]
