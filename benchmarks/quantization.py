#!/usr/bin/env python3
"""Time int8 quantization beside TensorFlow's, with and without the search for mixed precision."""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from pathlib import Path

from bench import REFERENCE, measure
from judge import CACHE, product_command

INT8 = ["--quantize", "int8", "--calibration", "calibration.npz"]
LEAST_SPEEDUP = 5


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["saved_model/resnet50", "saved_model/minilm"])
    parser.add_argument("--zoo", type=Path, default=CACHE / "zoo")
    parser.add_argument("--bin", dest="product", type=product_command, default="target/release/litesmith")
    options = parser.parse_args()
    holds = True
    for name in options.cases:
        case = options.zoo / name
        with tempfile.TemporaryDirectory() as scratch:
            model = json.loads((case / "case.json").read_text())["model"]
            arguments = ["convert", model, *INT8, "-o", f"{scratch}/model.tflite"]
            theirs = measure([*REFERENCE, *arguments], case)
            plain = measure([*options.product, *arguments, "--min-cosine", "0"], case)
            searched = measure([*options.product, *arguments], case)
        if not (theirs and plain and searched):
            print(f"{name}: not converted")
            return 1
        print(f"{name}: TensorFlow {theirs.seconds:.1f} s", end="")
        for label, cost in ("no search", plain), ("search", searched):
            print(f"; {label} {cost.seconds:.2f} s ({theirs.seconds / cost.seconds:.1f} times faster)", end="")
        print(flush=True)
        holds &= plain.seconds * LEAST_SPEEDUP <= theirs.seconds and searched.seconds <= theirs.seconds
    return int(not holds)


if __name__ == "__main__":
    sys.exit(main())
