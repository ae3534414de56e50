"""Fuzzes parsers, each for some minutes of processor time, and lists what was found.

    python fuzz/run.py [--minutes 15] [PARSER...]
"""

import argparse
import os
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from seeds import LARGEST, WORK

MODELS = ["mlir", "tflite", "graphdef", "pbtxt", "stablehlo", "onnx", "keras", "plan"]
TARGET_OF_PARSER = dict.fromkeys(MODELS, "model") | {name: name for name in ["checkpoint", "arrays", "composites"]}
# An input of at most LARGEST bytes that takes more than these is a finding.
SECONDS_FOR_ONE_INPUT = 30
MEGABYTES = 2048


def build() -> Path:
    """The folder of the targets. They have overflow checks, and need no nightly Rust, as they have no sanitizer."""
    flags = ["--sanitizer", "none", "--debug-assertions", "--codegen-units", "16"]
    subprocess.run(["cargo", "fuzz", "build", *flags], cwd=WORK.parent, check=True)
    return next(WORK.parent.glob("target/*/release/model")).parent


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def fuzz(binary: Path, folder: Path, seconds: float) -> str:
    """Starts the fuzzer again whenever a finding has ended it. Returns a summary."""
    findings = folder / "findings"
    findings.mkdir(exist_ok=True)
    start, runs = processor_seconds(), 0
    while (left := seconds - (processor_seconds() - start)) > 0:
        flags = {
            "max_total_time": int(left) + 1,
            "max_len": LARGEST,
            "timeout": SECONDS_FOR_ONE_INPUT,
            "rss_limit_mb": MEGABYTES,
            "artifact_prefix": f"{findings}/",
            "print_final_stats": 1,
            "len_control": 0,
        }
        with tempfile.TemporaryDirectory() as temporary:
            settings = {"LITESMITH_FINDINGS": str(findings), "RAYON_NUM_THREADS": "1", "TMPDIR": temporary}
            command = [str(binary), str(folder / "corpus"), *(f"-{name}={value}" for name, value in flags.items())]
            done = subprocess.run(command, env=os.environ | settings, capture_output=True)
        log = done.stderr.decode(errors="replace")
        runs += sum(map(int, re.findall(r"number_of_executed_units: (\d+)", log)))
        for name, digest in re.findall(r"written to \S+/([a-z-]+-([0-9a-f]{40}))", log):
            (findings / f"{name}.txt").write_text(log[-3000:])
            # As a seed, it would end every later start.
            (folder / "corpus" / digest).unlink(missing_ok=True)
    found = len(list(findings.glob("*.txt")))
    return f"{(processor_seconds() - start) / 60:.1f} minutes, {runs} inputs, {found} findings in {findings}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parsers", nargs="*", metavar="PARSER", help=", ".join(TARGET_OF_PARSER))
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--built", type=Path, help="a folder of targets that are built already")
    args = parser.parse_args()
    names = args.parsers or list(TARGET_OF_PARSER)
    if missing := [name for name in names if not (WORK / name / "corpus").is_dir()]:
        parser.error(f"there are no seeds for {', '.join(missing)}; see fuzz/seeds.py")
    built = args.built or build()
    for name in names:
        print(f"{name}: {fuzz(built / TARGET_OF_PARSER[name], WORK / name, args.minutes * 60)}", flush=True)
    sys.exit(any(any((WORK / name / "findings").glob("*.txt")) for name in names))


if __name__ == "__main__":
    main()
