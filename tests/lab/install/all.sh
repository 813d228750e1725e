#!/usr/bin/env bash
# Install whatever the lab needs and the machine lacks. With --browser, also Chromium and Docker for the tests.
# With --quick, the Pulumi CLI is never built: conda-forge's older one serves if there is no other.
set -euo pipefail
source "$(dirname "$0")/../common.sh"
[[ ${1:---browser} =~ ^--(browser|quick)$ ]] || die "usage: tests/lab/lab install [--browser | --quick]"
"$LAB/install/preflight.sh"
source "$LAB/install/versions.sh"

if [[ ${1:-} == --browser ]]; then
    have chromium || APT+=(chromium)
    have dockerd || APT+=(docker.io)
fi
missing=()
for package in "${APT[@]}"; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
done
if ((${#missing[@]})); then
    say "installing with apt: ${missing[*]}"
    as_root "$LAB/install/apt.sh" "${missing[@]}"
fi

"$LAB/install/venv.sh"
# Checkouts share the tools, so only one of them installs at a time.
mkdir -p "$TOOLS"
flock --close "$TOOLS" "$LAB/install/conda.sh" kubernetes apptainer actionlint singularity lmod pulumi-older
flock --close "$TOOLS" "$LAB/install/pulumi.sh" "${1:-}"
