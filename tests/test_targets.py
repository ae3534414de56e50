"""`--target` and `--min-runtime`. `benchmarks/targets.py` runs such models on the runtimes that they are for."""

import json

import numpy as np
import pytest
from harness import DIGITS, LiteRT, assert_agrees, convert, litesmith, operators, read_model, refusal, scratch

GELU = """func.func @f(%x: tensor<?x64xf32>, %rows: tensor<2xi32>) -> tensor<2x64xf32> {
  %y = core.gelu %x : tensor<?x64xf32>
  %z = core.gather %y, %rows : tensor<2x64xf32>
  return %z : tensor<2x64xf32>
}"""


def source(text):
    path = scratch() / "model.mlir"
    path.write_text(text)
    return path


def problems(model, *flags):
    done = litesmith("inspect", model, "--json", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["problems"]


@pytest.mark.parametrize("flags", [("--target", "micro"), ("--min-runtime", "2.8")])
def test_a_file_is_rewritten_for_a_target_that_lacks_an_operator(flags):
    plain = convert(source(GELU))
    fitted = convert(plain, *flags)
    assert "GELU" in operators(plain) and "GELU" not in operators(fitted)
    assert any("GELU" in problem for problem in problems(plain, *flags))
    assert not any("GELU" in problem for problem in problems(fitted, *flags))
    inputs = np.linspace(-8, 8, 64, dtype=np.float32)[None], np.int32([0, 0])
    assert_agrees(LiteRT(fitted).run_by_position(*inputs), LiteRT(plain).run_by_position(*inputs), 1e-6)


def test_what_fits_has_no_problems():
    assert problems(convert(source(GELU))) == []


def test_the_file_states_a_runtime_that_is_old_enough():
    model = read_model(convert(source(GELU), "--min-runtime", "2.8"))
    [entry] = [entry for entry in model.metadata if entry.name == b"min_runtime_version"]
    stated = bytes(model.buffers[entry.buffer].data).rstrip(b"\0").decode()
    assert tuple(map(int, stated.split("."))) <= (2, 8, 0)


def test_the_gpu_leaves_an_op_to_the_cpu_with_a_warning():
    done = litesmith("convert", source(GELU), "--target", "gpu", "-o", scratch() / "model.tflite")
    assert done.returncode == 0
    assert "warning: the GPU delegate has no GATHER, so this op runs on the CPU" in done.stderr


def test_micro_gets_a_batch_of_one():
    output = scratch() / "model.tflite"
    done = litesmith("convert", DIGITS / "saved_model", "--target", "micro", "-o", output)
    assert "gets a batch of 1" in done.stderr
    assert LiteRT(output).get_input_details()[0]["shape_signature"][0] == 1


def test_micro_runs_one_signature():
    both = source(GELU + GELU.replace("@f", "@g"))
    done = litesmith("convert", both, "--target", "micro", "-o", scratch() / "model.tflite")
    assert "runs only the first signature" in done.stderr


def test_every_op_that_does_not_fit_is_named():
    message = refusal(
        source("""func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
          %axis = core.const dense<0> : tensor<i32>
          %a = core.atan2 %x, %x : tensor<4xf32>
          %b = core.cumsum %a, %axis : tensor<4xf32>
          %c = core.atan2 %b, %x : tensor<4xf32>
          return %c : tensor<4xf32>
        }"""),
        "--min-runtime=2.3",
    )
    assert "ATAN2 needs runtime 2.10.0" in message and "CUMSUM needs runtime 2.4.0" in message
    assert all(f"model.mlir:{line}:" in message for line in (3, 4, 5))
    assert "raise `--min-runtime`" in message


def test_corrections_are_not_made_twice():
    once = convert(source(GELU.replace("gelu", "exp")))
    assert "SELECT_V2" in operators(once)
    assert operators(convert(once)) == operators(once)


@pytest.mark.parametrize(
    ("flag", "complaint"),
    [("--target=npu", "is no target"), ("--min-runtime=two", "not a runtime version"), ("--min-runtime=1.0", "1.5.0")],
)
def test_a_target_that_does_not_exist(flag, complaint):
    assert complaint in refusal(source(GELU), flag)
