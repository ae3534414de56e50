"""Seeded cases for each core op, over dtypes and ranks, with NumPy as the oracle."""

import math
import zlib
from dataclasses import dataclass, field

import numpy as np

MLIR_TYPES = {
    "bool": "i1",
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"ui{bits}" for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
    "complex64": "complex<f32>",
    "complex128": "complex<f64>",
}
BOOL = ["bool"]
INTEGERS = [name for name in MLIR_TYPES if "int" in name]
FLOATS = [name for name in MLIR_TYPES if "float" in name]
COMPLEX = ["complex64", "complex128"]
REALS = INTEGERS + FLOATS
NUMBERS = REALS + COMPLEX
ANY = BOOL + NUMBERS
MAX_RANK = 9


class Fixed:
    """An operand that is a constant of the model."""

    def __init__(self, value, dtype="int32"):
        self.array = np.asarray(value, dtype)


@dataclass
class Case:
    op: str
    operands: list
    expected: list
    attrs: str = ""
    is_open: bool = False
    inputs: list = field(init=False)

    def __post_init__(self):
        results = self.expected if isinstance(self.expected, list) else [self.expected]
        self.expected = [np.asarray(result) for result in results]
        self.inputs = [np.array(x, order="C") for x in self.operands if not isinstance(x, Fixed)]

    @property
    def tolerance(self):
        return 1e-2 if any(x.dtype == np.float16 for x in self.inputs + self.expected) else 1e-4

    def text(self, name):
        arguments, lines = [], []
        for position, x in enumerate(self.operands):
            if isinstance(x, Fixed):
                values = str(x.array.tolist()).lower() if x.array.size else ""
                lines.append(f"%x{position} = core.const dense<{values}> : {tensor_type(x.array)}")
            else:
                arguments.append(f"%x{position}: {tensor_type(np.asarray(x), self.is_open and position == 0)}")
        names = ", ".join(f"%y{position}" for position in range(len(self.expected)))
        types = ", ".join(f"tensor<*x{element_type(y)}>" for y in self.expected)
        operands = ", ".join(f"%x{position}" for position in range(len(self.operands)))
        lines += [f"{names} = core.{self.op} {operands} {{{self.attrs}}} : {types}", f"return {names} : {types}"]
        return f"func.func @{name}({', '.join(arguments)}) -> ({types}) {{\n  " + "\n  ".join(lines) + "\n}\n"


def element_type(array):
    return "!tf_type.string" if array.dtype.kind == "S" else MLIR_TYPES[array.dtype.name]


def tensor_type(array, is_open=False):
    """With `is_open`, every other axis is open, but for the last."""
    sizes = ["?" if is_open and axis % 2 == 0 and axis < array.ndim - 1 else n for axis, n in enumerate(array.shape)]
    return f"tensor<{''.join(f'{size}x' for size in sizes)}{element_type(array)}>"


class Draw:
    """Random operands of one dtype, around one rank."""

    def __init__(self, rng, dtype, rank):
        self.rng, self.dtype, self.rank = rng, np.dtype(dtype), rank
        self.shape = tuple(int(n) for n in rng.choice([1, 2, 2, 2, 3] if rank > 5 else [1, 2, 3, 4], rank))

    def __call__(self, shape=None):
        """Integers of every magnitude, with the ends of their type among them."""
        shape, kind = self.shape if shape is None else tuple(shape), self.dtype.kind
        if kind == "b":
            return np.asarray(self.rng.random(shape) < 0.5)
        if kind == "S":
            return np.asarray(self.rng.integers(0, 99, shape)).astype("S2")
        if kind in "fc":
            imaginary = 1j * self.rng.normal(size=shape) if kind == "c" else 0
            return np.asarray(self.rng.normal(size=shape) + imaginary).astype(self.dtype)
        info = np.iinfo(self.dtype)
        numbers = self.rng.integers(info.min, info.max, shape, self.dtype, endpoint=True)
        shifts = self.rng.integers(0, info.bits, shape) * self.rng.integers(0, 2, shape)
        ends = self.rng.choice(np.array([info.min, info.max], self.dtype), shape)
        return np.asarray(np.where(self.rng.random(shape) < 0.1, ends, numbers >> np.asarray(shifts, self.dtype)))

    def below(self, limit, shape=None):
        return self.rng.integers(0, limit, shape) if shape is not None else int(self.rng.integers(limit))

    def axis(self):
        return self.below(self.rank)

    def axes(self):
        return [axis for axis in range(self.rank) if self.below(2)]

    def broadcasting(self):
        """A shape that broadcasts to the drawn one, most often along every other axis."""
        phase = self.below(3)
        return [1 if axis % 2 == phase else size for axis, size in enumerate(self.shape)][self.below(2) :]

    def indices(self, values):
        """An index operand of either width, constant or not."""
        dtype = ["int32", "int64"][self.below(2)]
        return Fixed(values, dtype) if self.below(3) or np.size(values) == 0 else np.asarray(values, dtype)

    def like(self, values):
        return np.asarray(values).astype(self.dtype)


