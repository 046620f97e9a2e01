#!/usr/bin/env python3
"""Derives the math library's constants and rewrites crates/math/src/coefficients.rs.

Needs mpmath, rustfmt and two minutes. Each polynomial is the shortest that meets its
error budget. Lawson's reweighted least squares brings it close to the minimax one. Its
coefficients are then rounded one at a time, and the later ones fitted again to make up
for each rounding.
"""

import struct
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, TypeAlias

from mpmath import mp  # type: ignore[import-untyped, import-not-found, unused-ignore]

Real: TypeAlias = Any  # mpmath has no type hints.

OUTPUT = Path(__file__).resolve().parent.parent / "crates/math/src/coefficients.rs"
SINGLE, DOUBLE = 24, 53
NODES = 200
LAWSON_STEPS = 25
TWO_OVER_PI_WORDS = 20

mp.prec = 320


@dataclass(frozen=True)
class Polynomial:
    """`target` on `interval`, with `weight` times the error below `budget * 2^-precision`."""

    name: str
    doc: str
    interval: tuple[float, float]
    target: Callable[[Real], Real]
    weight: Callable[[Real], Real]
    budget: float


def odd_tail(function: Callable[[Real], Real]) -> Callable[[Real], Real]:
    """The `P` for which `function(x) = x + x^3 P(x^2)`."""
    return lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z


def odd(name: str, function: str, end: float, budget: float) -> Polynomial:
    """The tail of an odd function on `[-end, end]`, by relative error."""
    tail = odd_tail(getattr(mp, function))
    doc = f"`{function}(x) = x + x³ P(x²)` for `|x| <= {end}`."
    return Polynomial(name, doc, (0, end**2), tail, lambda z: z / (1 + z * tail(z)), budget)


def cosine(name: str, end: float, budget: float) -> Polynomial:
    """The cosine on `[-end, end]`, by absolute error."""
    doc = f"`cos(x) = 1 + x² P(x²)` for `|x| <= {end}`."
    return Polynomial(name, doc, (0, end**2), lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, abs, budget)


def exponential(name: str, base: str, end: float, budget: float) -> Polynomial:
    """A power of `e` or of 2 on `[-end, end]`, by relative error."""
    rate = 1 if base == "e" else mp.ln2
    return Polynomial(
        name,
        f"`{base}^x = 1 + x P(x)` for `|x| <= {end}`.",
        (-end, end),
        lambda x: mp.expm1(rate * x) / x,
        lambda x: x / mp.exp(rate * x),
        budget,
    )


def exponential_tail(name: str, budget: float) -> Polynomial:
    """`e^x - 1` around zero, by relative error."""
    return Polynomial(
        name,
        "`e^x - 1 = x + x² P(x)` for `|x| <= 0.347`.",
        (-0.347, 0.347),
        lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: x**2 / mp.expm1(x),
        budget,
    )


def logarithm(name: str, budget: float) -> Polynomial:
    """The logarithm of one octave around 1, by relative error."""
    return Polynomial(
        name,
        "`ln(1 + x) = x + x² P(x)` for `-0.25 <= x <= 0.5`.",
        (-0.25, 0.5),
        lambda x: (mp.log1p(x) - x) / x**2,
        lambda x: x**2 / mp.log1p(x),
        budget,
    )


POLYNOMIALS = [
    exponential("EXP", "e", 0.347, 0.2),
    exponential("EXP_FAST", "e", 0.347, 3),
    exponential("EXP2", "2", 0.5, 0.25),
    exponential("EXP2_FAST", "2", 0.5, 3),
    exponential_tail("EXP_M1", 0.05),
    exponential_tail("EXP_M1_FAST", 10),
    logarithm("LN", 0.15),
    logarithm("LN_FAST", 4),
    Polynomial(
        "ATANH",
        "`atanh(x) = x + x³ / 3 + x⁵ P(x²)` for `|x| <= 0.172`. A power magnifies this error.",
        (0, 0.172**2),
        lambda z: (odd_tail(mp.atanh)(z) - mp.mpf(1) / 3) / z,
        lambda z: z**2,
        0.0001,
    ),
    odd("SIN", "sin", 0.792, 0.1),
    cosine("COS", 0.792, 0.1),
    odd("SIN_FAST", "sin", 1.575, 1),
    cosine("COS_FAST", 1.575, 1.5),
    odd("ASIN", "asin", 0.5, 0.15),
    odd("ASIN_FAST", "asin", 0.5, 3),
    odd("ATAN", "atan", 1, 0.15),
    odd("ATAN_FAST", "atan", 1, 3),
]

# Newton's method refines this one, so both widths start from the same accuracy.
INVERSE_CBRT = Polynomial(
    "INVERSE_CBRT",
    "`(1 + x)^(-1/3) = P(x)` for `-0.25 <= x <= 0.5`, as a first guess.",
    (-0.25, 0.5),
    lambda x: 1 / mp.cbrt(1 + x),
    lambda x: mp.cbrt(1 + x),
    256,
)


def rounded(value: Real, precision: int) -> Real:
    """The nearest number with that many significant bits."""
    with mp.workprec(precision):
        return +value


