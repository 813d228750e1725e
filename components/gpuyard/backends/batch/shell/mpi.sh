# shellcheck shell=bash
# An MPI library that doesn't suit its launcher gives each task a world of its own, and no error. So before the
# command, the same tasks ask the job's own library, and the first flavour that gives them one world is taken.

gpuyard_start_tasks() {
    local flavour said tried=''
    for flavour in "${gpuyard_flavours[@]}"; do
        said=$(gpuyard_limit=150 gpuyard_launch "$flavour" gpuyard_try_world 2>&1 </dev/null) || true
        if [ "$(grep -cxE "gpuyard-world ($gpuyard_tasks|unknown)" <<<"$said")" = "$gpuyard_tasks" ]; then
            [[ $said != *"world unknown"* ]] || echo "gpuyard: no MPI library could be asked for its world, so $flavour is taken on trust." >&2
            gpuyard_launch "$flavour" ${gpuyard_scratch:+gpuyard_saving_if_stopped} gpuyard_run_task
        fi
        tried+=$'\n'"  $flavour: $(grep -m 1 '^gpuyard-world' <<<"$said" | sed 's/gpuyard-world/a world of/' | grep . || grep -m 1 '[a-z]' <<<"$said" || true)"
    done
    echo "gpuyard: MPI gives its $gpuyard_tasks tasks no common world, so the command was not started.$tried" >&2
    exit 1
}

# gpuyard_launch FLAVOUR FUNCTION... becomes the launcher. Each task calls the function with its two ranks.
gpuyard_launch() {
    local each=$((gpuyard_tasks / gpuyard_nodes)) launcher placing
    [ "$1" = mpirun ] || gpuyard_launch_mpi "$@"
    launcher=$(command -v mpirun || command -v mpiexec) || { echo "there is no mpirun on PATH" >&2 && exit 127; }
    gpuyard_prepare_mpirun
    gpuyard_share_variables
    case $("$launcher" --version 2>&1) in
    *Open\ MPI* | *OpenRTE*) placing=(--map-by "ppr:$each:node" --bind-to none --host "$(IFS=, && echo "${gpuyard_hosts[*]/%/:$each}")") ;;
    *PALS*) placing=(--cpu-bind none) ;&
    *) printf '%s\n' "${gpuyard_hosts[@]}" >"$GPUYARD_LIVE/hosts" && placing+=(-ppn "$each" -hostfile "$GPUYARD_LIVE/hosts") ;;
    esac
    exec ${gpuyard_limit:+timeout "$gpuyard_limit"} "$launcher" -n "$gpuyard_tasks" "${placing[@]}" /bin/bash "$GPUYARD_LIVE/env" gpuyard_with_ranks "${@:2}"
}

gpuyard_with_ranks() {
    local rank=${OMPI_COMM_WORLD_RANK:-${PALS_RANKID:-${PMI_RANK:-$PMIX_RANK}}} each=$((gpuyard_tasks / gpuyard_nodes))
    "$@" $((rank / each)) $((rank % each))
}

gpuyard_try_world() {
    gpuyard_export_ranks "$1" "${gpuyard_per_gpu:+$2}"
    cd "$OUTPUT_DIR" || return
    [ -z "${gpuyard_scratch:-}" ] || mkdir -p "$SCRATCHDIR/tmp"
    gpuyard_has_data=
    export GPUYARD_PROGRAM=${gpuyard_run%%[[:space:]]*}
    gpuyard_run=$gpuyard_ask_world
    gpuyard_start_container
}

IFS= read -rd '' gpuyard_ask_world <<'END' || true
gpuyard_guess=${PMI_SIZE:-${OMPI_COMM_WORLD_SIZE:-${PMIX_RANK:+unknown}}}${PALS_RANKID:+unknown}
gpuyard_python=$(command -v python3 || command -v python) || { if [ -n "$gpuyard_guess" ]; then echo gpuyard-world unknown; else echo gpuyard-world 1; fi; exit; }
gpuyard_linked=$(ldd "$(command -v "$GPUYARD_PROGRAM" || echo "$GPUYARD_PROGRAM")" 2>/dev/null | awk '/libmpi(ch)?[_.]/ {print $3}')
exec "$gpuyard_python" - "$gpuyard_guess" "$gpuyard_linked" "$(mpirun --version 2>&1 | head -n 1)" <<'PYTHON'
import ctypes, os, signal, sys, threading
signal.alarm(120)
guess, linked, launcher = sys.argv[1:]

def by_mpi4py():
    from mpi4py import MPI
    return MPI.COMM_WORLD.Get_size(), MPI.Finalize

def by_library(name):
    mpi, size = ctypes.CDLL(name, ctypes.RTLD_GLOBAL), ctypes.c_int()
    # Open MPI's world is an object, and that of MPICH and its kin is a number.
    world = ctypes.cast(mpi.ompi_mpi_comm_world, ctypes.c_void_p) if hasattr(mpi, "ompi_mpi_comm_world") else 0x44000000
    mpi.MPI_Init(None, None)
    mpi.MPI_Comm_size(world, ctypes.byref(size))
    return size.value, mpi.MPI_Finalize

names = ["libmpi.so.12", "libmpich.so.12", "libmpi.so.40"][:: -1 if "Open" in launcher else 1]
beside = [os.path.join(sys.prefix, "lib", name) for name in names if sys.prefix != "/usr"]
for name in linked.split()[:1] + [None] + beside + names:
    try:
        size, finalize = by_library(name) if name else by_mpi4py()
        break
    except (ImportError, OSError, AttributeError, RuntimeError):
        size, finalize = "unknown" if guess else 1, int
sys.stdout.write("\ngpuyard-world %s\n" % size)
sys.stdout.flush()
# MPICH over UCX sometimes never returns from this.
patience = threading.Timer(10, os._exit, [0])
patience.start()
finalize()
patience.cancel()
PYTHON
END
