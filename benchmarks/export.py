#!/usr/bin/env python3
"""Export each case to TensorFlow, load it there, and compare the results of all its runs.

Needs TensorFlow beside what judge.py needs. With --text, the way leads through MLIR text and islands.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import judge
import numpy as np

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
import tensorflow as tf  # noqa: E402

Verdict = tuple[str, str]
Ports = dict[str, dict[str, dict[str, str]]]  # by signature and side: the tensor of each name, in their order
Call = Callable[[str, judge.Tensors], judge.Tensors]

ISLANDS = [
    "tf-functional-to-executor-conversion",
    "tf-executor-break-up-islands",
    "tf-executor-island-coarsening",
    "tf-executor-break-up-islands",
]
OUTPUTS = {"saved-model": ["model", "--to", "saved-model"], "pb": ["model.pb"], "pbtxt": ["model.pbtxt"]}


class Failed(Exception):
    """Holds a verdict."""


def run(options: argparse.Namespace, case: Path, *arguments: object) -> str:
    command = [*options.product, *map(str, arguments)]
    done = subprocess.run(command, cwd=case, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise Failed("refused" if done.returncode in (1, 2) else "crash", " ".join(done.stderr.split()))
    return done.stdout


def ports_in(report: str) -> Ports:
    ports: Ports = {}
    for block in re.split(r"(?m)^signature ", report)[1:]:
        ports[block.splitlines()[0]] = {
            side: dict(re.findall(rf"(?m)^  {side} +(.*): \w+\[.*, the tensor (.*)$", block))
            for side in ("input", "output")
        }
    return ports


def load_saved_model(path: Path) -> Call:
    model = tf.saved_model.load(str(path))

    def call(key: str, inputs: judge.Tensors) -> judge.Tensors:
        outputs = model.signatures[key](**{name: tf.constant(array) for name, array in inputs.items()})
        return {name: np.asarray(tensor.numpy()) for name, tensor in outputs.items()}

    return call


def load_graph(path: Path, report: str) -> Call:
    from google.protobuf import text_format

    definition, ports = tf.compat.v1.GraphDef(), ports_in(report)
    if path.suffix == ".pbtxt":
        text_format.Parse(path.read_text(), definition)
    else:
        definition.ParseFromString(path.read_bytes())
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(definition, name="")
    session = tf.compat.v1.Session(graph=graph)
    session.run(re.findall(r"run the node `(.*)` once", report))

    def call(key: str, inputs: judge.Tensors) -> judge.Tensors:
        feeds = {ports[key]["input"][name]: array for name, array in inputs.items()}
        return {name: np.asarray(array) for name, array in session.run(ports[key]["output"], feeds).items()}

    return call


def play(call: Call, ports: Ports, case: Path, spec: judge.Spec) -> Verdict:
    for each in spec["runs"]:
        inputs, expected = judge.load(case / each["inputs"]), judge.load(case / each["expected"])
        key = each.get("signature", next(iter(ports)))
        if "signature" not in each:
            inputs = {name: inputs[str(position)] for position, name in enumerate(ports[key]["input"])}
            expected = {name: expected[str(position)] for position, name in enumerate(ports[key]["output"])}
        if problem := judge.compare(call(key, inputs), expected, spec["tolerance"]):
            return "wrong", problem
    return "pass", ""


def check(options: argparse.Namespace, case: Path, kind: str, scratch: Path) -> Verdict:
    spec = json.loads((case / "case.json").read_text())
    model, (name, *flags) = [spec["model"], *spec["args"]], OUTPUTS[kind]
    try:
        if options.text:
            text, passes = scratch / "model.mlir", [word for name in ISLANDS for word in ("--pass", name)]
            run(options, case, "convert", *model, "-o", text)
            text.write_text(run(options, case, "opt", text, *passes))
            model = [text]
        report = run(options, case, "convert", *model, *flags, "-o", scratch / name)
        call = load_saved_model(scratch / name) if kind == "saved-model" else load_graph(scratch / name, report)
        return play(call, ports_in(report), case, spec)
    except Failed as failure:
        return failure.args[0], failure.args[1]
    except (tf.errors.OpError, KeyError, TypeError, ValueError) as error:
        return "unloadable", " ".join(str(error).split())


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", type=Path, help="folders or .tar.xz archives of cases")
    parser.add_argument("--bin", dest="product", type=judge.product_command, default="target/release/litesmith")
    parser.add_argument("--only", action="append", metavar="GLOB", help="case names to keep; may repeat")
    parser.add_argument("--to", nargs="+", choices=OUTPUTS, default=["saved-model", "pb"])
    parser.add_argument("--text", action="store_true", help="go through text, with islands coarsened and broken up")
    parser.set_defaults(reference=False)
    return parser.parse_args()


def verdicts(options: argparse.Namespace) -> Iterator[Verdict]:
    for name, case in judge.find_cases(options):
        for kind in options.to:
            with tempfile.TemporaryDirectory() as scratch:
                verdict, detail = check(options, case, kind, Path(scratch))
            yield verdict, f"{name} as {kind} {detail}"


if __name__ == "__main__":
    sys.exit(judge.tally(verdicts(parse_options())))
