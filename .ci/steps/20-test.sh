#!/usr/bin/env bash
# The README's test command, with warnings as errors.
set -euo pipefail

cmake --preset test -DPIPEPLAN_WERROR=ON >/dev/null
scripts/test
