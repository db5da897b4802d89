#!/usr/bin/env bash
# GCC 16, CMake 4.4, Python and Node.js 26 are expected on the PATH. This installs the rest.
set -euo pipefail

scripts/apt-install make nlohmann-json3-dev libcli11-dev libfmt-dev libutf8proc-dev zlib1g-dev libgtest-dev \
  clang-format-22 clang-tidy-22 ccache dpkg-dev file chromium
command -v actionlint >/dev/null ||
  micromamba create --yes --quiet --prefix "$PIPEPLAN_TOOLS" --override-channels --channel conda-forge actionlint
