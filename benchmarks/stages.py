#!/usr/bin/env python3
"""Show where the time of each conversion goes, beside a plain copy, and check the bounds on time and memory.

Each figure is the median of several runs. `rest` is what no stage holds: starting and ending the process. It also
checks that one thread writes the same bytes as all.
"""

from __future__ import annotations

import argparse
import filecmp
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import judge
from bench import MB, measure, median_cost

STAGES = ["import", "lower", "optimize", "legalize", "lay out", "write"]
# A smaller model is copied too quickly to compare with.
LARGE_MB, MAX_OVER_COPY, MAX_PEAK_MB = 90, 4, 256


def size_mb(model: Path) -> float:
    return sum(file.stat().st_size for file in (model.rglob("*") if model.is_dir() else [model])) / MB


def stage_ms(command: list[str], case: Path, output: Path) -> dict[str, float]:
    output.unlink(missing_ok=True)
    cost = measure(command, case)
    if cost is None:
        sys.exit(f"{case} does not convert")
    times = {stage: float(ms) for stage, ms in re.findall(r"(?m)^ *([a-z ]+?) +([\d.]+) ms$", cost.stderr)}
    return times | {"rest": cost.seconds * 1e3 - times["total"], "all": cost.seconds * 1e3, "MB": cost.peak_mb}


def holds(name: str, case: Path, options: argparse.Namespace, scratch: Path) -> bool:
    spec = json.loads((case / "case.json").read_text())
    command = [*options.product, "convert", spec["model"], *spec["args"], "--timings", "-o"]
    output, serial, copy = scratch / "all.tflite", scratch / "one.tflite", scratch / "copy"
    floor = median_cost(["cp", "-r", "--reflink=never", spec["model"], str(copy)], case, copy, options.runs)
    assert floor is not None
    runs = [stage_ms([*command, str(output)], case, output) for _ in range(options.runs)]
    row = {key: statistics.median(run[key] for run in runs) for key in [*STAGES, "rest", "all"]}
    row |= {"cp": floor.seconds * 1e3, "MB": max(run["MB"] for run in runs)}
    one_thread = os.environ | {"RAYON_NUM_THREADS": "1"}
    subprocess.run([*command, serial], cwd=case, env=one_thread, check=True, capture_output=True)
    is_large = size_mb(case / spec["model"]) > LARGE_MB
    checks = {
        f"over {MAX_OVER_COPY} times cp": is_large and row["all"] > MAX_OVER_COPY * row["cp"],
        f"over {MAX_PEAK_MB} MB": row["MB"] > MAX_PEAK_MB,
        "one thread writes other bytes": not filecmp.cmp(output, serial, shallow=False),
    }
    problems = [problem for problem, found in checks.items() if found]
    print(f"{name:32}", *(f"{value:8.1f}" for value in row.values()), "large" * is_large, *problems, flush=True)
    return not problems


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", type=Path, default=[judge.CACHE / "zoo"], help="the zoo by default")
    parser.add_argument("--bin", dest="product", type=judge.product_command, default="target/release/litesmith")
    parser.add_argument("--only", action="append", metavar="GLOB", help="case names to keep; may repeat")
    parser.add_argument("--runs", type=int, default=7)
    parser.set_defaults(reference=False)
    options, results = parser.parse_args(), []
    print(f"{'milliseconds':32}", *(f"{title:>8}" for title in [*STAGES, "rest", "all", "cp", "MB"]))
    for name, case in judge.find_cases(options):
        with tempfile.TemporaryDirectory() as scratch:
            results.append(holds(name, case, options, Path(scratch)))
    print(f"{sum(results)} of {len(results)} hold")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
