"""Inputs that fuzzing found, made small."""

import pytest
from harness import refusal, scratch


def complaint(parameters, body, result):
    source = scratch() / "model.mlir"
    source.write_text(f"func.func @main({parameters}) -> {result} {{\n{body} -> {result}\nreturn %y : {result}\n}}")
    return refusal(source)


def test_a_fourier_transform_with_more_lengths_than_axes():
    body = """%n = "tf.Const"() {value = dense<8> : tensor<65536xi32>} : () -> tensor<65536xi32>
        %y = "tf.RFFT"(%x, %n) : (tensor<2xf32>, tensor<65536xi32>)"""
    assert "1 axes, and 65536 lengths" in complaint("%x: tensor<2xf32>", body, "tensor<*xcomplex<f32>>")


@pytest.mark.parametrize("dtype", ["string", "variant"])
def test_a_reduction_of_nothing_that_is_no_number(dtype):
    empty = f"tensor<2x0x!tf_type.{dtype}>"
    body = f'%y = "tf.Max"(%x, %axes) : ({empty}, tensor<1xi32>)'
    assert f"{dtype} cannot be reduced" in complaint(
        f"%x: {empty}, %axes: tensor<1xi32>", body, f"tensor<*x!tf_type.{dtype}>"
    )


def test_sums_of_segments_that_are_no_numbers():
    body = """%ids = "tf.Const"() {value = dense<[0, 3]> : tensor<2xi32>} : () -> tensor<2xi32>
        %y = "tf.SegmentSum"(%x, %ids) : (tensor<2x!tf_type.variant>, tensor<2xi32>)"""
    assert "cannot be reduced" in complaint("%x: tensor<2x!tf_type.variant>", body, "tensor<*x!tf_type.variant>")
