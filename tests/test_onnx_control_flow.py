"""If, Loop, Scan, functions, sequences and optionals, against ONNX Runtime."""

import numpy as np
import pytest
from harness import operators, refusal
from onnx import AttributeProto, TensorProto
from onnx.helper import make_attribute_ref, make_function, make_opsetid, make_tensor_value_info
from onnx_harness import agree, floats, graph, graph_model, ints, node, saved

INDEX = make_tensor_value_info("i", TensorProto.INT64, [])
PROCEEDS = make_tensor_value_info("go", TensorProto.BOOL, [])
ROWS = [{"x": floats(4, 3)}, {"x": floats(1, 2)}, {"x": floats(7, 5)}]
CONSTANTS = {"zero": np.int64(0), "one": ints(1), "first": ints(0), "three": np.int64(3), "true": np.True_}
COUNT_ROWS = [node("Shape", "x", "shape"), node("Gather", "shape zero", "rows")]


def check(nodes, runs, outputs="y", **options):
    return agree(graph_model(nodes, runs, outputs.split(), CONSTANTS, **options), *runs)


def body(nodes, carried, results):
    """A loop's body that leaves the condition as it is."""
    return graph([*nodes, node("Identity", "go", "on")], [INDEX, PROCEEDS, *carried.split()], ["on", *results.split()])


def branches(then, otherwise):
    return {"then_branch": graph(then, [], then[-1].output), "else_branch": graph(otherwise, [], otherwise[-1].output)}


def test_branches_use_outer_values_and_may_differ_in_shape():
    choice = node("If", "c", "y", **branches([node("Concat", "x x", "a", axis=0)], [node("Neg", "x", "b")]))
    check([choice], [{"x": floats(2, 3), "c": np.array([holds])} for holds in (True, False)])


def test_a_branch_that_shapes_decide_is_chosen_at_conversion():
    unknown = node("Unknown", "x", "b", domain="custom")
    choice = node("If", "c", "y", **branches([node("Neg", "x", "a")], [node("Abs", "x", "b")]))
    nodes = [*COUNT_ROWS, node("Greater", "rows three", "c")]
    assert operators(check([*nodes, choice], ROWS[:1])) == {"NEG": 1}
    assert operators(check([*nodes, choice], ROWS))["IF"] == 1
    never = node("If", "c", "y", **branches([node("Neg", "x", "a")], [unknown]))
    assert "onnx.custom.Unknown" in refusal(saved(graph_model([*nodes, never], ROWS, ["y"], CONSTANTS)))


@pytest.mark.parametrize("runs", [ROWS[:1], ROWS], ids=["fixed", "open"])
def test_a_counted_loop_carries_and_collects(runs):
    step = [node("Gather", "x i", "row"), node("Add", "sum row", "next"), node("Tanh", "next", "seen")]
    loop = node("Loop", "rows _ start", "y all", body=body(step, "sum", "next seen"))
    check([*COUNT_ROWS, node("Gather", "x zero", "start"), loop], runs, "y all")


def test_a_loop_ends_on_its_condition_or_its_limit():
    step = [
        node("Add", "v v", "next"),
        node("ReduceMax", "next", "top", keepdims=0),
        node("Less", "top bound", "on"),
        node("Identity", "i", "seen"),
    ]
    doubling = graph(step, [INDEX, PROCEEDS, "v"], ["on", "next", "seen"])
    runs = [
        {"x": np.float32([1, 2]), "bound": np.float32(bound), "most": np.int64(most), "starts": np.bool_(starts)}
        for bound, most, starts in [(100, 2**62, True), (1e9, 3, True), (100, 5, False), (100, 0, True)]
    ]
    check([node("Loop", "most starts x", "y all", body=doubling)], runs, "y all")
    check([node("Loop", "_ starts x", "y all", body=doubling)], runs[:1], "y all")


def test_a_carried_value_may_grow():
    check([node("Loop", "three true x", "y", body=body([node("Concat", "v x", "next", axis=0)], "v", "next"))], ROWS)


def test_collected_values_may_have_shapes_that_the_loop_computes():
    step = [node("Unsqueeze", "i first", "from"), node("Add", "from one", "to"), node("Slice", "x from to", "row")]
    check([*COUNT_ROWS, node("Loop", "rows true", "y", body=body(step, "", "row"))], ROWS)


def test_loops_nest():
    inner = graph(
        [node("Mul", "row w", "product"), node("Identity", "inner_go", "inner_on"), node("Neg", "w", "seen")],
        [
            make_tensor_value_info("j", TensorProto.INT64, [1]),
            make_tensor_value_info("inner_go", TensorProto.BOOL, []),
            "w",
        ],
        ["inner_on", "product", "seen"],
    )
    step = [node("Gather", "x i", "row"), node("Loop", "three true row", "power powers", body=inner)]
    check([*COUNT_ROWS, node("Loop", "rows true", "y all", body=body(step, "", "power powers"))], ROWS, "y all")


RUNNING_SUM = graph([node("Add", "sum entry", "next"), node("Neg", "next", "seen")], ["sum", "entry"], ["next", "seen"])


def test_scan_along_other_axes_and_backwards():
    options = {"scan_input_axes": [-1], "scan_input_directions": [1], "scan_output_axes": [1]}
    scan = node("Scan", "s x", "y all", body=RUNNING_SUM, num_scan_inputs=1, scan_output_directions=[1], **options)
    check([scan], [{"s": floats(2), "x": floats(2, steps)} for steps in (3, 6)], "y all")


