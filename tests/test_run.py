"""`litesmith run`: the files that it reads and writes, and what it says of arrays that do not fit."""

import io
import os
import zipfile

import numpy as np
import pytest
from harness import DIGITS, assert_agrees, convert, interpret, litesmith

MODEL = DIGITS / "saved_model"
NAME, PICTURES = next(iter(np.load(DIGITS / "pictures.npz").items()))
EXPECTED = dict(np.load(DIGITS / "probabilities.npz"))


def save_zip64(path, array):
    with zipfile.ZipFile(path, "w") as archive, archive.open(NAME + ".npy", "w", force_zip64=True) as member:
        np.lib.format.write_array(member, array, version=(3, 0))


def save_npy(path, array):
    with path.open("wb") as file:
        np.save(file, array)


SAVERS = {
    "by name": lambda path, x: np.savez(path, **{NAME: x}),
    "by position": lambda path, x: np.savez(path, **{"0": x}),
    "compressed": lambda path, x: np.savez_compressed(path, **{NAME: x}),
    "Fortran order": lambda path, x: np.savez(path, np.asfortranarray(x)),
    "big-endian float64": lambda path, x: np.savez(path, x.astype(">f8")),
    "zip64": save_zip64,
    "npy": save_npy,
}


@pytest.mark.parametrize("way", SAVERS)
def test_arrays_are_read_as_numpy_writes_them(tmp_path, way):
    SAVERS[way](tmp_path / "in.npz", PICTURES)
    done = litesmith("run", MODEL, "--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz")
    assert done.returncode == 0, done.stderr
    assert_agrees(dict(np.load(tmp_path / "out.npz")), EXPECTED)


def test_a_converted_model_runs_too():
    assert_agrees(interpret(convert(MODEL), PICTURES), list(EXPECTED.values()))


def identity(folder, element):
    tensor, path = f"tensor<?x{element}>", folder / "identity.mlir"
    path.write_text(f"func.func @main(%x: {tensor}) -> {tensor} {{ return %x : {tensor} }}")
    return path


@pytest.mark.parametrize(
    ("element", "given", "expected"),
    [
        ("!tf_type.string", np.array([b"a\0b", b""]), np.array([b"a\0b", b""])),
        ("!tf_type.string", np.array(["é", "ab"], ">U3"), np.array(["é".encode(), b"ab"])),
        ("i32", np.array([-(2**31), 7]), np.array([-(2**31), 7], np.int32)),
        ("complex<f32>", np.array([1 + 2j], ">c16"), np.array([1 + 2j], np.complex64)),
        ("f16", np.array([np.inf, 0.5]), np.array([np.inf, 0.5], np.float16)),
        ("bf16", np.array([1.5], np.float32), np.array([1.5], np.float32)),
        ("i1", np.zeros(0, bool), np.zeros(0, bool)),
    ],
)
def test_each_kind_of_element_goes_in_and_comes_out(tmp_path, element, given, expected):
    np.testing.assert_array_equal(interpret(identity(tmp_path, element), given)[0], expected, strict=True)


def complaint(folder, model, contents):
    (folder / "in.npz").write_bytes(contents)
    done = litesmith("run", model, "--inputs", folder / "in.npz", "-o", folder / "out.npz")
    assert done.returncode == 1 and not (folder / "out.npz").exists()
    return done.stderr


def npz(**arrays):
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("arrays", "expected"),
    [
        ({"photo": PICTURES}, f"no array for `{NAME}`, and the model has no input for `photo`"),
        ({NAME: PICTURES, "labels": PICTURES}, "no input for `labels`"),
        ({}, f"no array for `{NAME}`"),
        ({NAME: PICTURES[0]}, "wrong shape, [8, 8, 1]"),
        ({NAME: PICTURES.astype(np.uint8)}, "is uint8, and must be float32"),
        ({NAME: np.full(PICTURES.shape, 1e300)}, "holds 1e300, which does not fit float32"),
    ],
)
def test_a_wrong_array_is_answered_with_what_the_model_takes(tmp_path, arrays, expected):
    message = complaint(tmp_path, MODEL, npz(**arrays))
    assert expected in message and f"{NAME}: float32[?, 8, 8, 1]" in message


@pytest.mark.parametrize(
    ("contents", "expected"),
    [
        (npz(arr_0=np.array([2**31])), "holds 2147483648, which does not fit int32"),
        (npz(arr_0=np.array([{}])), "pickled Python objects"),
        (npz(arr_0=np.zeros(1, [("a", "i4")])), "records with named fields"),
        (npz(arr_0=np.zeros(1, "M8[s]")), "neither a number nor a string"),
        (npz(arr_0=np.zeros(99))[:500], "cut off or damaged"),
        (b"1, 2, 3\n", "not a NumPy .npz or .npy file"),
    ],
    ids=["range", "objects", "records", "dates", "cut", "text"],
)
def test_data_that_cannot_be_used_is_named(tmp_path, contents, expected):
    assert expected in complaint(tmp_path, identity(tmp_path, "i32"), contents)


def test_the_profile_has_each_op_and_each_kind():
    done = litesmith("run", MODEL, "--inputs", DIGITS / "pictures.npz", "--profile", "--repeat", 2)
    rows = [line.split() for line in done.stdout.splitlines()]
    assert [row[2] for row in rows if row[3:4] == ["softmax"]] == ["1", "1"]
    assert any(row[3:4] == ["conv"] and "conv2d" in row[-1] for row in rows)
    assert rows[-1][:3] == ["2", "warm", "runs:"]


def test_the_bytes_do_not_depend_on_the_threads(tmp_path):
    for threads in ("1", "3"):
        arguments = ["--inputs", DIGITS / "pictures.npz", "-o", tmp_path / f"{threads}.npy"]
        litesmith("run", MODEL, *arguments, env={**os.environ, "RAYON_NUM_THREADS": threads})
    assert (tmp_path / "1.npy").read_bytes() == (tmp_path / "3.npy").read_bytes()
    assert_agrees([np.load(tmp_path / "1.npy")], list(EXPECTED.values()))
