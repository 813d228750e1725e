"""The real podman-hpc on a Podman host of the lab, with stand-ins for the little that the host lacks."""

import importlib.util
import re
import shutil
import sys
from pathlib import Path

from gpuyard.remote import archive
from tests.support.lab import run

HOST = "node1"
_PROGRAMS = {
    # A compute node has a store of its own, and shares only the migrated images.
    "podman-hpc": """node=@TOP@/${SLURM_JOB_ID:+compute}${SLURM_JOB_ID:-login}
export PODMANHPC_GRAPH_ROOT=$node/store PODMANHPC_RUN_ROOT=$node/run PODMANHPC_CONFIG_HOME=$node/config
export PODMANHPC_MODULES_DIR=@TOP@/site-modules PODMANHPC_HOOKS_DIR=@TOP@/site-modules
exec python3 -c 'import sys; sys.path.insert(0, "@TOP@/python"); import podman_hpc.podman_hpc as p; p.main()' "$@"
""",
    # It runs inside the image, where all that it sees of the host is a folder of the shared store.
    "mksquashfs.static": 'exec /sqout/tools/ld-linux-x86-64.so.2 --library-path /sqout/tools /sqout/tools/mksquashfs "$@"',
    "inotifywait": 'while [ -e "$3" ]; do sleep 0.2; done',
    "scontrol": 'if [ "$1" = show ]; then echo 127.0.0.1; else echo "scontrol $*"; fi',
    "srun": """while [ "${1#--}" != "$1" ]; do shift; done
for task in $(seq "${TASKS:-1}"); do SLURM_NODEID=0 SLURM_LOCALID=$((task - 1)) "$@" & tasks="$tasks $!"; done
for task in $tasks; do wait "$task" || status=$?; done
exit "${status:-0}"
""",
}
_MODULE = """#%Module
prepend-path PATH @TOP@/bin
setenv SCRATCH @TOP@/scratch
setenv SQUASHFUSE_BIN @SQUASHFUSE@
"""


def install(transport, top):
    """Returns the keys of a cluster that finds it."""
    apptainers = Path(shutil.which("apptainer")).resolve().parent
    files = {f"bin/{name}": f"#!/bin/bash\n{text}\n" for name, text in _PROGRAMS.items()}
    files["modules/podman-hpc"] = _MODULE.replace("@SQUASHFUSE@", str(apptainers / "squashfuse_ll"))
    files["site-modules/gpu.yaml"] = "{name: gpu, cli_arg: gpu, env: ENABLE_GPU}"
    files = {name: text.replace("@TOP@", top) for name, text in files.items()}
    files["bin/fuse-overlayfs-wrap"] = Path(sys.prefix, "bin/fuse-overlayfs-wrap")
    for package in ("podman_hpc", "click", "toml", "yaml"):
        folder = Path(importlib.util.find_spec(package).origin).parent
        files |= {f"python/{path.relative_to(folder.parent)}": path for path in folder.rglob("*.py")}
    mksquashfs = apptainers / "mksquashfs"
    loaded_late = apptainers.parent / "lib/libgcc_s.so.1"
    for path in map(Path, [mksquashfs, loaded_late, *re.findall(r"(/\S+) \(0x", run("ldd", mksquashfs).stdout)]):
        files[f"scratch/storage/overlay/l/tools/{path.name}"] = path.resolve()
    script = f"""mkdir -p {top} && cd {top} && {archive.UNPACK} && chmod +x bin/* || exit
for kind in images layers; do
    mkdir scratch/storage/overlay-$kind && cd scratch/storage/overlay-$kind && echo [] >$kind.json && : >$kind.lock && cd {top}
done"""
    done = transport.run(script, feed=archive.pack(files))
    assert done.status == 0, done.errors
    return {"runtime": "podman-hpc", "module_paths": [f"{top}/modules"], "modules": ["podman-hpc"]}
