"""Measures how load time and memory grow with the number of nodes, for several shapes of graph.

Both are linear if the figures for one node are about the same at every size.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

import azolla

CHANNELS = 4
INPUT_SHAPE = (2, CHANNELS, 3, CHANNELS)


class Graph:
    def __init__(self) -> None:
        self.proto = onnx.GraphProto(name="scaling")
        self.numbers = np.random.default_rng(0)

    def node(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        name = f"n{len(self.proto.node)}"
        self.proto.node.append(helper.make_node(op_type, inputs, [name], **attributes))
        return name

    def constant(self, array: Any) -> str:
        name = f"c{len(self.proto.initializer)}"
        self.proto.initializer.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def weights(self, *shape: int) -> str:
        return self.constant(self.numbers.random(shape, np.float32) / 2)


# Each adds a few nodes after `y`; "x" is the graph's input.
Link = Callable[[Graph, str], str]


def elementwise(graph: Graph, y: str) -> str:
    return graph.node("Tanh", graph.node("Add", y, "x"))


def fan_out(graph: Graph, y: str) -> str:
    return graph.node("Max", y, graph.node("Mul", "x", graph.weights()))


def matmuls(graph: Graph, y: str) -> str:
    return graph.node("MatMul", y, graph.weights(CHANNELS, CHANNELS))


def sibling_matmuls(graph: Graph, y: str) -> str:
    return graph.node("Max", y, matmuls(graph, "x"))


def convolutions(graph: Graph, y: str) -> str:
    return graph.node("Relu", graph.node("Conv", y, graph.weights(CHANNELS, CHANNELS, 1, 1)))


def slices_and_concats(graph: Graph, y: str) -> str:
    """Moves the first item of the batch, whose size is symbolic, to the end."""
    first = graph.node("Slice", y, graph.constant([0]), graph.constant([1]))
    rest = graph.node("Slice", y, graph.constant([1]), graph.constant([2**63 - 1]))
    return graph.node("Concat", rest, first, axis=0)


def transposes(graph: Graph, y: str) -> str:
    return graph.node("Tanh", graph.node("Transpose", y, perm=[0, 2, 3, 1]))


def reshapes(graph: Graph, y: str) -> str:
    return graph.node(
        "Reshape", graph.node("Tanh", graph.node("Flatten", y)), graph.node("Shape", y)
    )


def views(graph: Graph, y: str) -> str:
    backwards = [graph.constant([value]) for value in (-1, -(2**63), 3, -1)]
    return graph.node("Transpose", graph.node("Slice", y, *backwards), perm=[0, 3, 2, 1])


def constants(graph: Graph, y: str) -> str:
    return graph.node("Tanh", graph.weights(32, 32) if y == "x" else y)


def data_dependent(graph: Graph, y: str) -> str:
    """Every link has a size of its own, known only at run time."""
    return graph.node("Compress", y, graph.node("Cast", y, to=onnx.TensorProto.BOOL))


LINKS: dict[str, Link] = {
    link.__name__: link
    for link in (
        elementwise,
        fan_out,
        matmuls,
        sibling_matmuls,
        convolutions,
        slices_and_concats,
        transposes,
        reshapes,
        views,
        constants,
        data_dependent,
    )
}


def make_model(shape: str, nodes: int) -> onnx.ModelProto:
    graph = Graph()
    y = graph.node("Reshape", "x", graph.constant([-1])) if shape == "data_dependent" else "x"
    while len(graph.proto.node) < nodes:
        y = LINKS[shape](graph, y)
    sizes: list[str | int] = ["batch", *INPUT_SHAPE[1:]]
    graph.proto.input.append(helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, sizes))
    graph.proto.output.append(helper.make_empty_tensor_value_info(y))
    return helper.make_model(graph.proto, opset_imports=[helper.make_opsetid("", 21)])


def kibibytes(figure: str) -> int:
    return int(re.findall(rf"{figure}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure(path: str) -> list[float]:
    """Seconds of CPU time to load and run once, and the rise of the peak memory in KiB."""
    options = azolla.SessionOptions()
    options.intra_op_num_threads = 1
    resident, start = kibibytes("VmRSS"), time.process_time()
    azolla.InferenceSession(path, options).run(None, {"x": np.ones(INPUT_SHAPE, np.float32)})
    return [time.process_time() - start, kibibytes("VmHWM") - resident]


def report(shape: str, nodes: int) -> str:
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(make_model(shape, nodes), file.name)
        command = [sys.executable, "-m", "bench.scaling", "--measure", file.name]
        seconds, memory = json.loads(subprocess.check_output(command))
    return (
        f"| {shape} | {nodes:,} | {seconds:.2f} | {seconds / nodes * 1e6:.0f} "
        f"| {memory / 1024:.0f} | {memory / nodes:.1f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.scaling", description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=list(LINKS), default=list(LINKS))
    parser.add_argument("--nodes", nargs="+", type=int, default=[10_000, 100_000])
    parser.add_argument("--measure", metavar="MODEL", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        print(json.dumps(measure(arguments.measure)))
        return
    print("| Graph | Nodes | Seconds | µs a node | Peak MiB | KiB a node |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for shape in arguments.shapes:
        for nodes in arguments.nodes:
            print(report(shape, nodes), flush=True)


if __name__ == "__main__":
    main()
