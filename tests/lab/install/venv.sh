#!/usr/bin/env bash
# Make .venv, and again when pyproject.toml changes. Needs no lab, root or Linux.
set -euo pipefail
source "$(dirname "$0")/../common.sh"
cd "$CHECKOUT"
stamp=.venv/installed-pyproject.toml
if cmp -s pyproject.toml $stamp && [[ -x .venv/bin/python ]]; then exit; fi

say "installing gpuyard into .venv"
if ! .venv/bin/python -m pip --version &>/dev/null; then
    python=$(recent_python) || die "gpuyard needs Python 3.11 or later, and PATH has none"
    "$python" -m venv --clear .venv || die "could not make .venv (on Debian: apt-get install python3-venv)"
fi
.venv/bin/python -m pip install --quiet -e '.[dev]'
cp pyproject.toml $stamp
