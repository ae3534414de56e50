"""A model gives the same result however its files were saved, named, linked or packed."""

import gzip
import io
import os
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest
from harness import BINARY, DIGITS, convert, litesmith, refusal, scratch

MODEL = DIGITS / "saved_model"
FILES = {str(path.relative_to(MODEL)): path.read_bytes() for path in MODEL.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def plain():
    return convert(MODEL).read_bytes()


def written(name, contents):
    path = scratch() / name
    path.write_bytes(contents)
    return path


def as_on_windows(text):
    return ("\ufeff" + text.replace("\n", "\r\n")).encode()


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return buffer.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, contents in files.items():
            (entry := tarfile.TarInfo(name)).size = len(contents)
            archive.addfile(entry, io.BytesIO(contents))
    return buffer.getvalue()


def under(folder, files=FILES):
    return {folder + name: contents for name, contents in files.items()}


@pytest.mark.parametrize("ending", ["mlir", "pbtxt"])
def test_text_with_crlf_a_byte_order_mark_and_an_upper_case_ending(ending):
    text = scratch() / f"MODEL.{ending.upper()}"
    assert litesmith("convert", MODEL, "--signature", "serve", "-o", text).returncode == 0
    assert convert(written(text.name, as_on_windows(text.read_text()))).read_bytes() == convert(text).read_bytes()


def test_a_recipe_and_samples_as_windows_saves_them():
    recipe, flags = scratch() / "recipe.toml", ("--quantize", "int8", "--calibration")
    want = convert(MODEL, *flags, DIGITS / "pictures.npz", "--write-recipe", recipe).read_bytes()
    samples = written("SAMPLES.NPZ", (DIGITS / "pictures.npz").read_bytes()).parent
    recipe = written("RECIPE.TOML", as_on_windows(recipe.read_text()))
    assert convert(MODEL, *flags, samples, "--recipe", recipe).read_bytes() == want


def test_paths_with_spaces_and_other_scripts(plain):
    folder = shutil.copytree(MODEL, scratch() / "my модель 模型 (1)")
    output = folder.parent / "résultat final.TFLITE"
    assert litesmith("convert", folder, "-o", output).returncode == 0
    assert output.read_bytes() == plain


def test_links_into_a_store_of_blobs(plain):
    root = scratch()
    (root / "blobs").mkdir()
    for number, (name, contents) in enumerate(FILES.items()):
        blob, link = root / f"blobs/{number:040x}", root / "snapshots/main" / name
        blob.write_bytes(contents)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(os.path.relpath(blob, link.parent))
    for model in root / "snapshots/main", root / "snapshots/main/saved_model.pb":
        assert convert(model).read_bytes() == plain


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("flat.zip", zipped(FILES)),
        ("from a Mac.ZIP", zipped(under("digits/1/") | under("__MACOSX/digits/1/") | {"README.md": b"hello"})),
        ("hub.tar.gz", gzip.compress(tarred(under("./") | {"./tfhub_module.pb": b"\x08\x03"}))),
        ("plain.tar", tarred(under("digits/"))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_saved_model_in_an_archive(plain, name, contents):
    temporary, output = scratch(), scratch() / "model.tflite"
    done = litesmith("convert", written(name, contents), "-o", output, env=os.environ | {"TMPDIR": str(temporary)})
    assert done.returncode == 0, done.stderr
    assert output.read_bytes() == plain
    assert not list(temporary.iterdir())


def test_one_file_in_an_archive(plain):
    want = convert(written("model.tflite", plain)).read_bytes()
    for contents in gzip.compress(plain), gzip.compress(tarred({"1.tflite": plain, "labels.txt": b"a"})):
        assert convert(written("download", contents)).read_bytes() == want


def test_a_bad_archive_is_refused_with_its_cause():
    packed = gzip.compress(tarred(FILES))
    for contents, cause in [
        (packed[:-6] + b"\0" * 6, "can't be unpacked"),
        (packed[: len(packed) // 2], "can't be unpacked"),
        (tarred(FILES)[:20_000], "can't be unpacked"),
        (tarred({"../outside": b"x"}), "leads out of its folder"),
        (zipped({str(Path("/outside")): b"x"}), "leads out of its folder"),
        (zipped(under("a/") | under("b/")), "holds 2 models"),
        (zipped({"a.txt": b"a", "b.txt": b"b"}), "holds no model"),
        (gzip.compress(bytes(1 << 20)) * 400, "more than the limit"),
    ]:
        assert cause in refusal(written("archive", contents))


def test_a_model_from_a_pipe():
    plain, output = convert(MODEL), scratch() / "model.tflite"
    command = [BINARY, "convert", "/dev/stdin", "-o", output]
    subprocess.run(command, input=plain.read_bytes(), capture_output=True, check=True, timeout=60)
    assert output.read_bytes() == convert(plain).read_bytes()
