"""Puts heed in place of the attention of a transformers model."""

import ctypes
import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface

from . import native
from .fast_share import FastShare


class KvCache:
    def __init__(self, call: native.Call) -> None:
        self.handle = native.invoke("heed_shim", "cache_create", ctypes.byref(call))
        weakref.finalize(self, native.load("heed_shim").cache_release, self.handle)

    def step(self, call: native.Call) -> None:
        """Appends the call's keys and values, then attends to all that the cache holds."""
        native.invoke("heed_shim", "cache_step", self.handle, ctypes.byref(call))


@dataclass
class HeedAttention:
    padding_as_lengths: bool = False  # otherwise as a mask
    cached: bool = False  # each layer keeps its keys and values in a heed::KvCache
    int8: bool = False  # as bytes
    fast: FastShare | None = None  # asks for Precision::kFast, and counts what comes of it
    scale_factor: float = 1.0  # anything else is a deliberate fault
    calls: Counter[torch.nn.Module] = field(default_factory=Counter, init=False)
    caches: dict[torch.nn.Module, KvCache] = field(default_factory=dict, init=False)

    def __call__(
        self,
        layer: torch.nn.Module,
        queries: torch.Tensor,
        keys: torch.Tensor,
        values: torch.Tensor,
        padding: torch.Tensor | None,
        scaling: float,
        position_bias: torch.Tensor | None = None,
        **_: Any,
    ) -> tuple[torch.Tensor, None]:
        """Tensors are [batch, heads, tokens, features], read in the strides that they come with."""
        batch, heads, tokens = queries.shape[:3]
        output = torch.full((batch, tokens, heads, values.shape[3]), torch.nan)  # only heed can make this finite
        options = {}
        if padding is not None and self.padding_as_lengths:
            options["key_lengths"] = padding.sum(dim=1).numpy()
        elif padding is not None:
            options["mask"] = padding.bool()[:, None, None, :].numpy()
        if position_bias is not None:
            options["bias"] = position_bias.numpy()
        call = native.Call(
            queries=queries.numpy(),
            keys=keys.numpy(),
            values=values.numpy(),
            output=output.transpose(1, 2).numpy(),
            scale=scaling * self.scale_factor,
            causal=bool(layer.is_causal),
            at_end=bool(layer.is_causal),
            fast=self.fast is not None,
            int8=self.int8,
            **options,
        )
        if self.fast is not None:
            self.fast.count(queries.numpy(), keys.numpy(), values.numpy(), scaling)
        if self.cached:
            if layer not in self.caches:
                self.caches[layer] = KvCache(call)
            self.caches[layer].step(call)
        else:
            native.Job("heed_shim", "views", call).time()
        self.calls[layer] += 1
        return output, None

    def __str__(self) -> str:
        return f"{self.calls.total()} calls in {len(self.calls)} layers"


def padding_only(attention_mask: torch.Tensor | None = None, **_: Any) -> torch.Tensor | None:
    """The [batch, keys] padding mask as it came. Causality is left to heed."""
    return attention_mask


@contextmanager
def swapped(model: Any, layer_class: type, attention: HeedAttention) -> Iterator[None]:
    """Fails unless every layer of `layer_class` has called heed by the end."""
    AttentionInterface.register("heed", attention)
    AttentionMaskInterface.register("heed", padding_only)
    layers = {module for module in model.modules() if isinstance(module, layer_class)}
    configs = [module.config for module in model.modules() if hasattr(module, "config")]
    original = model.config._attn_implementation
    for config in configs:
        config._attn_implementation = "heed"
    yield
    for config in configs:
        config._attn_implementation = original
    if not layers or set(attention.calls) != layers:
        raise SystemExit(f"heed ran in {len(attention.calls)} of {len(layers)} attention layers")
