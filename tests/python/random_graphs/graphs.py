"""Plays random moves, control flow among them, and finishes the result as a model."""

import contextlib
import dataclasses

import numpy as np
import onnx
from onnx import helper

from . import arithmetic, images, movement, quantized, transformers
from .builder import RUNS, Builder, Step, Unsuitable, Value, declare, evaluate, make_graph, require


def play(b, moves, count):
    for _ in range(count):
        with contextlib.suppress(Unsuitable):
            b.choose(moves)(b)


def last_like(b, x, suits):
    """Ends a subgraph with its latest value that can stand for `x`."""
    found = [y for y in b.pool if y.dtype == x.dtype and suits(y)]
    return arithmetic.apply(b, "Identity", found[-1] if found else x)


def everything(b):
    return b.pool + b.inputs + b.constants


def branch(b):
    x = b.operand()
    condition = b.input([b.chance(0.5) for _ in range(RUNS)], "bool")
    if x.rank > 0 and b.chance(0.5):
        sizes = [movement.size_of(b, x, b.axis(x.rank)), b.constant([3])]
        condition = b.node("Less", sizes, np.less, dtype="bool")
    branches = []
    for _ in range(2):
        with b.subgraph() as steps:
            play(b, PLAIN + CONTROL * b.chance(0.3), b.choose([0, 1, 2]))
            branches.append((steps, last_like(b, x, lambda y: y.rank == x.rank)))

    def compute(arrays, perturb):
        steps, y = branches[0 if arrays[condition.name].item() else 1]
        return [evaluate(steps, dict(arrays), perturb)[y.name]]

    yes, no = (make_graph(steps, [], [y]) for steps, y in branches)
    node = helper.make_node(
        "If", [condition.name], [next(b.names)], then_branch=yes, else_branch=no
    )
    is_exact = all(y.is_exact for _, y in branches)
    b.add(Step(node, compute), everything(b), [x.dtype], is_exact)


def loop(b):
    x = b.operand()
    require(x.is_float or x.is_exact)
    stacks = b.chance(0.5)
    trips = [b.choose(range(stacks, 4)) for _ in range(RUNS)]
    count = b.input(trips, "int64") if b.chance(0.5) else b.constant(trips[0])
    index = Value(next(b.names), "int64", [np.array(0)] * RUNS)
    going = Value(next(b.names), "bool", [np.array(True)] * RUNS)
    carried = Value(next(b.names), x.dtype, x.arrays, not x.is_float)
    with b.subgraph() as steps:
        still_going = arithmetic.apply(b, "Identity", going)
        b.pool += [index, carried]
        play(b, IN_LOOPS, b.choose([1, 2, 3]))
        results = [last_like(b, x, lambda y: y.shape == x.shape) for _ in range(1 + stacks)]

    def compute(arrays, perturb):
        state, items = arrays[x.name], []
        for i in range(arrays[count.name]):
            known = {index.name: np.array(i), going.name: np.array(True), carried.name: state}
            known = evaluate(steps, arrays | known, perturb)
            state = known[results[0].name]
            items.append(known[results[-1].name])
        return [state, np.stack(items)] if stacks else [state]

    inputs = [declare(index, []), declare(going, []), declare(carried)]
    body = make_graph(steps, inputs, [still_going, *results])
    names = [next(b.names) for _ in results]
    node = helper.make_node("Loop", [count.name, "", x.name], names, body=body)
    b.add(Step(node, compute), everything(b), [x.dtype] * len(names), not x.is_float)


PLAIN = arithmetic.MOVES + movement.MOVES + transformers.MOVES
CONTROL = [branch, loop]
# A body is drawn up on the values of its first iteration, so its moves must suit any values.
IN_LOOPS = [arithmetic.activation, arithmetic.binary, arithmetic.selection, movement.transposing]
IN_LOOPS += [movement.slicing, transformers.batched_product, transformers.lone_softmax]
THEMES = [
    PLAIN + CONTROL + images.MOVES,
    arithmetic.MOVES + movement.MOVES + CONTROL,
    movement.MOVES * 2 + arithmetic.MOVES + [transformers.batched_product],
    transformers.MOVES * 4 + PLAIN,
    images.MOVES * 4 + PLAIN,
    [transformers.attention],
    quantized.MOVES,
]


@dataclasses.dataclass
class Case:
    model: onnx.ModelProto
    builder: Builder
    outputs: list

    def feeds(self, run):
        return {x.name: x.arrays[run].astype(x.dtype) for x in self.builder.inputs}

    def replay(self, run, perturb):
        """The outputs, with `perturb` applied to the result of every step that rounds."""
        arrays = {x.name: x.arrays[run] for x in self.builder.inputs + self.builder.constants}
        evaluate(self.builder.steps, arrays, perturb)
        return [arrays[y.name] for y in self.outputs]


def generate(seed, every_output=False):
    """The outputs are the values that nothing uses, and a few that something does."""
    b = Builder(seed)
    moves = b.choose(THEMES)
    while not b.steps:
        play(b, moves, min(b.choose([1, 2, 4, 6, 10]), len(moves)))
    used = {name for step in b.steps for name in step.node.input}
    exposure = b.choose([0, 0, 0.05, 0.2])
    outputs = [x for x in b.pool if b.chance(exposure) or x.name not in used or every_output]
    outputs = outputs or b.pool[-1:] or b.inputs + b.constants
    graph = b.graph(outputs)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)], ir_version=11)
    return Case(model, b, outputs)
