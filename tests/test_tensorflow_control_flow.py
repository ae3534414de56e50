"""Branches, loops and lists, in TensorFlow 2's form and as TensorFlow 1's Switch and Merge nodes."""

import contextlib

import keras
import numpy as np
import pytest
import tensorflow as tf
from harness import LiteRT, assert_agrees, check_function, convert, operators, refusal, save_function, scratch
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.ops import list_ops

v1 = tf.compat.v1
RNG = np.random.default_rng(0)


def floats(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


def nested_branches(x, n):
    def outer():
        return tf.cond(n > 2, lambda: (x * 2, n), lambda: (tf.tanh(x), n + 7))

    y, m = tf.cond(n > 0, outer, lambda: (x[:1], -n))
    return tf.cond(n > 0, lambda: y + 1, lambda: y - 1), m


def switch(x, n):
    return (tf.switch_case(n, [lambda: x + 1, lambda: x * x, lambda: -x, lambda: x[::-1]]),)


def nested_loops(x, n):
    def body(i, y):
        _, z = tf.while_loop(lambda j, _: j < i, lambda j, z: (j + 1, tf.tanh(z) + x), (0, y))
        return i + 1, tf.cond(tf.equal(i % 2, 0), lambda: z * 0.5, lambda: z + y)

    return tf.while_loop(lambda i, _: i < n, body, (0, x))


def loop_in_branch(x, n):
    def doubled():
        return tf.while_loop(lambda i, _: i < n, lambda i, y: (i + 1, y * 2), (0, x))[1]

    return (tf.cond(n > 1, doubled, lambda: x),)


def growing_tensor(x, n):
    shapes = (tf.TensorShape([]), tf.TensorShape([None, 3]))
    return tf.while_loop(lambda i, _: i < n, lambda i, y: (i + 1, tf.concat([y, x[:1] + y[-1:]], 0)), (0, x), shapes)


def mapped(x, n):
    return tf.map_fn(lambda row: tf.map_fn(lambda v: v * row, row), x), tf.scan(lambda total, row: total + row, x), n


def growing_array(x, n):
    empty = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[3], clear_after_read=False)
    _, array = tf.while_loop(
        lambda i, _: i < n, lambda i, a: (i + 1, a.write(i, x[0] * tf.cast(i, tf.float32))), (0, empty)
    )
    return tf.concat([x, array.stack()], 0), array.size()


def elements_of_many_sizes(x, n):
    count = tf.shape(x)[0]
    blank = tf.TensorArray(tf.float32, count, infer_shape=False, clear_after_read=False)
    _, array = tf.while_loop(lambda i, _: i < count, lambda i, a: (i + 1, a.write(i, x[: (i + n) % 3 + 1])), (0, blank))
    return array.concat(), array.read(0), array.read(count - 1)


def written_in_one_branch(x, n):
    array = tf.TensorArray(tf.float32, 3, element_shape=[3])
    array = tf.cond(n > 1, lambda: array.write(1, x[0]), lambda: array)
    return (array.write(2, x[1]).stack(),)


def scattered_and_split(x, n):
    array = tf.TensorArray(tf.float32, 2, clear_after_read=False).scatter([1, 0], x[:2])
    pieces = tf.TensorArray(tf.float32, 2, infer_shape=False).split(x, tf.cast([1, tf.shape(x)[0] - 1], tf.int64))
    return array.gather([0, 0, 1]), pieces.read(1), n


def checked(x, n):
    with tf.control_dependencies(
        [tf.debugging.assert_less(n, 100), tf.print(tf.strings.as_string(n), output_stream="file:///dev/null")]
    ):
        return tf.debugging.check_numerics(x, "x") + 1, n


PROGRAMS = [
    nested_branches,
    switch,
    nested_loops,
    loop_in_branch,
    growing_tensor,
    mapped,
    growing_array,
    elements_of_many_sizes,
    written_in_one_branch,
    scattered_and_split,
    checked,
]
RUNS = [{"x": floats(rows, 3), "n": np.int32(n)} for rows, n in [(2, 3), (4, 0), (3, 1), (2, 5), (3, -1), (4, 2)]]
SPECS = [tf.TensorSpec([None, 3], name="x"), tf.TensorSpec([], tf.int32, name="n")]


def by_name(program):
    return lambda **inputs: {f"y{i}": y for i, y in enumerate(program(**inputs))}


@contextlib.contextmanager
def switch_and_merge():
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            yield graph
    finally:
        v1.enable_control_flow_v2()


def write_graph(graph_def):
    path = scratch() / "graph.pb"
    path.write_bytes(graph_def.SerializeToString())
    return path


def check_graph(graph_def, outputs):
    flags = [word for name in outputs for word in ("--output", name)]
    runtime = LiteRT(convert(write_graph(graph_def), "--input", "x", "--input", "n", *flags))
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(graph_def, name="")
        for run in RUNS:
            want = session.run(outputs, {"x:0": run["x"], "n:0": run["n"]})
            assert_agrees(runtime.run_by_position(run["x"], run["n"]), want)


@pytest.mark.parametrize("program", PROGRAMS)
def test_functional_control_flow(program):
    check_function(by_name(program), *RUNS)


@pytest.mark.parametrize("program", [program for program in PROGRAMS if program is not switch])
def test_switch_and_merge_nodes(program):
    with switch_and_merge() as graph:
        outputs = program(*(v1.placeholder(spec.dtype, spec.shape, spec.name) for spec in SPECS))
        names = [tf.identity(output).name for output in outputs]
    check_graph(graph.as_graph_def(), names)


