#!/usr/bin/env bash
# Checks formatting, types, folder levels and clang-tidy's findings. `make lint` sets it up.
set -euo pipefail
cd "$(dirname "$0")/.."
build=${1:-build/test}

git ls-files -z '*.c' '*.cpp' '*.h' '*.hpp' | xargs -0 clang-format-19 --dry-run --Werror
ruff format --check
ruff check
mypy
python scripts/check_layers.py
"$build/tests/operators_page" | diff docs/operators.md - || { echo "Run make docs." >&2; exit 1; }
python scripts/run_clang_tidy.py "$build"
