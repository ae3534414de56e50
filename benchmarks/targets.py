#!/usr/bin/env python3
"""Checks each target with its real consumer: TFLite Micro, tflite-runtime 2.14, and TensorFlow 2.13's GPU analyzer.

Each consumer gets an environment of its own, made with `uv` on first use, in which this script runs again. It is given
the sweep of core ops from the tests, and any model cases that are named. A case is a folder with a `case.json`, as the
conformance suites have them, and is converted at the shapes of its first run.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("LITESMITH_CACHE", Path.home() / ".cache" / "litesmith"))
ARENA_BYTES = 64 << 20
MAX_ARENA_RATIO = 1.25


@dataclass(frozen=True)
class Consumer:
    flags: tuple[str, ...]
    packages: tuple[str, ...]


CONSUMERS = {
    "micro": Consumer(("--target", "micro"), ("tflite-micro",)),
    "runtime-2.14": Consumer(("--min-runtime", "2.14"), ("tflite-runtime==2.14.0", "numpy<2")),
    "gpu": Consumer(("--target", "gpu"), ("tensorflow-cpu==2.13.1",)),
}


@dataclass
class Job:
    name: str
    source: Path
    inputs: list[np.ndarray]
    expected: list[np.ndarray]
    tolerance: float
    flags: list[str] = field(default_factory=list)
    may_be_refused: bool = False
    names: list[str] = field(default_factory=list)

    def follow_order(self, summary: str) -> None:
        """Puts named arrays in the order in which the summary of a conversion lists them."""
        order = re.findall(r"^  (?:input |output) (.*): \w+\[", summary, re.MULTILINE)
        if self.names and order:
            count = len(self.inputs)
            self.inputs = [self.inputs[self.names.index(name)] for name in order[:count]]
            self.expected = [self.expected[self.names[count:].index(name)] for name in order[count:]]


def steps(details: dict[str, Any]) -> tuple[float, int]:
    """The scale and zero point of a tensor; zeros if it is not quantized."""
    scales, zero_points = (details["quantization_parameters"][key] for key in ("scales", "zero_points"))
    return (float(scales[0]), int(zero_points[0])) if len(scales) else (0.0, 0)


def run_on_micro(model: Path, inputs: list[np.ndarray], count: int) -> list[np.ndarray]:
    from tflite_micro.python.tflite_micro import runtime

    arena, header = ARENA_BYTES, model.with_suffix(".h")
    if header.exists():
        arena = int(re.findall(r"_arena_size = (\d+)", header.read_text())[0])
        # In an arena that is too small, the runtime may crash.
        if os.fork() == 0:
            with contextlib.suppress(RuntimeError):
                runtime.Interpreter.from_file(str(model), arena_size=int(arena / MAX_ARENA_RATIO))
                os._exit(0)
            os._exit(1)
        if os.wait()[1] == 0:
            raise RuntimeError(f"the header's arena of {arena} bytes is over {MAX_ARENA_RATIO} times what is needed")
    return invoke_on_micro(runtime.Interpreter.from_file(str(model), arena_size=arena), inputs, count)


def invoke_on_micro(interpreter: Any, inputs: list[np.ndarray], count: int) -> list[np.ndarray]:
    """Takes and gives real numbers, whatever the model stores."""
    for position, array in enumerate(inputs):
        details = interpreter.get_input_details(position)
        if array.dtype.kind == "f" and np.dtype(details["dtype"]).kind != "f":
            (scale, zero), limits = steps(details), np.iinfo(details["dtype"])
            array = np.clip(np.round(array / scale + zero), limits.min, limits.max).astype(details["dtype"])
        interpreter.set_input(array, position)
    interpreter.invoke()
    outputs = [(interpreter.get_output(i), *steps(interpreter.get_output_details(i))) for i in range(count)]
    return [(array.astype(np.float32) - zero) * scale if scale else array for array, scale, zero in outputs]


def run_on_old_runtime(model: Path, inputs: list[np.ndarray], count: int) -> list[np.ndarray]:
    from tflite_runtime.interpreter import Interpreter

    interpreter = Interpreter(str(model))
    slots = [slot["index"] for slot in interpreter.get_input_details()]
    for slot, array in zip(slots, inputs, strict=True):
        interpreter.resize_tensor_input(slot, array.shape)
    interpreter.allocate_tensors()
    for slot, array in zip(slots, inputs, strict=True):
        interpreter.set_tensor(slot, array)
    interpreter.invoke()
    return [interpreter.get_tensor(slot["index"]) for slot in interpreter.get_output_details()[:count]]


def gpu_objections(model: Path) -> list[str]:
    """The operator that each of the analyzer's warnings follows."""
    import tensorflow as tf

    with contextlib.redirect_stdout(io.StringIO()) as report:
        tf.lite.experimental.Analyzer.analyze(model_path=str(model), gpu_compatibility=True)
    return re.findall(r"Op#\d+ (\w+)\(.*\nGPU COMPATIBILITY WARNING", report.getvalue())


