#!/usr/bin/env bash
# image.sh APPTAINER_PREFIX: make images/python.{tar,sif} from Debian's python3, bash and busybox, and
# images/mpi.sif, which also has MPICH. Called by up.sh.
set -euo pipefail
source "$(dirname "$0")/lib.sh"
PATH=$PATH:$1/bin
root=$(mktemp -d "$W/images/tree.XXXXXX")
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"
mkdir -p "$root"/{dev,etc,home,proc,root,sys,usr/{bin,lib,lib64},var}
mkdir -m 1777 "$root/tmp" "$root/var/tmp"
ln -s usr/{bin,lib,lib64} "$root"
echo root:x:0:0::/:/bin/sh >"$root/etc/passwd"
echo root:x:0: >"$root/etc/group"

stdlib=$(/usr/bin/python3 -I -c 'import os; print(os.path.dirname(os.__file__))')
programs=(/usr/bin/python3 /bin/bash "$(command -v busybox)")
cp -L "${programs[@]}" "$root/usr/bin"
tar -ch --exclude={test,'config-*',sitecustomize.py} -C / "${stdlib#/}" | tar -x -C "$root"
add_libraries_of() { { ldd "$@" 2>/dev/null || true; } | grep -oP '\s\K/\S+(?= \(0x)' | sort -u | xargs cp -L --parents -t "$root"; }
add_libraries_of "${programs[@]}" "$stdlib"/lib-dynload/*.so
for applet in $(busybox --list); do
    [[ -e $root/usr/bin/$applet ]] || ln -s busybox "$root/usr/bin/$applet"
done
ln -s python3 "$root/usr/bin/python"

tar -cf "$W/images/python.tar" -C "$root" .
for name in python mpi; do
    if [[ $name == mpi ]]; then
        cp -L --parents -t "$root" /usr/lib/*/libmpich.so.12
        add_libraries_of /usr/lib/*/libmpich.so.12
    fi
    APPTAINER_CONFIGDIR=$root.config "$1/bin/apptainer" --quiet build --force --mksquashfs-args "-Xcompression-level 1" \
        "$W/images/part.sif" "$root"
    mv "$W/images/part.sif" "$W/images/$name.sif"
done
rm -rf "$root.config"
