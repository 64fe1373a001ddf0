#!/usr/bin/env bash
# usage: tests/run.sh [CTEST OPTIONS]
# Installs what is missing, builds, and runs the tests. For some of them: tests/run.sh -R cli/plot
set -euo pipefail
# shellcheck source=jobs/setup.sh
source "$(dirname "$0")/../jobs/setup.sh"

provide build tests
build "$root/build" -DLOCKSTEP_TESTS=ON
say "Testing"
ctest --test-dir "$root/build" --parallel "$cores" --output-on-failure --no-tests=error "$@"
