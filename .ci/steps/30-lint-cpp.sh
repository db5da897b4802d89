#!/usr/bin/env bash
set -euo pipefail

git ls-files -z '*.h' '*.cpp' | xargs -0 clang-format-22 --dry-run --Werror

# Clang would otherwise take the system's standard library, which may be older than that of the g++ on the PATH.
tidy=(clang-tidy-22 --config-file=.clang-tidy --quiet --extra-arg=-Wno-unknown-warning-option
  --extra-arg=-Wno-unused-command-line-argument --extra-arg=-Wno-ignored-optimization-argument
  "--extra-arg=--gcc-install-dir=$(dirname "$(realpath "$(g++ -print-libgcc-file-name)")")")

# The unity units hold every source of the build, and cost one pass over the standard headers each. Largest first.
find build -path '*/Unity/*.cxx' -not -path '*/_deps/*' -printf '%s %p\n' | sort -rn | cut -d ' ' -f 2- |
  xargs -d '\n' -P "$(nproc)" -n 1 "${tidy[@]}" -p build 2>&1 | { grep -v ' generated\.$' || true; }
"${tidy[@]}" tests/install/consumer/main.cpp -- -std=c++23 -Iinclude
