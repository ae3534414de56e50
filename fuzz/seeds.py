"""Sorts the files below some folders into a corpus for each parser.

    python fuzz/seeds.py FOLDER...
"""

import hashlib
import sys
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

WORK = Path(__file__).resolve().parent / "work"
# Small seeds run fast, and leave a mutation more chance to hit structure.
LARGEST = 64 << 10
# As in src/bundle.rs.
MARK = b"\n--file--"
PARSER_OF_ENDING = {
    ".mlir": "mlir",
    ".tflite": "tflite",
    ".pb": "graphdef",
    ".meta": "graphdef",
    ".pbtxt": "pbtxt",
    ".mlirbc": "stablehlo",
    ".bin": "stablehlo",
    ".jax": "stablehlo",
    ".onnx": "onnx",
    ".h5": "keras",
    ".npy": "arrays",
}


def bundle(files: dict[str, bytes]) -> bytes:
    return b"".join(MARK + name.encode() + b"\n" + contents for name, contents in files.items())


def bundle_of_folder(folder: Path) -> bytes:
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and path.stat().st_size <= LARGEST)
    return bundle({path.relative_to(folder).as_posix(): path.read_bytes() for path in files})


def members(path: Path) -> dict[str, bytes]:
    """Nothing for an archive that a test has damaged."""
    try:
        with zipfile.ZipFile(path) as archive:
            return {entry.filename: archive.read(entry) for entry in archive.infolist() if entry.file_size <= LARGEST}
    except (zipfile.BadZipFile, NotImplementedError, OSError):
        return {}


def seeds(path: Path) -> Iterator[tuple[str, bytes]]:
    """Each parser that the file is for, with its input."""
    ending = path.suffix.lower()
    if path.name == "saved_model.pb":
        yield "graphdef", bundle_of_folder(path.parent)
    elif path.name == "plan.json":
        yield "plan", bundle_of_folder(path.parent)
    elif ending == ".index":
        parts = path.parent.glob(f"{path.stem}.*")
        yield "checkpoint", bundle({f"variables{p.suffix}": p.read_bytes() for p in parts if p.suffix != ".meta"})
    elif ending == ".keras":
        yield "keras", bundle(members(path))
    elif ending == ".npz":
        yield "arrays", bundle(members(path))
    elif ending == ".py" and b"Composite" in path.read_bytes():
        yield "composites", path.read_bytes()
    elif ending in PARSER_OF_ENDING:
        # A file test has many modules.
        models = path.read_bytes().split(b"// -----\n") if ending == ".mlir" else [path.read_bytes()]
        yield from ((PARSER_OF_ENDING[ending], model) for model in models)


def main() -> None:
    counts: Counter[str] = Counter()
    paths = (path for folder in sys.argv[1:] for path in Path(folder).rglob("*"))
    for path in paths:
        if not path.is_file() or path.stat().st_size > 4 * LARGEST:
            continue
        for parser, seed in seeds(path):
            file = WORK / parser / "corpus" / hashlib.sha1(seed).hexdigest()
            if 0 < len(seed) <= LARGEST and not file.exists():
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(seed)
                counts[parser] += 1
    print(", ".join(f"{count} for {parser}" for parser, count in sorted(counts.items())))


if __name__ == "__main__":
    main()