GENERATORS = {}


def sweeps(dtypes, ranks=range(MAX_RANK + 1), names=()):
    """Registers a function from a `Draw` to a case: by its own name, or by each of `names`, which it then gets."""

    def register(function):
        for name in names:
            GENERATORS[name] = (lambda draw, name=name: function(draw, name), dtypes, ranks)
        if not names:
            GENERATORS[function.__name__] = (function, dtypes, ranks)
        return function

    return register


def cases(name, seed=0, allow_open=True):
    """One case for each dtype, and one for each rank."""
    function, dtypes, ranks = GENERATORS[name]
    rng = np.random.default_rng([zlib.crc32(name.encode()), seed])
    commonest = "float32" if "float32" in dtypes else "int32"
    pairs = [(dtype, rng.choice(ranks)) for dtype in dtypes] + [(commonest, rank) for rank in ranks[::-2]]
    for dtype, rank in pairs:
        with np.errstate(all="ignore"):
            case = function(Draw(rng, dtype, int(rank)))
        case.is_open = allow_open and rng.random() < 0.4
        yield case


def precisely(x):
    return x.astype(np.float64) if x.dtype.kind == "f" else x


erf = np.vectorize(math.erf, otypes=[float])


UNARY = {
    "abs": (np.abs, REALS),
    "neg": (np.negative, NUMBERS),
    "sign": (np.sign, NUMBERS),
    "square": (np.square, NUMBERS),
    "relu": (lambda x: np.maximum(x, 0), REALS),
    "relu6": (lambda x: np.clip(x, 0, 6), REALS),
    "relu_0_to_1": (lambda x: np.clip(x, 0, 1), FLOATS),
    "round": (np.rint, FLOATS),
    "ceil": (np.ceil, FLOATS),
    "exp": (np.exp, FLOATS + COMPLEX),
    "log": (np.log, FLOATS + COMPLEX),
    "sqrt": (np.sqrt, FLOATS + COMPLEX),
    "erf": (erf, FLOATS),
    "gelu": (lambda x: x * (1 + erf(x / np.sqrt(2))) / 2, FLOATS),
    "gelu_tanh": (lambda x: x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2, FLOATS),
}


def _unary(draw, name):
    x = draw()
    return Case(name, [x], draw.like(UNARY[name][0](precisely(x))))


for _name, (_, _dtypes) in UNARY.items():
    sweeps(_dtypes, range(0, MAX_RANK, 4), [_name])(_unary)


def truncated_quotient(x, y):
    return (x - np.fmod(x, y)) // y if x.dtype.kind in "iu" else x / y


