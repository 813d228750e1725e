#!/usr/bin/env bash
# See that the registry and root's Podman store have the base image: Debian, Git, Python, pip and JupyterLab.
# Its packages come from the sources that the machine's apt and pip are set up to use.
set -euo pipefail
source "$(dirname "$0")/lib.sh"
SUITE=bookworm PYTHON=3.11 JUPYTERLAB=4.4.10
password=$(<"$PKI/registry-password")
: >"$W/log/base-image.log"
run() { "$@" >>"$W/log/base-image.log" 2>&1 || fail base-image "$1 failed"; }

in_registry() {
    local name=${BASE_IMAGE#*/}
    curl -fsI --noproxy '*' -m 30 -o /dev/null -K - "http://127.0.0.1:5000/v2/${name%:*}/manifests/${name#*:}" \
        -H 'Accept: application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json' \
        <<<"user = $REGISTRY_USER:$password"
}

build() {
    # shellcheck disable=SC2016
    mirror=${LAB_DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' "Codename: $SUITE" 'Label: Debian' | sed -n 1p)}
    fs=$(mktemp -d "$W/image.XXXXXX")
    trap 'rm -rf --one-file-system "$fs"' EXIT
    chmod 755 "$fs"
    run unshare --mount mmdebstrap --variant=apt --include=git,python3-pip,python3-venv,python-is-python3 \
        "$SUITE" "$fs" ${mirror:+"deb $mirror $SUITE main"} # with none, mmdebstrap's default
    run /usr/bin/python3 -m pip download --only-binary :all: --python-version $PYTHON -d "$fs/wheels" "jupyterlab==$JUPYTERLAB"
    rm "$fs/usr/lib/python$PYTHON/EXTERNALLY-MANAGED" # so that "RUN pip install" works in derived images
    run chroot "$fs" env -i PATH=/usr/bin pip install --no-cache-dir --no-index --find-links /wheels jupyterlab
    # JupyterLab must not look for news, updates or extensions.
    install -D -m 644 /dev/stdin "$fs/etc/jupyter/jupyter_server_config.json" <<END
{"LabApp": {"news_url": null, "extension_manager": "readonly",
                        "check_for_updates_class": "jupyterlab.NeverCheckForUpdate"}}
END
    rm -rf "${fs:?}"/{wheels,etc/resolv.conf,etc/hostname} "${fs:?}"/{dev,var/cache/apt,var/lib/apt/lists,usr/share/{doc,man,locale}}/*
    tar -C "$fs" -c . | run podman import -c 'CMD ["/bin/sh"]' -c 'ENV LANG=C.UTF-8' \
        -c 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' - "$BASE_IMAGE"
}

if in_registry; then
    podman image exists "$BASE_IMAGE" || run with_login "$password" pull "$BASE_IMAGE"
else
    if ! podman image exists "$BASE_IMAGE"; then
        say "making the base image (once a machine; a few minutes)"
        build
    fi
    run with_login "$password" push "$BASE_IMAGE"
fi
