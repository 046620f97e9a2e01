"""What each operation should give, by NumPy.

An operation that rounds more than once gives a `Near`: the result in extended precision, and the most that
Trefoil's may differ from it.
"""

from dataclasses import dataclass

import numpy as np


@dataclass
class Near:
    exact: np.ndarray
    bound: np.ndarray
    dtype: np.dtype

    def admits(self, got):
        is_equal = (got == self.exact.astype(self.dtype)) | (np.isnan(got) & np.isnan(self.exact))
        return is_equal | (np.abs(got - self.exact) <= self.bound) | np.isposinf(self.bound)


def within_ulps(ulps, function):
    def near(*operands):
        dtype = operands[0].dtype
        exact = np.asarray(function(*(x.astype(np.longdouble) for x in operands)))
        return Near(exact, ulps * np.spacing(np.abs(exact).astype(dtype)).astype(np.longdouble), dtype)

    return near


def any_zero(function):
    """NumPy leaves open which of two zeros is the least."""
    return lambda *xs: within_ulps(0, function)(*xs) if xs[0].dtype.kind == "f" else function(*xs)


def bits(x):
    return (x.astype(np.uint64)[..., None] >> np.arange(8 * x.itemsize, dtype=np.uint64)) & np.uint64(1)


def count(flags, like):
    return flags.sum(axis=-1).astype(like.dtype)


def divide(a, b):
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def rem_euclid(a, b):
    rest = np.fmod(a, b)
    return np.where(rest < 0, rest + np.abs(b), rest)


def div_euclid(a, b):
    quotient = np.trunc(a / b) if a.dtype.kind == "f" else divide(a, b)
    return np.where(np.fmod(a, b) < 0, quotient - np.sign(b), quotient)


def cast(x, dtype):
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return x.astype(dtype)
    limits = np.iinfo(dtype)
    return np.nan_to_num(x.astype(np.longdouble)).clip(limits.min, limits.max).astype(dtype)


def mul_add(a, b, c):
    product = a.astype(np.longdouble) * b
    near = within_ulps(1, lambda a, b, c: a * b + c)(a, b, c)
    return Near(near.exact, near.bound + np.abs(product) * np.finfo(np.longdouble).eps, a.dtype)


def power(x, exponent):
    return within_ulps(2 + abs(exponent), lambda x: x**exponent)(x) if x.dtype.kind == "f" else x**exponent


MATH = {
    **{
        name.upper(): getattr(np, name)
        for name in ["cbrt", "exp", "exp2", "log2", "log10", "sin", "cos", "tan", "sinh", "cosh", "tanh"]
    },
    **{
        f"A{name.upper()}": getattr(np, f"arc{name}")
        for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
    },
    "EXP_M1": np.expm1,
    "LN": np.log,
    "LN_1P": np.log1p,
    "TO_DEGREES": np.degrees,
    "TO_RADIANS": np.radians,
}
COMPARISONS = {
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
}

# For each operation: the kinds of elements that it takes, and its result.
UNARY = {
    **{name: ("f", within_ulps(2, function)) for name, function in MATH.items()},
    "NEG": ("iuf", np.negative),
    "NOT": ("biu", np.invert),
    "ABS": ("iuf", np.abs),
    "SIGNUM": (
        "iuf",
        lambda x: np.where(x == 0, np.copysign(1, x), np.sign(x)) if x.dtype.kind == "f" else np.sign(x),
    ),
    "COUNT_ONES": ("iu", lambda x: count(bits(x), x)),
    "LEADING_ZEROS": ("iu", lambda x: count(bits(x)[..., ::-1].cumsum(axis=-1) == 0, x)),
    "TRAILING_ZEROS": ("iu", lambda x: count(bits(x).cumsum(axis=-1) == 0, x)),
    "SQRT": ("f", np.sqrt),
    "RECIP": ("f", np.reciprocal),
    "FLOOR": ("f", np.floor),
    "CEIL": ("f", np.ceil),
    "TRUNC": ("f", np.trunc),
    "ROUND": ("f", lambda x: np.where(np.abs(x - np.trunc(x)) == 0.5, np.trunc(x) + np.sign(x), np.rint(x))),
    "ROUND_TIES_EVEN": ("f", np.rint),
    "FRACT": ("f", lambda x: x - np.trunc(x)),
    "IS_NAN": ("f", np.isnan),
    "IS_FINITE": ("f", np.isfinite),
    "IS_INFINITE": ("f", np.isinf),
}
BINARY = {
    **{name: ("biuf", function) for name, function in COMPARISONS.items()},
    "ADD": ("iuf", np.add),
    "SUB": ("iuf", np.subtract),
    "MUL": ("iuf", np.multiply),
    "DIV": ("iuf", divide),
    "REM": ("iuf", np.fmod),
    "DIV_EUCLID": ("iuf", div_euclid),
    "REM_EUCLID": ("iuf", rem_euclid),
    "AND": ("biu", np.bitwise_and),
    "OR": ("biu", np.bitwise_or),
    "XOR": ("biu", np.bitwise_xor),
    "SHL": ("iu", lambda a, b: a << (b & (8 * a.itemsize - 1))),
    "SHR": ("iu", lambda a, b: a >> (b & (8 * a.itemsize - 1))),
    "MINIMUM": ("biuf", any_zero(np.minimum)),
    "MAXIMUM": ("biuf", any_zero(np.maximum)),
    "POWF": ("f", within_ulps(2, np.power)),
    "LOG": ("f", within_ulps(9, lambda x, base: np.log(x) / np.log(base))),
    "ATAN2": ("f", within_ulps(2, np.arctan2)),
    "HYPOT": ("f", within_ulps(2, np.hypot)),
    "COPYSIGN": ("f", np.copysign),
}
TERNARY = {
    "CLAMP": ("biuf", any_zero(lambda x, low, high: np.minimum(np.maximum(x, low), high))),
    "MUL_ADD": ("f", mul_add),
}
FOLDS = {
    "SUM": ("iuf", np.add),
    "PRODUCT": ("iuf", np.multiply),
    "MIN": ("biuf", np.minimum),
    "MAX": ("biuf", np.maximum),
    "ANY": ("b", np.logical_or),
    "ALL": ("b", np.logical_and),
}


def fold(name, x, axis, way):
    """`way` is "reduce" or "accumulate". In any order, n terms err by under n * eps of their sizes."""

    def combine(operation, terms):
        return np.asarray(getattr(operation, way)(terms, axis=axis, dtype=terms.dtype))

    operation = FOLDS[name][1]
    if x.dtype.kind != "f":
        return combine(operation, x)
    wide, limits = x.astype(np.longdouble), np.finfo(x.dtype)
    exact, error = combine(operation, wide), (x.size if axis is None else x.shape[axis]) * limits.eps
    if name == "SUM":
        magnitude = combine(np.add, np.abs(wide))
        overflows = combine(np.add, np.abs(np.where(np.isfinite(wide), wide, 0))) > limits.max / 2
        return Near(exact, np.where(overflows, np.inf, np.nan_to_num(error * magnitude, posinf=0)), x.dtype)
    if name == "PRODUCT":
        octaves = combine(np.add, np.nan_to_num(np.abs(np.log2(np.abs(wide))), posinf=0))
        bound = np.nan_to_num(error * np.abs(exact), posinf=0)
        return Near(exact, np.where(octaves > -limits.minexp, np.inf, bound), x.dtype)
    return Near(exact, np.zeros_like(exact), x.dtype)
