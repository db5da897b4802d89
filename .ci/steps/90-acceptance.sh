#!/usr/bin/env bash
# The black-box acceptance suite, where a copy lies beside the checkout.
set -euo pipefail

suite=../shared/acceptance/accept.py
if [ -f "$suite" ]; then
  echo optimize uneven plan core calibrate pytorch pytorch_waits ci views partition faults launch models defaults |
    xargs -n 1 -P "$(nproc)" python3 "$suite" build/pipeplan
else
  echo "No acceptance suite beside the checkout."
fi
