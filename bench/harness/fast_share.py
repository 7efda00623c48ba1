"""Counts the tiles of a causal layer whose products run in integers under `Precision::kFast`.

heed does not say, so each tile is computed alone in both precisions. Floats give the same bits in both.
"""

from dataclasses import dataclass

import numpy as np

from . import native
from .contenders import instruction_set
from .native import Array

TILE_KEYS = 64


def is_rounded(queries: Array, keys: Array, values: Array, visible: Array, scale: float) -> Array:
    """For each head."""
    outputs = [np.empty((*queries.shape[:3], values.shape[3]), np.float32) for _ in range(2)]
    for fast, output in enumerate(outputs):
        call = native.Call(
            queries=queries, keys=keys, values=values, output=output, mask=visible, scale=scale, fast=fast
        )
        native.Job("heed_shim", "views", call).time()
    return np.asarray((outputs[0] != outputs[1]).any(axis=(0, 2, 3)))


@dataclass
class FastShare:
    tiles: int = 0
    scores: int = 0  # tiles with the first product in integers
    values: int = 0  # with the second
    both: int = 0

    def count(self, queries: Array, keys: Array, values: Array, scale: float) -> None:
        """Arrays are [1, heads, tokens, features]. Blocks and tiles that the last token cuts short are left out."""
        block = {"avx512": 48, "avx2": 24}.get(instruction_set(), 12)
        tokens = queries.shape[2]
        for i in range(0, tokens - block + 1, block):
            for j in range(0, min(i + block, tokens - TILE_KEYS + 1), TILE_KEYS):
                q, k, v = queries[:, :, i : i + block], keys[:, :, j : j + TILE_KEYS], values[:, :, j : j + TILE_KEYS]
                visible = np.tri(block, TILE_KEYS, i - j, dtype=bool)
                with_a_zero = v.copy()
                with_a_zero[:, :, 0] = 0  # leaves the second product to floats
                first = is_rounded(q, k, with_a_zero, visible, scale)
                # One more feature, which changes no score, makes a key so long that the first is left to floats.
                wider_q, wider_k = (np.pad(x, [(0, 0), (0, 0), (0, 0), (0, 1)]) for x in (q, k))
                wider_k[:, :, 0, -1] = 1e6
                second = is_rounded(wider_q, wider_k, v, visible, scale)
                self.tiles += first.size
                self.scores += int(first.sum())
                self.values += int(second.sum())
                self.both += int((first & second).sum())

    def __str__(self) -> str:
        scores, values, both = (count / self.tiles for count in (self.scores, self.values, self.both))
        return f"of its tiles, {scores:.0%} have Q·Kᵀ in integers, {values:.0%} the product with V, and {both:.0%} both"
