#!/usr/bin/env bash
# Run shellcheck over every shell script.
set -euo pipefail
source "$(dirname "$0")/common.sh"
cd "$CHECKOUT"
shellcheck=$(type -P "$TOOLS/apptainer/bin/shellcheck" || type -P shellcheck) ||
    die "shellcheck is missing: install it, or run tests/lab/lab install"
find tests/lab tests/pbs tests/extension components -name '*.sh' -exec "$shellcheck" tests/lab/lab .ci/run examples/digits/demo.sh {} +
