#!/usr/bin/env python3
"""Split each case for a device that lacks some of its operators, chain the pieces on LiteRT, and compare.

The device lacks those that --without names, or else a seeded share of the model's. Needs what judge.py needs.
"""

from __future__ import annotations

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import judge

sys.path.append(str(Path(__file__).resolve().parent.parent / "examples"))
from run_plan import Plan  # noqa: E402

Verdict = tuple[str, str]


def operators(options: argparse.Namespace, case: Path, *model: str) -> list[str]:
    done = subprocess.run([*options.product, "inspect", *model, "--json"], cwd=case, capture_output=True, text=True)
    return list(json.loads(done.stdout)["operators"]) if done.returncode == 0 else []


def play(folder: Path, case: Path, spec: judge.Spec) -> str:
    plan = Plan(folder)
    for run in spec["runs"]:
        inputs, key = judge.load(case / run["inputs"]), run.get("signature", next(iter(plan.signatures)))
        if "signature" in run:
            got = plan.run(inputs, key)
        else:
            names = [port["name"] for port in plan.signatures[key]["inputs"]]
            outputs = plan.run({name: inputs[str(position)] for position, name in enumerate(names)}, key)
            got = {str(position): array for position, array in enumerate(outputs.values())}
        if problem := judge.compare(got, judge.load(case / run["expected"]), spec["tolerance"]):
            return problem
    return ""


def check(options: argparse.Namespace, name: str, case: Path, folder: Path) -> Verdict:
    spec = json.loads((case / "case.json").read_text())
    model = [spec["model"], *spec["args"]]
    present, rng = operators(options, case, *model), random.Random(f"{options.seed} {name}")
    lacking = options.without or rng.sample(present, int(len(present) * options.share))
    device = [operator for operator in present if operator not in lacking]
    command = [*options.product, "partition", *model, "--device-ops", ",".join(device), "-o", str(folder)]
    if failure := judge.call(command, case, options.timeout):
        return failure
    plan = json.loads((folder / "plan.json").read_text())
    for piece in plan["pieces"]:
        if piece["place"] == "device" and (extra := set(operators(options, folder, piece["file"])) - set(device)):
            return "wrong", f"{piece['file']} has {sorted(extra)}"
    try:
        if problem := play(folder, case, spec):
            return "wrong", problem
    except (RuntimeError, ValueError) as error:
        return "unloadable", " ".join(str(error).split())
    steps = [step for signature in plan["signatures"] for step in signature["steps"]]
    crossing = sum(step["cut"]["bytes"] for step in steps if "cut" in step)
    return "pass", f"{len(plan['pieces'])} pieces, {crossing} bytes cross, without {','.join(sorted(lacking))}"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", type=Path, help="folders or .tar.xz archives of cases")
    parser.add_argument("--bin", dest="product", type=judge.product_command, default="target/release/litesmith")
    parser.add_argument("--only", action="append", metavar="GLOB", help="case names to keep; may repeat")
    parser.add_argument("--without", type=lambda text: text.split(","), metavar="LIST")
    parser.add_argument("--share", type=float, default=0.35, help="of the kinds of operator, that the device lacks")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--timeout", type=float, default=300)
    parser.set_defaults(reference=False)
    return parser.parse_args()


def verdicts(options: argparse.Namespace) -> Iterator[Verdict]:
    for name, case in judge.find_cases(options):
        with tempfile.TemporaryDirectory() as scratch:
            verdict, detail = check(options, name, case, Path(scratch) / "pieces")
        yield verdict, f"{name}: {detail}"


if __name__ == "__main__":
    sys.exit(judge.tally(verdicts(parse_options())))