BINARY = {
    "add": (np.add, NUMBERS),
    "sub": (np.subtract, NUMBERS),
    "mul": (np.multiply, NUMBERS),
    "div": (truncated_quotient, NUMBERS),
    "floor_div": (np.floor_divide, [*INTEGERS, "float32"]),
    "floor_mod": (np.mod, [*INTEGERS, "float32"]),
    "pow": (np.power, REALS),
    "atan2": (np.arctan2, FLOATS),
    "squared_difference": (lambda x, y: np.square(x - y), REALS),
    "maximum": (np.maximum, BOOL + REALS),
    "minimum": (np.minimum, BOOL + REALS),
    "prelu": (lambda x, y: np.where(x > 0, x, x * y), FLOATS),
    "equal": (np.equal, [*ANY, "S2"]),
    "not_equal": (np.not_equal, ANY),
    "less": (np.less, BOOL + REALS),
    "greater_equal": (np.greater_equal, BOOL + REALS),
    "and": (np.bitwise_and, BOOL + INTEGERS),
    "or": (np.bitwise_or, BOOL + INTEGERS),
    "xor": (np.bitwise_xor, BOOL + INTEGERS),
    "shift_left": (np.left_shift, INTEGERS),
    "shift_right": (np.right_shift, INTEGERS),
    "complex": (lambda x, y: x + 1j * y, ["float32", "float64"]),
}


def _binary(draw, name):
    x, y = draw(draw.broadcasting()), draw(draw.broadcasting())
    if draw.dtype.kind in "iu" and name in ("div", "floor_div", "floor_mod"):
        y = draw.like(np.where((y == 0) | (y == -1), 3, y))
    elif draw.dtype.kind in "iu" and name in ("pow", "shift_left", "shift_right"):
        y = draw.like(draw.below(8 * draw.dtype.itemsize, y.shape))
    elif draw.dtype.kind == "f" and name in ("maximum", "minimum"):
        x, y = (draw.like(np.where(draw.below(4, z.shape), z, np.nan)) for z in (x, y))
    elif "equal" in name:
        y.flat[0] = x.flat[0]
    return Case(name, [x, y], BINARY[name][0](x, y))


for _name, (_, _dtypes) in BINARY.items():
    sweeps(_dtypes, names=[_name])(_binary)


@sweeps(ANY)
def select(draw):
    operands = [draw.below(2, draw.broadcasting()) == 1, draw(draw.broadcasting()), draw(draw.broadcasting())]
    return Case("select", operands, np.where(*operands))


@sweeps(ANY, range(3), ["cast_from", "cast_to"])
def _cast(draw, name):
    other = Draw(draw.rng, draw.rng.choice(ANY), draw.rank)
    source, to = (draw, other.dtype) if name == "cast_from" else (other, draw.dtype)
    x = source()
    if x.dtype.kind in "fc" and to.kind in "iu":
        x = source.like(np.abs(x) * 20)
    expected = (x if to.kind == "c" else x.real).astype(to)
    return Case("cast", [x], expected, f"to = {MLIR_TYPES[to.name]}")


@sweeps(NUMBERS, names=["sum"])
@sweeps(BOOL + REALS, names=["max", "min"])
@sweeps(REALS, range(4), ["product"])
@sweeps(FLOATS, names=["mean"])
def _reduce(draw, name):
    x, keep = draw(), bool(draw.below(2))
    axes = list(range(0, draw.rank, 2)) if draw.below(2) else draw.axes()
    if draw.dtype.kind == "f" and name in ("max", "min"):
        x.flat[draw.below(x.size)] = np.nan
    expected = getattr(np, name.replace("product", "prod"))(precisely(x), tuple(axes), keepdims=keep)
    attrs = f"kind = {name}, keep_dims = {str(keep).lower()}"
    return Case("reduce", [x, Fixed(axes) if x.dtype.kind == "c" else draw.indices(axes)], draw.like(expected), attrs)


SOME_AXIS = range(1, MAX_RANK + 1)


@sweeps(BOOL + REALS, SOME_AXIS, ["argmax", "argmin"])
def _arg_reduce(draw, name):
    x, axis = draw(), draw.axis()
    if draw.dtype.kind == "f":
        x.flat[draw.below(x.size)] = np.nan
    expected = getattr(np, name)(x, axis).astype(np.int64)
    return Case("arg_reduce", [x, draw.indices(axis)], expected, f"kind = {name[3:]}, index = i64")


