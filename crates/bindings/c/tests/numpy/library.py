"""Trefoil's C library through ctypes, with the constants and signatures that its header gives."""

import ctypes
import mmap
import re
from pathlib import Path

import numpy as np

TYPES = {
    np.dtype(dtype): name
    for name, dtype in {
        "BOOL": "?",
        **{f"I{8 * size}": f"i{size}" for size in (1, 2, 4, 8)},
        **{f"U{8 * size}": f"u{size}" for size in (1, 2, 4, 8)},
        "F32": "f4",
        "F64": "f8",
    }.items()
}
C_TYPES = {"size_t": ctypes.c_size_t, "int64_t": ctypes.c_int64, "uint32_t": ctypes.c_uint32}


class Data(ctypes.Structure):
    _fields_ = [
        ("type", ctypes.c_int),
        ("host", ctypes.c_void_p),
        ("len", ctypes.c_size_t),
        ("buffer", ctypes.c_void_p),
    ]


class Handle:
    def __init__(self, pointer, free):
        self.pointer, self.free = pointer, free

    def __del__(self):
        self.free(self.pointer)


class Library:
    def __init__(self, prefix):
        self.c = ctypes.CDLL(str(Path(prefix, "lib/libtrefoil.so")))
        header = Path(prefix, "include/trefoil.h").read_text()
        self.constants = {name: int(value) for name, value in re.findall(r"TREFOIL_(\w+) = (\d+)", header)}
        for result, name, parameters in re.findall(
            r"^(\w[\w *]*)trefoil_(\w+)\(([^)]*)\);", header, re.MULTILINE
        ):
            function = getattr(self.c, f"trefoil_{name}")
            function.restype = c_type(result)
            function.argtypes = [c_type(text) for text in parameters.split(",") if text != "void"]

    def call(self, name, *arguments):
        """A string stands for a constant, and a NumPy array for its address."""
        if getattr(self.c, f"trefoil_{name}")(*map(self.plain, arguments)):
            raise RuntimeError(ctypes.string_at(self.c.trefoil_error_message()).decode())

    def make(self, kind, name, *arguments):
        out = ctypes.c_void_p()
        self.call(name, *arguments, ctypes.byref(out))
        return Handle(out.value, getattr(self.c, f"trefoil_{kind}_free"))

    def plain(self, argument):
        match argument:
            case str():
                return self.constants[argument]
            case np.dtype():
                return self.constants[TYPES[argument]]
            case np.ndarray():
                return argument.ctypes.data
            case Handle():
                return argument.pointer
        return argument

    def shape(self, array):
        extents = ctypes.cast(self.c.trefoil_array_shape(array.pointer), ctypes.POINTER(ctypes.c_size_t))
        return tuple(extents[: self.c.trefoil_array_rank(array.pointer)])

    def evaluate(self, device, arrays, dtypes):
        results = [fenced(np.ones(self.shape(a), dtype)) for a, dtype in zip(arrays, dtypes, strict=True)]
        places = [Data(self.plain(result.dtype), result.ctypes.data, result.size) for result in results]
        self.call("array_evaluate", device, pointers(arrays), (Data * len(places))(*places), len(places))
        return results


def fenced(values):
    """A copy that ends at a page which may not be touched. No sanitizer sees what generated code does."""
    size = -(-values.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(pages.ctypes.data + size), mmap.PAGESIZE, 0) == 0
    copy = pages[size - values.nbytes : size].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


def c_type(declaration):
    return ctypes.c_void_p if "*" in declaration else C_TYPES.get(declaration.split()[0], ctypes.c_int)


def pointers(handles):
    return np.array([handle.pointer for handle in handles], np.uintp)


def words(numbers):
    """A list of sizes or offsets, or of structs of them, and its length."""
    return np.array(numbers, np.int64), len(numbers)
