#!/usr/bin/env bash
# make demo-lab: set everything up, deploy the gpu-dev stack to the lab, and say what to try next.
set -euo pipefail
source "$(dirname "$0")/common.sh"
cd "$CHECKOUT"
"$LAB/lab" install --quick
"$LAB/lab" up
# shellcheck source=/dev/null
source "$CLIENT/env"

pulumi stack select --create gpu-dev
pulumi up -s gpu-dev --yes
url=$(gpuyard open explore --print -s gpu-dev)

cat <<END

The notebook is at $url

Things to try next:
  source .lab/env           # first: points pulumi, gpuyard, kubectl and podman at the lab
  gpuyard check
  gpuyard logs explore
  gpuyard shell explore
  gpuyard submit ranks nodes    # on Slurm, and on the two Podman hosts
  gpuyard logs -f ranks
  gpuyard status
  pulumi preview --diff --policy-pack policies    # after editing stacks/Pulumi.gpu-dev.yaml
  make down                 # stops the lab
END
