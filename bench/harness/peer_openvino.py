"""OpenVINO's attention operator, and its plain MatMul and Softmax, which it fuses. In float and in bfloat16."""

import functools
import importlib
import math
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from .cases import Problem, arrange, widen
from .native import Array
from .timing import Runner, python_loop

# Importing the model converter, which is not needed here, would send a usage report.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
ov = importlib.import_module("openvino")
ops = importlib.import_module("openvino.opset13")
core = functools.cache(ov.Core)


def version() -> str:
    return str(ov.get_version()).partition("-")[0]


def to_bfloat16(array: Array) -> Array:
    return arrange(((array.view(np.uint32) + 0x8000) >> 16).astype(np.uint16))


def graph_runner(problem: Problem, operator: bool, precision: str, stored: str) -> Runner:
    """Computes in `precision`. Inputs and output are bound beforehand, and hold `stored`."""
    case = problem.case
    if case.mask or (case.causal and not operator):
        problem = problem.additive()
    arrays = [array for array in (problem.queries, problem.keys, problem.values, problem.bias) if array is not None]
    arrays.append(problem.blank_results()["output"])
    if stored == "bf16":
        arrays = [to_bfloat16(array) for array in arrays]
    element = getattr(ov.Type, stored)
    inputs = [ops.parameter(array.shape, element) for array in arrays[:-1]]
    if operator:
        result = ops.scaled_dot_product_attention(*inputs, causal=problem.case.causal)
    else:
        scale = ops.convert(ops.constant(np.float32(1 / math.sqrt(case.d))), element)
        scores = ops.multiply(ops.matmul(inputs[0], inputs[1], False, True), scale)
        scores = scores if problem.bias is None else ops.add(scores, inputs[3])
        result = ops.matmul(ops.softmax(scores, 3), inputs[2], False, False)
    settings = {"INFERENCE_PRECISION_HINT": precision, "INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
    request = core().compile_model(ov.Model([result], inputs), "CPU", settings).create_infer_request()
    tensors = [ov.Tensor(array, ov.Shape(array.shape), element) for array in arrays]
    request.set_input_tensors(dict(enumerate(tensors[:-1])))
    request.set_output_tensor(tensors[-1])

    def run(_alive: Any = tensors) -> None:
        request.infer(share_outputs=True)

    method = f"{'operator' if operator else 'MatMul and Softmax'}, {stored} arrays"
    return Runner(method, python_loop(run), lambda: {"output": widen(arrays[-1])})


def applies_to(problem: Problem) -> bool:
    case = problem.case
    return not (case.double or case.has_gradients or case.key_heads != case.heads)


def runners(problem: Problem) -> Iterator[Runner]:
    if applies_to(problem):
        yield from (graph_runner(problem, operator, "f32", "f32") for operator in (True, False))


def bfloat16_runners(problem: Problem) -> Iterator[Runner]:
    if applies_to(problem) and "BF16" in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        for stored in ("bf16", "f32"):
            yield from (graph_runner(problem, operator, "bf16", stored) for operator in (True, False))
