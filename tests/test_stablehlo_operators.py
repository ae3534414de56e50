"""LiteRT's STABLEHLO_* operators: kept, run, lowered, and emitted on request."""

import jax
import numpy as np
import pytest
from flatbuffer_model import Graph, Model, table
from harness import LiteRT, assert_agrees, convert, interpret, litesmith, operators, read_model, scratch

TABLE = np.arange(15, dtype=np.float32).reshape(5, 3)
ROWS = np.array([[4], [1]], np.int32)
GATHER = {"offsetDims": [1], "collapsedSliceDims": [0], "startIndexMap": [0], "indexVectorDim": 1, "sliceSizes": [1, 3]}


def looping_model():
    """Gathers two rows, and doubles them three times."""
    model = Model()
    main, condition, body = model.main, Graph(model), Graph(model)
    count, _ = condition.input([1], "int32"), condition.input([2, 3])
    less = table("StablehloCompareOptions", comparisonDirection=5, compareType=3)
    holds = condition.op("STABLEHLO_COMPARE", [count, condition.constant([3])], [condition.tensor([1], "bool")], less)
    condition.returns(holds)
    count, x = body.input([1], "int32"), body.input([2, 3])
    count = body.op("STABLEHLO_ADD", [count, body.constant([1])], [body.tensor([1], "int32")])
    body.returns(count, body.op("STABLEHLO_ADD", [x, x], [body.tensor([2, 3])]))

    gather = table("StablehloGatherOptions", **GATHER, indicesAreSorted=False)
    rows = main.op("STABLEHLO_GATHER", [main.input([5, 3]), main.input([2, 1], "int32")], [main.tensor([2, 3])], gather)
    loop = table("StablehloWhileOptions", condSubgraphIndex=condition.index, bodySubgraphIndex=body.index)
    results = [main.tensor([1], "int32"), main.tensor([2, 3])]
    main.op("STABLEHLO_WHILE", [main.constant([0]), rows], results, loop)
    return model.save(results[1])


def test_text_and_back_keeps_the_operators_and_their_options():
    source, text = looping_model(), scratch() / "model.mlir"
    assert litesmith("convert", source, "-o", text).returncode == 0
    again = convert(text)
    assert operators(again) == operators(source)
    graphs = read_model(again).subgraphs
    gather, loop = (op.builtinOptions2 for op in graphs[0].operators)
    assert {name: np.asarray(getattr(gather, name)).tolist() for name in GATHER} == GATHER
    (compare,) = (op.builtinOptions2 for op in graphs[loop.condSubgraphIndex].operators)
    assert (compare.comparisonDirection, compare.compareType) == (5, 3)
    assert len(graphs[loop.bodySubgraphIndex].operators) == 2
    assert_agrees(interpret(again, TABLE, ROWS), [TABLE[[4, 1]] * 8])


def test_they_become_ordinary_operators_on_request():
    model = convert(looping_model(), "--stablehlo-ops", "lower")
    assert not [name for name in operators(model) if name.startswith("STABLEHLO")]
    assert_agrees(LiteRT(model).run_by_position(TABLE, ROWS), [TABLE[[4, 1]] * 8])


def windows(x, rows):
    numbers = jax.lax.GatherDimensionNumbers(offset_dims=(1, 2), collapsed_slice_dims=(), start_index_map=(0,))
    padded = jax.lax.pad(x, np.float32(0.5), [(1, -1, 1), (0, 2, 0)])
    pooled = jax.lax.reduce_window(padded, -np.inf, jax.lax.max, (2, 2), (1, 2), [(1, 0), (0, 1)])
    return jax.lax.gather(pooled, rows, numbers, (2, 3), mode="promise_in_bounds")


@pytest.mark.parametrize(("flags", "count"), [((), 0), (("--stablehlo-ops", "emit"), 1)])
def test_they_are_emitted_on_request_alone(flags, count):
    rows, source = np.array([[-2], [3], [40]], np.int32), scratch() / "model"
    source.write_bytes(jax.export.export(jax.jit(windows))(TABLE, rows).serialize())
    model = convert(source, *flags, "--verify")
    assert [operators(model)[f"STABLEHLO_{name}"] for name in ("GATHER", "PAD", "REDUCE_WINDOW")] == [count] * 3
    assert_agrees(LiteRT(model).run_by_position(TABLE, rows), [windows(TABLE, rows)])
    assert_agrees(interpret(model, TABLE, rows), [windows(TABLE, rows)])


def test_what_the_kernels_cannot_run_is_not_emitted():
    def function(x):
        return jax.lax.pad(x > 3, True, [(1, 0, 1), (0, 0, 0)])

    source = scratch() / "model"
    source.write_bytes(jax.export.export(jax.jit(function))(TABLE).serialize())
    model = convert(source, "--stablehlo-ops", "emit")
    assert "STABLEHLO_PAD" not in operators(model)
    assert_agrees(LiteRT(model).run_by_position(TABLE), [function(TABLE)])
