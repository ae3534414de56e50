"""Existing .tflite files are rewritten without loss, and run as LiteRT runs them."""

import zipfile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import OpResolverType
from flatbuffer_model import ABSENT, Graph, Model, scales, table
from flatbuffers import flexbuffers
from harness import LiteRT, assert_agrees, convert, interpret, litesmith, operators, read_model, refusal, scratch

RNG = np.random.default_rng(0)
RELU, TANH = schema.ActivationFunctionType.RELU, schema.ActivationFunctionType.TANH


def floats(*shape):
    return RNG.uniform(-1, 1, shape).astype(np.float32)


def integers(dtype, *shape, limit=127):
    return RNG.integers(-limit, limit + 1, shape).astype(dtype)


def load(path):
    return LiteRT(path, experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)


def check(source, *inputs, calls=1):
    """The rewritten model agrees with the source on LiteRT, call after call, and so does our interpreter."""
    rewritten = convert(source)
    old, new = load(source), load(rewritten)
    wanted = [old.run_by_position(*inputs) for _ in range(calls)]
    assert_agrees([new.run_by_position(*inputs) for _ in range(calls)], wanted)
    assert_agrees(interpret(source, *inputs), wanted[0])
    return rewritten


def check_kept(source, *inputs, calls=1):
    rewritten = check(source, *inputs, calls=calls)
    assert operators(rewritten) == operators(source)
    return rewritten


def doubling():
    model = Model()
    x = model.main.input([2])
    return model, model.main.op("ADD", [x, x])


