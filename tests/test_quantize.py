"""Quantized models on the real LiteRT runtime."""

import os
import re

import numpy as np
import pytest
import tensorflow as tf
from harness import DIGITS, ROOT, LiteRT, convert, litesmith, operators, read_model, refusal, save_function, scratch

MODEL, PICTURES = DIGITS / "saved_model", DIGITS / "pictures.npz"
INT8 = ["--quantize", "int8", "--calibration", PICTURES]
FLOAT32, INT8_TYPE = 0, 9
rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape).astype(np.float32)


def cosine(a, b):
    a, b = np.ravel(a).astype(np.float64), np.ravel(b).astype(np.float64)
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def saved(**arrays):
    path = scratch() / "data.npz"
    np.savez(path, **arrays)
    return path


def run_real(path, inputs):
    """Takes and gives real numbers, whatever the model's types."""
    runner = LiteRT(path).get_signature_runner("serving_default")
    stored = {}
    for name, details in runner.get_input_details().items():
        (scale, zero), dtype = details["quantization"], details["dtype"]
        stored[name] = np.round(inputs[name] / scale + zero).astype(dtype) if scale else inputs[name]
    outputs = runner(**stored)
    steps = {name: details["quantization"] for name, details in runner.get_output_details().items()}
    return {k: (v.astype(np.float32) - steps[k][1]) * steps[k][0] if steps[k][0] else v for k, v in outputs.items()}


def quantized_and_wanted(function, data, *flags):
    specs = {name: tf.TensorSpec((None, *array.shape[1:]), array.dtype) for name, array in data.items()}
    folder, concrete = save_function(function, specs)
    path = convert(folder, *flags, "--calibration", saved(**data))
    return path, run_real(path, data), {name: value.numpy() for name, value in concrete(*data.values()).items()}


def weights_of(path, operator):
    graph = read_model(path).subgraphs[0]
    return [graph.tensors[op.inputs[1]] for op in graph.operators if type(op.builtinOptions).__name__ == operator]


@pytest.mark.parametrize(
    "flags, least_cosine, most_size",
    [
        (["--quantize", "fp16"], 0.99999, 0.55),
        (["--quantize", "dynamic"], 0.9995, 0.35),
        (["--quantize", "int4"], 0.995, 0.28),
        (INT8, 0.999, 0.36),
        ([*INT8, "--per-tensor", "all"], 0.999, 0.32),
        ([*INT8, "--full-integer", "--io-type", "int8"], 0.999, 0.36),
        ([*INT8, "--io-type", "uint8"], 0.999, 0.36),
        (["--quantize", "int16x8", "--calibration", PICTURES, "--io-type", "int16"], 0.9999, 0.37),
    ],
)
@pytest.mark.parametrize("source", ["saved_model", "tflite"])
def test_each_mode_is_smaller_and_keeps_the_answers(source, flags, least_cosine, most_size):
    plain = convert(MODEL)
    path = convert(MODEL if source == "saved_model" else plain, *flags)
    got = run_real(path, dict(np.load(PICTURES)))["probabilities"]
    assert cosine(got, np.load(DIGITS / "probabilities.npz")["probabilities"]) > least_cosine
    assert path.stat().st_size < most_size * plain.stat().st_size


def test_int8_follows_the_specification():
    graph = read_model(convert(MODEL, *INT8, "--full-integer", "--io-type", "int8")).subgraphs[0]
    assert all(tensor.type != FLOAT32 for tensor in graph.tensors)
    first, _, reshape, _, softmax = (
        [graph.tensors[i].quantization for i in [*op.inputs, *op.outputs]] for op in graph.operators
    )
    x, weights, bias, _ = first
    assert len(weights.scale) == 16 and not weights.zeroPoint.any()
    np.testing.assert_allclose(bias.scale, x.scale * weights.scale, rtol=1e-6)
    assert (reshape[0].scale, reshape[0].zeroPoint) == (reshape[-1].scale, reshape[-1].zeroPoint)
    assert (softmax[-1].scale, softmax[-1].zeroPoint) == (1 / 256, -128)


