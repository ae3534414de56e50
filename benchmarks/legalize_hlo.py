#!/usr/bin/env python3
"""Run `--pass tf-legalize-hlo` on each StableHLO text of a suite, and check what comes out.

A case passes if only `tf` ops are left, TensorFlow's own parser accepts the text, and it converts to a model that
agrees on LiteRT. Needs TensorFlow beside what judge.py needs.
"""

from __future__ import annotations

import argparse
import collections
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import judge

Verdict = tuple[str, str]  # as in judge.py, or `leftover` or `rejected`; and the details

# Bad text can abort TensorFlow, so a child reads the files. It prints one line for each.
PARSER = """
import sys
import tensorflow as tf
for path in sys.argv[1:]:
    try:
        tf.mlir.experimental.run_pass_pipeline(open(path).read(), "")
        print(flush=True)
    except tf.errors.OpError as error:
        print(" ".join(error.message.split()) or "no reason given", flush=True)
"""


def foreign_ops(text: str) -> list[str]:
    names = set(re.findall(r'(?m)^\s*(?:%[^=\n]+= *)?"?([a-z_]+\.[\w.]+)', text))
    return sorted(name for name in names - {"func.func", "func.return"} if not name.startswith("tf."))


def legalize(case: Path, text: Path, options: argparse.Namespace) -> Verdict:
    """Write the legalized text, and judge the model that it converts to."""
    spec = json.loads((case / "case.json").read_text())
    command = [*options.product, "opt", spec["model"], "--pass", "tf-legalize-hlo"]
    done = subprocess.run(command, cwd=case, capture_output=True, text=True, timeout=options.timeout)
    if done.returncode:
        return "refused" if done.returncode == 1 else "crash", " ".join(done.stderr.split())
    text.write_text(done.stdout)
    if left := foreign_ops(done.stdout):
        return "leftover", ", ".join(left)
    model = text.with_suffix(".tflite")
    command = [*options.product, "convert", str(text), "-o", str(model)]
    return judge.call(command, case, options.timeout) or judge.check_isolated(model, case, spec, options.timeout)


def objections(texts: list[Path]) -> list[str]:
    """What TensorFlow's parser has against each text, or "" where it accepts it."""
    found: list[str] = []
    while rest := texts[len(found) :]:
        done = subprocess.run([sys.executable, "-c", PARSER, *map(str, rest)], capture_output=True, text=True)
        found += done.stdout.splitlines()
        if len(found) < len(texts):
            found.append(f"TensorFlow ended: {' '.join(done.stderr.split())[-200:]}")
    return found


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", type=Path, help="folders or .tar.xz archives of cases")
    parser.add_argument("--bin", dest="product", type=judge.product_command, default="target/release/litesmith")
    parser.add_argument("--only", action="append", metavar="GLOB", help="case names to keep; may repeat")
    parser.add_argument("--min-pass", type=float, default=0.9, help="share of the cases that must pass")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--timeout", type=float, default=300)
    parser.set_defaults(reference=False)
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    cases = [(name, case) for name, case in judge.find_cases(options) if (case / "model.mlir").exists()]
    if not cases:
        print("no case matches")
        return 2
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        texts = [Path(scratch) / f"{index}.mlir" for index in range(len(cases))]
        verdicts = list(pool.map(lambda case, text: legalize(case[1], text, options), cases, texts))
        passing = [index for index, (verdict, _) in enumerate(verdicts) if verdict == "pass"]
        for index, objection in zip(passing, objections([texts[index] for index in passing]), strict=True):
            if objection:
                verdicts[index] = "rejected", objection
    for (name, _), (verdict, detail) in zip(cases, verdicts, strict=True):
        if verdict != "pass":
            print(f"{verdict:10} {name}: {detail[:300]}")
    counts = collections.Counter(verdict for verdict, _ in verdicts)
    others = ", ".join(f"{counts[kind]} {kind}" for kind in ("refused", "leftover", "rejected", *judge.FAULTS))
    print(f"{counts['pass']} of {len(cases)} pass ({others})")
    return 0 if counts["pass"] >= options.min_pass * len(cases) and not any(counts[f] for f in judge.FAULTS) else 1


if __name__ == "__main__":
    sys.exit(main())
