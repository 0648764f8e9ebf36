#!/usr/bin/env bash
# Runs the ONNX backend suite, the operators' tests and the random graphs on the JIT and on oneDNN.
# Run `make test` first.
set -euo pipefail
cd "$(dirname "$0")/.."
export PYTHONPATH=${BUILD:-build/test}/python ORT_DISABLE_TELEMETRY=1

# The tests' processes outnumber the cores, where OpenMP's threads should not spin.
export OMP_WAIT_POLICY=passive

XDG_CACHE_HOME=$(mktemp -d)
export XDG_CACHE_HOME
trap 'rm -rf "$XDG_CACHE_HOME"' EXIT

AZOLLA_ISA=avx2 "${PYTHON:-.venv/bin/python}" -m pytest -q -n auto tests/python/jit

for provider in JitExecutionProvider DnnlExecutionProvider; do
  AZOLLA_TEST_PROVIDER=$provider "${PYTHON:-.venv/bin/python}" -m pytest -q -n auto \
    tests/python/conformance/test_backend.py \
    tests/python/{attention,convolution,core,elementwise,image,indexing,matmul,quantized,random_graphs}
done
