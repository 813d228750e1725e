#!/usr/bin/env bash
# Get the current Pulumi CLI and the Kubernetes plugin: what is installed, else Pulumi's downloads, else Go builds.
set -euo pipefail
source "$(dirname "$0")/../common.sh"
source "$LAB/install/versions.sh"
export PULUMI_SKIP_UPDATE_CHECK=true
cli=$TOOLS/pulumi-current plugin=$TOOLS/kubernetes-plugin

download_cli() (
    may_download || return
    say "downloading Pulumi $PULUMI_VERSION"
    new=$(mktemp -d "$TOOLS/download.XXXXXX") || return
    trap 'rm -rf "$new"' EXIT
    download "https://get.pulumi.com/releases/sdk/pulumi-v$PULUMI_VERSION-linux-x64.tar.gz" "$new/cli.tar.gz" &&
        tar -xzf "$new/cli.tar.gz" --no-same-owner -C "$new" && rm -rf "$cli" && mv "$new/pulumi" "$cli"
)

if [[ ${1:-} == --quick ]]; then
    current_pulumi >/dev/null || download_cli || true
elif ! current_pulumi >/dev/null; then
    [[ -x $cli/pulumi ]] || download_cli || "$LAB/install/go-build.sh" cli "$cli/pulumi"
    # A build has no Python language host, and runs with conda-forge's. The host, which marks it whole, comes last.
    for name in analyzer-policy-python resource-pulumi-python language-python-exec language-python; do
        [[ -e $cli/pulumi-language-python && -e $cli/pulumi-language-python-exec ]] && break
        cp "$TOOLS/pulumi-older/bin/pulumi-$name" "$cli/part"
        mv "$cli/part" "$cli/pulumi-$name"
    done
fi
pulumi=$(current_pulumi) || pulumi=$TOOLS/pulumi-older/bin/pulumi
[[ ${1:-} == --quick ]] || current_pulumi >/dev/null || die "the Pulumi CLI in $cli does not run: remove that folder and try again"

install_plugin() { "$pulumi" plugin install resource kubernetes "$PLUGIN_VERSION" --exact --reinstall "$@" </dev/null; }
has_plugin && exit
say "installing Pulumi's Kubernetes plugin $PLUGIN_VERSION"
if [[ ! -x $plugin/pulumi-resource-kubernetes ]]; then
    may_download && install_plugin && exit
    "$LAB/install/go-build.sh" plugin "$plugin/pulumi-resource-kubernetes"
fi
install_plugin --file "$plugin"
