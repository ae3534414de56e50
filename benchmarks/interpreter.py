#!/usr/bin/env python3
"""Times one warm inference on `litesmith run` beside LiteRT with XNNPACK, on the same converted .tflite.

Each case is a folder with a case.json, which names a model and the inputs of its first run. Needs numpy and
ai-edge-litert.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

ZOO = Path.home() / ".cache/litesmith/zoo/saved_model"
DEFAULT_CASES = [ZOO / name for name in ("resnet50", "mobilenet_v2", "minilm")]


def time_litesmith(binary: Path, model: Path, signature: str, inputs: Path, threads: int, runs: int) -> float:
    """The fastest of the warm runs, in milliseconds."""
    command = [str(binary), "run", str(model), "--signature", signature, "--inputs", str(inputs), "--repeat", str(runs)]
    environment = {**os.environ, "RAYON_NUM_THREADS": str(threads)}
    printed = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
    return float(re.findall(r"fastest ([\d.]+) ms", printed)[-1])


def time_litert(model: Path, signature: str, inputs: Path, threads: int, runs: int) -> float:
    """The fastest of the warm runs, in milliseconds. The default interpreter applies XNNPACK."""
    runner = Interpreter(model_path=str(model), num_threads=threads).get_signature_runner(signature)
    arrays = dict(np.load(inputs))
    runner(**arrays)
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        runner(**arrays)
        times.append(time.perf_counter() - start)
    return 1e3 * min(times)


def compare(case: Path, options: argparse.Namespace) -> list[float]:
    """Prints a row for each number of threads, and returns the ratios."""
    spec = json.loads((case / "case.json").read_text())
    signature, inputs = spec["runs"][0]["signature"], case / spec["runs"][0]["inputs"]
    ratios = []
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch) / "model.tflite"
        command = [options.bin, "convert", spec["model"], *spec["args"], "-o", model]
        subprocess.run(command, cwd=case, stdout=subprocess.DEVNULL, check=True)
        for threads in options.threads:
            # The two take turns, so that a busy moment does not fall on one of them alone.
            call = (model, signature, inputs, threads, options.runs)
            rounds = [(time_litesmith(options.bin, *call), time_litert(*call)) for _ in range(options.rounds)]
            ours, theirs = map(min, zip(*rounds, strict=True))
            ratios.append(ours / theirs)
            print(f"| {case.name} | {threads} | {ours:.1f} | {theirs:.1f} | {ratios[-1]:.2f} |", flush=True)
    return ratios


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", type=lambda text: Path(text).resolve(), default=DEFAULT_CASES)
    parser.add_argument("--bin", type=lambda text: Path(text).resolve(), default="target/release/litesmith")
    parser.add_argument("--threads", type=int, nargs="+", default=sorted({1, os.cpu_count() or 1}))
    parser.add_argument("--runs", type=int, default=20, help="warm runs in each round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--max-ratio", type=float, default=1.5, help="fail if litesmith is slower than this")
    options = parser.parse_args()
    print("| model | threads | litesmith, ms | LiteRT, ms | ratio |\n| --- | --- | --- | --- | --- |")
    ratios = [ratio for case in options.cases for ratio in compare(case, options)]
    return int(max(ratios) > options.max_ratio)


if __name__ == "__main__":
    sys.exit(main())
