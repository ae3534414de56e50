"""The kinds of TensorFlow file, the flags that choose a part of one, and what a wrong flag is told."""

import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from harness import DIGITS, LiteRT, assert_agrees, convert, operators, refusal, scratch
from tensorflow.core.protobuf import saved_model_pb2

v1 = tf.compat.v1
RNG = np.random.default_rng(0)
X = RNG.standard_normal((2, 6)).astype(np.float32)


@pytest.fixture(scope="module")
def trained():
    """One TensorFlow 1 model, with partitioned weights and a training graph, in every kind of file."""
    folder = scratch()
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 6], "x")
        training = v1.placeholder_with_default(False, [], "training")
        kernel = v1.get_variable("kernel", [6, 70], partitioner=v1.fixed_size_partitioner(3, axis=1))
        hidden = tf.matmul(x, kernel, name="hidden")
        y = tf.tanh(tf.cond(training, lambda: tf.nn.dropout(hidden, 0.5), lambda: hidden), name="y")
        labels = v1.placeholder(tf.float32, [None, 70], "labels")
        step = v1.train.AdamOptimizer().minimize(tf.reduce_sum((y - labels) ** 2))
        session.run(v1.global_variables_initializer())
        session.run(step, {x: X, labels: np.ones((2, 70))})

        v1.train.Saver(sharded=True).save(session, str(folder / "model.ckpt"))
        v1.train.export_meta_graph(str(folder / "text.meta"), as_text=True)
        for file in folder.glob("model.ckpt.[id]*"):
            shutil.copy(file, folder / file.name.replace("model.ckpt", "text"))
        frozen = v1.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
        for name, graph_def in [("frozen.pb", frozen), ("frozen.pbtxt", frozen), ("unfrozen.pb", session.graph_def)]:
            tf.io.write_graph(graph_def, str(folder), name, as_text=name.endswith("txt"))
        signatures = {"serving_default": v1.saved_model.predict_signature_def({"features": x}, {"scores": y})}
        for name in ["saved", "saved_text"]:
            builder = v1.saved_model.Builder(str(folder / name))
            builder.add_meta_graph_and_variables(session, ["train"])
            builder.add_meta_graph(["serve"], signatures)
            builder.save(as_text=name.endswith("text"))
        return folder, session.run({"y": y, "hidden": hidden}, {x: X})


@pytest.mark.parametrize(
    "arguments",
    [
        "frozen.pb",
        "frozen.pbtxt",
        "saved",
        "saved/saved_model.pb",
        "saved_text",
        "saved --tags train --output y",
        "saved --input features=2x6",
        "model.ckpt.meta --input x=?x6 --output y:0",
        "model.ckpt.index --output y",
        "model.ckpt --output y --set training=false",
        "text.meta --output y",
    ],
)
def test_every_kind_of_file_gives_the_same_model(trained, arguments):
    (folder, want), (model, *flags) = trained, arguments.split()
    path = convert(folder / model, *flags)
    assert_agrees(LiteRT(path).run_by_position(X), [want["y"]])
    assert sum(operators(path).values()) == 2


@pytest.mark.parametrize("model", ["frozen.pb", "saved"])
def test_a_graph_is_cut_at_any_tensor(trained, model):
    folder, want = trained
    front = LiteRT(convert(folder / model, "--output", "y", "--output", "hidden"))
    assert_agrees(front.run_by_position(X), [want["y"], want["hidden"]])
    back = LiteRT(convert(folder / model, "--input", "hidden=2x70"))
    assert_agrees(back.run_by_position(want["hidden"]), [want["y"]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("frozen.pb --output hiden", "nearest names are `hidden`"),
        ("frozen.pb --output y:3", "has 1 outputs"),
        ("frozen.pb --input x=2x7", "the shape 2x7 does not fit the input `x`, which is ?x6"),
        ("frozen.pb --input training", "add `--input x`"),
        ("frozen.pb --tags serve", "--tags chooses among the graphs of a SavedModel"),
        ("unfrozen.pb --output y", "has no saved value"),
        ("saved --signature serving", "choose among `serving_default`"),
        ("saved --tags gpu", "among `train`, `serve`"),
        ("saved/variables", "has no saved_model.pb"),
        ("saved/variables/variables.index", "holds weights and no graph"),
    ],
)
def test_a_wrong_request_is_told_what_to_do(trained, arguments, message):
    model, *flags = arguments.split()
    assert message in refusal(trained[0] / model, *flags)


def test_a_keras_model_that_was_saved_directly_and_is_cut_inside_its_function():
    model = keras.Sequential(
        [keras.Input([6]), keras.layers.Dense(4, "relu", name="first"), keras.layers.Dense(2)], name="net"
    )
    folder = scratch()
    tf.saved_model.save(model, str(folder))
    hidden, want = model.layers[0](X).numpy(), model(X).numpy()
    assert_agrees(LiteRT(convert(folder)).run_by_position(X), [want])

    saved = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    functions = saved.meta_graphs[0].graph_def.library.function
    relu = next(
        node.name
        for function in functions
        for node in function.node_def
        if node.name.startswith("net") and node.op == "Relu"
    )
    assert_agrees(LiteRT(convert(folder, "--output", relu)).run_by_position(X), [hidden])
    assert_agrees(LiteRT(convert(folder, "--input", f"{relu}=?x4")).run_by_position(hidden), [want])
    assert "nodes are called `Identity`" in refusal(folder, "--output", "Identity")
    wrapper = next(function.signature.name for function in functions if "wrapper" in function.signature.name)
    assert_agrees(LiteRT(convert(folder, "--output", f"Identity@{wrapper}:0")).run_by_position(X), [want])
    assert f"`{relu}`" in refusal(folder, "--output", relu[:-1])

    (folder / "saved_model.pb").unlink()
    (folder / "saved_model.pbtxt").write_text(text_format.MessageToString(saved))
    assert_agrees(LiteRT(convert(folder)).run_by_position(X), [want])


def test_every_unsupported_op_is_named_in_one_run():
    @tf.function
    def shout(text):
        return tf.strings.length(tf.strings.upper(text, name="louder"))

    root, folder = tf.Module(), scratch()
    serve = tf.function(lambda text: shout(tf.strings.strip(text)))
    tf.saved_model.save(root, str(folder), serve.get_concrete_function(tf.TensorSpec([1], tf.string)))
    message = refusal(folder)
    assert all(f"`tf.{op}`" in message for op in ["StringStrip", "StringUpper", "StringLength"])
    assert "node `louder` (tf.StringUpper) in function `__inference_shout" in message


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("saved_model.pb", lambda content: content[:-100], "cut off or damaged"),
        ("variables/variables.index", lambda content: content[:-1], "may be cut off"),
        ("variables/variables.index", lambda content: bytes(9) + content[9:], "fails its checksum"),
        ("variables/variables.index", None, "does not exist"),
        ("variables/variables.data-00000-of-00001", lambda content: content[:-1], "is cut off"),
        ("variables/variables.data-00000-of-00001", lambda content: bytes(9) + content[9:], "checksum"),
        ("variables", None, "weights are missing"),
    ],
)
def test_damage_is_named(file, damage, message):
    folder = shutil.copytree(DIGITS / "saved_model", scratch() / "model")
    if damage:
        (folder / file).write_bytes(damage((folder / file).read_bytes()))
    else:
        (folder / file).rename(folder / "elsewhere")
    assert message in refusal(folder)
