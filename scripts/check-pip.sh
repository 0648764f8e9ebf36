#!/usr/bin/env bash
# Installs the package with pip into a new environment, and uses it from outside the checkout.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset PYTHONPATH

python3 -m venv "$work/env"
# With the folder depth and the flags of the test preset, ccache already holds most of the objects.
CXX=${CXX:-$(command -v c++)} "$work/env/bin/pip" install -q "$root" -Cbuild-dir="$root/build/pip" -Ccmake.define.AZOLLA_WERROR=ON

cd "$work"
env/bin/python "$root/examples/classify.py" "$root/examples/iris.onnx"
env/bin/azolla bench "$root/examples/iris.onnx" --runs 1
env/bin/python -m azolla.dropin -c \
  'import importlib.metadata as m, onnxruntime as o; assert m.version("onnxruntime") == o.__version__'
env/bin/azolla bench "$root/examples/iris.onnx" --runs 1 --provider JitExecutionProvider
