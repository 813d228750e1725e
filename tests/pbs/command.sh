#!/bin/sh
# Each command in bin/ is a link to this.
PYTHONPATH=/opt exec /usr/bin/python3 -PSm pbs "${0##*/}" "$@"
