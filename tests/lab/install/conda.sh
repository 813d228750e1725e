#!/usr/bin/env bash
# conda.sh NAME...: make these prefixes of conda-forge programs in the user's cache folder.
set -euo pipefail
source "$(dirname "$0")/../common.sh"
source "$LAB/install/versions.sh"
umask 022 # the Slurm lab's user runs Apptainer from its prefix

get_micromamba() {
    say "downloading micromamba from its makers"
    download https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-linux-64 \
        "$TOOLS/micromamba.part" || die "could not get micromamba. Install it, and try again: $MICROMAMBA_HELP"
    chmod +x "$TOOLS/micromamba.part"
    mv "$TOOLS/micromamba.part" "$TOOLS/micromamba"
}

for name; do
    ! has_prefix "$name" || continue
    conda_tool >/dev/null || get_micromamba
    read -rd '' -a specs <<<"${CONDA[$name]}" || true
    say "installing from conda-forge: ${specs[*]}"
    rm -rf "${TOOLS:?}/$name"
    "$(conda_tool)" create --quiet --yes --prefix "$TOOLS/$name" --override-channels -c conda-forge "${specs[@]}" </dev/null
    has_prefix "$name" || die "$TOOLS/$name lacks some of: ${specs[*]}"
done
