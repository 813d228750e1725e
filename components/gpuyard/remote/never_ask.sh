#!/bin/sh
# The ssh of a jump host is not told that there is no terminal. Any answer from here, even an empty one, would be sent.
echo gpuyard-asked >>"$GPUYARD_SSH_LOG"
kill "$PPID"
