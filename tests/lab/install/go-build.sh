#!/usr/bin/env bash
# go-build.sh cli|plugin OUTPUT: build Pulumi's CLI or its Kubernetes plugin from its Go module,
# for machines that cannot download them.
set -euo pipefail
source "$(dirname "$0")/../common.sh"
source "$LAB/install/versions.sh"
out=$2

go_is_recent() {
    local version
    version=$(GOTOOLCHAIN=local go env GOVERSION 2>/dev/null) && at_least "${version#go}" "$GO_VERSION"
}
if ! go_is_recent; then
    "$LAB/install/conda.sh" go
    unset GOROOT
    export PATH=$TOOLS/go/bin:$PATH CGO_ENABLED=0
    go_is_recent || export GOTOOLCHAIN=go$GO_VERSION # Go then fetches that release, as a module
fi

build() { # VERSION_VARIABLE=VALUE PACKAGE [COMPILER_FLAGS]
    go build -mod=mod -gcflags="all=${3:-} -dwarf=false" -gcflags='std=-dwarf=false' \
        -ldflags="-s -w -X $1" -o "$work/built" "$2"
}

say "building ${out##*/} with Go (once; 5 to 10 minutes on 2 cores)"
mkdir -p "${out%/*}"
work=$(mktemp -d "$TOOLS/build.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"
export GOWORK=off GOFLAGS="${GOFLAGS:-} -buildvcs=false" # the cache folder may be inside a repository
go mod init "lab/$1"

case $1 in
cli)
    module=github.com/pulumi/pulumi
    go mod edit -require "$module/pkg/v3@v$PULUMI_VERSION" -require "$module/sdk/v3@v$PULUMI_VERSION"
    build "$module/sdk/v3/go/common/version.Version=v$PULUMI_VERSION" "$module/pkg/v3/cmd/pulumi"
    ;;
plugin)
    module=github.com/pulumi/pulumi-kubernetes/provider/v4
    go mod edit -require "$module@$PLUGIN_REVISION"
    go mod download "$module"
    # `go install` refuses a module with a `replace` line, and the two embedded files are generated.
    source=$(go env GOMODCACHE)/$module@$PLUGIN_REVISION/cmd/pulumi-resource-kubernetes
    cp "$source/main.go" .
    cp "$source/schema.json" schema-embed.json
    cp "$source/terraform-mapping.json" terraform-mapping-embed.json
    # Unoptimised, to save time. Unlike the CLI, it is in no benchmark.
    build "$module/pkg/version.Version=v$PLUGIN_VERSION" . '-N -l'
    ;;
esac
mv "$work/built" "$out"
