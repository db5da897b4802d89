#!/usr/bin/env bash
# The unit tests again, with assertions, under AddressSanitizer and UndefinedBehaviorSanitizer. This build has an object
# file for each layer, so the test `layers` also checks the calls between them here.
set -euo pipefail

cmake --preset sanitize >/dev/null
cmake --build build-sanitize --parallel "$(nproc)" --target pipeplan_tests >/dev/null
[ "${1:-}" != --build-only ] || exit 0
ctest --test-dir build-sanitize --label-regex layers --output-on-failure --no-tests=error

# In shards, because under the sanitizers a process for each test would spend more time starting than most tests take.
cd build-sanitize/tests
export GTEST_TOTAL_SHARDS=8
seq 0 $((GTEST_TOTAL_SHARDS - 1)) | xargs -P "$(nproc)" -I SHARD_NUMBER env GTEST_SHARD_INDEX=SHARD_NUMBER ./pipeplan_tests --gtest_brief=1