@pytest.mark.parametrize("flags", [["--per-tensor", "dense"], ["--target", "micro"], ["--min-runtime", "2.14"]])
def test_dense_weights_can_have_one_scale(flags):
    path = convert(MODEL, *INT8, *flags)
    assert [len(w.quantization.scale) for w in weights_of(path, "FullyConnectedOptionsT")] == [1]
    assert [len(w.quantization.scale) for w in weights_of(path, "Conv2DOptionsT")] == [16, 32]


@pytest.mark.parametrize("mode", ["int8", "int16x8"])
def test_many_kinds_of_ops_run_on_integers(mode):
    filters, depthwise, dense = normal(3, 3, 4, 8) / 6, normal(3, 3, 8, 1) / 3, normal(8, 6)

    def function(x):
        y = tf.nn.relu6(tf.nn.conv2d(x, filters, 1, "SAME"))
        z = tf.nn.depthwise_conv2d(y, depthwise, [1, 1, 1, 1], "SAME")
        gated = (y + z) * tf.sigmoid(tf.reduce_mean(z, [1, 2], keepdims=True))
        joined = tf.concat([tf.nn.max_pool2d(gated, 2, 2, "VALID"), tf.tanh(tf.nn.avg_pool2d(z, 2, 2, "VALID"))], 1)
        rows = tf.reshape(tf.pad(joined, [[0, 0], [1, 0], [0, 0], [0, 0]]), [-1, 21, 8])
        return {
            "scores": tf.nn.softmax(rows @ dense),
            "products": tf.matmul(rows, tf.nn.leaky_relu(rows - 1.0), transpose_b=True),
            "up": tf.nn.conv2d_transpose(z, filters, [1, 12, 12, 4], 2),
            "peak": tf.reduce_max(tf.maximum(x, -x), 3),
            "least": tf.transpose(tf.minimum(z, 0.5), [0, 3, 1, 2])[:, 1:],
        }

    data = normal(32, 6, 6, 4)
    folder, concrete = save_function(function, {"x": tf.TensorSpec((1, 6, 6, 4))})
    path = convert(folder, "--quantize", mode, "--full-integer", "--calibration", saved(x=data))
    got = run_real(path, {"x": data[:1]})
    for name, want in concrete(data[:1]).items():
        assert cosine(got[name], want) > 0.995, name


def test_the_search_keeps_a_huge_mask_in_float_and_its_recipe_repeats_it(tmp_path):
    first, second = normal(64, 64) / 8, normal(64, 64) / 8

    def function(x, mask):
        return {"y": tf.nn.softmax(x @ first + (1 - mask) * -1e9) @ second}

    data = {"x": normal(64, 64), "mask": (rng.random((64, 64)) < 0.8).astype(np.float32)}
    _, got, want = quantized_and_wanted(function, data, "--quantize", "int8", "--min-cosine", "0")
    assert cosine(got["y"], want["y"]) < 0.9
    recipe = tmp_path / "recipe.toml"
    path, got, want = quantized_and_wanted(function, data, "--quantize", "int8", "--write-recipe", recipe)
    assert cosine(got["y"], want["y"]) > 0.99
    assert all(weights.type == INT8_TYPE for weights in weights_of(path, "FullyConnectedOptionsT"))
    assert quantized_and_wanted(function, data, "--recipe", recipe)[0].read_bytes() == path.read_bytes()

    folder, _ = save_function(function, dict.fromkeys(data, tf.TensorSpec((None, 64))))
    done = litesmith("convert", folder, *INT8[:3], saved(**data), "--full-integer", "-o", tmp_path / "out.tflite")
    assert done.returncode == 0 and "below the aim of 0.99" in done.stderr


@pytest.mark.parametrize("has_layer_before", [True, False])
def test_uneven_channels_are_evened_out(has_layer_before):
    gains = np.where(np.arange(64) < 4, 1, 0.02).astype(np.float32)
    first, second = normal(64, 64) / 8 * gains, normal(64, 32) / gains[:, None]

    def function(x):
        return {"y": (tf.nn.relu(x @ first) if has_layer_before else tf.sin(x)) @ second}

    data = {"x": normal(200, 64) * (1 if has_layer_before else gains)}
    path, got, want = quantized_and_wanted(function, data, "--quantize", "int8", "--min-cosine", "0")
    assert operators(path)["MUL"] == (0 if has_layer_before else 1)
    assert cosine(got["y"], want["y"]) > 0.998


