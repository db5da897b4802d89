#!/usr/bin/env bash
# Lints all JavaScript.
set -euo pipefail

tests/browser/node_modules/.bin/eslint --config tests/browser/eslint.config.js --max-warnings 0 .
