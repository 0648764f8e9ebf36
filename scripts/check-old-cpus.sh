#!/usr/bin/env bash
# Runs the kernel tests and the OCR recogniser of one build on emulated processors that lack this
# one's instructions. Run `make test` first.
set -euo pipefail
cd "$(dirname "$0")/.."
build=${1:-build/test}

if [[ $(uname -m) != x86_64 ]]; then
  echo "These are x86-64 processors; there is nothing to check on $(uname -m)."
  exit 0
fi
scripts/install-packages.sh qemu-user
.venv/bin/python scripts/write_ocr_case.py "$build/ocr-case"

check() {
  local emulate=(qemu-x86_64 -cpu "$1,check=off")
  "${emulate[@]}" "$build/bin/azolla" devices --json | grep -q "\"$2\""
  "${emulate[@]}" "$build/tests/kernels_test" --gtest_brief=1
  "${emulate[@]}" "$build/bin/azolla" test --threads 1 --atol 1e-4 "$build/ocr-case"
  echo "$1 runs the $2 kernels"
}

check qemu64 baseline &
first=$!
check Nehalem sse4
wait $first
check SandyBridge sse4 &
first=$!
check Haswell avx2
wait $first