@sweeps(NUMBERS, SOME_AXIS)
def cumsum(draw):
    x, axis = draw(), draw.axis()
    return Case("cumsum", [x, draw.indices(axis)], draw.like(np.cumsum(precisely(x), axis)))


@sweeps(BOOL + REALS, SOME_AXIS)
def top_k(draw):
    x = draw((*draw.shape[:-1], 5))
    order = (4 - np.argsort(x[..., ::-1], kind="stable"))[..., :-4:-1]
    return Case("top_k", [x, draw.indices(3)], [np.take_along_axis(x, order, -1), order.astype(np.int32)])


@sweeps(FLOATS, SOME_AXIS, ["softmax", "log_softmax", "l2_normalize"])
def _normalize(draw, name):
    x = draw()
    shares = np.exp(precisely(x)) / np.exp(precisely(x)).sum(-1, keepdims=True)
    unit = x / np.linalg.norm(precisely(x), axis=-1, keepdims=True)
    return Case(name, [x], draw.like({"softmax": shares, "log_softmax": np.log(shares), "l2_normalize": unit}[name]))


@sweeps(NUMBERS, range(2, 8))
def matmul(draw):
    x, y = draw((*draw.broadcasting()[:-2], 4, 3)), draw((*draw.broadcasting()[:-2], 4, 2))
    return Case("matmul", [x, y], x.swapaxes(-1, -2) @ y, "transpose_a = true")


@sweeps(NUMBERS, range(1, 8))
def dense(draw):
    x, weights, bias = draw(), draw((3, draw.shape[-1])), draw((3,))
    return Case("dense", [x, weights, bias], x @ weights.T + bias)