def test_metadata_ranges_and_appended_files_survive():
    model, y = doubling()
    model.description = "a doubler"
    model.main.table.tensors[y].quantization = table("QuantizationParameters", min=[-2.0], max=[3.0])
    for name in ("TFLITE_METADATA", "OfflineMemoryAllocation"):
        model.metadata.append(table("Metadata", name=name, buffer=model.add_buffer(b"\0about " + name.encode())))
    source = model.save(y)
    with zipfile.ZipFile(source, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
        archive.writestr("vocabulary.txt", "word\n" * 100, zipfile.ZIP_DEFLATED)

    path = check(source, floats(2))
    new = read_model(path)
    metadata = {entry.name: bytes(new.buffers[entry.buffer].data) for entry in new.metadata}
    assert metadata == {
        b"TFLITE_METADATA": b"\0about TFLITE_METADATA",
        b"min_runtime_version": b"1.5.0".ljust(16, b"\0"),
    }
    assert new.description == b"a doubler"
    ranged = new.subgraphs[0].tensors[new.subgraphs[0].outputs[0]].quantization
    assert (list(ranged.min), list(ranged.max)) == ([-2.0], [3.0])
    with zipfile.ZipFile(path) as archive:
        assert [archive.read(name) for name in archive.namelist()] == [b"cat\ndog\n", b"word\n" * 100]
        # Readers on devices take the offsets as they stand, so they must count from the start of the file.
        assert int.from_bytes(path.read_bytes()[-6:-2], "little") == archive.start_dir
    assert "`OfflineMemoryAllocation` is left out" in litesmith("convert", source, "-o", scratch() / "m.tflite").stderr


def test_a_custom_operator_survives_and_cannot_be_run():
    model, y = doubling()
    source = model.save(model.main.op("MyKernel", [y, ABSENT], [model.main.tensor([3], "int32")], customOptions=[1, 2]))
    new = read_model(convert(source))
    graph = new.subgraphs[0]
    custom = graph.operators[-1]
    assert new.operatorCodes[custom.opcodeIndex].customCode == b"MyKernel"
    assert (list(custom.customOptions), custom.inputs[1]) == ([1, 2], ABSENT)
    assert list(graph.tensors[custom.outputs[0]].shape) == [3]
    with pytest.raises(AssertionError, match="MyKernel"):
        interpret(source, floats(2))


def test_detections_keep_their_options():
    options = dict(max_detections=3, max_classes_per_detection=1, num_classes=2, use_regular_nms=False)
    options.update(
        nms_score_threshold=0.25, nms_iou_threshold=0.5, y_scale=10.0, x_scale=10.0, h_scale=5.0, w_scale=5.0
    )
    model = Model()
    g = model.main
    anchors = np.array([[0.5, 0.5 + 3 * row, 1, 1] for row in range(6)], np.float32)
    outputs = [g.tensor() for _ in range(4)]
    inputs = [g.input([1, 6, 4]), g.input([1, 6, 3]), g.constant(anchors)]
    g.op("TFLite_Detection_PostProcess", inputs, outputs, customOptions=list(flexbuffers.Dumps(options)))
    new = read_model(check_kept(model.save(*outputs), floats(1, 6, 4), np.abs(floats(1, 6, 3)) / 2 + 0.5))
    assert flexbuffers.Loads(bytes(new.subgraphs[0].operators[0].customOptions)) == options


@pytest.mark.parametrize("densified", [False, True])
def test_sparse_weights_stay_sparse(densified):
    def vector(*values):
        return table("Int32Vector", values=list(values))

    columns = dict(
        arraySegmentsType=1, arraySegments=vector(0, 1, 1, 3), arrayIndicesType=1, arrayIndices=vector(1, 0, 1)
    )
    levels = [dict(denseSize=3), dict(format=1, **columns), dict(denseSize=4)]
    levels = [table("DimensionMetadata", **level) for level in levels]
    sparsity = table("SparsityParameters", traversalOrder=[0, 1, 2], blockMap=[1], dimMetadata=levels)
    model = Model()
    g = model.main
    weights = g.constant(floats(12), [3, 8], sparsity=sparsity)
    weights = g.op("DENSIFY", [weights], [g.tensor([3, 8])]) if densified else weights
    y = g.op(
        "FULLY_CONNECTED", [g.input([2, 8]), weights, g.constant(floats(3))], options=table("FullyConnectedOptions")
    )
    new = read_model(check_kept(model.save(y), floats(2, 8)))
    assert [len(new.buffers[tensor.buffer].data) for tensor in new.subgraphs[0].tensors if tensor.sparsity] == [48]


def test_blockwise_weights_survive():
    model = Model()
    g = model.main
    packed, block_scales = integers(np.int8, 4, 32), (np.abs(floats(4, 2)) + 0.1).astype(np.float16)
    blocks = table("BlockwiseQuantization", scales=g.constant(block_scales), zeroPoints=-1, blockSize=32)
    quantization = table("QuantizationParameters", detailsType=2, details=blocks)
    rows = g.constant(packed, [4, 64], "int4", quantization=quantization)
    source = model.save(g.op("EMBEDDING_LOOKUP", [g.input([3], "int32"), rows]))
    new = read_model(check_kept(source, np.array([3, 0, 2], np.int32)))
    assert packed.tobytes() in [bytes(buffer.data) for buffer in new.buffers[1:]]


@pytest.mark.parametrize("asymmetric", [False, True])
def test_a_hybrid_product_keeps_its_rounding(asymmetric):
    model = Model()
    g = model.main
    weights = g.constant(integers(np.int8, 4, 16), quantization=scales([0.01, 0.02, 0.03, 0.04]))
    options = table("FullyConnectedOptions", asymmetricQuantizeInputs=asymmetric, fusedActivationFunction=RELU)
    check_kept(model.save(g.op("FULLY_CONNECTED", [g.input([3, 16]), weights, ABSENT], options=options)), floats(3, 16))


@pytest.mark.parametrize(("shape", "reshapes"), [((2, 3, 4), 0), ((2, 3, 2), 1)])
def test_a_product_takes_its_input_as_rows(shape, reshapes):
    model = Model()
    g = model.main
    y = g.op("FULLY_CONNECTED", [g.input(shape), g.constant(floats(5, 4))], options=table("FullyConnectedOptions"))
    assert operators(check(model.save(y), floats(*shape)))["RESHAPE"] == reshapes


def weights(g, *shape, hybrid=False):
    if hybrid:
        return g.constant(integers(np.int8, *shape), quantization=scales(1 / 127))
    return g.constant(floats(*shape))


def lstm_weights(g, hybrid=False, coupled=False, extras=False, inputs=3, cells=4):
    """The 17 weights of one direction. The extras are peepholes and a projection that keeps the width."""

    def per_gate(count, *shape, hybrid=hybrid):
        return [ABSENT if coupled and gate == 0 else weights(g, *shape, hybrid=hybrid) for gate in range(count)]

    peepholes = per_gate(3, cells) if extras else [ABSENT] * 3
    projection = [weights(g, cells, cells, hybrid=hybrid), weights(g, cells)] if extras else [ABSENT] * 2
    return (
        per_gate(4, cells, inputs)
        + per_gate(4, cells, cells)
        + peepholes
        + per_gate(4, cells, hybrid=False)
        + projection
    )


def states(g, count, *shape):
    return [g.tensor(shape, isVariable=True) for _ in range(count)]


@pytest.mark.parametrize(
    ("time_major", "normed", "variant"),
    [(True, False, {}), (False, True, dict(extras=True)), (False, False, dict(coupled=True, extras=True, hybrid=True))],
)
def test_a_fused_lstm_stays_whole(time_major, normed, variant):
    model = Model()
    g = model.main
    shape = (9, 2, 3) if time_major else (2, 9, 3)
    norms = [weights(g, 4) if normed else ABSENT for _ in range(4)]
    options = dict(fusedActivationFunction=TANH, cellClip=0.8, projClip=0.9, timeMajor=time_major)
    inputs = [g.input(shape), *lstm_weights(g, **variant), *states(g, 2, 2, 4), *norms]
    y = g.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, options=table("UnidirectionalSequenceLSTMOptions", **options))
    check_kept(model.save(y), floats(*shape), calls=2)