def test_outliers_in_a_dense_result_do_not_drown_its_other_channels():
    weights = normal(64, 64) / 8 * np.where(np.arange(64) == 0, 30, 1).astype(np.float32)
    flags = ["--quantize", "int8", "--min-cosine", "0"]
    _, got, want = quantized_and_wanted(lambda x: {"y": tf.sin(x @ weights)}, {"x": normal(200, 64)}, *flags)
    assert cosine(got["y"][:, 1:], want["y"][:, 1:]) > 0.999


def test_zero_channels_and_huge_biases_get_valid_scales():
    weights = normal(8, 4) * np.float32([0, 1e-12, 1, 1])
    path, got, want = quantized_and_wanted(
        lambda x, zeros: {"y": x @ weights + [0.0, 30.0, 0.0, 1.0], "zero": zeros @ weights},
        {"x": normal(50, 8), "zeros": np.zeros((50, 8), np.float32)},
        *["--quantize", "int8", "--full-integer"],
    )
    scales = np.concatenate([t.quantization.scale for t in read_model(path).subgraphs[0].tensors if t.type != FLOAT32])
    assert np.all(scales > 0) and np.isfinite(scales).all()
    np.testing.assert_allclose(got["y"], want["y"], atol=0.3)
    assert not got["zero"].any()


@pytest.mark.parametrize(
    "flags, lookup",
    [
        (["dynamic"], "EMBEDDING_LOOKUP"),
        (["int4"], "EMBEDDING_LOOKUP"),
        (["dynamic", "--min-runtime", "2.14"], "GATHER"),
    ],
)
def test_embedding_tables_are_quantized(flags, lookup):
    table = normal(500, 64)
    folder, _ = save_function(lambda ids: {"y": tf.gather(table, ids)}, {"ids": tf.TensorSpec((None, None), tf.int64)})
    path, ids = convert(folder, "--quantize", *flags), rng.integers(0, 500, (3, 7))
    got = LiteRT(path).run({"ids": ids})["y"]
    assert got.shape == (3, 7, 64) and cosine(got, table[ids]) > 0.99
    assert operators(path)[lookup] == 1 and path.stat().st_size < table.nbytes * 0.32


def test_fp16_leaves_what_it_cannot_hold():
    large = normal(2048) * 1e6
    folder, _ = save_function(lambda x: {"y": x + large}, {"x": tf.TensorSpec((2048,))})
    np.testing.assert_array_equal(LiteRT(convert(folder, "--quantize", "fp16")).run({"x": large})["y"], 2 * large)


def test_learned_ranges_are_kept_without_data():
    fake = tf.quantization
    filters, dense, gains = normal(3, 3, 2, 8) / 4, normal(8, 5) / 2, np.abs(normal(8)) + 0.5
    bounds = np.abs(filters).max(axis=(0, 1, 2)) * 1.1

    def function(x):
        x = fake.fake_quant_with_min_max_args(x, -3, 3)
        weights = fake.fake_quant_with_min_max_vars_per_channel(filters, -bounds, bounds, narrow_range=True)
        y = fake.fake_quant_with_min_max_args(tf.nn.relu(tf.nn.conv2d(x, weights, 1, "VALID") * gains + 0.1), 0, 5)
        y = tf.reshape(tf.nn.max_pool2d(y, 2, 2, "VALID"), [-1, 8])
        y = y @ fake.fake_quant_with_min_max_args(dense, -2, 2, narrow_range=True)
        return {"y": fake.fake_quant_with_min_max_args(y, -12, 9)}

    folder, concrete = save_function(function, {"x": tf.TensorSpec((None, 4, 4, 2))})
    path, x = (
        convert(folder, "--quantize", "int8", "--full-integer", "--io-type", "int8"),
        normal(200, 4, 4, 2).clip(-2.9, 2.9),
    )
    graph = read_model(path).subgraphs[0]
    assert operators(path) == {"CONV_2D": 1, "MAX_POOL_2D": 1, "FULLY_CONNECTED": 1}
    steps = [graph.tensors[op.outputs[0]].quantization.scale[0] for op in graph.operators]
    np.testing.assert_allclose(steps, [5 / 255] * 2 + [21 / 255], rtol=1e-6)
    np.testing.assert_allclose(weights_of(path, "FullyConnectedOptionsT")[0].quantization.scale, 2 / 127, rtol=1e-5)
    assert np.abs(run_real(path, {"x": x})["y"] - concrete(x)["y"]).max() < 1.01 * 21 / 255


