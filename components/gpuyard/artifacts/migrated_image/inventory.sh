# shellcheck shell=sh
is_migrated_image() { case $1 in images/?*.podman-hpc) ;; *) return 1 ;; esac; }
condition_of_migrated_image() { [ -f "$1" ] && echo there; }
# The file is a script that removes the image, since that needs the cluster's modules.
discard_migrated_image() { { [ ! -f "$1" ] || bash -l "$PWD/$1" </dev/null >/dev/null; } && rm -f "$1"; }
