"""The gradients of random graphs, against differences of their float64 NumPy programs."""

import numpy as np
import pytest
import support
from gradient_support import TRAINING, gradient_model, normal
from onnx import helper
from random_graphs.builder import RUNS, evaluate, unperturbed
from random_graphs.graphs import generate

STEP = 1e-6


def is_smooth(case):
    """Rounding to a narrow type or to codes has steps, which gradients ignore."""
    values = case.builder.pool + case.builder.inputs
    text = case.model.SerializeToString()
    is_wide = all(x.dtype in ("float32", "float64") for x in values if x.is_float)
    return is_wide and b"Quantize" not in text and any(y.is_float for y in case.outputs)


def slope_along(case, run, seeds, directions):
    """None where the two sides disagree, as at a corner, or where a value is not finite."""
    given = {x.name: x.arrays[run] for x in case.builder.inputs + case.builder.constants}

    def total(step):
        moved = {name: given[name] + step * direction for name, direction in directions.items()}
        arrays = evaluate(case.builder.steps, given | moved, unperturbed)
        return sum((arrays[name] * seed).sum() for name, seed in seeds.items())

    here = total(0)
    ahead, behind = (total(STEP) - here) / STEP, (here - total(-STEP)) / STEP
    return (ahead + behind) / 2 if abs(ahead - behind) <= 1e-3 * max(1, abs(ahead)) else None


def check_graph(case):
    """Returns the number of comparisons."""
    sources = [x for x in case.builder.inputs if x.is_float]
    outputs = [y for y in case.outputs if y.is_float]
    if not sources or not is_smooth(case):
        return 0
    forward = case.model
    forward.opset_import.append(helper.make_opsetid(TRAINING, 1))
    del forward.graph.output[:]
    for y in outputs:
        forward.graph.node.append(helper.make_node("Cast", [y.name], [f"wide_{y.name}"], to=11))
        forward.graph.output.append(helper.make_empty_tensor_value_info(f"wide_{y.name}"))
    examples = {f"seed_{y.name}": y.arrays[0] for y in outputs}
    model = gradient_model(forward, [x.name for x in sources], examples)
    sessions = [support.load(model, optimize) for optimize in (True, False)]

    count = 0
    for run in range(RUNS):
        seeds = {y.name: normal(*y.arrays[run].shape, seed=i) for i, y in enumerate(outputs)}
        directions = {x.name: normal(*x.arrays[run].shape, seed=99) for x in sources}
        expected = slope_along(case, run, seeds, directions)
        feeds = case.feeds(run) | {f"seed_{name}": seed for name, seed in seeds.items()}
        for session in sessions:
            found = session.run(None, feeds)
            if expected is None:
                continue
            terms = [g * d for g, d in zip(found, directions.values(), strict=True)]
            bound = 2e-3 * max(1, sum(np.linalg.norm(part) for part in terms))
            assert abs(sum(part.sum() for part in terms) - expected) <= bound, f"run {run}"
            count += 1
    return count


@pytest.mark.parametrize("first", range(0, 150, 30))
@np.errstate(all="ignore")
def test_random_graphs(first):
    assert sum(check_graph(generate(seed)) for seed in range(first, first + 30)) >= 20