def fit(polynomial: Polynomial, length: int, precision: int) -> tuple[list[Real], Real]:
    """The coefficients from the constant one up, and their error in units of `2^-precision`."""
    low, high = polynomial.interval
    nodes = [low + (high - low) * mp.sin(mp.pi * (i + 0.5) / NODES / 2) ** 2 for i in range(NODES)]
    targets = [polynomial.target(x) for x in nodes]
    weights = [abs(polynomial.weight(x)) for x in nodes]
    powers = [[x**n for x in nodes] for n in range(2 * length)]

    def solve(emphasis: list[Real], fixed: list[Real]) -> list[Real]:
        squares = [e * w**2 for e, w in zip(emphasis, weights, strict=True)]
        rests = [
            s * (t - mp.polyval(fixed[::-1], x)) for s, t, x in zip(squares, targets, nodes, strict=True)
        ]
        moments = [mp.fdot(squares, power) for power in powers]
        free = range(len(fixed), length)
        gram = mp.matrix([[moments[i + j] for j in free] for i in free])
        return fixed + list(mp.lu_solve(gram, [mp.fdot(rests, powers[i]) for i in free]))

    def errors(coefficients: list[Real]) -> list[Real]:
        rows = zip(weights, targets, nodes, strict=True)
        return [w * abs(t - mp.polyval(coefficients[::-1], x)) for w, t, x in rows]

    emphasis = [mp.one] * NODES
    for _ in range(LAWSON_STEPS):
        found = errors(solve(emphasis, []))
        worst = max(found)
        emphasis = [e * error / worst for e, error in zip(emphasis, found, strict=True)]
    coefficients: list[Real] = []
    for at in range(length):
        coefficients.append(rounded(solve(emphasis, coefficients)[at], precision))
    return coefficients, max(errors(coefficients)) * 2**precision


def shortest(polynomial: Polynomial, precision: int) -> tuple[list[Real], Real]:
    """The first fit within the budget."""
    for length in range(2, 30):
        coefficients, error = fit(polynomial, length, precision)
        if error <= polynomial.budget:
            return coefficients, error
    raise ValueError(f"{polynomial.name} cannot meet its budget with {precision} bits")


def parts(value: Real, length: int, precision: int) -> list[Real]:
    """Ever smaller numbers that add up to `value`."""
    found: list[Real] = []
    for _ in range(length):
        found.append(rounded(value - sum(found), precision))
    return found


def single_literal(value: Real) -> str:
    """The shortest decimal that reads as this f32."""
    decimals = (float(f"{float(value):.{digits}e}") for digits in count())
    return repr(next(d for d in decimals if struct.pack("f", d) == struct.pack("f", float(value))))


def item(name: str, doc: str, single: list[Real], double: list[Real]) -> str:
    """One constant, as Rust."""
    singles = ", ".join(map(single_literal, single))
    doubles = ", ".join(repr(float(value)) for value in double)
    return f"/// {doc}\npub const {name}: Numbers = Numbers {{ single: &[{singles}], double: &[{doubles}] }};"


def items() -> Iterator[str]:
    """The pieces of the Rust file."""
    yield "//! Written by `scripts/math_coefficients.py`. Polynomials start with their constant term."
    yield "#![allow(clippy::approx_constant)]"
    yield "use crate::format::Numbers;"

    for polynomial in POLYNOMIALS:
        single, single_error = shortest(polynomial, SINGLE)
        double, double_error = shortest(polynomial, DOUBLE)
        errors = f"Errs by {float(single_error):.2g} · 2^-24 and {float(double_error):.2g} · 2^-53."
        yield item(polynomial.name, f"{polynomial.doc}\n/// {errors}", single, double)
    guess, _ = shortest(INVERSE_CBRT, SINGLE)
    yield item(INVERSE_CBRT.name, INVERSE_CBRT.doc, guess, guess)

    for name, formula, value, length in [
        ("LN_2", "ln(2)", mp.ln2, 2),
        ("LOG2_E", "log2(e)", 1 / mp.ln2, 2),
        ("LOG10_E", "log10(e)", 1 / mp.ln10, 2),
        ("LOG10_2", "log10(2)", mp.ln2 / mp.ln10, 2),
        ("THIRD", "1 / 3", mp.one / 3, 2),
        ("HALF_PI", "π / 2", mp.pi / 2, 3),
    ]:
        single, double = parts(value, length, SINGLE), parts(value, length, DOUBLE)
        yield item(name, f"`{formula}`, as a sum.", single, double)

    with mp.workprec(64 * (TWO_OVER_PI_WORDS + 1)):
        words = [int(mp.ldexp(2 / mp.pi, 64 * at)) % 2**64 for at in range(TWO_OVER_PI_WORDS)]
    yield (
        "/// The bits of `2 / π`. The point follows the first word.\n"
        f"pub const TWO_OVER_PI: [u64; {len(words)}] = [{', '.join(f'{word:#018x}' for word in words)}];"
    )


if __name__ == "__main__":
    OUTPUT.write_text("\n\n".join(items()) + "\n", encoding="utf-8")
    subprocess.run(["rustfmt", "--edition=2024", OUTPUT], check=True)
