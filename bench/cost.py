"""Counts the arithmetic and the weights of one call.

The shapes come from a profile of ONNX Runtime with its optimiser off, so they are known even where
they depend on the data, and a branch that is not taken costs nothing.
"""

import json
import math
import tempfile
from dataclasses import dataclass
from pathlib import Path

import onnx
import onnxruntime

from bench.calls import Tensors
from bench.graphs import all_graphs, all_nodes

_Shapes = list[list[int]]


@dataclass(frozen=True)
class Cost:
    # Two for each multiply-add of the products and convolutions, done the direct way.
    flops: int
    # The weights that are read whole, which leaves out embedding tables.
    weight_bytes: int


def count(path: Path, feeds: Tensors) -> Cost:
    model = onnx.load(path)
    nodes = {f"node{index}": node for index, node in enumerate(all_nodes(model.graph))}
    for name, node in nodes.items():
        node.name = name
    flops = 0
    read: set[str] = set()
    for name, inputs, outputs in _profile(model, feeds):
        if executed := nodes.get(name):
            flops += 2 * _multiply_adds(executed.op_type, inputs, outputs)
            read.update(executed.input[1:] if executed.op_type == "Gather" else executed.input)
    return Cost(flops, sum(size for name, size in _constant_sizes(model).items() if name in read))


def _multiply_adds(operator: str, inputs: _Shapes, outputs: _Shapes) -> int:
    match operator:
        case "MatMul" | "MatMulInteger" | "MatMulNBits":
            return math.prod(outputs[0]) * inputs[0][-1]
        case "Gemm":
            return outputs[0][0] * math.prod(inputs[1])
        case "Conv":
            return math.prod(outputs[0]) * math.prod(inputs[1][1:])
        case "ConvTranspose":
            return math.prod(inputs[0]) * math.prod(inputs[1][1:])
        case "LSTM":
            return math.prod(inputs[0][:2]) * (math.prod(inputs[1]) + math.prod(inputs[2]))
    return 0


def _constant_sizes(model: onnx.ModelProto) -> dict[str, int]:
    tensors = {
        tensor.name: tensor for graph in all_graphs(model.graph) for tensor in graph.initializer
    }
    for node in all_nodes(model.graph):
        if node.op_type == "Constant" and node.attribute[0].HasField("t"):
            tensors[node.output[0]] = node.attribute[0].t
    return {name: onnx.numpy_helper.to_array(tensor).nbytes for name, tensor in tensors.items()}


def _profile(model: onnx.ModelProto, feeds: Tensors) -> list[tuple[str, _Shapes, _Shapes]]:
    """Returns the name, input shapes and output shapes of each node that ran."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # The profile omits the shapes of weights that a kernel has packed.
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.enable_profiling = True
    with tempfile.TemporaryDirectory() as folder:
        options.profile_file_prefix = str(Path(folder) / "profile")
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )
        session.run(None, feeds)
        events = json.loads(Path(session.end_profiling()).read_bytes())
    return [
        (
            event["name"].removesuffix("_kernel_time"),
            _shapes(event["args"]["input_type_shape"]),
            _shapes(event["args"]["output_type_shape"]),
        )
        for event in events
        if event["name"].endswith("_kernel_time")
    ]


def _shapes(typed: list[dict[str, list[int]]]) -> _Shapes:
    return [shape for entry in typed for shape in entry.values()]