@pytest.mark.parametrize(("normed", "extras"), [(False, False), (True, True)])
def test_an_integer_lstm_is_run_bit_for_bit(normed, extras):
    model = Model()
    g = model.main

    def several(count, dtype, scale, *shape, limit=127):
        return [g.constant(integers(dtype, *shape, limit=limit), quantization=scales(scale)) for _ in range(count)]

    inputs = [g.input([12, 3, 5], "int8", quantization=scales(0.02, 5))]
    inputs += several(4, np.int8, 0.006, 8, 5) + several(4, np.int8, 0.004, 8, 8)
    inputs += several(3, np.int16, 2e-5, 8, limit=30000) if extras else [ABSENT] * 3
    inputs += several(4, np.int32, 1e-4, 8, limit=3000)
    inputs += several(1, np.int8, 0.005, 8, 8) + several(1, np.int32, 1e-4, 8) if extras else [ABSENT] * 2
    inputs.append(g.tensor([3, 8], "int8", quantization=scales(0.008, -3), isVariable=True))
    inputs.append(g.tensor([3, 8], "int16", quantization=scales(2**-11), isVariable=True))
    inputs += several(4, np.int16, 4e-5, 8, limit=30000) if normed else [ABSENT] * 4
    inner = [g.tensor([0], "int16", quantization=scales(3e-4)) for _ in range(4)]
    inner.append(g.tensor([0], "int8", quantization=scales(0.008, -3)))
    y = g.tensor([], "int8", quantization=scales(0.008, -3))
    options = table("UnidirectionalSequenceLSTMOptions", fusedActivationFunction=TANH, cellClip=1.5, timeMajor=True)
    g.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, [y], options, intermediates=inner)
    check_kept(model.save(y), integers(np.int8, 12, 3, 5), calls=2)


