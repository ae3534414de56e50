"""Variables, optimizers and lookup tables."""

import numpy as np
import pytest
import tensorflow as tf
from harness import (
    LiteRT,
    assert_agrees,
    check_function,
    convert,
    detection_marker,
    operators,
    read_model,
    refusal,
    save_function,
    scratch,
)

v1 = tf.compat.v1
RNG = np.random.default_rng(0)


def floats(*shape):
    return RNG.uniform(0.5, 1.5, shape).astype(np.float32)


def holder(**members):
    root = tf.Module()
    for name, member in members.items():
        setattr(root, name, member)
    return root


def test_written_variables_are_shared_and_the_others_freeze():
    root = holder(total=tf.Variable([1.0, 2.0]), scale=tf.Variable([3.0, 4.0]))
    spec = tf.TensorSpec([2], name="x")
    look = tf.function(lambda x: {"y": root.total * root.scale + x}).get_concrete_function(spec)
    push = tf.function(lambda x: {"before": root.total + 0, "after": root.total.assign_add(x)}).get_concrete_function(
        spec
    )
    folder = scratch()
    tf.saved_model.save(root, str(folder), {"look": look, "push": push})
    runtime, x = LiteRT(convert(folder)), floats(2)
    for key, function in [("look", look), ("push", push), ("push", push), ("look", look)]:
        assert_agrees(runtime.run({"x": x}, key), function(tf.constant(x)))
    assert "READ_VARIABLE" not in operators(convert(folder, "--signature", "look"))


def test_writes_inside_loops_and_branches():
    root = holder(count=tf.Variable(0), total=tf.Variable([0.0, 1.0]))

    def program(x, n):
        def body(i):
            root.total.assign_add(x)
            tf.cond(i % 2 == 0, lambda: root.count.assign_add(1), lambda: root.count.read_value())
            return (i + 1,)

        tf.while_loop(lambda i: i < n, body, (0,))
        return {"count": root.count.read_value(), "total": root.total.read_value()}

    check_function(program, *({"x": floats(2), "n": np.int32(n)} for n in (3, 0, 2)), root=root)


def test_a_variable_that_grows():
    root = holder(cache=tf.Variable(floats(1, 2), shape=[None, 2]))
    runs = [{"x": floats(1, 2)} for _ in range(3)]
    check_function(lambda x: {"all": root.cache.assign(tf.concat([root.cache, x], 0))}, *runs, root=root)


def test_updates_of_parts():
    root = holder(v=tf.Variable(floats(4, 3)))

    def program(rows, x):
        v, results = root.v, {}
        for name in ["add", "sub", "mul", "div", "min", "max"]:
            results[name] = getattr(v, f"scatter_{name}")(tf.IndexedSlices(x, rows)).read_value()
        results["update"] = v.scatter_update(tf.IndexedSlices(x[:1], rows[:1])).read_value()
        results["nd"] = v.scatter_nd_add([[0, 1], [3, 2]], x[0, :2]).read_value()
        results["slice"] = v[1:3, 0].assign(x[1, 1:]).read_value()
        return results | {"rows": v.sparse_read(rows), "cells": v.gather_nd([[1, 2]])}

    check_function(
        program, *({"rows": np.int32(rows), "x": floats(3, 3)} for rows in ([0, 2, 0], [3, 1, 2])), root=root
    )


def test_fused_optimizer_steps():
    adam = {"beta1_power": 0.8, "beta2_power": 0.9, "beta1": 0.9, "beta2": 0.95, "epsilon": 1e-3}
    rms = {"rho": 0.99, "momentum": 0.5, "epsilon": 1e-3}
    steps = [
        ("Momentum", "accum", {"momentum": 0.9, "use_nesterov": True}),
        ("KerasMomentum", "accum", {"momentum": 0.9, "use_nesterov": True}),
        ("Adagrad", "accum", {}),
        ("AdagradV2", "accum", {"epsilon": 0.1}),
        ("Adadelta", "accum accum_update", {"rho": 0.9, "epsilon": 1e-3}),
        ("RMSProp", "ms mom", rms),
        ("CenteredRMSProp", "mg ms mom", rms),
        ("Adam", "m v", adam),
        ("Adam", "m v", adam | {"use_nesterov": True}),
        ("AdamWithAmsgrad", "m v vhat", adam),
        ("AdaMax", "m v", {key: value for key, value in adam.items() if key != "beta2_power"}),
    ]
    first = {"ms": 5.0}
    sets = [
        {slot: tf.Variable(floats(3) + first.get(slot, 0)) for slot in ["var", *slots.split()]} for _, slots, _ in steps
    ]
    root = holder(sets=sets, plain=tf.Variable(floats(3)))

    def program(gradient):
        tf.raw_ops.ResourceApplyGradientDescent(var=root.plain.handle, alpha=0.1, delta=gradient)
        for (name, _, parameters), variables in zip(steps, sets, strict=True):
            handles = {slot: variable.handle for slot, variable in variables.items()}
            getattr(tf.raw_ops, f"ResourceApply{name}")(lr=0.1, grad=gradient, **handles, **parameters)
        return {"weights": tf.stack([root.plain, *(variables["var"] for variables in sets)])}

    check_function(program, *({"gradient": floats(3)} for _ in range(3)), root=root)


