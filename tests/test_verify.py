"""`litesmith verify`, and `convert --verify`."""

import json

import numpy as np
import pytest
import tensorflow as tf
from harness import DIGITS, convert, litesmith, read_model, save_function

MODEL = DIGITS / "saved_model"


def verify(*args):
    done = litesmith("verify", *args, "--json")
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["agrees"] else 1)
    return report


def with_altered_weights(path, position):
    """Scales the weights of one operator in place, and returns the name of its result."""
    model = read_model(path)
    graph = model.subgraphs[0]
    operator = graph.operators[position]
    weights = model.buffers[graph.tensors[operator.inputs[1]].buffer].data.tobytes()
    path.write_bytes(path.read_bytes().replace(weights, (np.frombuffer(weights, np.float32) * 0.8).tobytes()))
    return graph.tensors[operator.outputs[0]].name.decode()


def test_a_conversion_agrees_at_two_sizes():
    report = verify(MODEL, convert(MODEL))
    assert report["agrees"]
    assert {call["inputs"][0]["shape"][0] for call in report["calls"]} == {1, 3}
    assert all(call["outputs"][0]["max_error"] < 1e-4 for call in report["calls"])


@pytest.mark.parametrize("position, layer", [(0, "re_lu/"), (1, "re_lu_1/"), (3, "dense/")])
def test_altered_weights_are_found_at_their_layer(position, layer):
    path = convert(MODEL)
    name = with_altered_weights(path, position)
    report = verify(MODEL, path, "--inputs", DIGITS / "pictures.npz")
    assert not report["agrees"]
    assert report["first_departure"]["name"] == name and layer in name
    assert f"`{name}`" in litesmith("verify", MODEL, path).stderr


def test_token_ids_are_valid_and_random_outputs_are_named():
    table = np.arange(12, dtype=np.float32).reshape(3, 4)

    def function(ids, attention_mask):
        rows = tf.gather(table, ids) * tf.cast(attention_mask, tf.float32)[..., None]
        return {"rows": rows, "noisy": rows + tf.random.normal(tf.shape(rows))}

    folder, _ = save_function(function, dict.fromkeys(["ids", "attention_mask"], tf.TensorSpec([None, None], tf.int32)))
    report = verify(folder, convert(folder))
    assert report["agrees"] and len(report["calls"]) == 2
    assert {output["name"]: output["is_random"] for output in report["calls"][0]["outputs"]} == {
        "noisy": True,
        "rows": False,
    }


def test_fixed_shapes_are_taken_from_the_conversion():
    assert verify(MODEL, convert(MODEL, "--input", "picture=5x8x8x1"))["calls"][0]["inputs"][0]["shape"][0] == 5


def test_a_quantized_conversion_is_judged_by_its_cosine():
    data = DIGITS / "pictures.npz"
    path = convert(MODEL, "--quantize", "int8", "--calibration", data, "--io-type", "int8", "--verify")
    assert verify(MODEL, path, "--inputs", data)["is_quantized"]
    assert not verify(MODEL, path, "--inputs", data, "--min-cosine", "0.99999999")["agrees"]


def test_wrong_arrays_are_answered_with_what_the_model_takes(tmp_path):
    np.savez(tmp_path / "in.npz", image=np.zeros((1, 8, 8, 1)))
    done = litesmith("verify", MODEL, convert(MODEL), "--inputs", tmp_path / "in.npz")
    assert done.returncode == 1 and "picture: float32[?, 8, 8, 1]" in done.stderr
