#!/usr/bin/env bash
set -euo pipefail

# With the options of build/, so that ccache has the library's objects already.
PIPEPLAN_CMAKE_OPTION=-DPIPEPLAN_WERROR=ON scripts/test-packages