@pytest.mark.parametrize("merged", [False, True])
def test_bidirectional_layers_stay_whole(merged):
    model = Model()
    g = model.main
    # The kernel mishandles auxiliary weights unless time comes first.
    shape = (7, 2, 3) if merged else (2, 7, 3)
    x, auxiliary = g.input(shape), g.input(shape)
    options = dict(fusedActivationFunction=TANH, mergeOutputs=merged, timeMajor=merged)
    lstm, rnn = ([g.tensor() for _ in range(1 if merged else 2)] for _ in range(2))
    inputs = [x, *lstm_weights(g), *lstm_weights(g, extras=True), *states(g, 4, 2, 4), auxiliary]
    inputs += [weights(g, 4, 3) if merged else ABSENT for _ in range(8)]
    g.op("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, lstm, table("BidirectionalSequenceLSTMOptions", **options))
    inputs = [x]
    for _ in range(2):
        inputs += [weights(g, 4, 3), weights(g, 4, 4), weights(g, 4), *states(g, 1, 2, 4)]
    inputs += [auxiliary, *(weights(g, 4, 3) if merged else ABSENT for _ in range(2))]
    g.op("BIDIRECTIONAL_SEQUENCE_RNN", inputs, rnn, table("BidirectionalSequenceRNNOptions", **options))
    check_kept(model.save(*lstm, *rnn), floats(*shape), floats(*shape), calls=2)


@pytest.mark.parametrize("hybrid", [False, True])
def test_rnn_and_svdf_stay_whole(hybrid):
    model = Model()
    g = model.main
    x = g.input([2, 3])
    inputs = [x, weights(g, 4, 3, hybrid=hybrid), weights(g, 4, 4, hybrid=hybrid), weights(g, 4), *states(g, 1, 2, 4)]
    rnn = g.op(
        "RNN", inputs, options=table("RNNOptions", fusedActivationFunction=TANH, asymmetricQuantizeInputs=hybrid)
    )
    inputs = [x, weights(g, 6, 3, hybrid=hybrid), weights(g, 6, 5, hybrid=hybrid), weights(g, 3), *states(g, 1, 2, 30)]
    svdf = g.op("SVDF", inputs, options=table("SVDFOptions", rank=2, fusedActivationFunction=RELU))
    check_kept(model.save(rnn, svdf), floats(2, 3), calls=3)


def test_an_integer_svdf_is_run_bit_for_bit():
    model = Model()
    g = model.main
    inputs = [
        g.input([2, 3], "int8", quantization=scales(0.01, 4)),
        g.constant(integers(np.int8, 6, 3), quantization=scales(0.01)),
        g.constant(integers(np.int16, 6, 5, limit=30000), quantization=scales(3e-5)),
        g.constant(integers(np.int32, 3, limit=10**7), quantization=scales(9e-9)),
        g.tensor([2, 30], "int16", quantization=scales(3e-4), isVariable=True),
    ]
    y = g.tensor([], "int8", quantization=scales(0.02, -7))
    g.op("SVDF", inputs, [y], table("SVDFOptions", rank=2, fusedActivationFunction=RELU))
    check_kept(model.save(y), integers(np.int8, 2, 3), calls=3)


def test_operators_without_a_core_op_stay_whole():
    model = Model()
    g = model.main
    x, row, ids = g.input([3, 4]), g.input([3]), g.input([3], "int32")
    filler = g.constant(np.float32(7))
    masks = table("StridedSliceOptions", ellipsisMask=1, newAxisMask=2, endMask=4)
    outputs = [
        g.op("ADD_N", [x, x, x]),
        g.op("BUCKETIZE", [x], [g.tensor([], "int32")], table("BucketizeOptions", boundaries=[-0.5, 0.0, 0.5])),
        g.op("SEGMENT_SUM", [x, ids]),
        g.op("MATRIX_DIAG", [x]),
        g.op("MATRIX_SET_DIAG", [x, row]),
        g.op("DILATE", [x, g.constant([2, 3]), filler]),
        g.op("SPARSE_TO_DENSE", [ids, g.constant([5]), row, filler], options=table("SparseToDenseOptions")),
        g.op("STRIDED_SLICE", [x, g.constant([0, 0, 1]), g.constant([0, 0, 0]), g.constant([1, 1, 2])], options=masks),
    ]
    check_kept(model.save(*outputs), floats(3, 4), floats(3), np.array([0, 1, 2], np.int32))


def test_three_dimensional_filters_come_back_in_their_layout():
    model = Model()
    g = model.main
    options = table("Conv3DOptions", padding=1, strideD=1, strideH=2, strideW=1)
    y = g.op("CONV_3D", [g.input([1, 3, 4, 4, 2]), weights(g, 2, 2, 3, 2, 5)], options=options)
    y = g.op("CONV_3D_TRANSPOSE", [g.constant([1, 3, 4, 4, 3]), weights(g, 2, 2, 3, 3, 5), y], options=options)
    check_kept(model.save(y), floats(1, 3, 4, 4, 2))


def loop(model, shapes, body):
    """The options of a loop that counts its first value up to 3."""
    condition, step = Graph(model), Graph(model)
    count, *_ = [condition.input([], "int32"), *map(condition.input, shapes)]
    condition.returns(condition.op("LESS", [count, condition.constant(3)], [condition.tensor([], "bool")]))
    count, *values = [step.input([], "int32"), *map(step.input, shapes)]
    step.returns(step.op("ADD", [count, step.constant(1)], [step.tensor([], "int32")]), *body(step, *values))
    return table("WhileOptions", condSubgraphIndex=condition.index, bodySubgraphIndex=step.index)


def test_loops_that_trip_the_runtime_are_written_so_that_they_do_not():
    def swap_and_append(g, a, b, rows):
        return b, a, g.op("CONCATENATION", [rows, a], options=table("ConcatenationOptions"))

    model = Model()
    g = model.main
    outputs = [g.tensor([], "int32"), g.tensor(), g.tensor(), g.tensor()]
    inputs = [g.constant(0), g.input([1, 2]), g.input([1, 2]), g.constant(floats(0, 2))]
    g.op("WHILE", inputs, outputs, loop(model, [[1, 2], [1, 2], [0, 2]], swap_and_append))
    a, b = floats(1, 2), floats(1, 2)
    assert_agrees(load(convert(model.save(*outputs[1:]))).run_by_position(a, b), [b, a, np.concatenate([a, b, a])])


def test_a_branch_may_return_one_value_twice():
    model = Model()
    branches = []
    for name in ("NEG", "EXP"):
        branch = Graph(model)
        x = branch.input([2])
        branches.append(branch.returns(branch.op(name, [x]), branch.op(name, [x])))
    g = model.main
    outputs = [g.tensor(), g.tensor()]
    options = table("IfOptions", thenSubgraphIndex=branches[0], elseSubgraphIndex=branches[1])
    g.op("IF", [g.input([], "bool"), g.input([2])], outputs, options)
    for condition in (False, True):
        check(model.save(*outputs), np.array(condition), floats(2))


def test_variables_and_tables_are_initialized_once():
    def variable(g, name):
        return g.op("VAR_HANDLE", [], [g.tensor([], "resource")], table("VarHandleOptions", sharedName=name))

    def words(g):
        options = table(
            "HashtableOptions", tableId=9, keyDtype=schema.TensorType.INT64, valueDtype=schema.TensorType.STRING
        )
        return g.op("HASHTABLE", [], [g.tensor([1], "resource")], options)

    def strings(g, *texts):
        offsets = np.cumsum([4 * len(texts) + 8, *map(len, texts)])
        data = np.array([len(texts), *offsets], np.int32).tobytes() + b"".join(texts)
        return g.constant(np.frombuffer(data, np.uint8), [len(texts)], "string")

    model = Model()
    g, first = model.main, Graph(model)
    first.op("ASSIGN_VARIABLE", [variable(first, "plain"), first.constant(floats(2))], [])
    halves = first.op("DEQUANTIZE", [first.constant(floats(2).astype(np.float16))])
    first.op("ASSIGN_VARIABLE", [variable(first, "computed"), halves], [])
    first.op("HASHTABLE_IMPORT", [words(first), first.constant(np.array([5, 6])), strings(first, b"five", b"six")], [])

    g.op("CALL_ONCE", [], [], table("CallOnceOptions", initSubgraphIndex=first.index))
    x, outputs = g.input([2]), []
    for handle in (variable(g, "plain"), variable(g, "computed")):
        outputs.append(g.op("ADD", [g.op("READ_VARIABLE", [handle], [g.tensor([2])]), x]))
        g.op("ASSIGN_VARIABLE", [handle, outputs[-1]], [])
    outputs.append(
        g.op("HASHTABLE_FIND", [words(g), g.input([2], "int64"), strings(g, b"?")], [g.tensor([], "string")])
    )
    check(model.save(*outputs), floats(2), np.array([6, 7]), calls=3)


def test_open_dimensions_can_be_fixed():
    model = Model()
    g = model.main
    x = g.input([1, 4], shapeSignature=[-1, 4])
    source = model.save(
        g.op(
            "RESHAPE",
            [g.op("EXP", [x]), g.op("SHAPE", [x], [g.tensor([2], "int32")], table("ShapeOptions", outType=2))],
        )
    )
    assert list(load(check(source, floats(5, 4))).get_input_details()[0]["shape_signature"]) == [-1, 4]
    fixed = convert(source, "--input", "t0_0=3x4")
    assert list(load(fixed).get_output_details()[0]["shape_signature"]) == [3, 4]
    assert operators(fixed) == {"EXP": 1}


def test_damage_is_named():
    model, y = doubling()
    source = model.save(y)
    source.write_bytes(source.read_bytes()[:-40])
    assert "cut off" in refusal(source)
    assert "tensor 7, and has only 2" in refusal(model.save(7))
    assert "`t0_2` is used before anything computes it" in refusal(model.save(model.main.tensor([2])))
    assert "`t0_3` has values that don't fill its shape" in refusal(model.save(model.main.constant(floats(2), [3])))
