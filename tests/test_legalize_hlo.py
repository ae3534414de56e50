"""TensorFlow's own parser must accept what `tf-legalize-hlo` writes. The file tests compare its results."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
from harness import ROOT, LiteRT, assert_agrees, convert, litesmith, scratch


def legalized(text):
    done = litesmith("opt", "-", "--pass", "tf-legalize-hlo", input=text)
    assert done.returncode == 0, done.stderr
    assert not re.search(r'(= |^ *)"?(core|stablehlo|mhlo|chlo)\.', done.stdout, re.MULTILINE)
    tf.mlir.experimental.run_pass_pipeline(done.stdout, "")
    return done.stdout


@pytest.mark.parametrize("name", ["core_ops", "hlo"])
def test_tensorflow_reads_the_results_of_the_file_tests(name):
    assert '"tf.' in legalized((ROOT / f"crates/litesmith/tests/files/legalize_hlo/{name}.mlir").read_text())


def test_a_jax_function_agrees_by_way_of_tensorflow_ops():
    def function(x, rows):
        pooled = jax.lax.reduce_window(jax.lax.conv(x, x[:, :, :2, :2], (1, 1), "SAME"), -np.inf, jax.lax.max,
                                       (1, 1, 2, 2), (1, 1, 2, 2), "VALID")  # fmt: skip
        looped = jax.lax.fori_loop(0, rows[0], lambda i, y: y.at[i].set(jax.nn.gelu(y[i])), pooled.reshape(4, 4))
        return jnp.sort(looped[rows]), jax.lax.cond(rows[1] > 0, jnp.cumsum, jnp.ravel, looped).argmax()

    inputs = np.random.default_rng(0).normal(size=(2, 3, 4, 4)).astype(np.float32), np.array([3, 1], np.int32)
    text = scratch() / "model.mlir"
    text.write_text(legalized(jax.jit(function).lower(*inputs).as_text()))
    assert_agrees(LiteRT(convert(text)).run_by_position(*inputs), function(*inputs))