@pytest.mark.parametrize("program", [nested_branches, switch, nested_loops, loop_in_branch, mapped])
def test_control_flow_that_freezing_broke_up(program):
    frozen = convert_variables_to_constants_v2(tf.function(program, autograph=False).get_concrete_function(*SPECS))
    graph_def = frozen.graph.as_graph_def()
    assert any(node.op == "Merge" for node in graph_def.node)
    check_graph(graph_def, [output.name for output in frozen.outputs])


def test_two_branches_may_share_their_switch():
    with switch_and_merge() as graph:
        x, n = (v1.placeholder(spec.dtype, spec.shape, spec.name) for spec in SPECS)
        positive = n > 0
        off, on = tf.raw_ops.Switch(data=x, pred=positive)
        first, _ = tf.raw_ops.Merge(inputs=[-off, on * on])
        again = tf.raw_ops.Switch(data=first, pred=positive)
        second, position = tf.raw_ops.Merge(inputs=[again[1] + on, again[0] - off])
    check_graph(graph.as_graph_def(), [second.name, position.name])


def test_an_output_inside_a_branch_is_refused():
    with switch_and_merge() as graph:
        x, n = (v1.placeholder(spec.dtype, spec.shape, spec.name) for spec in SPECS)
        tf.cond(n > 0, lambda: tf.tanh(x, name="inside"), lambda: x)
    assert "inside a loop or a branch" in refusal(write_graph(graph.as_graph_def()), "--output", "cond/inside")


def test_a_list_used_as_a_stack():
    def program(x, n):
        stack = list_ops.empty_tensor_list(None, tf.float32)
        stack = list_ops.tensor_list_push_back(stack, x)
        _, stack = tf.while_loop(
            lambda i, _: i < n, lambda i, s: (i + 1, list_ops.tensor_list_push_back(s, x[:1])), (0, stack)
        )
        stack, top = list_ops.tensor_list_pop_back(stack, tf.float32)
        return {"top": top, "length": list_ops.tensor_list_length(stack)}

    check_function(program, *RUNS)


def test_the_gradient_of_a_loop():
    def program(x, n):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.scan(lambda state, row: tf.tanh(state * row), x, tf.ones([3]))
            loss = tf.reduce_sum(tf.cond(n > 1, lambda: y * y * x, lambda: tf.exp(y)))
        return {"gradient": tape.gradient(loss, x)}

    check_function(program, *RUNS)


def test_a_batched_call_and_a_stand_in():
    def program(x, n):
        double = tf.function(lambda rows: rows * 2).get_concrete_function(SPECS[0])
        batching = {"num_batch_threads": 1, "max_batch_size": 8, "batch_timeout_micros": 0}
        (y,) = tf.raw_ops.BatchFunction(in_tensors=[x], captured_tensors=[], f=double, Tout=[tf.float32], **batching)
        kept = tf.cond(n > 1, lambda: y, lambda: tf.raw_ops.FakeParam(dtype=tf.float32, shape=[None, 3]))
        return {"y": tf.cond(n > 1, lambda: kept, lambda: x)}

    check_function(program, *RUNS)


def test_a_branch_that_cannot_run_need_not_convert():
    def program(x, training):
        return {"y": tf.cond(training, lambda: tf.numpy_function(np.sin, [x], tf.float32), lambda: tf.tanh(x))}

    folder, _ = save_function(program, {"x": tf.TensorSpec([2]), "training": tf.TensorSpec([], tf.bool)})
    assert "Python code cannot go into a model" in refusal(folder)
    assert operators(convert(folder, "--set", "training=false")) == {"TANH": 1}


def check_layers(model, *runs):
    root = tf.Module()
    root.weights = [weight.value for weight in model.weights]
    return check_function(
        lambda **inputs: by_name(lambda: tf.nest.flatten(model(list(inputs.values()))))(), *runs, root=root
    )


@pytest.mark.parametrize("layer", [keras.layers.LSTM, keras.layers.GRU, keras.layers.SimpleRNN])
def test_masked_recurrence_in_both_directions(layer):
    tokens = keras.Input([None], dtype="int32")
    embedded = keras.layers.Embedding(9, 4, mask_zero=True)(tokens)
    outputs = keras.layers.Bidirectional(layer(5, return_sequences=True, return_state=True))(embedded)
    runs = [{"tokens": np.int32(rows)} for rows in ([[3, 1, 0, 0], [2, 8, 4, 5]], [[7, 0, 0]], [[7, 0, 0]])]
    path = check_layers(keras.Model([tokens], outputs), *runs)
    assert not operators(path).keys() & {"PAD", "VAR_HANDLE"}


def test_state_that_the_caller_hands_over():
    inputs = [keras.Input([None, 3]), keras.Input([4]), keras.Input([4])]
    outputs = keras.layers.LSTM(4, return_sequences=True, return_state=True)(inputs[0], initial_state=inputs[1:])
    runs = [
        {"x": floats(batch, steps, 3), "h": floats(batch, 4), "c": floats(batch, 4)}
        for batch, steps in [(2, 3), (1, 5)]
    ]
    check_layers(keras.Model(inputs, outputs), *runs)


def test_convolutional_recurrence():
    video = keras.Input([None, 5, 6, 2])
    outputs = keras.layers.ConvLSTM2D(3, 3, padding="same", return_sequences=True, go_backwards=True)(video)
    check_layers(keras.Model([video], outputs), {"video": floats(2, 3, 5, 6, 2)}, {"video": floats(1, 4, 5, 6, 2)})
