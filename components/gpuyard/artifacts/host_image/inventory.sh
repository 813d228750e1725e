# shellcheck shell=sh
is_host_image() { case $1 in podman/?*) ;; *) return 1 ;; esac; }
condition_of_host_image() { :; }
discard_host_image() { ! podman image exists "localhost/gpuyard/${1#*/}" || podman rmi "localhost/gpuyard/${1#*/}" >/dev/null; }
