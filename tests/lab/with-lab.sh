#!/usr/bin/env bash
# with-lab.sh COMMAND...: run it with .lab/env sourced. A lab that this started is stopped afterwards.
set -euo pipefail
source "$(dirname "$0")/common.sh"
cd "$CHECKOUT"
k8s_running || hpc_running || trap '"$LAB/lab" down' EXIT
"$LAB/lab" up
(
    # shellcheck source=/dev/null
    source "$CLIENT/env"
    unset PYTHONUNBUFFERED # which users lack, and which hides a missing flush
    unset PYTHONDONTWRITEBYTECODE # the tests start Python thousands of times
    "$@"
)
