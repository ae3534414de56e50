#!/usr/bin/env python3
"""Counts the operators of converted models, beside those of TensorFlow's converter.

Each case is a folder with a case.json, which names a model, its flags and `reference.operators`. Needs ai-edge-litert.
Exits with status 1 if a model does not convert, or has more operators than a reference that computes the right thing.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from ai_edge_litert import schema_py_generated as schema

ZOO = Path.home() / ".cache/litesmith/zoo"


def count_operators(path: Path) -> int:
    """The operators of all subgraphs."""
    model = schema.Model.GetRootAs(path.read_bytes(), 0)
    return sum(model.Subgraphs(index).OperatorsLength() for index in range(model.SubgraphsLength()))


def report(binary: Path, case: Path) -> bool:
    """Prints one row of the table, and says whether the case holds."""
    spec = json.loads((case / "case.json").read_text())
    reference = spec.get("reference", {})
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch) / "model.tflite"
        command: list[str | Path] = [binary, "convert", spec["model"], *spec["args"], "-o", output]
        done = subprocess.run(command, cwd=case, capture_output=True, text=True)
        if done.returncode:
            print(f"| `{case.name}` | refused | | |")
            return False
        ours = count_operators(output)
    theirs = reference.get("operators")
    if theirs is None:
        print(f"| `{case.name}` | {ours} | {reference.get('verdict', '')} | |", flush=True)
        return True
    is_right = reference["verdict"] == "pass"
    note = "" if is_right else f" ({reference['verdict']})"
    print(f"| `{case.name}` | {ours} | {theirs}{note} | {ours / theirs - 1:+.0%} |", flush=True)
    return ours <= theirs or not is_right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", type=Path, help="by default, the zoo's SavedModels and GraphDefs")
    parser.add_argument("--bin", type=Path, default=Path("target/release/litesmith"))
    options = parser.parse_args()
    cases = options.cases or [case for kind in ("saved_model", "graphdef") for case in sorted(ZOO.glob(f"{kind}/*"))]
    if not cases:
        parser.error(f"name some cases: there are none in {ZOO}")
    print("| model | litesmith | TensorFlow | change |\n| --- | ---: | ---: | ---: |")
    verdicts = [report(options.bin.resolve(), case) for case in cases]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