def windows(x, size, stride, filler=0):
    """What lies at each place of a window with `same` padding, by that place."""
    sizes = x.shape[1:-1]
    counts = [-(-n // stride) for n in sizes]
    totals = [max((count - 1) * stride + size - n, 0) for count, n in zip(counts, sizes, strict=True)]
    x = np.pad(x, [(0, 0), *((total // 2, total - total // 2) for total in totals), (0, 0)], constant_values=filler)
    for place in np.ndindex(*[size] * len(sizes)):
        spans = [slice(at, at + (count - 1) * stride + 1, stride) for at, count in zip(place, counts, strict=True)]
        yield place, x[(slice(None), *spans)]


@sweeps(NUMBERS, range(4, 6))
def conv(draw):
    groups, stride, axes = 1 + draw.below(2), 1 + draw.below(2), draw.rank - 2
    x, filters = draw((2, *[5, 4, 3][:axes], 2 * groups)), draw((4, *[3] * axes, 2))

    def term(place, part):
        pairs = zip(np.split(part, groups, -1), np.split(filters[(slice(None), *place)], groups), strict=True)
        return np.concatenate([precisely(inputs) @ weights.T for inputs, weights in pairs], -1)

    expected = draw.like(sum(term(*window) for window in windows(x, 3, stride)))
    return Case(
        "conv", [x, filters], expected, f"strides = {[stride] * axes}, dilations = {[1] * axes}, padding = same"
    )


@sweeps(REALS, [4])
def max_pool(draw):
    x, stride = draw((2, 5, 4, 2)), 1 + draw.below(2)
    expected = np.max([part for _, part in windows(x, 3, stride, x.min())], 0)
    return Case("pool", [x], expected, f"kind = max, window = [3, 3], strides = {[stride] * 2}, padding = same")


@sweeps(ANY, [4])
def resize(draw):
    x = draw((2, 2, 3, 2))
    return Case("resize", [x, draw.indices([4, 6])], x.repeat(2, 1).repeat(2, 2), "method = nearest")


MOVABLE = [*ANY, "S2"]


@sweeps(MOVABLE)
def transpose(draw):
    x, order = draw(), draw.rng.permutation(draw.rank)
    return Case("transpose", [x, draw.indices(order) if draw.rank < 9 else Fixed(order)], x.transpose(order))


@sweeps(MOVABLE)
def broadcast_to(draw):
    x = draw(draw.broadcasting())
    return Case("broadcast_to", [x, draw.indices(draw.shape)], np.broadcast_to(x, draw.shape))


@sweeps(ANY, SOME_AXIS, ["concat", "pack"])
def _join(draw, name):
    parts, axis = [draw(), draw()], draw.axis()
    return Case(name, parts, (np.concatenate if name == "concat" else np.stack)(parts, axis), f"axis = {axis}")


@sweeps(MOVABLE, SOME_AXIS, ["split", "unpack"])
def _part(draw, name):
    axis = draw.rank - 1 if name == "unpack" else draw.axis()
    x = draw([3 if position == axis else size for position, size in enumerate(draw.shape)])
    if name == "unpack":
        return Case(name, [x], list(np.moveaxis(x, axis, 0)), f"axis = {axis}, count = 3")
    if draw.below(2):
        return Case(name, [x, Fixed(axis)], np.split(x, 3, axis), "count = 3")
    return Case(name, [x, Fixed(axis), draw.indices([1, -1])], np.split(x, [1], axis), "count = 2")


@sweeps(MOVABLE, names=["slice"])
def _slice(draw, name):
    x, begin = draw(), [draw.below(size) for size in draw.shape]
    sizes = [[-1, 1][draw.below(2)] for _ in begin]
    expected = x[tuple(slice(start, start + 1 if n == 1 else None) for start, n in zip(begin, sizes, strict=True))]
    return Case(name, [x, draw.indices(begin), draw.indices(sizes)], expected)


@sweeps(MOVABLE, SOME_AXIS)
def strided_slice(draw):
    x, steps = draw(), draw.rng.choice([1, 1, 2, -1], draw.rank)
    begin = [draw.below(2 * size) - size for size in draw.shape]
    end = [int(step) * 2**40 for step in steps]
    masks = [draw.below(2**draw.rank) for _ in range(3)]

    def part(axis):
        whole_begin, whole_end, shrinks = (mask >> axis & 1 for mask in masks)
        start, stop = None if whole_begin else begin[axis], None if whole_end else end[axis]
        return start or 0 if shrinks else slice(start, stop, steps[axis])

    operands = [x, draw.indices(begin), Fixed(end, "int64"), draw.indices(steps)]
    attrs = "begin_mask = {}, end_mask = {}, shrink_mask = {}".format(*masks)
    return Case("strided_slice", operands, x[tuple(map(part, range(draw.rank)))], attrs)


@sweeps(ANY, SOME_AXIS, ["pad", "mirror_pad"])
def _pad(draw, name):
    x, paddings, value = draw(), draw.below(2, (draw.rank, 2)) * draw.below(2, (draw.rank, 1)), draw(())
    if name == "pad":
        return Case(name, [x, draw.indices(paddings), value], np.pad(x, paddings, constant_values=value))
    return Case(name, [x, draw.indices(paddings)], np.pad(x, paddings, "symmetric"), "mode = symmetric")


@sweeps(MOVABLE, SOME_AXIS)
def tile(draw):
    x, multiples = draw(), 1 + draw.below(2, draw.rank)
    return Case("tile", [x, draw.indices(multiples)], np.tile(x, multiples))


@sweeps(MOVABLE)
def reverse(draw):
    x, axes = draw(), draw.axes()
    return Case("reverse", [x, draw.indices(axes) if draw.rank < 9 else Fixed(axes)], np.flip(x, axes))


@sweeps(ANY, range(2, 7), ["space_to_batch", "batch_to_space"])
def _blocks(draw, name):
    axes = 1 + draw.below(min(draw.rank - 1, 3))
    x = draw((draw.shape[0], *[3] * axes, *draw.shape[axes + 1 :]))
    padded = np.pad(x, [(int(1 <= axis <= axes), 0) for axis in range(draw.rank)])
    cells = [padded[(slice(None), *(slice(at, None, 2) for at in place))] for place in np.ndindex(*[2] * axes)]
    source, expected = (x, np.concatenate(cells))[:: 1 if name == "space_to_batch" else -1]
    return Case(name, [source, Fixed([2] * axes), Fixed([[1, 0]] * axes)], expected)


@sweeps(MOVABLE, [4], ["space_to_depth", "depth_to_space"])
def _depth(draw, name):
    x = draw((2, 4, 2, 3))
    deep = np.concatenate([x[:, row::2, column::2] for row, column in np.ndindex(2, 2)], -1)
    source, expected = (x, deep)[:: 1 if name == "space_to_depth" else -1]
    return Case(name, [source], expected, "block = 2")


@sweeps(MOVABLE, SOME_AXIS)
def gather(draw):
    x, axis = draw(), draw.axis()
    indices = draw.below(x.shape[axis], (2,) * draw.below(3)).astype(draw.rng.choice(INTEGERS))
    return Case("gather", [x, indices], np.take(x, indices, axis), f"axis = {axis}")


def places(draw):
    depth = 1 + draw.axis()
    return np.stack([draw.below(size, (3,) * (draw.rank % 2)) for size in draw.shape[:depth]], -1)


@sweeps(MOVABLE, SOME_AXIS)
def gather_nd(draw):
    x, indices = draw(), places(draw)
    return Case("gather_nd", [x, draw.indices(indices)], x[tuple(indices.T)])


@sweeps(NUMBERS, SOME_AXIS)
def scatter_nd(draw):
    indices, expected = places(draw), np.zeros(draw.shape, draw.dtype)
    updates = draw(expected[tuple(indices.T)].shape)
    np.add.at(expected, tuple(indices.T), updates)
    return Case("scatter_nd", [draw.indices(indices), updates, draw.indices(draw.shape)], expected)


@sweeps(ANY, range(9))
def dynamic_update_slice(draw):
    x, update = draw(), draw([1 + draw.below(size) for size in draw.shape])
    start = draw.rng.choice([-(2**40), 0, 1, 2**40], draw.rank)
    clamped, expected = np.clip(start, 0, np.subtract(x.shape, update.shape)).astype(int), x.copy()
    expected[tuple(slice(at, at + size) for at, size in zip(clamped, update.shape, strict=True))] = update
    return Case("dynamic_update_slice", [x, update, start if draw.rank else Fixed([])], expected)


@sweeps(ANY, range(7))
def one_hot(draw):
    indices, on, off, axis = draw.below(5, draw.shape) - 1, draw(()), draw(()), draw.below(draw.rank + 1)
    expected = np.moveaxis(np.where(np.asarray(indices)[..., None] == np.arange(3), on, off), -1, axis)
    return Case("one_hot", [np.asarray(indices, np.int32), draw.indices(3), on, off], expected, f"axis = {axis}")


@sweeps(ANY, range(1, 7))
def where(draw):
    x = draw.like(draw() * draw.like(draw.below(2, draw.shape)))
    x.flat[-1] = 1
    return Case("where", [x], np.argwhere(x))


@sweeps(BOOL + REALS, [1])
def unique(draw):
    x = draw((4,))[draw.below(4, 9)]
    values = x[np.sort(np.unique(x, return_index=True)[1])]
    return Case("unique", [x], [values, np.argmax(x[:, None] == values, 1).astype(np.int32)])


@sweeps(NUMBERS, range(1, 7), ["segment_sum"])
@sweeps([*INTEGERS, "float16", "float32"], range(1, 7), ["segment_max", "segment_min", "segment_product"])
def _segments(draw, name):
    kind, x, ids = name[8:], draw(), np.asarray(draw.below(4, draw.shape[: draw.below(3)]) - 1, np.int32)
    info = np.iinfo(draw.dtype) if draw.dtype.kind in "iu" else np.finfo(draw.dtype)
    combine, start = {"sum": (np.add, 0), "product": (np.multiply, 1), "max": (np.maximum, info.min)}.get(
        kind, (np.minimum, info.max)
    )
    expected = np.full((5, *x.shape[ids.ndim :]), start, draw.dtype)
    combine.at(expected, ids, x)
    return Case("segment_reduce", [x, ids, draw.indices(4)], expected[:4], f"kind = {kind}")
