#!/usr/bin/env bash
# On a machine with an NVIDIA GPU: the tests, compute-sanitizer, and the benchmark beside PyTorch.
set -euo pipefail
cd "$(dirname "$0")/.."

make --no-print-directory build
python=.venv/bin/python
export AZOLLA_TEST_PROVIDER=CUDAExecutionProvider PYTHONPATH=build/test/python
export ORT_DISABLE_TELEMETRY=1

scripts/check-gpu.sh --all
compute-sanitizer --error-exitcode 1 "$python" -m pytest -q tests/python/gpu
"$python" -m pip install -q -r bench/gpu/requirements.txt
"$python" -m bench.gpu