def test_sparse_optimizer_steps_take_repeated_rows_in_turn():
    root = holder(var=tf.Variable(floats(4, 2)), accum=tf.Variable(floats(4, 2)))

    def program(grad, indices):
        operands = {"var": root.var.handle, "accum": root.accum.handle, "lr": 0.1, "grad": grad, "indices": indices}
        tf.raw_ops.ResourceSparseApplyAdagradV2(epsilon=0.1, **operands)
        tf.raw_ops.ResourceSparseApplyMomentum(momentum=0.9, **operands)
        return {"var": root.var.read_value()}

    runs = [{"grad": floats(len(rows), 2), "indices": np.int64(rows)} for rows in ([3, 0, 3], [1])]
    check_function(program, *runs, root=root)


def test_reference_variables_in_a_checkpoint():
    prefix = scratch() / "model"
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [2], "x")
        weights, total = (v1.Variable(tf.zeros([2]), use_resource=False) for _ in range(2))
        with tf.control_dependencies([v1.assign_add(total, x * weights)]):
            y = tf.add(total, weights, "y")
        session.run([weights.assign(floats(2)), total.assign(floats(2))])
        v1.train.Saver().save(session, str(prefix))
        runtime = LiteRT(convert(prefix, "--output", "y"))
        for value in floats(3, 2):
            assert_agrees(runtime.run_by_position(value), [session.run(y, {x: value})])


WORDS = np.array([b"fig", b"plum", b"pear"])


@pytest.mark.parametrize(
    ("keys", "values", "default", "asked"),
    [
        (WORDS, np.int64([4, 5, 6]), -1, [[b"pear", b"kiwi"]]),
        (WORDS, np.float32([0.5, 1.5, 2.5]), 9.0, [b"kiwi", b"fig"]),
        (WORDS, WORDS[::-1], b"none", [b"fig", b""]),
        (np.int64([7, -2, 1 << 40]), WORDS, b"?", [1 << 40, 0, -2]),
        (np.int32([3, 1, 3]), np.int32([10, 20, 10]), 0, [1, 2, 3]),
    ],
)
def test_tables_of_any_type(keys, values, default, asked):
    root = holder(table=tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), default))
    run = {"x": np.array(asked, keys.dtype)}
    check_function(lambda x: {"y": root.table.lookup(x), "size": root.table.size()}, run, run, root=root)


def test_a_table_from_an_asset_file():
    file = scratch() / "words.txt"
    file.write_bytes(b"fig,3\r\nplum,4\npear,5\nkiwi,6")
    line, text = tf.lookup.TextFileIndex.LINE_NUMBER, tf.lookup.TextFileInitializer
    root = holder(
        lines=tf.lookup.StaticHashTable(
            text(str(file), tf.string, 0, tf.int64, line, delimiter=",", value_index_offset=2), -1
        ),
        counts=tf.lookup.StaticHashTable(text(str(file), tf.string, 0, tf.int32, 1, vocab_size=3, delimiter=","), 0),
    )

    def program(x):
        return {"line": root.lines.lookup(x), "count": root.counts.lookup(x)}

    check_function(program, {"x": np.array([b"kiwi", b"fig", b"lime"])}, root=root)
    folder, _ = save_function(program, {"x": tf.TensorSpec([1], tf.string)}, root)
    (folder / "assets/words.txt").unlink()
    assert "`words.txt` is not with the model" in refusal(folder)


def test_mutable_tables_come_from_the_checkpoint():
    tables = tf.lookup.experimental
    root = holder(
        vectors=tables.MutableHashTable(tf.string, tf.float32, [0.0, -1.0]),
        dense=tables.DenseHashTable(tf.int64, tf.int64, -5, empty_key=-1, deleted_key=-2),
    )
    root.vectors.insert(WORDS, floats(3, 2))
    root.dense.insert(np.int64([0, 8, 3]), np.int64([1, 2, 3]))
    root.dense.remove(np.int64([3]))
    run = {"words": np.array([b"pear", b"kiwi"]), "ids": np.int64([8, 3, 0])}
    check_function(lambda words, ids: {"a": root.vectors.lookup(words), "b": root.dense.lookup(ids)}, run, root=root)

    def learn(ids):
        root.dense.insert(ids, ids)
        return {"y": ids + 1}

    folder, _ = save_function(learn, {"ids": tf.TensorSpec([1], tf.int64)}, root)
    assert "tables cannot change" in refusal(folder)


def test_the_detection_marker_becomes_the_operator():
    marker = detection_marker(3)

    def program(scores):
        anchors = tf.constant([[0.25, 0.25, 0.5, 0.5], [0.75, 0.75, 0.5, 0.5]])
        return dict(
            zip(["boxes", "classes", "scores", "count"], marker(tf.zeros([1, 2, 4]), scores, anchors), strict=True)
        )

    path = convert(save_function(program, {"scores": tf.TensorSpec([1, 2, 2])})[0])
    assert [code.customCode for code in read_model(path).operatorCodes] == [b"TFLite_Detection_PostProcess"]
    got = LiteRT(path).run({"scores": np.float32([[[0.1, 0.2], [0.3, 0.9]]])})
    assert (got["count"][0], got["classes"][0, 0]) == (1, 1)
    assert_agrees(got["boxes"][0, 0], np.float32([0.5, 0.5, 1, 1]))
