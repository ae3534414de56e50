"""Memory does not grow with the weights. `benchmarks/large.py` goes past 2 GiB, from every format."""

import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from harness import BINARY, LiteRT, assert_agrees, convert, scratch
from onnx_harness import graph_model, node

ROWS, COLUMNS = 16384, 4096
WEIGHT_BYTES = 4 * ROWS * COLUMNS
# A child inherits the peak of its parent, so a small process starts it.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="systems differ in what they count as resident")


def peak_bytes(model, *flags):
    output = scratch() / "model.tflite"
    command = [sys.executable, "-c", _MEASURE, BINARY, "convert", model, *flags, "-o", output]
    two_threads = os.environ | {"RAYON_NUM_THREADS": "2"}
    return int(subprocess.run(command, env=two_threads, capture_output=True, check=True, timeout=300).stdout), output


@pytest.fixture(scope="module")
def one_large_layer():
    """Each output is one input, times the number of its row."""
    folder = scratch()
    weights = np.memmap(folder / "weights", np.float32, "w+", shape=(ROWS, COLUMNS))
    weights[np.arange(ROWS), np.arange(ROWS) % COLUMNS] = np.arange(ROWS)
    weights.flush()
    model = graph_model([node("Gemm", "x w", "y", transB=1)], [{"x": np.ones((1, COLUMNS), np.float32)}], ["y"])
    tensor = model.graph.initializer.add(name="w", dims=weights.shape, data_type=1, data_location=1)
    tensor.external_data.add(key="location", value="weights")
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


@pytest.mark.parametrize("flags", [(), ("--quantize", "dynamic")])
def test_one_large_tensor_is_never_resident(one_large_layer, flags):
    peak, model = peak_bytes(one_large_layer, *flags)
    assert peak < WEIGHT_BYTES / 2
    assert_agrees(LiteRT(model).run({"x": np.ones((1, COLUMNS), np.float32)})["y"][0], np.arange(ROWS, dtype="f"), 1e-3)


def test_a_large_tflite_is_never_resident(one_large_layer):
    assert peak_bytes(convert(one_large_layer))[0] < WEIGHT_BYTES / 2


def test_a_large_archive_is_never_resident(one_large_layer):
    archive = shutil.make_archive(scratch() / "model", "tar", one_large_layer.parent)
    assert peak_bytes(archive)[0] < WEIGHT_BYTES / 2


def test_weights_in_text_are_read_from_their_digits():
    values, source = np.arange(20_000, dtype=np.float32), scratch() / "model.mlir"
    source.write_text(f"""// Ünïcode
        func.func @main(%x: tensor<20000xf32>) -> tensor<20000xf32> {{
          %c = core.const dense<"0x{values.tobytes().hex()}"> : tensor<20000xf32>
          %y = core.add %x, %c : tensor<20000xf32>
          return %y : tensor<20000xf32>
        }}""")
    runtime = LiteRT(convert(source))
    [name] = runtime.get_signature_list()["serving_default"]["inputs"]
    assert_agrees(*runtime.run({name: values}).values(), 2 * values)
