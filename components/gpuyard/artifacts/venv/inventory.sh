# shellcheck shell=sh
is_venv() { case $1 in venvs/?*) ;; *) return 1 ;; esac; }
condition_of_venv() { [ -d "$1/site-packages" ] && cat "$1/.gpuyard-complete"; }
discard_venv() { rm -rf "$1"; }
