"""Compares seeded random expressions with NumPy, through the C library.

usage: compare.py PREFIX FIRST..END DEVICE...
PREFIX holds `include` and `lib`.
"""

import sys

import numpy as np
from expressions import Expressions
from library import Library

# More than the programs with numbers compiled in that one expression gets, so that the general one runs too.
VARIATIONS = 6


def differences(got, wanted):
    if got.dtype.kind != "f":
        return got != wanted
    return ((got != wanted) | (np.signbit(got) != np.signbit(wanted))) & ~(np.isnan(got) & np.isnan(wanted))


def check(library, device, results):
    arrays, dtypes = [result.array for result in results], [result.value.dtype for result in results]
    for got, result in zip(library.evaluate(device, arrays, dtypes), results, strict=True):
        wanted = result.value
        assert got.shape == wanted.shape, f"{result} should have the shape {wanted.shape}"
        is_wrong = differences(got, wanted)
        assert not is_wrong.any(), (
            f"{result} of {results} has {got[is_wrong][:5]} for {wanted[is_wrong][:5]}, "
            f"at {np.argwhere(is_wrong)[:5].tolist()}"
        )


def main(prefix, seeds, *names):
    np.seterr(all="ignore")
    library = Library(prefix)
    interp, *devices = (library.make("device", "device_open", name.encode()) for name in ("interp", *names))
    seeds, failures = range(*map(int, seeds.split(".."))), 0
    for seed in seeds:
        for variation in range(VARIATIONS):
            expressions, name = Expressions(library, interp, seed, variation), "interp"
            try:
                results = expressions.results()
                for name, device in zip(names, devices, strict=True):  # noqa: B007
                    check(library, device, results)
            except (AssertionError, RuntimeError) as error:
                failures += 1
                print(f"seed {seed}, variation {variation}, on {name}: {error}")
                print(*expressions.lines[-60:], sep="\n", end="\n\n", flush=True)
    total = len(seeds) * VARIATIONS
    print(f"{total - failures} of {total} expressions agree with NumPy on {', '.join(names)}")
    return failures > 0 or total == 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 3 else __doc__)
