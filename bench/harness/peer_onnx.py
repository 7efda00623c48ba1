"""ONNX Runtime's three attention operators, and its plain MatMul and Softmax."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import onnxruntime
from onnx import NodeProto, ValueInfoProto, helper

from .cases import Problem, arrange
from .native import Array
from .timing import Runner, python_loop

CONTRIB = "com.microsoft"


def version() -> str:
    return str(onnxruntime.__version__)


def graph_runner(
    method: str, problem: Problem, nodes: Sequence[NodeProto], inputs: Mapping[str, Array], side_by_side: bool = False
) -> Runner:
    """Binds every input and output beforehand, so that a run copies and allocates none of them."""
    output = arrange(np.full_like(problem.queries, np.nan), "side by side" if side_by_side else "dense")
    outputs = {"Y": output.transpose(0, 2, 1, 3).reshape(1, problem.case.n, -1) if side_by_side else output}
    if "past_K" in inputs:  # a cache that is updated in place
        outputs |= {"present_K": inputs["past_K"], "present_V": inputs["past_V"]}

    def declare(arrays: Mapping[str, Array]) -> list[ValueInfoProto]:
        return [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in arrays.items()
        ]

    model = helper.make_model(
        helper.make_graph(nodes, method, declare(inputs), declare(outputs)),
        opset_imports=[helper.make_opsetid("", 24), helper.make_opsetid(CONTRIB, 1)],
        ir_version=10,
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    binding = session.io_binding()
    for bind, arrays in ((binding.bind_input, inputs), (binding.bind_output, outputs)):
        for name, array in arrays.items():
            bind(name, "cpu", 0, array.dtype.type, array.shape, array.ctypes.data)

    def run(_alive: object = inputs) -> None:
        session.run_with_iobinding(binding)

    return Runner(method, python_loop(run), lambda: {"output": output})


def token_rows(array: Array) -> Array:
    """[1, tokens, heads · features]"""
    return arrange(array, "side by side").transpose(0, 2, 1, 3).reshape(1, array.shape[2], -1)


def bias_input(problem: Problem) -> dict[str, Array]:
    return {} if problem.bias is None else {"B": problem.bias}


def standard_attention(problem: Problem) -> Runner:
    inputs = {"Q": problem.queries, "K": problem.keys, "V": problem.values, **bias_input(problem)}
    node = helper.make_node("Attention", list(inputs), ["Y"], is_causal=problem.case.causal)
    return graph_runner("Attention", problem, [node], inputs)


def multi_head_attention(problem: Problem) -> Runner:
    bias = bias_input(problem)
    inputs = {"Q": token_rows(problem.queries), "K": problem.keys, "V": problem.values, **bias}
    node = helper.make_node(
        "MultiHeadAttention",
        ["Q", "K", "V", "", "", *bias],
        ["Y"],
        domain=CONTRIB,
        num_heads=problem.case.heads,
        unidirectional=problem.case.causal,
    )
    return graph_runner("MultiHeadAttention", problem, [node], inputs, side_by_side=True)


def group_query_attention(problem: Problem) -> Runner:
    """The last n keys are the new ones, and the others are in its cache already."""
    case = problem.case
    bias = bias_input(problem)
    inputs = {
        "Q": token_rows(problem.queries),
        "K": token_rows(problem.keys[:, :, -case.n :]),
        "V": token_rows(problem.values[:, :, -case.n :]),
        "past_K": arrange(problem.keys),
        "past_V": arrange(problem.values),
        "last_key": np.array([case.m - 1], np.int32),
        "length": np.array([case.m], np.int32),
    }
    node = helper.make_node(
        "GroupQueryAttention",
        [*inputs, "", "", "", *bias],
        ["Y", "present_K", "present_V"],
        domain=CONTRIB,
        num_heads=case.heads,
        kv_num_heads=case.key_heads,
        causal=case.causal or case.n == 1,
    )
    return graph_runner("GroupQueryAttention", problem, [node], inputs | bias, side_by_side=True)


def plain_operators(problem: Problem) -> Runner:
    scale = helper.make_tensor("", helper.np_dtype_to_tensor_dtype(problem.queries.dtype), [], [problem.case.d**-0.5])
    nodes = [
        helper.make_node("Constant", [], ["scale"], value=scale),
        helper.make_node("Mul", ["Q", "scale"], ["scaled"]),
        helper.make_node("Transpose", ["K"], ["Kt"], perm=[0, 1, 3, 2]),
        helper.make_node("MatMul", ["scaled", "Kt"], ["scores"]),
        helper.make_node("Softmax", ["scores"], ["weights"]),
        helper.make_node("MatMul", ["weights", "V"], ["Y"]),
    ]
    inputs = {"Q": problem.queries, "K": problem.keys, "V": problem.values}
    return graph_runner("MatMul and Softmax", problem, nodes, inputs)


def runners(problem: Problem) -> Iterator[Runner]:
    case = problem.case
    if case.entry == "training":
        return
    if case.mask:
        problem = problem.additive()  # the one form that all three operators take
    own_keys = case.key_heads == case.heads
    if own_keys and not (case.causal or case.mask or case.bias):
        yield plain_operators(problem)
    if case.double:
        return
    yield standard_attention(problem)
    if own_keys:
        yield multi_head_attention(problem)
    if case.d % 8 == 0 and case.n <= case.m:
        yield group_query_attention(problem)
