"""Runs firmware source on the real TFLite Micro."""

import re
import subprocess
import sys

import numpy as np
import pytest
from harness import litesmith, scratch
from targets import invoke_on_micro

runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime", reason="its wheel is for Linux on x86 alone")

_LOAD = """
import sys
from tflite_micro.python.tflite_micro import runtime
for size in sys.argv[2:]:
    runtime.Interpreter.from_file(sys.argv[1], arena_size=int(size))
    print(size, "is enough", flush=True)
"""


class Firmware:
    """What `-o model.cc` wrote, loaded with the arena that its header states."""

    def __init__(self, model, *flags, name="model.cc"):
        self.path = scratch() / name
        self.done = litesmith("convert", model, *flags, "-o", self.path)
        assert self.done.returncode == 0, self.done.stderr
        self.header = self.path.with_suffix(".h").read_text()
        self.bytes = bytes.fromhex("".join(re.findall(r"0x(\w\w),", self.path.read_text())))
        self.arena = int(re.search(r"_arena_size = (\d+);", self.header)[1])
        self.methods = re.findall(r"resolver\.Add(\w+)\(\)", self.header)
        self.interpreter = runtime.Interpreter.from_bytes(self.bytes, arena_size=self.arena)

    def tflite(self):
        path = self.path.with_suffix(".tflite")
        path.write_bytes(self.bytes)
        return path

    def assert_arena_is_tight(self):
        # In an arena that is too small, the runtime may crash.
        command = [sys.executable, "-c", _LOAD, self.tflite(), str(self.arena), str(int(self.arena / 1.25))]
        assert subprocess.run(command, capture_output=True, text=True, timeout=60).stdout == f"{self.arena} is enough\n"

    def run(self, *inputs, outputs=1):
        return invoke_on_micro(self.interpreter, inputs, outputs)


def in_integers(samples, io_type="int8"):
    path = scratch() / "samples.npz"
    np.savez(path, *samples)
    return "--quantize", "int8", "--full-integer", "--io-type", io_type, "--calibration", path
