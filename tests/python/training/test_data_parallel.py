"""Trainers that share their gradients."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
import support
from training_support import (
    LABELS,
    X,
    assert_equal,
    initializers,
    parameters,
    perceptron,
    regularised,
    trainer_of,
)

import azolla

EXAMPLE = Path(__file__).parents[3] / "examples" / "train_mpi.py"

# Open MPI on this machine alone, over shared memory.
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe"]
for setting in ("pml ob1", "btl self,vader", "oob_tcp_if_include lo", "plm isolated"):
    MPIRUN += ["--mca", *setting.split()]


def test_two_ranks_match_one_process_with_the_doubled_batch(tmp_path):
    onnx.save(perceptron(), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", support.normal(128, 5))
    np.save(tmp_path / "labels.npy", np.arange(128) % 3)
    for ranks in ("1", "2"):
        files = [tmp_path / name for name in ("model.onnx", "x.npy", "labels.npy", f"{ranks}.onnx")]
        command = [*MPIRUN, "-n", ranks, sys.executable, "-m", "mpi4py", EXAMPLE, *files]
        subprocess.run(command, check=True, timeout=120)
    alone, together = initializers(tmp_path / "1.onnx"), initializers(tmp_path / "2.onnx")
    assert_equal(together, alone, 1e-5)
    assert np.abs(alone["w2"] - initializers(perceptron())["w2"]).max() > 0.1


def team_of(model, size):
    """Trainers for as many threads."""
    barrier = threading.Barrier(size, timeout=60)
    offered = [None] * size

    def member(rank):
        def all_reduce(elements):
            offered[rank] = elements.copy()
            barrier.wait()
            elements[:] = sum(offered)
            barrier.wait()

        trainer = trainer_of(model)
        trainer.set_all_reduce(all_reduce, rank, size)
        return trainer

    return [member(rank) for rank in range(size)]


def step_together(team, batches):
    with ThreadPoolExecutor(len(team)) as pool:
        pairs = zip(team, batches, strict=True)
        return [pool.submit(trainer.train_step, x, LABELS) for trainer, x in pairs]


def test_ranks_drop_different_elements_and_stay_alike():
    team = team_of(regularised(), 3)
    assert len({step.result() for step in step_together(team, [X, X, X])}) == 3
    step_together(team, [X, X + 1, X * 2])
    for trainer in team[1:]:
        assert_equal(trainer.snapshot().tensors, team[0].snapshot().tensors)


def test_nan_on_one_rank_stops_all():
    team = team_of(perceptron(), 2)
    for step in step_together(team, [X, X * np.nan]):
        assert "NaN" in str(step.exception())
    for trainer in team:
        assert_equal(parameters(trainer), initializers(perceptron()))


def test_the_hook_may_return_its_sums_and_keep_its_array():
    kept = []

    def twice(elements):
        kept.append((elements, elements.copy()))
        return elements * 2

    alone, doubled = trainer_of(regularised()), trainer_of(regularised())
    doubled.set_all_reduce(twice, 0, 2)
    for _ in range(3):
        assert doubled.train_step(X, LABELS) == alone.train_step(X, LABELS)
    del doubled
    assert all((elements == before * 2).all() for elements, before in kept)


def test_what_the_hook_raises_reaches_the_caller():
    trainer = trainer_of(perceptron())
    trainer.set_all_reduce(lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        trainer.train_step(X, LABELS)
    trainer.set_all_reduce(lambda _: trainer.update())
    with pytest.raises(azolla.InvalidArgument, match="already in use"):
        trainer.train_step(X, LABELS)
    with pytest.raises(azolla.InvalidArgument, match="no rank 2 among 2"):
        trainer.set_all_reduce(print, 2, 2)
    assert_equal(parameters(trainer), initializers(perceptron()))
    trainer.set_all_reduce(None)
    trainer.train_step(X, LABELS)
