# shellcheck shell=sh
is_sif() { case $1 in images/?*.sif) ;; *) return 1 ;; esac; }
condition_of_sif() { wc -c <"$1"; }
discard_sif() { rm -rf "$1"; }
