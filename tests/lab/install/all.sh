#!/usr/bin/env bash
# Install whatever the lab needs and the machine lacks. With --browser, also Chromium for the tests.
set -euo pipefail
source "$(dirname "$0")/../common.sh"
[[ ${1:---browser} == --browser ]] || die "usage: tests/lab/lab install [--browser]"
"$LAB/install/preflight.sh"
source "$LAB/install/versions.sh"

[[ -z ${1:-} ]] || have chromium || APT+=(chromium)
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
flock --close "$TOOLS" "$LAB/install/conda.sh" kubernetes apptainer actionlint singularity pulumi-older
flock --close "$TOOLS" "$LAB/install/pulumi.sh"
