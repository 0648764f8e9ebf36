"""Builds missing models in an environment of their own, so that PyTorch stays out of this one."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from bench import cache

_PACKAGE = Path(__file__).resolve().parent
_REQUIREMENTS = _PACKAGE / "export" / "requirements.txt"


def prepare(names: Sequence[str]) -> list[str]:
    """Builds those of the named models that are not in the cache, and returns any that failed."""
    if missing := _missing(names):
        command = [
            str(environment("export-env", _REQUIREMENTS, "3.11")),
            "-m",
            "bench.export",
            *missing,
        ]
        subprocess.run(
            command, check=False, cwd=_PACKAGE.parent, env=variables(), stdout=sys.stderr
        )
    return _missing(names)


def _missing(names: Sequence[str]) -> list[str]:
    return [name for name in names if not cache.model_path(name).exists()]


def variables() -> dict[str, str]:
    """This process's variables, less the one that would let its packages leak in."""
    kept = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return kept | {"AZOLLA_BENCH_CACHE": str(cache.root()), "PYTHONNOUSERSITE": "1"}


def environment(name: str, requirements: Path, python_version: str) -> Path:
    """The interpreter of a cached environment that has PyTorch and `requirements`."""
    # An environment cannot be moved into place, so a stamp written last says that it is whole.
    prefix = cache.root() / name
    python = prefix / "bin" / "python"
    stamp = prefix / "installed-requirements.txt"
    with cache.locked(prefix.name):
        if not stamp.exists() or stamp.read_text() != requirements.read_text():
            print(f"Installing PyTorch and {requirements} in {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            _install(prefix, python, requirements, python_version)
            shutil.copyfile(requirements, stamp)
    return python


def _install(prefix: Path, python: Path, requirements: Path, python_version: str) -> None:
    pip = [str(python), "-m", "pip", "install", "--quiet"]
    if micromamba := shutil.which("micromamba"):
        # conda-forge has a CPU-only PyTorch, a fraction of the size of PyPI's.
        create = [micromamba, "create", "--yes", "--quiet", "--prefix", str(prefix)]
        packages = [f"python={python_version}", "pip", "pytorch-cpu", "torchvision=*=cpu*"]
        commands = [[*create, "--channel", "conda-forge", *packages]]
    else:
        commands = [[sys.executable, "-m", "venv", str(prefix)], [*pip, "torch", "torchvision"]]
    for command in [*commands, [*pip, "--requirement", str(requirements)]]:
        subprocess.run(command, check=True, env=variables(), stdout=sys.stderr)
