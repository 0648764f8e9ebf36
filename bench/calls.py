"""A sequence of calls on one loaded model, in which a call may take the previous one's outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from bench.samples import Array

Tensors = dict[str, Array]


class EngineError(Exception):
    """An engine refused a model, raised, crashed or hung."""


@dataclass(frozen=True)
class Call:
    label: str
    feeds: Tensors
    # Input name to the output of the previous call that feeds it.
    carried: dict[str, str] = field(default_factory=dict)

    def resolve(self, earlier: Sequence[Tensors]) -> Tensors:
        """Returns every input, given the outputs of the calls before this one."""
        return self.feeds | {name: earlier[-1][output] for name, output in self.carried.items()}


def play(calls: Sequence[Call], run: Callable[[Tensors], Tensors]) -> list[Tensors]:
    results: list[Tensors] = []
    for call in calls:
        try:
            results.append(run(call.resolve(results)))
        except EngineError as error:
            raise EngineError(f"{call.label}: {error}") from error
    return results
