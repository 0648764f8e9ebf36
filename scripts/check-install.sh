#!/usr/bin/env bash
# Installs a finished build, moves the prefix, and uses it as an outside project would.
set -euo pipefail

if [[ $# -ne 1 ]]; then
  echo "usage: $0 BUILD_DIR" >&2
  exit 2
fi
examples=$(cd "$(dirname "$0")/../examples" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
prefix=$work/moved
warnings=(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror)

fail() {
  echo "$0: $*" >&2
  exit 1
}

check_example() {
  local printed
  printed=$("$@" "$examples/iris.onnx" | cut -d' ' -f1 | xargs)
  [[ $printed == "setosa virginica" ]] || fail "$* printed: $printed"
}

cmake --install "$1" --prefix "$work/original" >/dev/null
mv "$work/original" "$prefix"
library=$(find "$prefix" -name libazolla.so)
libraries=$(dirname "$library")

echo "The library exports exactly what the headers declare"
diff <(grep -ohP '^AZL_API .*?\K\bazl_\w+(?=\()' "$prefix"/include/azolla/*.h | sort) \
  <(nm -D --defined-only "$library" | cut -d' ' -f3 | sort)
[[ $(readelf -d "$library") == *"soname: [libazolla.so."* ]] || fail "the library has no SONAME"

echo "The command runs"
"$prefix/bin/azolla" bench "$examples/iris.onnx" --runs 1 >/dev/null

echo "The examples build with find_package"
cmake -S "$examples" -B "$work/build" -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build "$work/build" >/dev/null
check_example "$work/build/classify_c"
check_example "$work/build/classify_cpp"

echo "The examples build with pkg-config, as C99 and as C++17 without RTTI"
read -ra flags < <(PKG_CONFIG_PATH=$libraries/pkgconfig pkg-config --cflags --libs azolla)
"${CC:-cc}" -std=c99 "${warnings[@]}" "$examples/classify.c" "${flags[@]}" -o "$work/c"
"${CXX:-c++}" -std=c++17 -fno-rtti "${warnings[@]}" "$examples/classify.cpp" "${flags[@]}" \
  -o "$work/cpp"
check_example env LD_LIBRARY_PATH="$libraries" "$work/c"
check_example env LD_LIBRARY_PATH="$libraries" "$work/cpp"