def test_scan_of_opset_8_has_a_batch():
    scan = node("Scan", "_ s x", "y all", body=RUNNING_SUM, num_scan_inputs=1, directions=[1])
    check([scan], [{"s": floats(2, 3), "x": floats(2, 4, 3)}], "y all", opset=8)


def test_sequences_leave_only_tensors():
    e, t, m = (make_tensor_value_info(name, TensorProto.FLOAT, None) for name in "etm")
    nodes = [
        node("SplitToSequence", "x three", "parts"),
        node("SequenceInsert", "parts x zero", "more"),
        node("SequenceErase", "more", "fewer"),
        node("SequenceMap", "fewer x", "mapped", body=graph([node("Concat", "e t", "m", axis=0)], [e, t], [m])),
        node("ConcatFromSequence", "mapped", "y", axis=0),
        node("SequenceAt", "more three_from_end", "at"),
        node("SequenceLength", "more", "length"),
    ]
    check([node("Neg", "three", "three_from_end"), *nodes], ROWS[:1], "y at length")


def test_a_sequence_of_open_length():
    nodes = [
        node("SplitToSequence", "x", "columns", axis=1, keepdims=0),
        node("SequenceAt", "columns at", "one_column"),
        node("SequenceInsert", "columns one_column", "more"),
        node("ConcatFromSequence", "more", "y", axis=-1, new_axis=1),
        node("ConcatFromSequence", "more", "flat", axis=0),
    ]
    check(nodes, [run | {"at": np.int64(-2)} for run in ROWS], "y flat")


def building_a_list(count, step):
    return [
        *COUNT_ROWS,
        node("SequenceEmpty", "", "empty"),
        node("Loop", f"{count} true empty", "full", body=body(step, "list", "longer")),
        node("ConcatFromSequence", "full", "y", axis=0),
    ]


def test_a_loop_appends_to_a_sequence():
    step = [
        node("Gather", "x i", "row"),
        node("Neg", "row", "negated"),
        node("SequenceInsert", "list row", "long"),
        node("SequenceInsert", "long negated", "longer"),
    ]
    assert operators(check(building_a_list("rows", step), ROWS))["WHILE"] == 1


@pytest.mark.parametrize(
    "step",
    [
        [node("Gather", "x i", "row"), node("SequenceInsert", "list row zero", "longer")],
        [
            node("Unsqueeze", "i first", "from"),
            node("Slice", "x from shape_0", "rest"),
            node("SequenceInsert", "list rest", "longer"),
        ],
    ],
    ids=["in front", "of other shapes"],
)
def test_other_work_on_a_sequence_needs_a_fixed_number_of_rounds(step):
    nodes = [node("Shape", "x", "shape_0", end=1), *building_a_list("rows", step)]
    assert "WHILE" not in operators(check(nodes, ROWS[:1]))
    assert "can only append tensors of one shape" in refusal(saved(graph_model(nodes, ROWS, ["y"], CONSTANTS)))


def test_optionals_are_resolved():
    choice = branches([node("OptionalGetElement", "maybe", "a")], [node("Neg", "x", "b")])
    ask = [node("OptionalHasElement", "maybe", "has"), node("If", "has", "y", **choice)]
    assert "IF" not in operators(check([node("Abs", "x", "v"), node("Optional", "v", "maybe"), *ask], ROWS))
    nothing = node("Optional", "", "maybe", type=make_tensor_value_info("", TensorProto.FLOAT, None).type)
    assert operators(check([nothing, *ask], ROWS)) == {"NEG": 1}


def function(name, inputs, outputs, nodes, **options):
    opsets = [make_opsetid("", 21), make_opsetid("local", 1)]
    return make_function("local", name, inputs.split(), outputs.split(), nodes, opsets, **options)


def referring(op, name, to):
    op.attribute.append(make_attribute_ref(name, AttributeProto.FLOAT))
    op.attribute[-1].ref_attr_name = to
    return op


def test_functions_take_attributes_defaults_and_optional_operands():
    leak = [referring(node("LeakyRelu", "a", "b"), "alpha", "slope"), node("Clip", "b _ limit", "c")]
    twice = [referring(node("Leak", "a", "b", domain="local"), "slope", "both"), node("Leak", "b", "c", domain="local")]
    functions = [
        function("Leak", "a limit", "c", leak, attribute_protos=node("Any", "", "", slope=0.5).attribute),
        function("Twice", "a", "c", twice, attributes=["both"]),
    ]
    nodes = [
        node("Twice", "x", "p", domain="local", both=3.0),
        node("Twice", "x", "q", domain="local", both=0.1),
        node("Leak", "x limit", "y", domain="local"),
    ]
    check(nodes, [run | {"limit": np.float32(0.2)} for run in ROWS], "p q y", functions=functions)


def test_functions_that_never_end_or_explode_are_refused():
    def calling(name, callee):
        calls = [node(callee, "a", "b", domain="local"), node(callee, "b", "c", domain="local")]
        return function(name, "a", "c", calls)

    def complaint(functions):
        return refusal(saved(graph_model([node("F0", "x", "y", domain="local")], ROWS, ["y"], functions=functions)))

    assert "call themselves" in complaint([calling("F0", "F0")])
    assert "expand past the limit" in complaint([calling(f"F{level}", f"F{level + 1}") for level in range(30)])
