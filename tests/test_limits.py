"""A small file can't make the command allocate gigabytes or run for ever."""

import resource

import numpy as np
from harness import litesmith, operators, scratch
from onnx import helper, numpy_helper
from onnx_harness import floats, graph, graph_model, ints, node

VECTOR = "tensor<2xf32>"


def attempt(model):
    """Converts text, or an ONNX model, in at most a gigabyte."""
    source, output = scratch() / "model", scratch() / "model.tflite"
    source.write_bytes(model.encode() if isinstance(model, str) else model.SerializeToString())
    limit = resource.RLIMIT_DATA, (1 << 30, 1 << 30)
    done = litesmith("convert", source, "-o", output, preexec_fn=lambda: resource.setrlimit(*limit))
    assert done.returncode in (0, 1), done.stderr
    return output if done.returncode == 0 else done.stderr


def function(name, body, result=VECTOR, visibility=""):
    return f"func.func {visibility} @{name}(%x: {VECTOR}) -> {result} {{\n{body}\nreturn %y : {result}\n}}\n"


def calls(depth, times):
    def calling(level):
        values = ["%x", *(f"%v{index}" for index in range(times - 1)), "%y"]
        steps = zip(values, values[1:], strict=False)
        return "\n".join(f"{to} = func.call @f{level + 1}({of}) : ({VECTOR}) -> {VECTOR}" for of, to in steps)

    inner = [function(f"f{level}", calling(level), visibility="private" * bool(level)) for level in range(depth)]
    return "".join(inner) + function(f"f{depth}", f"%y = core.tanh %x : {VECTOR}", visibility="private")


def test_calls_that_multiply():
    assert "with its calls inlined, the model is past the limit" in attempt(calls(60, 2))


def test_calls_that_nest():
    assert "nested more than 100 deep" in attempt(calls(200, 1))


def test_rank():
    ones = "x".join("1" * 70)
    body = f"%s = core.const dense<{[1] * 70 + [2]}> : tensor<71xi32>\n%y = core.reshape %x, %s : tensor<{ones}x2xf32>"
    assert "past the limit of 64" in attempt(function("main", body, f"tensor<{ones}x2xf32>"))


def test_one_number_repeated_to_fill_a_disk():
    huge = "tensor<1000000x1000000xf32>"
    assert "past the limit of 4 GiB" in attempt(function("main", f"%y = core.const dense<1.0> : {huge}", huge))


def test_folding_that_doubles_is_left_to_run_time():
    lines = ["%v0 = core.const dense<[1.0, 2.0]> : tensor<2xf32>"]
    for step in range(1, 30):
        lines.append(f"%n{step} = core.neg %v{step - 1} : tensor<{2**step}xf32>")
        lines.append(f"%v{step} = core.concat %v{step - 1}, %n{step} {{axis = 0}} : tensor<{2 ** (step + 1)}xf32>")
    result = f"tensor<{2**30}xf32>"
    model = attempt(function("main", "\n".join(lines).replace("%v29 =", "%y ="), result))
    assert operators(model)["CONCATENATION"] > 0 and model.stat().st_size < 256 << 20


def test_onnx_functions_that_multiply():
    def calling(level):
        callee = {"op": f"F{level + 1}", "domain": "own"} if level < 60 else {"op": "Tanh"}
        nodes = [node(inputs="x", outputs="v", **callee), node(inputs="v", outputs="y", **callee)]
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("own", 1)]
        return helper.make_function("own", f"F{level}", ["x"], ["y"], nodes, opsets)

    functions = [calling(level) for level in range(30, 61)]
    model = graph_model([node("F30", "x", "y", domain="own")], [{"x": floats(2)}], ["y"], functions=functions)
    assert "limit" in attempt(model)


def test_onnx_loops_that_multiply():
    nodes = [node("Tanh", "x0", "y0")]
    for level in range(5):
        inputs, outputs = [f"i{level}", f"c{level}", f"x{level}"], [f"c{level}", f"y{level}"]
        nodes = [node("Loop", f"rounds _ x{level + 1}", f"y{level + 1}", body=graph(nodes, inputs, outputs))]
    model = attempt(graph_model(nodes, [{"x5": floats(2)}], ["y5"], {"rounds": np.int64(1000)}))
    assert operators(model)["WHILE"] == 5


def test_tensorflow_functions_that_multiply():
    def call(name, callee, operand):
        types = "".join(f'attr {{key: "{key}" value {{list {{type: DT_FLOAT}}}}}}' for key in ("Tin", "Tout"))
        callee = f'attr {{key: "f" value {{func {{name: "{callee}"}}}}}}'
        return f'{{name: "{name}" op: "PartitionedCall" input: "{operand}" {types} {callee}}}'

    def definition(level):
        ports = 'input_arg {name: "x" type: DT_FLOAT} output_arg {name: "y" type: DT_FLOAT}'
        nodes = f"node_def {call('a', f'f{level + 1}', 'x')} node_def {call('b', f'f{level + 1}', 'a:output:0')}"
        body = f'{nodes} ret {{key: "y" value: "b:output:0"}}' if level < 60 else 'ret {key: "y" value: "x"}'
        return f'function {{signature {{name: "f{level}" {ports}}} {body}}}'

    shape = 'attr {key: "shape" value {shape {dim {size: 2}}}}'
    start = f'node {{name: "x" op: "Placeholder" attr {{key: "dtype" value {{type: DT_FLOAT}}}} {shape}}}'
    library = " ".join(map(definition, range(61)))
    assert "past the limit" in attempt(f"{start}\nnode {call('y', 'f0', 'x')}\nlibrary {{{library}}}")


def test_protobuf_text_that_nests():
    assert "100" in attempt('node { name: "x" ' + 'attr { key: "f" value { func { ' * 10_000)


def constants(dtype, size, values, count):
    def returned(n):
        tensor = f"tensor {{dtype: {dtype} tensor_shape {{dim {{size: {size}}}}} {values(n)}}}"
        return f"""
            node {{name: "c{n}" op: "Const" attr {{key: "dtype" value {{type: {dtype}}}}}
                   attr {{key: "value" value {{{tensor}}}}}}}
            node {{name: "y{n}" op: "Identity" input: "c{n}" attr {{key: "T" value {{type: {dtype}}}}}}}"""

    return "".join(map(returned, range(count)))


def test_a_last_value_repeated_to_fill_a_disk():
    assert "past the limit of 4 GiB" in attempt(constants("DT_FLOAT", 2**30, lambda n: f"float_val: [1, {n}]", 2))


def test_many_repeated_strings():
    assert "past the limit of 4 GiB" in attempt(constants("DT_STRING", 2_000_000, 'string_val: "{}"'.format, 99))


def test_many_sparse_tensors():
    sparse = helper.make_sparse_tensor(numpy_helper.from_array(floats(1)), numpy_helper.from_array(ints(0)), [2**25])
    nodes = [node("Constant", "", f"y{n}", sparse_value=sparse) for n in range(100)]
    assert "past the limit of 256 MiB" in attempt(graph_model(nodes, [{}], [f"y{n}" for n in range(100)]))
