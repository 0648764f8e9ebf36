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
        command = [str(_export_python()), "-m", "bench.export", *missing]
        subprocess.run(
            command, check=False, cwd=_PACKAGE.parent, env=_variables(), stdout=sys.stderr
        )
    return _missing(names)


def _missing(names: Sequence[str]) -> list[str]:
    return [name for name in names if not cache.model_path(name).exists()]


def _variables() -> dict[str, str]:
    """This process's variables, less the one that would let its packages leak in."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return variables | {"AZOLLA_BENCH_CACHE": str(cache.root()), "PYTHONNOUSERSITE": "1"}


def _export_python() -> Path:
    # An environment cannot be moved into place, so a stamp written last says that it is whole.
    prefix = cache.root() / "export-env"
    python = prefix / "bin" / "python"
    stamp = prefix / "installed-requirements.txt"
    with cache.locked(prefix.name):
        if not stamp.exists() or stamp.read_text() != _REQUIREMENTS.read_text():
            print(f"Installing PyTorch and the exporters in {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            _install(prefix, python)
            shutil.copyfile(_REQUIREMENTS, stamp)
    return python


def _install(prefix: Path, python: Path) -> None:
    pip = [str(python), "-m", "pip", "install", "--quiet"]
    if micromamba := shutil.which("micromamba"):
        # conda-forge has a CPU-only PyTorch, a fraction of the size of PyPI's.
        create = [micromamba, "create", "--yes", "--quiet", "--prefix", str(prefix)]
        packages = ["python=3.11", "pip", "pytorch-cpu", "torchvision=*=cpu*"]
        commands = [[*create, "--channel", "conda-forge", *packages]]
    else:
        commands = [[sys.executable, "-m", "venv", str(prefix)], [*pip, "torch", "torchvision"]]
    for command in [*commands, [*pip, "--requirement", str(_REQUIREMENTS)]]:
        subprocess.run(command, check=True, env=_variables(), stdout=sys.stderr)
