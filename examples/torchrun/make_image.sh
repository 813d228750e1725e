#!/usr/bin/env bash
# Puts conda-forge's CPU PyTorch on the lab's small image, and copies the SIF to the lab, whose hosts reach no index.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root

mkdir -p "$root/.singularity.d/env"
tar -xf "$LAB_HPC_DIR/images/python.tar" -C "$root"
cp -L --parents /usr/lib/x86_64-linux-gnu/lib{dl.so.2,pthread.so.0,rt.so.1,util.so.1} "$root"
micromamba create --yes --quiet --prefix "$root/opt/torch" --relocate-prefix /opt/torch --channel conda-forge \
    python=3.11 'pytorch=2.13.0=cpu_generic*' numpy
echo 'export PATH=/opt/torch/bin:/usr/bin' >"$root/.singularity.d/env/90-environment.sh"

apptainer build --mksquashfs-args "-Xcompression-level 1" "$work/pytorch.sif" "$root"
ssh -F "$GPUYARD_SSH_CONFIG" gpuyard-lab 'cat >/work/alice/pytorch.sif' <"$work/pytorch.sif"