def consume(consumer: str, model: Path) -> None:
    """Leaves the consumer's answer beside the model."""
    answer: dict[str, Any] = {}
    try:
        if consumer == "gpu":
            answer["objections"] = gpu_objections(model)
        else:
            arrays = dict(np.load(model.with_suffix(".in.npz")))
            count = int(arrays.pop("count"))
            run = run_on_micro if consumer == "micro" else run_on_old_runtime
            outputs = [np.asarray(array) for array in run(model, list(arrays.values()), count)]
            np.savez(model.with_suffix(".out.npz"), *(x.astype("S") if x.dtype == object else x for x in outputs))
    except (RuntimeError, ValueError, KeyError) as error:
        answer["error"] = " ".join(str(error).split())
    model.with_suffix(".json").write_text(json.dumps(answer))


def consume_all(consumer: str, folder: Path) -> None:
    """Runs in the consumer's environment, on the models that have not been tried."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    for model in sorted(folder.glob("*.tflite")):
        if not model.with_suffix(".json").exists():
            model.with_suffix(".json").write_text(json.dumps({"error": "the consumer aborted"}))
            consume(consumer, model)


def environment(consumer: str) -> Path:
    python = CACHE / f"venv-{consumer}" / "bin" / "python"
    if not python.exists():
        subprocess.run(["uv", "venv", "-q", "--python", "3.11", python.parent.parent], check=True)
        subprocess.run(["uv", "pip", "install", "-q", "--python", python, *CONSUMERS[consumer].packages], check=True)
    return python


def sweep_jobs(folder: Path, names: list[str]) -> Iterator[Job]:
    sys.path.insert(0, str(ROOT / "tests"))
    import sweep

    for name in sweep.GENERATORS if names == ["all"] else names:
        for number, case in enumerate(sweep.cases(name, allow_open=False)):
            # The bindings of these runtimes cannot pass every dtype, nor a tensor without elements.
            if all(x.size and x.dtype != np.uint16 for x in case.inputs + case.expected):
                source = folder / f"{name}-{number}.mlir"
                source.write_text(case.text("main"))
                title = f"{name} {' '.join(sweep.tensor_type(x) for x in case.inputs)}"
                yield Job(title, source, case.inputs, case.expected, case.tolerance, may_be_refused=True)


def model_job(case: Path) -> Job:
    spec = json.loads((case / "case.json").read_text())
    run = spec["runs"][0]
    inputs, expected = (dict(sorted(np.load(case / run[key]).items())) for key in ("inputs", "expected"))
    shapes = [f"--input={name}={'x'.join(map(str, x.shape)) or 'scalar'}" for name, x in inputs.items()]
    flags = spec["args"] + ([f"--signature={run['signature']}", *shapes] if "signature" in run else [])
    job = Job(case.name, case / spec["model"], [*inputs.values()], [*expected.values()], spec["tolerance"], flags)
    job.names = [*inputs, *expected] if "signature" in run else []
    return job


def verdict(job: Job, model: Path, messages: str) -> tuple[str, str]:
    # The consumers' environments, in which this file runs too, lack what the judge imports.
    from judge import mismatch

    if not model.exists():
        return "refused", " ".join(messages.split())
    answer = json.loads(model.with_suffix(".json").read_text())
    if "error" in answer:
        return "rejected", answer["error"]
    if "objections" in answer:
        objections = Counter(answer["objections"])
        unannounced = [name for name in objections if not re.search(rf"\b{name}\b", messages)]
        return "rejected" if unannounced else "pass", f"the analyzer objects to {dict(objections) or 'nothing'}"
    pairs = zip(np.load(model.with_suffix(".out.npz")).values(), job.expected, strict=True)
    problem = next(filter(None, (mismatch(got, want, job.tolerance) for got, want in pairs)), "")
    return "wrong" if problem else "pass", problem


def check(consumer: str, jobs: list[Job], folder: Path, command: list[str]) -> bool:
    models, messages = [folder / f"{number}.tflite" for number in range(len(jobs))], []
    for job, model in zip(jobs, models, strict=True):
        output = model.with_suffix(".cc") if "micro" in command else model
        done = subprocess.run([*command, job.source, *job.flags, "-o", output], capture_output=True, text=True)
        assert done.returncode in (0, 1), done.stderr
        if output != model and output.exists():
            digits = output.read_text().partition("= {")[2]
            model.write_bytes(bytes.fromhex(re.sub(r"0x|[,};]", "", digits)))
        messages.append(done.stderr)
        job.follow_order(done.stdout)
        np.savez(model.with_suffix(".in.npz"), *job.inputs, count=len(job.expected))
    # A model may abort its consumer, which then goes on with the next.
    for _ in range(len(jobs) + 1):
        status = subprocess.run([environment(consumer), __file__, consumer, "--consume", folder]).returncode
        if status >= 0:
            break
    assert status == 0, f"the environment of {consumer} does not work"

    counts: Counter[str] = Counter()
    for job, model, message in zip(jobs, models, messages, strict=True):
        outcome, detail = verdict(job, model, message)
        is_expected = outcome == "pass" or (outcome == "refused" and job.may_be_refused)
        counts[outcome if is_expected else "FAILED"] += 1
        if not (is_expected and job.may_be_refused):
            print(f"{outcome:9} {job.name} {detail[:300]}")
    print(f"{consumer}: " + ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))
    return not counts["FAILED"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("consumer", choices=CONSUMERS)
    parser.add_argument("cases", nargs="*", type=Path, help="folders with a case.json")
    parser.add_argument("--sweep", nargs="+", default=[], metavar="OP", help="core ops to sweep, or `all`")
    parser.add_argument("--no-target", action="store_true", help="convert without the flag, to see what it is for")
    parser.add_argument("--extra", type=str.split, default=[], help="more flags, as --extra='--quantize dynamic'")
    parser.add_argument("--tolerance", type=float, default=0, help="raises that of each case, for quantized models")
    parser.add_argument("--bin", default=str(ROOT / "target/release/litesmith"))
    parser.add_argument("--consume", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.consume:
        consume_all(options.consumer, options.consume)
        return 0
    if not options.cases and not options.sweep:
        parser.error("name some cases, or ops to sweep")
    command = [
        options.bin,
        "convert",
        *(() if options.no_target else CONSUMERS[options.consumer].flags),
        *options.extra,
    ]
    with tempfile.TemporaryDirectory() as scratch:
        jobs = [*sweep_jobs(Path(scratch), options.sweep), *map(model_job, options.cases)]
        for job in jobs:
            job.tolerance = max(job.tolerance, options.tolerance)
        return 0 if check(options.consumer, jobs, Path(scratch), command) else 1


if __name__ == "__main__":
    sys.exit(main())
