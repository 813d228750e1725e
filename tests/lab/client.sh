#!/usr/bin/env bash
# Write the checkout's .lab/: the user's copy of the credentials, links to the tools, and env.
set -euo pipefail
source "$(dirname "$0")/common.sh"
source "$LAB/podman.sh"
source "$LAB/hpc/ssh-config.sh"
source "$LAB/install/versions.sh"

install -d -m 700 "$CLIENT"
mkdir -p "$CLIENT"/{bin,older/bin,state}
# Files are made here and then renamed, since a test may be reading the old ones.
new=$(mktemp -d "$CLIENT/new.XXXXXX")
trap 'rm -rf "$new"' EXIT
as_root "$LAB/servers.sh" credentials | tar -x --no-same-owner -C "$new"
password=$(<"$new/registry-password")
rm "$new/registry-password"
print_ssh_config "$CLIENT/ssh_config" "$CLIENT/alice" "$CLIENT/known_hosts" >"$new/ssh_config"
[[ -s $CLIENT/auth.json ]] || echo '{"auths": {}}' >"$new/auth.json"

# Links, because a conda prefix on PATH would hide the system's python, openssl and more.
# Pulumi finds its language hosts beside its real path.
link() { [[ $(readlink "$CLIENT/$2") == "$1" ]] || ln -sfn "$1" "$CLIENT/$2"; }
link "$TOOLS/kubernetes/bin/kubectl" bin/kubectl
link "$TOOLS/apptainer/bin/shellcheck" bin/shellcheck
link "$TOOLS/actionlint/bin/actionlint" bin/actionlint
link "$TOOLS/apptainer/bin/apptainer" bin/apptainer
link "$TOOLS/pulumi-older/bin/pulumi" older/bin/pulumi
pulumi=$(current_pulumi) || pulumi=$TOOLS/pulumi-older/bin/pulumi
link "$pulumi" bin/pulumi

quote() { printf "'%s'" "${1//\'/\'\\\'\'}"; } # for any POSIX shell, which printf %q is not
variable() { echo "export $1=$(quote "$2")"; }
{
    echo "export PATH=$(quote "$CHECKOUT/.venv/bin:$CLIENT/bin"):\"\$PATH\""
    variable KUBECONFIG "$CLIENT/student.kubeconfig"
    variable KUBECACHEDIR "$CLIENT/kubectl-cache"
    variable LAB_ADMIN_KUBECONFIG "$CLIENT/admin.kubeconfig"
    variable GPUYARD_SSH_CONFIG "$CLIENT/ssh_config"
    variable LAB_REGISTRY "$REGISTRY"
    variable LAB_REGISTRY_USER "$REGISTRY_USER"
    variable LAB_REGISTRY_PASSWORD "$password"
    variable LAB_BASE_IMAGE "$BASE_IMAGE"
    variable CONTAINERS_CONF "$CONTAINERS_CONF"
    variable CONTAINERS_STORAGE_CONF "$CONTAINERS_STORAGE_CONF"
    variable CONTAINERS_REGISTRIES_CONF "$CONTAINERS_REGISTRIES_CONF"
    variable REGISTRY_AUTH_FILE "$CLIENT/auth.json"
    variable LAB_LMOD "$TOOLS/lmod/lmod/lmod"
    variable LAB_HPC_DIR "$HPC_DIR"
    variable LAB_K8S_DIR "$K8S_DIR"
    variable LAB_OLDER_PULUMI "$CLIENT/older/bin"
    variable PULUMI_BACKEND_URL "file://$CLIENT/state"
    variable PULUMI_CONFIG_PASSPHRASE gpuyard-lab
    variable PULUMI_SKIP_UPDATE_CHECK true
} >"$new/env"
chmod 600 "$new"/*
mv -f "$new"/* "$CLIENT"

if ((EUID != 0)); then # root's store has the base image already
    configure_podman
    podman image exists "$BASE_IMAGE" || {
        say "pulling the base image into your rootless Podman store"
        with_login "$password" pull --quiet "$BASE_IMAGE" >/dev/null
    }
fi
say "up. Next: source $(printf %q "${CLIENT#"$PWD"/}/env")"
