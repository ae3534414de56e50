"""Builds small .tflite files by hand, for what no converter writes on request."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from harness import scratch

TYPES = {name.lower(): code for name, code in vars(schema.TensorType).items() if name.isupper()}
ABSENT = -1


def table(kind, **fields):
    made = getattr(schema, kind + "T")()
    for name, value in fields.items():
        assert hasattr(made, name), name
        setattr(made, name, value)
    return made


def scales(scale, zero_point=0, axis=0):
    scale = np.atleast_1d(scale).astype(np.float32)
    return table("QuantizationParameters", scale=scale, zeroPoint=[zero_point] * len(scale), quantizedDimension=axis)


class Graph:
    """A subgraph. Tensors are their indices."""

    def __init__(self, model):
        self.model, self.index = model, len(model.subgraphs)
        self.table = table("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        model.subgraphs.append(self.table)

    def tensor(self, shape=(), dtype="float32", **fields):
        name = f"t{self.index}_{len(self.table.tensors)}"
        self.table.tensors.append(table("Tensor", name=name, shape=list(shape), type=TYPES[dtype], **fields))
        return len(self.table.tensors) - 1

    def input(self, shape, dtype="float32", **fields):
        self.table.inputs.append(self.tensor(shape, dtype, **fields))
        return self.table.inputs[-1]

    def constant(self, array, shape=None, dtype=None, **fields):
        array = np.asarray(array, None if isinstance(array, np.ndarray | np.generic) else np.int32)
        buffer = self.model.add_buffer(array.tobytes())
        return self.tensor(array.shape if shape is None else shape, dtype or array.dtype.name, buffer=buffer, **fields)

    def op(self, name, inputs, outputs=None, options=None, **fields):
        """Adds an operator, by default with one float output, and returns its first output."""
        outputs = [self.tensor()] if outputs is None else outputs
        code = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        custom = name if code == schema.BuiltinOperator.CUSTOM else None
        codes = self.model.operatorCodes
        codes.append(table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127), customCode=custom))
        if options:
            kind = type(options).__name__[:-1]
            union = "" if hasattr(schema.BuiltinOptions, kind) else "2"
            fields[f"builtinOptions{union}"] = options
            fields[f"builtinOptions{union}Type"] = getattr(getattr(schema, f"BuiltinOptions{union}"), kind)
        self.table.operators.append(
            table("Operator", opcodeIndex=len(codes) - 1, inputs=inputs, outputs=outputs, **fields)
        )
        return outputs[0] if outputs else None

    def returns(self, *outputs):
        self.table.outputs = list(outputs)
        return self.index


class Model(schema.ModelT):
    def __init__(self):
        super().__init__()
        self.version, self.subgraphs, self.operatorCodes, self.metadata = 3, [], [], []
        self.buffers = [table("Buffer")]
        self.main = Graph(self)

    def add_buffer(self, data):
        self.buffers.append(table("Buffer", data=np.frombuffer(data, np.uint8)))
        return len(self.buffers) - 1

    def save(self, *outputs):
        self.main.returns(*outputs)
        builder = flatbuffers.Builder()
        builder.Finish(self.Pack(builder), b"TFL3")
        path = scratch() / "source.tflite"
        path.write_bytes(builder.Output())
        return path
