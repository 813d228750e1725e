# shellcheck shell=sh
is_data() { case $1 in .gpuyard/data/?*) ;; *) return 1 ;; esac; }
condition_of_data() { cat "$1/version"; }
# The link stays for `rerun`, as the data does, until `gpuyard clean`.
discard_data() { :; }
