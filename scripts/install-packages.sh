#!/usr/bin/env bash
# Installs those of the named Debian or Ubuntu packages that are missing, and says which.
set -euo pipefail

if ! command -v dpkg-query >/dev/null; then
  echo "This is not Debian or Ubuntu; make sure that you have the equivalents of: $*" >&2
  exit 0
fi

missing=()
for package in "$@"; do
  if [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
    missing+=("$package")
  fi
done
((${#missing[@]} > 0)) || exit 0

echo "Installing system packages: ${missing[*]}"
as_root=()
((EUID == 0)) || as_root=(sudo)
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
  apt-get install -y -qq --no-install-recommends "${missing[@]}"
