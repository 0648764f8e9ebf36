"""Has Azolla stand in for `onnxruntime`: `python -m azolla.dropin app.py`.

The stand-in is a real package on PYTHONPATH, so the processes that a program starts get it too.
"""

import os
from collections.abc import Mapping
from pathlib import Path

__all__: list[str] = []

# Holds the package `onnxruntime` and its metadata. That is in the form of an egg-info, because
# scikit-build-core leaves every dist-info folder but the wheel's own out of a wheel.
SHIM_FOLDER = str(Path(__file__).absolute().parent / "shim")


def environment(variables: Mapping[str, str] | None = None) -> dict[str, str]:
    """`variables`, or this process's, changed so that Python imports the stand-in."""
    changed = dict(os.environ if variables is None else variables)
    others = changed.get("PYTHONPATH")
    changed["PYTHONPATH"] = SHIM_FOLDER + os.pathsep + others if others else SHIM_FOLDER
    return changed
