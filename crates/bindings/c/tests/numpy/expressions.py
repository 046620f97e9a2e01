"""Builds a random expression in Trefoil and in NumPy at once.

The seed decides the operations, and the variation the sizes, offsets and values. So the variations of a seed
mostly share their programs, which tests the cache too.

Where an operation rounds, `interp` evaluates it. If that is within the reference's bound, NumPy goes on from
there. So no error grows, and every device must give the final arrays to the bit.
"""

import math
import random
from dataclasses import dataclass

import numpy as np
import reference
from library import TYPES, Handle, fenced, pointers, words

MAX_ELEMENTS = 30_000
EXTENTS = [0, 1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 16, 17, 33, 64, 70, 131, 1100, 4100]
DTYPES = [*TYPES, *map(np.dtype, ["f4"] * 6 + ["f8", "i4", "i4"])]
EDGES = {"EDGE_CLAMP": "edge", "EDGE_WRAP": "wrap", "EDGE_CONSTANT": "constant"}


@dataclass(eq=False)
class Both:
    array: Handle
    value: np.ndarray
    name: str

    def __repr__(self):
        return self.name


def volume(shape):
    """The number of elements, were no axis empty."""
    return math.prod(max(extent, 1) for extent in shape)


class Expressions:
    def __init__(self, library, interp, seed, variation):
        self.library, self.interp = library, interp
        self.plan, self.sizes = random.Random(seed), random.Random(f"{seed} {variation}")
        self.values = np.random.default_rng([seed, variation])
        self.extents = [self.sizes.choice(EXTENTS) for _ in range(3)]
        while volume(self.extents) > MAX_ELEMENTS:
            self.extents[self.sizes.randrange(3)] = self.sizes.choice(EXTENTS[1:12])
        self.lent, self.lines, self.pool = [], [], []

    def results(self):
        shape = self.plan.sample(self.extents, self.plan.choice([1, 2, 2, 2, 3]))
        self.pool.append(self.source(shape, self.plan.choice(DTYPES)))
        steps = [self.unary, self.binary, self.binary, self.binary, self.binary, self.ternary, self.convert]
        steps += [
            self.reshape,
            self.permute,
            self.section,
            self.window,
            self.window,
            self.stretch,
            self.concat,
        ]
        steps += [self.gather, self.reduce, self.reduce, self.scan, self.product, self.broadcast]
        # One in fifty is too large for one program.
        for _ in range(self.plan.choice([2, 4, 6, 8, 12] * 10 + [300])):
            operand = self.pool[-1] if self.plan.random() < 0.75 else self.plan.choice(self.pool)
            result = self.plan.choice(steps)(operand)
            if result and volume(result.value.shape) <= MAX_ELEMENTS and result.value.ndim <= 5:
                self.pool.append(result)
        return [self.pool[-1], *self.plan.choices(self.pool, k=self.plan.choice([0, 0, 1, 3]))]

    def build(self, value, function, *arguments):
        array = self.library.make("array", f"array_{function}", *(getattr(x, "array", x) for x in arguments))
        shown = [x.tolist() if isinstance(x, np.ndarray) and x.size < 10 else x for x in arguments]
        name = f"a{len(self.lines)}"
        self.lines.append(f"{name} = {function}{shown}  # {self.library.shape(array)}"[:200])
        if isinstance(value, reference.Near):
            near, (value,) = value, self.library.evaluate(self.interp, [array], [value.dtype])
            assert value.shape == near.exact.shape, f"{name} should have the shape {near.exact.shape}"
            is_wrong = ~near.admits(value)
            assert not is_wrong.any(), f"{name} has {value[is_wrong][:5]} for {near.exact[is_wrong][:5]}"
        return Both(array, np.asarray(value), name)

    def random_values(self, shape, dtype):
        if dtype.kind == "f":
            values = self.values.normal(0, 2, shape) * self.sizes.choice([1, 1, 1, 100])
            odd = self.values.choice([0.0, -0.0, 0.5, 1, -1, np.inf, -np.inf, np.nan, 1e-40], shape)
            return np.where(self.values.random(shape) < self.sizes.choice([0, 0, 0.1]), odd, values).astype(
                dtype
            )
        limit = 2 if dtype.kind == "b" else self.sizes.choice([4, 100, 2**63])
        return np.asarray(self.values.integers(-limit * (dtype.kind == "i"), limit, shape)).astype(dtype)

    def source(self, shape, dtype):
        value, way = (
            fenced(self.random_values(shape, dtype)),
            self.plan.choice(["from_host"] * 4 + ["borrow", "range"]),
        )
        if not shape:
            return self.build(value, "scalar", dtype, value)
        if way == "range":
            line = self.build(np.arange(value.size).astype(dtype), "range", dtype, value.size)
            return self.reshaped(line, shape)
        self.lent.append(value)
        return self.build(value, way, dtype, value, *words(shape))

    def scalar(self, number, dtype):
        value = np.array(number).astype(dtype)
        return self.build(value, "scalar", dtype, value)

    def cast(self, x, dtype):
        return x if x.value.dtype == dtype else self.build(reference.cast(x.value, dtype), "cast", x, dtype)

    def convert(self, x):
        return self.cast(x, self.plan.choice(DTYPES))

    def choose(self, table, x):
        usual = [name for name in ("ADD", "SUB", "MUL", "SUM") if name in table]
        return self.plan.choice(
            [name for name in [*table, *usual * 4] if x.value.dtype.kind in table[name][0]]
        )

    def apply(self, name, *operands):
        table = [reference.UNARY, reference.BINARY, reference.TERNARY][len(operands) - 1]
        value = table[name][1](*(x.value for x in operands))
        return self.build(value, ["unary", "binary", "ternary"][len(operands) - 1], name, *operands)

    def select(self, condition, a, b):
        return self.build(np.where(condition.value, a.value, b.value), "ternary", "SELECT", condition, a, b)

    def partner(self, x):
        """An operand that broadcasts with `x`, and often shares work with it."""
        shape, dtype, way = x.value.shape, x.value.dtype, self.plan.randrange(7)
        if way == 0:
            return self.source([], dtype)
        if way == 1 and shape:
            return self.shift(x)
        if way == 2 and shape and (reduced := self.reduce(x, axis := self.plan.randrange(len(shape)))):
            return self.cast(self.reshaped(reduced, [*shape[:axis], 1, *shape[axis + 1 :]]), dtype)
        if way == 3:
            return self.source(
                [self.plan.choice([1, extent]) for extent in shape[self.plan.randrange(2) :]], dtype
            )
        if way == 4 and volume(shape) <= 170:
            return self.reshaped(x, [*shape, *[1] * len(shape)])
        if way == 5:
            return self.source(shape, dtype)
        fitting = [y for y in self.pool if y.value.shape == shape[len(shape) - y.value.ndim :]]
        return self.cast(self.plan.choice([x, *fitting]), dtype)

    def unary(self, x):
        if x.value.dtype.kind != "b" and self.plan.random() < 0.1:
            exponent = self.sizes.choice([0, 1, 2, 3, 5, 40, -2 if x.value.dtype.kind == "f" else 7])
            return self.build(reference.power(x.value, exponent), "pow", x, exponent)
        return self.apply(self.choose(reference.UNARY, x), x)

    def binary(self, x):
        name, (a, b) = self.choose(reference.BINARY, x), self.plan.sample([x, self.partner(x)], 2)
        dtype = x.value.dtype
        if name[:3] in ("DIV", "REM") and dtype.kind != "f":
            faults = [self.apply("EQ", b, self.scalar(divisor, dtype)) for divisor in (0, -1)]
            b = self.select(self.apply("OR", *faults), self.scalar(3, dtype), b)
        if name == "COPYSIGN":
            # A NaN's sign is left open.
            b = self.select(self.apply("IS_NAN", b), self.scalar(1, dtype), b)
        return self.apply(name, a, b)

    def ternary(self, x):
        operands = self.plan.sample([x, self.partner(x), self.source([], x.value.dtype)], 3)
        if self.plan.random() < 0.5:
            return self.select(self.apply("LT", x, operands[0]), *operands[1:])
        return self.apply(self.choose(reference.TERNARY, x), *operands)

    def reshaped(self, x, shape):
        return self.build(x.value.reshape(shape), "reshape", x, *words(shape))

    def reshape(self, x):
        shape, at = list(x.value.shape), self.plan.randrange(x.value.ndim + 1)
        ways = [
            [x.value.size],
            shape[::-1],
            [*shape[:at], 1, *shape[at:]],
            [*shape[:at], math.prod(shape[at:])],
            [math.prod(shape[:at]), *shape[at:]],
            [extent for extent in shape if extent != 1],
            [divisor := math.gcd(x.value.size, 12), x.value.size // divisor],
        ]
        return self.reshaped(x, self.plan.choice(ways))

    def broadcast(self, x):
        shape = [3, *(self.sizes.choice([1, 2, 20]) if extent == 1 else extent for extent in x.value.shape)]
        return self.build(np.broadcast_to(x.value, shape), "broadcast", x, *words(shape))

    def permute(self, x):
        axes, way = self.plan.sample(range(x.value.ndim), x.value.ndim), self.plan.randrange(3)
        if way == 0 and axes:
            return self.build(np.flip(x.value, axes[0]), "reverse", x, axes[0])
        if way == 1:
            return self.build(x.value.T, "transpose", x)
        return self.build(x.value.transpose(axes), "permute", x, *words(axes))

    def section(self, x):
        spans, value = [], x.value
        for axis, extent in enumerate(x.value.shape):
            start = min(self.sizes.choice([0, 1, 2, extent // 3]), extent // 2)
            end = max(extent - self.sizes.choice([0, 1, 2, extent // 3]), min(start + 1, extent))
            start, end, step = self.plan.choice(
                [(0, -1, 1), (start, end, self.plan.choice([1, 1, 2, -1, -3, 50]))]
            )
            spans.append([start, end, step])
            value = value.take(np.arange(extent)[start : extent if end < 0 else end][::step], axis)
        return self.build(value, "section", x, *words(spans))

    def padded(self, x, widths):
        edge, fill = self.plan.choice(list(EDGES)), self.random_values((), x.value.dtype)
        edge = edge if x.value.size else "EDGE_CONSTANT"
        options = {"constant_values": fill} if edge == "EDGE_CONSTANT" else {}
        return np.pad(x.value, widths, EDGES[edge], **options), edge, fill

    def distance(self, extent):
        return self.plan.choice([0, 1, 1]) * self.sizes.choice(
            [1, 1, 2, 3, min(extent, 40), min(extent, 4) + 5]
        )

    def shift(self, x):
        offsets = [self.distance(extent) * self.sizes.choice([1, -1]) for extent in x.value.shape]
        value, edge, fill = self.padded(x, [(max(offset, 0), max(-offset, 0)) for offset in offsets])
        starts = [max(-offset, 0) for offset in offsets]
        value = value[tuple(slice(start, start + n) for start, n in zip(starts, x.value.shape, strict=True))]
        return self.build(value, "shift", x, *words(offsets), edge, fill)

    def window(self, x):
        if not x.value.ndim:
            return None
        if self.plan.random() < 0.5:
            return self.shift(x)
        widths = [(self.distance(extent), self.distance(extent)) for extent in x.value.shape]
        value, edge, fill = self.padded(x, widths)
        return self.build(value, "pad", x, *words(widths), edge, fill)

    def stretch(self, x):
        factors, value = [self.plan.choice([1, self.sizes.choice([2, 2, 3])]) for _ in x.value.shape], x.value
        for axis, factor in enumerate(factors):
            value = value.repeat(factor, axis)
        return self.build(value, "stretch", x, *words(factors))

    def concat(self, x):
        if not x.value.ndim:
            return None
        axis, shape = self.plan.randrange(x.value.ndim), list(x.value.shape)
        shape[axis] = self.sizes.choice([0, 1, 5])
        parts = self.plan.choices(
            [x, self.shift(x), self.source(shape, x.value.dtype)], k=self.plan.randint(1, 3)
        )
        parts.insert(self.plan.randint(0, 1), x)
        value = np.concatenate([part.value for part in parts], axis)
        return self.build(value, "concat", pointers([part.array for part in parts]), len(parts), axis)

    def gather(self, x):
        if not x.value.size or not x.value.ndim:
            return None
        axis, dtype = self.plan.randrange(x.value.ndim), np.dtype(self.plan.choice(["i2", "i4", "u4", "u8"]))
        shapes = [[], [self.sizes.choice([0, 1, 6, 40])], [2, 3]]
        earlier = [y for y in self.pool if y.value.size <= 40 and y.value.ndim <= 2]
        raw = self.cast(
            self.plan.choice([self.source(self.plan.choice(shapes), dtype), *earlier[-1:]]), dtype
        )
        positions = self.apply("REM_EUCLID", raw, self.scalar(x.value.shape[axis], dtype))
        return self.build(x.value.take(positions.value.astype(np.intp), axis), "gather", x, axis, positions)

    def reduce(self, x, axis=None):
        if axis is None:
            axis = self.plan.choice([None, *range(x.value.ndim)])
        name = self.choose({**reference.FOLDS, "ARGMIN": ["biuf"], "ARGMAX": ["biuf"]}, x)
        if name[-3:] in ("MIN", "MAX") and not (x.value.size if axis is None else x.value.shape[axis]):
            return None
        if name in reference.FOLDS:
            value = reference.fold(name, x.value, axis, "reduce")
        else:
            value = getattr(np, name.lower())(x.value, axis).astype(np.uint64)
        return (
            self.build(value, "reduce", x, name)
            if axis is None
            else self.build(value, "reduce_axis", x, axis, name)
        )

    def scan(self, x):
        if not x.value.ndim:
            return None
        axis, name = self.plan.randrange(x.value.ndim), self.choose(reference.FOLDS, x)
        return self.build(reference.fold(name, x.value, axis, "accumulate"), "scan", x, axis, name)

    def product(self, x):
        shape, dtype = x.value.shape, x.value.dtype
        if dtype.kind == "b" or not shape:
            return None
        columns = self.plan.choice([[], [self.sizes.choice([1, 3, 20])]])
        if self.plan.random() < 0.3:
            y = self.source(columns, dtype)
            return self.build(np.multiply.outer(x.value, y.value), "outer", x, y)
        y = self.source([shape[-1], *columns], dtype)
        if len(shape) == 2 and volume(shape) * shape[0] < 10 * MAX_ELEMENTS and self.plan.random() < 0.5:
            y = self.build(x.value.T, "transpose", x)
        terms = x.value.reshape(shape + (1,) * (y.value.ndim - 1)) * y.value
        return self.build(reference.fold("SUM", terms, len(shape) - 1, "reduce"), "inner", x, y)
