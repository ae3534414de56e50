"""Whole patterns as TensorFlow writes them: LiteRT must agree, and only the expected operators may be left."""

import numpy as np
import tensorflow as tf
from harness import LiteRT, assert_agrees, check_function, convert, litesmith, operators, save_function, scratch

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.standard_normal(shape, np.float32)


def test_a_convolution_takes_in_its_padding_batch_norm_and_activation():
    kernel, mean, offset, scale = normal(3, 3, 2, 4), normal(4), normal(4), normal(4)

    def block(x):
        x = tf.nn.conv2d(tf.pad(x / 255, [[0, 0], [1, 1], [1, 1], [0, 0]]), kernel, 1, "VALID")
        return {"y": tf.clip_by_value(tf.nn.batch_normalization(x, mean, 0.01, offset, scale, 1e-3), 0, 6)}

    path = check_function(block, {"x": 99 * normal(1, 5, 6, 2)}, {"x": 99 * normal(2, 7, 4, 2)})
    assert operators(path) == {"CONV_2D": 1}


def test_a_dilated_convolution_of_open_size_is_one_operator():
    kernel = normal(3, 3, 2, 2)

    def dilated(x):
        return {"y": tf.nn.atrous_conv2d(x, kernel, 2, "SAME")}

    assert operators(check_function(dilated, {"x": normal(1, 5, 6, 2)}, {"x": normal(1, 8, 7, 2)})) == {"CONV_2D": 1}


def test_a_channels_first_network_is_transposed_once():
    kernels, biases = normal(3, 3, 3, 4, 4) / 6, normal(3, 4, 1, 1)

    def network(x):
        for step, (kernel, bias) in enumerate(zip(kernels, biases, strict=True)):
            y = tf.transpose(tf.nn.conv2d(tf.transpose(x, [0, 2, 3, 1]), kernel, 1, "SAME"), [0, 3, 1, 2]) + bias
            x = tf.nn.relu(x + y if step else y)
        return {"y": tf.reduce_mean(x, [2, 3])}

    path = check_function(network, {"x": normal(1, 4, 5, 6)}, {"x": normal(2, 4, 5, 6)})
    assert operators(path) == {"TRANSPOSE": 1, "CONV_2D": 3, "ADD": 2, "MEAN": 1}


def test_attention_of_open_batch_and_length_asks_for_one_shape():
    kernels = normal(2, 4, 8, 8) / 3

    def heads(x):
        return tf.transpose(tf.reshape(x, [tf.shape(x)[0], -1, 2, 4]), [0, 2, 1, 3])

    def encoder(x):
        for layer in kernels:
            queries, keys, values = (heads(tf.tensordot(x, kernel, 1) + 0.1) for kernel in layer[:3])
            mixed = tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True) / 2) @ values
            merged = tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), tf.shape(x))
            x = x + tf.nn.gelu(tf.tensordot(merged, layer[3], 1))
        return {"y": x}

    counts = operators(check_function(encoder, {"x": normal(1, 3, 8)}, {"x": normal(2, 5, 8)}))
    shapes = {"SHAPE": 1, "SLICE": 1, "CONCATENATION": 1, "RESHAPE": 8, "TRANSPOSE": 8}
    assert counts == shapes | {"FULLY_CONNECTED": 8, "BATCH_MATMUL": 4, "SOFTMAX": 2, "GELU": 2, "ADD": 2}


def test_equal_signatures_share_their_operators():
    def exported(function):
        return tf.function(lambda x: {"y": function(x)}, autograph=False).get_concrete_function(tf.TensorSpec([2]))

    functions = {"first": tf.tanh, "second": tf.tanh, "other": tf.abs}
    folder = scratch()
    tf.saved_model.save(tf.Module(), str(folder), {key: exported(function) for key, function in functions.items()})
    path, x = convert(folder), normal(2)
    assert operators(path) == {"TANH": 1, "ABS": 1}
    runtime = LiteRT(path)
    for key, function in functions.items():
        assert_agrees(runtime.run({"x": x}, key), {"y": function(x).numpy()})


def test_explain_names_the_node_and_the_reason():
    def scaled(x):
        return {"y": tf.multiply(tf.nn.relu(x @ normal(2, 2)), [2.0, -1.0], name="late_scale")}

    folder, _ = save_function(scaled, {"x": tf.TensorSpec([1, 2])})
    printed = litesmith("convert", folder, "--explain", "-o", scratch() / "model.tflite").stderr
    assert "an activation comes before the scale" in printed
    assert "late_scale" in printed
