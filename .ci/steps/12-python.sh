#!/usr/bin/env bash
# Creates .venv, with the Python tools and the frameworks that the tests run.
set -euo pipefail

uv --version &>/dev/null || python3 -m pip install --quiet --root-user-action ignore uv
uv sync --locked --quiet
