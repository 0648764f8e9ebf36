"""The helper that optimum needs. The other modules are ONNX Runtime's, where that is installed."""

import pkgutil
import sys

__path__ = pkgutil.extend_path(__path__, __name__)

# Those modules import each other by their bare names.
sys.path.extend(__path__[1:])
