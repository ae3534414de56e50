#!/usr/bin/env python3
"""Convert one network of 2.2 GB from every format that can hold it, and check the memory and the result.

Half of its weights are one matrix, and all have to be transposed. Building the files takes up to 12 GB of memory.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from judge import CACHE, Runtime, invoke_by_position, product_command

WIDTH, LAYERS, CLASSES = 4096, 16, 70_016
LEAST_COSINE = {"float": 0.999_999, "fp16": 0.9999, "dynamic": 0.99, "int4": 0.9}


def kernels() -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    shapes = [(WIDTH, WIDTH)] * LAYERS + [(WIDTH, CLASSES)]
    made = [rng.random(shape, np.float32) for shape in shapes]
    for kernel in made:
        kernel -= 0.5
        kernel *= (12 / WIDTH) ** 0.5
    return made


def network(x: Any, weights: list[Any], tanh: Callable[[Any], Any]) -> Any:
    for kernel in weights[:-1]:
        x = x + tanh(x @ kernel)
    return x @ weights[-1]


def write_onnx(folder: Path) -> Path:
    import onnx
    from onnx import helper

    nodes, tensors = [], []
    with open(folder / "weights", "wb") as data:
        for index, kernel in enumerate(kernels()):
            tensor = onnx.TensorProto(name=f"w{index}", dims=kernel.shape, data_type=1, data_location=1)
            for key, value in {"location": "weights", "offset": data.tell(), "length": kernel.nbytes}.items():
                tensor.external_data.add(key=key, value=str(value))
            kernel.tofile(data)
            tensors.append(tensor)
            nodes.append(helper.make_node("MatMul", [f"x{index}", tensor.name], [f"y{index}"]))
            if index < LAYERS:
                nodes.append(helper.make_node("Tanh", [f"y{index}"], [f"z{index}"]))
                nodes.append(helper.make_node("Add", [f"x{index}", f"z{index}"], [f"x{index + 1}"]))
    ports = [helper.make_tensor_value_info("x0", 1, [1, WIDTH])], [helper.make_empty_tensor_value_info(f"y{LAYERS}")]
    onnx.save(helper.make_model(helper.make_graph(nodes, "large", *ports, tensors)), folder / "model.onnx")
    return folder / "model.onnx"


def write_saved_model(folder: Path) -> Path:
    import tensorflow as tf

    root = tf.Module()
    root.weights = [tf.Variable(kernel) for kernel in kernels()]
    serve = tf.function(lambda x: network(x, root.weights, tf.tanh), input_signature=[tf.TensorSpec((1, WIDTH))])
    tf.saved_model.save(root, folder / "saved_model", serve)
    return folder / "saved_model"


def write_checkpoint(folder: Path) -> Path:
    import tensorflow.compat.v1 as tf

    with tf.Graph().as_default(), tf.Session() as session:
        values = kernels()
        weights = [tf.Variable(tf.zeros(kernel.shape)) for kernel in values]
        tf.identity(network(tf.placeholder(tf.float32, (1, WIDTH), "x"), weights, tf.tanh), "y")
        for variable, kernel in zip(weights, values, strict=True):
            variable.load(kernel, session)
        tf.train.Saver().save(session, str(folder / "model"))
    return folder / "model.meta"


def write_keras(folder: Path, name: str = "model.keras") -> Path:
    import keras

    def dense(units: int, activation: str | None = None) -> Any:
        return keras.layers.Dense(units, activation, use_bias=False, kernel_initializer="zeros")

    start = x = keras.Input((WIDTH,), batch_size=1)
    for _ in range(LAYERS):
        x = keras.layers.Add()([x, dense(WIDTH, "tanh")(x)])
    model = keras.Model(start, dense(CLASSES)(x))
    model.set_weights(kernels())
    model.save(folder / name)
    return folder / name


def write_h5(folder: Path) -> Path:
    return write_keras(folder, "model.h5")


def write_stablehlo(folder: Path) -> Path:
    import jax

    weights = kernels()
    export = jax.export.export(jax.jit(lambda x: network(x, weights, jax.numpy.tanh)))
    (folder / "model.mlirbc").write_bytes(export(np.zeros((1, WIDTH), np.float32)).mlir_module_serialized)
    return folder / "model.mlirbc"


WRITERS: dict[str, Callable[[Path], Path]] = {
    "onnx": write_onnx,
    "saved_model": write_saved_model,
    "checkpoint": write_checkpoint,
    "keras": write_keras,
    "h5": write_h5,
    "stablehlo": write_stablehlo,
}
# These sources are what litesmith makes of the ONNX model.
ENDINGS = {"tflite": "tflite", "text": "mlir"}


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls in another process, whose memory is then free again."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def on_litert(model: Path, x: np.ndarray) -> np.ndarray:
    return next(iter(invoke_by_position(Runtime(model_path=str(model)), {"0": x}).values()))


def holds(name: str, source: Path, mode: str, sample: tuple[np.ndarray, np.ndarray], options: Any) -> bool:
    model = source.with_name("result.tflite")
    flags = ["--output", "y"] * (name == "checkpoint") + ["--quantize", mode] * (mode != "float")
    start = time.perf_counter()
    command = ["/usr/bin/time", "-f", "%M", *options.product, "convert", source, *flags, "-o", model]
    done = subprocess.run(command, capture_output=True, text=True)
    seconds, peak_mb = time.perf_counter() - start, int(done.stderr.split()[-1]) * 1024 / 1e6
    if done.returncode:
        print(f"{name:12}{mode:8} fails: {done.stderr}")
        return False
    got, want = apart(on_litert, model, sample[0]).ravel().astype(np.float64), sample[1].ravel().astype(np.float64)
    cosine = got @ want / np.linalg.norm(got) / np.linalg.norm(want)
    model.unlink()
    print(f"{name:12}{mode:8}{seconds:6.1f} s {peak_mb:6.0f} MB  cosine {cosine:.7f}", flush=True)
    return bool(cosine >= LEAST_COSINE[mode] and peak_mb <= options.max_peak_mb)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", metavar="|".join([*WRITERS, *ENDINGS]), help="all by default")
    parser.add_argument("--bin", dest="product", type=product_command, default="target/release/litesmith")
    parser.add_argument("--max-peak-mb", type=float, default=512)
    options = parser.parse_args()
    os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", CUDA_VISIBLE_DEVICES="-1")
    x = np.random.default_rng(1).standard_normal((1, WIDTH), np.float32)
    sample, results = (x, network(x, kernels(), np.tanh)), []
    CACHE.mkdir(parents=True, exist_ok=True)
    for name in options.formats or [*WRITERS, *ENDINGS]:
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:  # /tmp may live in memory
            source = apart(WRITERS.get(name, write_onnx), Path(folder))
            if name in ENDINGS:
                onnx, source = source, source.with_suffix(f".{ENDINGS[name]}")
                subprocess.run([*options.product, "convert", onnx, "-o", source], check=True, capture_output=True)
            # Quantization sees no format, so one will do.
            modes = LEAST_COSINE if name == "onnx" else ["float"]
            results += [holds(name, source, mode, sample, options) for mode in modes]
    print(f"{sum(results)} of {len(results)} hold")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