def test_data_statistics_and_threads_all_give_the_same_bytes(tmp_path):
    pictures, expected = np.load(PICTURES)["picture"], convert(MODEL, *INT8).read_bytes()
    (folder := tmp_path / "data").mkdir()
    np.savez(folder / "a.npz", picture=pictures[60:].astype(np.float64), labels=np.arange(40))
    np.save(folder / "b.npy", pictures[1:60])
    np.save(folder / "c.npy", pictures[0])
    assert convert(MODEL, *INT8[:3], folder).read_bytes() == expected
    statistics, one_thread = tmp_path / "statistics", os.environ | {"RAYON_NUM_THREADS": "1"}
    assert "100 samples" in litesmith("calibrate", MODEL, *INT8[2:], "-o", statistics, env=one_thread).stdout
    assert convert(MODEL, *INT8[:3], statistics).read_bytes() == expected


def test_stored_files_of_version_1_still_open():
    stored = ROOT / "tests/stored"
    path = convert(MODEL, "--recipe", stored / "recipe-1.toml", "--calibration", stored / "statistics-1.npz")
    assert [w.type for w in weights_of(path, "Conv2DOptionsT")] == [FLOAT32, INT8_TYPE]
    got = run_real(path, dict(np.load(PICTURES)))["probabilities"]
    assert cosine(got, np.load(DIGITS / "probabilities.npz")["probabilities"]) > 0.99


def test_the_report_says_what_it_cost(tmp_path):
    report = litesmith("convert", MODEL, *INT8, "--min-cosine", "0.99999", "-o", tmp_path / "out.tflite").stdout
    assert float(re.search(r"probabilities: cosine ([\d.]+)", report)[1]) >= 0.99999
    assert "worst layers" in report and "kept float, as quantizing it harms the outputs" in report


def with_nan():
    pictures = np.zeros((20, 8, 8, 1), np.float32)
    pictures[7, 1] = np.nan
    return pictures


@pytest.mark.parametrize(
    "arrays, words",
    [
        ({"picture": with_nan()}, ["`picture`", "NaN", "sample 7"]),
        ({"picture": np.zeros((0, 8, 8, 1))}, ["`picture`", "no sample"]),
        ({"picture": np.zeros((20, 64))}, ["`picture`", "[20, 64]", "float32[?, 8, 8, 1]"]),
        ({"image": np.zeros((20, 8, 8, 1))}, ["`picture`", "`image`"]),
        ({"picture": np.zeros((20, 8, 8, 1), np.uint8)}, ["`picture`", "uint8", "sample 0"]),
        ({"litesmith_statistics_version": np.int64(2)}, ["newer format"]),
    ],
)
def test_bad_data_is_named(arrays, words):
    message = refusal(MODEL, *INT8[:3], saved(**arrays))
    assert all(word in message for word in words), message


def test_few_samples_get_a_warning(tmp_path):
    done = litesmith("convert", MODEL, *INT8[:3], saved(picture=normal(2, 8, 8, 1)), "-o", tmp_path / "out.tflite")
    assert done.returncode == 0 and "too few samples for `picture`" in done.stderr


@pytest.mark.parametrize(
    "flags, words",
    [
        (["--quantize", "int8"], "--calibration"),
        (["--calibration", PICTURES], "--quantize"),
        (["--quantize", "dynamic", "--io-type", "int8"], "needs `--quantize int8`"),
        ([*INT8[:3], DIGITS / "saved_model"], "no .npz or .npy"),
        ([*INT8[:3], DIGITS / "missing.npz"], "does not exist"),
    ],
)
def test_flags_that_do_not_fit_together_are_refused(flags, words):
    assert words in refusal(MODEL, *flags)


def test_full_integer_refuses_an_op_without_an_integer_kernel():
    folder, _ = save_function(lambda x: {"y": tf.sin(x, name="wave")}, {"x": tf.TensorSpec((None, 4))})
    message = refusal(folder, *INT8[:3], saved(x=normal(20, 4)), "--full-integer")
    assert "SIN" in message and "`wave`" in message
