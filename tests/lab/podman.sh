# shellcheck shell=bash
# Podman on the machine itself: a store of its own, and no bridge or firewall rules.
# Root uses the store beside the cluster, and anyone else a rootless one in their cache folder.
if ((EUID == 0)); then
    PODMAN_DIR=$K8S_DIR/podman PODMAN_RUN=/run/gpuyard-lab
else
    PODMAN_DIR=$TOOLS/podman PODMAN_RUN=/tmp/gpuyard-lab-$EUID
fi
export CONTAINERS_CONF=$PODMAN_DIR/containers.conf
export CONTAINERS_STORAGE_CONF=$PODMAN_DIR/storage.conf
export CONTAINERS_REGISTRIES_CONF=$PODMAN_DIR/registries.conf

# Names the store outright, so that nothing here can touch the user's own containers.
# With --root, Podman drops the options of storage.conf, and its mount of the store would hide the containers'.
lab_podman() {
    podman --root "$PODMAN_DIR/store" --runroot "$PODMAN_RUN/store" \
        --storage-driver overlay --storage-opt overlay.skip_mount_home=true "$@"
}

configure_podman() {
    mkdir -p "$PODMAN_DIR"
    # With a runroot over 50 characters, Podman 4.3 hangs for 20 s after each run.
    install -d -m 700 "$PODMAN_RUN"
    [[ -O $PODMAN_RUN && ! -L $PODMAN_RUN ]] || die "$PODMAN_RUN belongs to someone else"
    # Podman's own default limits cannot be set without CAP_SYS_RESOURCE.
    cat >"$CONTAINERS_CONF" <<END
[containers]
netns = "host"
cgroups = "no-conmon"
log_driver = "k8s-file"
default_ulimits = ["nofile=$(ulimit -Hn):$(ulimit -Hn)", "nproc=4096:4096"]
[network]
network_config_dir = "$PODMAN_DIR/networks"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
lock_type = "file"
tmp_dir = "$PODMAN_RUN/libpod"
END
    cat >"$CONTAINERS_STORAGE_CONF" <<END
[storage]
driver = "overlay"
graphroot = "$PODMAN_DIR/store"
rootless_storage_path = "$PODMAN_DIR/store"
runroot = "$PODMAN_RUN/store"
[storage.options.overlay]
skip_mount_home = "true"
END
    printf '[[registry]]\nlocation = "%s"\ninsecure = true\n' "$REGISTRY" >"$CONTAINERS_REGISTRIES_CONF"
    # Rootless Podman 4.3 ignores graphroot and runroot above, but a store remembers its first runroot.
    lab_podman --log-level error ps >/dev/null
}

# with_login PASSWORD ARGUMENTS...: run Podman logged in, without touching anyone's auth file.
with_login() (
    auth=$(mktemp)
    trap 'rm -f "$auth"' EXIT
    printf '{"auths": {"%s": {"auth": "%s"}}}' "$REGISTRY" "$(printf %s "$REGISTRY_USER:$1" | base64 -w0)" >"$auth"
    REGISTRY_AUTH_FILE=$auth podman "${@:2}"
)

# Remove the store's containers, which hold mounts. Its images stay.
stop_podman() {
    [[ -d $PODMAN_RUN && -O $PODMAN_RUN && -s $CONTAINERS_STORAGE_CONF ]] || return 0
    lab_podman rm --all --force --time 0 >/dev/null || die "could not remove the containers in $PODMAN_DIR"
    # An interrupted build leaves a container that --all doesn't cover.
    for id in $(lab_podman ps --all --external --quiet); do lab_podman rm --force "$id" >/dev/null; done
    if ((EUID == 0)); then # rmdir leaves the cgroup alone if another Podman has containers in it
        rmdir /sys/fs/cgroup/{,*/}libpod_parent 2>/dev/null || true
    else # rootless Podman keeps a process to hold its user namespace, and this is its way to end it
        lab_podman system migrate
    fi
    rm -rf --one-file-system "$PODMAN_RUN"
}
