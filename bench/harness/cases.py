"""A problem to time, its inputs, and its right answer."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from .native import Array, Call

Layout = Literal["dense", "side by side", "column-major"]


@dataclass(frozen=True)
class Case:
    heads: int
    n: int
    m: int
    d: int
    kv_heads: int | None = None
    causal: bool = False
    window: int | None = None  # keys that a query sees, its own included
    double: bool = False
    storage: Literal["half", "bfloat16"] | None = None  # of keys and values
    mask: Literal["random", "blocks"] | None = None
    bias: bool = False
    peaked: bool = False
    layout: Layout = "dense"
    entry: Literal["views", "matrices", "vectors", "cache", "training"] = "views"
    dropout: float = 0.0
    threads: int = 1

    @property
    def key_heads(self) -> int:
        return self.kv_heads or self.heads

    @property
    def flops(self) -> float:
        """Two products forward and five backward. Causal work counts as half."""
        products = 7 if self.entry == "training" else 2
        keys_seen = self.window or (self.m / 2 if self.causal else self.m)
        return 2 * products * self.heads * self.n * keys_seen * self.d

    def __str__(self) -> str:
        notes = {
            f"{self.kv_heads} key heads": self.kv_heads,
            "causal": self.causal,
            f"window {self.window}": self.window,
            "double": self.double,
            f"{self.storage} cache": self.storage,
            f"{self.mask} mask": self.mask,
            "bias": self.bias,
            "peaked": self.peaked,
            self.layout: self.layout != "dense",
            "Eigen call": self.entry == "matrices",
            "backward": self.entry == "training",
            f"dropout {self.dropout}": self.dropout,
            f"{self.threads} threads": self.threads > 1,
        }
        shape = f"{self.heads} × {self.n} × {self.m} × {self.d}"
        return ", ".join([shape, *(note for note, applies in notes.items() if applies)])


def arrange(array: Array, layout: Layout = "dense") -> Array:
    """A copy of [batch, heads, tokens, features] that starts on a cache line, with its axes stored as `layout` says."""
    order = {"dense": (0, 1, 2, 3), "side by side": (0, 2, 1, 3), "column-major": (0, 1, 3, 2)}[layout]
    memory = np.empty(array.nbytes + 64, np.uint8)
    stored = memory[-memory.ctypes.data % 64 :][: array.nbytes].view(array.dtype)
    result = stored.reshape([array.shape[axis] for axis in order]).transpose(order)
    result[...] = array
    return result


def widen(array: Array) -> Array:
    if array.dtype == np.uint16:
        array = (array.astype(np.uint32) << 16).view(np.float32)
    return array.astype(np.float64)


@dataclass(frozen=True)
class Problem:
    case: Case
    queries: Array
    keys: Array
    values: Array
    mask: Array | None
    bias: Array | None
    output_gradient: Array | None

    def blank_results(self) -> dict[str, Array]:
        """NaN wherever a contender must write, by the names of `Call`'s fields."""
        like = {"output": self.queries}
        if self.case.entry == "training":
            like |= {"query_gradient": self.queries, "key_gradient": self.keys, "value_gradient": self.values}
        return {name: arrange(np.full_like(array, np.nan), self.case.layout) for name, array in like.items()}

    def call(self, **results: Array) -> Call:
        case = self.case
        inputs: dict[str, Any] = {name: array for name, array in vars(self).items() if name != "case"}
        window_left = case.window - 1 if case.window else None
        return Call(
            **inputs, **results, causal=case.causal, window_left=window_left, dropout=case.dropout, threads=case.threads
        )

    def folded(self) -> "Problem":
        """One query's heads that share a key head, posed as queries of that head: peers then read each key once."""
        case = replace(self.case, heads=self.case.key_heads, n=self.case.heads // self.case.key_heads, kv_heads=None)
        return replace(self, case=case, queries=self.queries.reshape(1, case.heads, case.n, case.d))

    def additive(self) -> "Problem":
        """The mask, or the causal rule, as a bias of 0 and -inf that is made beforehand."""
        visible = np.tri(self.case.n, dtype=bool)[None, None] if self.mask is None else self.mask
        bias = arrange(np.where(visible, 0, -np.inf).astype(self.queries.dtype))
        return replace(self, case=replace(self.case, causal=False, mask=None, bias=True), mask=None, bias=bias)

    def reference(self, head: int, rows: Array) -> Array:
        """Some rows of one head's output, in double."""
        case = self.case
        key_head = head // (case.heads // case.key_heads)
        scores = widen(self.queries[0, head, rows]) @ widen(self.keys[0, key_head]).T / math.sqrt(case.d)
        behind = rows[:, None] - np.arange(case.m)
        if self.bias is not None:
            scores += self.bias[0, head, rows]
        if self.mask is not None:
            scores[~self.mask[0, 0, rows]] = -np.inf
        if case.causal:
            scores[behind < 0] = -np.inf
        if case.window:
            scores[behind >= case.window] = -np.inf
        weights = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(weights @ widen(self.values[0, key_head]) / weights.sum(axis=1, keepdims=True))


# Scores then spread over hundreds, so most weights underflow and some would be subnormal.
PEAKED_GAIN = 32


def make_problem(case: Case) -> Problem:
    random = np.random.default_rng(0)

    def normal(*shape: int) -> Array:
        return random.standard_normal((1, *shape), dtype=np.float64 if case.double else np.float32)

    def stored(array: Array) -> Array:
        if case.storage == "half":
            array = array.astype(np.float16)
        elif case.storage == "bfloat16":
            array = (array.view(np.uint32) >> 16).astype(np.uint16)
        return arrange(array, case.layout)

    mask = None
    if case.mask == "random":
        mask = random.random((case.n, case.m)) < 0.5
    elif case.mask == "blocks":  # four documents in one sequence
        mask = (4 * np.arange(case.n) // case.n)[:, None] == 4 * np.arange(case.m) // case.m
    query_shape, key_shape = (case.heads, case.n, case.d), (case.key_heads, case.m, case.d)
    return Problem(
        case,
        queries=arrange(normal(*query_shape) * (PEAKED_GAIN if case.peaked else 1), case.layout),
        keys=stored(normal(*key_shape)),
        values=stored(normal(*key_shape)),
        mask=None if mask is None else arrange(mask[None, None]),
        bias=arrange(normal(case.heads, case.n, case.m)) if case.bias else None,
        output_gradient=arrange(normal(*query_shape), case.layout) if case.entry == "training" else None,
    )
