"""Azolla under ONNX Runtime's name. `get_build_info()` tells the two apart.

Where ONNX Runtime is installed too, the tools that it writes in Python, such as
`onnxruntime.quantization`, are taken from it. Its engine is never loaded.
"""

import pkgutil

from azolla import _log

from . import capi as capi
from .capi.onnxruntime_pybind11_state import *  # noqa: F403
from .capi.onnxruntime_pybind11_state import get_build_info, get_version_string

__path__ = pkgutil.extend_path(__path__, __name__)  # noqa: F405
__version__ = get_version_string()

_log.write(_log.INFO, f"{get_build_info()} stands in for onnxruntime {__version__}")
