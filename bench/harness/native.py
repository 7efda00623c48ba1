"""Calls into the modules built from native/. The structures mirror native/call.hpp."""

import ctypes
import functools
import math
import os
import weakref
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# How the loop that measures bandwidth may read: its number of streams, and whether it prefetches.
READ_METHODS = {"1 stream": (1, 0), "4 streams": (4, 0), "8 streams": (8, 0), "prefetching": (1, 1)}

# In the order of bench::Element. NumPy has no bfloat16, so its bits travel as uint16.
ELEMENTS = ["float32", "float64", "float16", "uint16", "bool", "int64"]


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("element", ctypes.c_int64),
        ("shape", ctypes.c_int64 * 4),
        ("strides", ctypes.c_int64 * 4),
    )


def describe(array: Array) -> Tensor:
    array = array[(None,) * (4 - array.ndim)]
    strides = tuple(stride // array.itemsize for stride in array.strides)
    return Tensor(array.ctypes.data, ELEMENTS.index(array.dtype.name), array.shape, strides)


TENSORS = (
    *("queries", "keys", "values", "output", "mask", "bias"),
    *("key_lengths", "query_lengths", "query_starts", "alibi_slopes", "sinks"),
    *("output_gradient", "query_gradient", "key_gradient", "value_gradient", "bias_gradient", "sink_gradient"),
)


class Call(ctypes.Structure):
    """Takes arrays and numbers by field name, and keeps the arrays alive. None leaves a field at its default."""

    _fields_ = (
        *((name, Tensor) for name in TENSORS),
        *((name, ctypes.c_double) for name in ("scale", "softcap", "dropout")),
        *((name, ctypes.c_int64) for name in ("causal", "at_end", "window_left", "window_right", "threads")),
        # New fields go at the end, where an older build does not look.
        ("key_starts", Tensor),
        ("padding_score", ctypes.c_double),
        *((name, ctypes.c_int64) for name in ("fast", "int8")),
    )

    def __init__(self, **fields: Any) -> None:
        super().__init__(scale=math.nan, window_left=-1, window_right=-1, threads=1)
        self.given = fields
        for name, value in fields.items():
            getattr(type(self), name)  # a misspelt field must not pass silently
            if value is not None:
                setattr(self, name, describe(value) if isinstance(value, np.ndarray) else value)

    def is_understood_by(self, module: str) -> bool:
        """Whether every given field existed when the module was built."""
        library = load(module)
        size = library.bench_call_bytes() if hasattr(library, "bench_call_bytes") else Call.key_starts.offset
        return all(getattr(Call, name).offset < size for name, value in self.given.items() if value is not None)


def build_folder() -> Path:
    return Path(os.environ["HEED_BENCH_BUILD"])


@functools.cache
def load(module: str) -> ctypes.CDLL:
    """A module of this build by its name, or of another by its absolute path."""
    library = ctypes.CDLL(build_folder() / f"{module}.so")
    library.bench_error.restype = ctypes.c_char_p
    library.bench_time.restype = ctypes.c_double
    return library


def text(module: str, function: str) -> str:
    getter = load(module)[function]
    getter.restype = ctypes.c_char_p
    return str(getter().decode())


def invoke(module: str, function: str, *arguments: object) -> ctypes.c_void_p:
    """Calls a function that returns a pointer or nothing, and raises what it threw."""
    target = load(module)[function]
    target.restype = ctypes.c_void_p
    result = ctypes.c_void_p(target(*arguments))
    raise_pending(module)
    return result


def raise_pending(module: str) -> None:
    if message := load(module).bench_error():
        raise RuntimeError(f"{module}: {message.decode()}")


def time_job(module: str, handle: ctypes.c_void_p, repeats: int) -> float:
    """The seconds for all repeats of a prepared job. Raises what the job threw."""
    seconds: float = load(module).bench_time(handle, ctypes.c_int64(repeats))
    raise_pending(module)
    return seconds


class Job:
    """A bench::Job, made by the module's function `prepare_<entry>`."""

    def __init__(self, module: str, entry: str, call: Call, *integers: int) -> None:
        self.module = module
        self.call = call
        self.handle = invoke(module, f"prepare_{entry}", ctypes.byref(call), *map(ctypes.c_int64, integers))
        weakref.finalize(self, load(module).bench_release, self.handle)

    def time(self, repeats: int = 1) -> float:
        return time_job(self.module, self.handle, repeats)

    def publish(self) -> None:
        load(self.module).bench_publish(self.handle)
