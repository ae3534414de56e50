"""Runs the litesmith command, and plays what it writes on the real LiteRT runtime."""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "benchmarks"))
from judge import Runtime, mismatch  # noqa: E402

BINARY = Path(os.environ.get("LITESMITH_BIN", ROOT / "target/debug/litesmith")).resolve()
DIGITS = ROOT / "examples/digits"
OPERATOR_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
_SCRATCH = tempfile.TemporaryDirectory(prefix="litesmith-tests-")


def scratch():
    """A new folder that lasts until the tests end. Within LITESMITH_SCRATCH it stays, to seed the fuzzers."""
    return Path(tempfile.mkdtemp(dir=os.environ.get("LITESMITH_SCRATCH", _SCRATCH.name)))


def litesmith(*args, **options):
    return subprocess.run([BINARY, *map(str, args)], capture_output=True, text=True, timeout=300, **options)


def convert(model, *flags):
    output = scratch() / "model.tflite"
    done = litesmith("convert", model, *flags, "-o", output)
    assert done.returncode == 0, done.stderr
    return output


def refusal(model, *flags):
    """The message with which a conversion is refused."""
    output = scratch() / "model.tflite"
    done = litesmith("convert", model, *flags, "-o", output)
    assert done.returncode in (1, 2), done.stderr
    assert not list(output.parent.iterdir())
    return done.stderr


def interpret(model, *inputs, flags=()):
    """What `litesmith run` gives. Inputs and outputs go by position."""
    folder = scratch()
    np.savez(folder / "in.npz", *inputs)
    done = litesmith("run", model, *flags, "--inputs", folder / "in.npz", "-o", folder / "out.npz")
    assert done.returncode == 0, done.stderr
    return list(np.load(folder / "out.npz").values())


def read_model(path):
    return schema.ModelT.InitFromPackedBuf(Path(path).read_bytes(), 0)


def operators(path):
    """How many of each operator a .tflite has, in all its subgraphs."""
    model = read_model(path)
    names = [
        code.customCode.decode()
        if code.customCode
        else OPERATOR_NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)]
        for code in model.operatorCodes or []
    ]
    return Counter(names[op.opcodeIndex] for graph in model.subgraphs for op in graph.operators or [])


class LiteRT(Runtime):
    """One loaded model. State carries over from call to call."""

    def __init__(self, path, **options):
        super().__init__(model_path=str(path), **options)

    def run(self, inputs, signature=None):
        """Takes and gives arrays by name."""
        return self.get_signature_runner(signature)(**inputs)

    def run_by_position(self, *inputs):
        slots = [slot["index"] for slot in self.get_input_details()]
        for slot, array in zip(slots, inputs, strict=True):
            self.resize_tensor_input(slot, np.shape(array))
        self.allocate_tensors()
        for slot, array in zip(slots, inputs, strict=True):
            self.set_tensor(slot, array)
        self.invoke()
        return [self.get_tensor(slot["index"]) for slot in self.get_output_details()]


def assert_agrees(got, want, tolerance=1e-4, name="output"):
    """Compares arrays, or lists or dicts of them. Floats may be off relative to themselves and to their tensor."""
    if isinstance(want, dict):
        assert sorted(got) == sorted(want)
        for key in want:
            assert_agrees(got[key], want[key], tolerance, key)
        return
    if isinstance(want, list | tuple):
        for position, pair in enumerate(zip(got, want, strict=True)):
            assert_agrees(*pair, tolerance, f"{name} {position}")
        return
    got, want = np.asarray(got), np.asarray(want)
    if want.dtype.kind in "OS":
        want = want.astype("S")
    problem = mismatch(got, want, tolerance)
    assert not problem, f"{name}: {problem}"


def save_function(function, specs, root=None):
    """Saves a TensorFlow function that returns a dict as a SavedModel. `specs` is a dict of TensorSpecs by name."""
    import tensorflow as tf

    named = [tf.TensorSpec(spec.shape, spec.dtype, name) for name, spec in specs.items()]
    concrete = tf.function(lambda *inputs: function(**dict(zip(specs, inputs, strict=True))), autograph=False)
    concrete = concrete.get_concrete_function(*named)
    folder = scratch() / "saved_model"
    tf.saved_model.save(tf.Module() if root is None else root, str(folder), signatures=concrete)
    return folder, concrete


def detection_marker(max_detections):
    """The function that the Object Detection API leaves for LiteRT's operator, for two classes."""
    import tensorflow as tf

    options = {"max_detections": f"i: {max_detections}", "max_classes_per_detection": "i: 1", "num_classes": "i: 2"}
    options |= dict.fromkeys(["nms_score_threshold", "nms_iou_threshold"], "f: 0.25")
    options |= dict.fromkeys(["y_scale", "x_scale", "h_scale", "w_scale"], "f: 5")
    attributes = " ".join(f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in options.items())

    @tf.function(experimental_implements=f'name: "TFLite_Detection_PostProcess" {attributes}')
    def marker(boxes, scores, anchors):
        return tuple(tf.constant(0.0) for _ in range(4))

    return marker


def check_function(function, *runs, specs=None, root=None, flags=(), tolerance=1e-4):
    """Converts a TensorFlow function, and compares LiteRT with it on each dict of inputs. Returns the .tflite.

    Without `specs`, the dimensions in which the runs differ are left open. `root` tracks the function's variables.
    """
    import tensorflow as tf

    def spec(name):
        sizes = zip(*(np.shape(run[name]) for run in runs), strict=True)
        shape = [size[0] if len(set(size)) == 1 else None for size in sizes]
        return tf.TensorSpec(shape, tf.convert_to_tensor(runs[0][name]).dtype)

    specs = specs or {name: spec(name) for name in runs[0]}
    folder, concrete = save_function(function, specs, root)
    path = convert(folder, *flags)
    runtime = LiteRT(path)
    for run in runs:
        want = concrete(*(tf.convert_to_tensor(run[name]) for name in specs))
        got = runtime.run({name: np.asarray(array) for name, array in run.items()})
        assert_agrees(got, {name: value.numpy() for name, value in want.items()}, tolerance)
    return path
