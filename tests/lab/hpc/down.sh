#!/usr/bin/env bash
# Stop the Slurm lab. Every process and mount of it lives under one PID namespace, which the
# kernel empties when its init process ends. Homes, keys, images and logs stay.
set -euo pipefail
source "$(dirname "$0")/lib.sh"

gone() { ! pid_of lab; }

if pid=$(pid_of lab); then
    kill -KILL "$pid"
    retry 60 gone || die "process $pid is still there"
fi
rm -f "$W"/run/{*.pid,*.sock,ready}
