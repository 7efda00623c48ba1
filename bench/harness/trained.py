"""One classifier of tokens in PyTorch and in heed, with the same weights and the same batch."""

import ctypes
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from . import native

SHIM = "training_shim"


@dataclass(frozen=True)
class Setting:
    blocks: int
    width: int
    heads: int
    hidden: int
    sequences: int
    tokens: int
    memory_tokens: int = 0  # With a memory, the blocks are causal decoder layers.
    classes: int = 2
    norm_first: bool = False
    gelu: bool = False
    biases: bool = True
    use_double: bool = False
    threads: int = 1


class Training(ctypes.Structure):
    """This mirrors native/training_shim.cpp."""

    _fields_ = (
        *((name, ctypes.c_int64) for name in ("use_double", "threads", "blocks", "width", "heads", "hidden")),
        *((name, ctypes.c_int64) for name in ("classes", "norm_first", "gelu", "biases")),
        *((name, ctypes.c_int64) for name in ("sequences", "tokens", "memory_tokens")),
        *((name, ctypes.c_void_p) for name in ("inputs", "memory", "labels")),
        *((name, ctypes.c_char_p) for name in ("from_file", "to_file")),
        ("saves_optimiser", ctypes.c_int64),
        ("loss", ctypes.POINTER(ctypes.c_double)),
    )


class InPyTorch:
    def __init__(self, setting: Setting) -> None:
        layer = torch.nn.TransformerDecoderLayer if setting.memory_tokens else torch.nn.TransformerEncoderLayer
        sizes = (setting.width, setting.heads, setting.hidden)
        kind = {"activation": "gelu" if setting.gelu else "relu", "norm_first": setting.norm_first}
        blocks = (layer(*sizes, 0, batch_first=True, bias=setting.biases, **kind) for _ in range(setting.blocks))
        parts = {"blocks": torch.nn.ModuleList(blocks), "head": torch.nn.Linear(setting.width, setting.classes)}
        dtype = torch.double if setting.use_double else torch.float
        self.setting = setting
        self.model = torch.nn.ModuleDict(parts).to(dtype)
        for parameter in self.model.parameters():
            if parameter.ndim == 1:  # Zeros and ones would hide a vector that is in the wrong place.
                parameter.data += 0.1 * torch.randn_like(parameter)
        self.optimiser = torch.optim.AdamW(self.model.parameters(), fused=True)
        self.inputs = torch.randn(setting.sequences, setting.tokens, setting.width, dtype=dtype)
        self.memory = torch.randn(setting.sequences, setting.memory_tokens, setting.width, dtype=dtype)
        self.labels = torch.randint(setting.classes, (setting.sequences * setting.tokens,))
        self.labels[::7] = -100

    def step(self) -> float:
        x, tokens = self.inputs, self.setting.tokens
        for block in self.model["blocks"]:
            if self.setting.memory_tokens:
                x = block(x, self.memory, torch.ones(tokens, tokens, dtype=torch.bool).triu(1))
            else:
                x = block(x)
        loss = torch.nn.functional.cross_entropy(self.model["head"](x).flatten(0, 1), self.labels)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return float(loss.detach())


class InHeed:
    """It starts from the present weights of its twin, whose batch it borrows."""

    def __init__(self, twin: InPyTorch, folder: Path, saves_optimiser: bool = False) -> None:
        self.twin, self.loss, self.file = twin, ctypes.c_double(), folder / "heed.safetensors"
        save_file(twin.model.state_dict(), folder / "pytorch.safetensors")
        self.training = Training(
            **vars(twin.setting),
            **{name: getattr(twin, name).data_ptr() for name in ("inputs", "memory", "labels")},
            from_file=bytes(folder / "pytorch.safetensors"),
            to_file=bytes(self.file),
            saves_optimiser=saves_optimiser,
            loss=ctypes.pointer(self.loss),
        )
        self.handle = native.invoke(SHIM, "prepare_training", ctypes.byref(self.training))

    def time(self, steps: int) -> float:
        return native.time_job(SHIM, self.handle, steps)

    def step(self) -> float:
        self.time(1)
        return self.loss.value

    def saved(self) -> dict[str, torch.Tensor]:
        native.invoke(SHIM, "bench_publish", self.handle)
        return dict(load_file(self.file))
