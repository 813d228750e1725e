# shellcheck shell=sh
is_secrets() { case $1 in secrets/?*) ;; *) return 1 ;; esac; }
condition_of_secrets() { :; }
discard_secrets() { rm -f "$1" ".gpuyard/owners/$1"; }
