#!/usr/bin/env bash
# Installs what the browser test and eslint need.
set -euo pipefail

npm ci --prefix tests/browser --no-audit --no-fund --silent
