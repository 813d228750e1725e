"""What the back ends that keep a folder do alike to start a run that has a record, and to read that record."""

from collections.abc import Collection, Mapping
from pathlib import Path

from gpuyard import shell
from gpuyard.execution import layout
from gpuyard.execution.declaration import Declaration
from gpuyard.execution.launch import Launch
from gpuyard.execution.run import LIVE_STATES, Run
from gpuyard.execution.script import MARK
from gpuyard.execution.tags import new_token, tag_parts
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.control import KeptCode
from gpuyard.plan.build_inputs import local_path
from gpuyard.plan.code import read_tree
from gpuyard.storage.files import Storage
from gpuyard.storage.place import Place
from gpuyard.storage.records import RecordFolder
from gpuyard.storage.snapshots import Snapshots


def launch_of_up(stored: str, places: Collection[Place], jobs_are_root: bool) -> Launch:
    """Returns the launch of a run that `up` submits, once its code is kept."""
    made, root = Declaration.read(stored), Path.cwd()
    assert made
    if made.code and (tree := read_tree(local_path(root, made.code["source"]), root)).hash == made.code["hash"]:
        for place in places:
            Snapshots(Storage(place.transport), place.folder, jobs_are_root).keep(tree, made.code["path"])
    return Launch(made.with_commit(root), token=new_token())


def read(place: Place, path: str) -> str | None:
    """Returns the text of a file in the stack's folder, or None if it can't be read."""
    result = place.transport.run_short(f"cat {shell.quote(f'{place.folder}/{path}')}")
    return None if result.status else result.text


def script_to_repeat(place: Place, run: Run, made: Declaration) -> str:
    """Raises if anything that the run was made of is gone."""
    text, which = read(place, f"{layout.record(run.name, run.id)}.sh"), f"{run.name}@{run.id}"
    anew = f"`gpuyard run {run.name}` runs the job as it is now, and `gpuyard show {which}` tells how it was."
    if not text or MARK not in text:
        raise GpuyardError(f"The script of {which} is gone, or is from an older gpuyard.", anew)
    tests = (f"{{ {test}\n}} || echo {shell.quote(what)}" for what, test in made.needs.items())
    gone = (
        place.ask("\n".join([f"GPUYARD_DIR={shell.quote(place.folder)}", *tests])).text.splitlines()
        if made.needs
        else []
    )
    if made.code:
        kept = shell.quote(f"{place.folder}/{layout.kept(made.code['path'])}")
        gone += ["code, or a file of it,"] * bool(Storage(place.transport).call(f"cd {kept} && is_whole").status)
    if gone:
        raise GpuyardError(f"{which} can't be repeated: its {gone[0]} is gone.", anew)
    return text


def kept_code(place: Place, made: Declaration) -> KeptCode | None:
    kept = layout.kept(made.code["path"]) if made.code else ""
    if not kept or (manifest := read(place, f"{kept}/.gpuyard-manifest")) is None:
        return None

    def contents(names: Collection[str]) -> Mapping[str, bytes]:
        found = RecordFolder(place.transport, f"{place.folder}/{kept}").files([f"./{name}" for name in names])
        return {name[2:]: content for name, (_, content) in found.items()}

    return KeptCode({line[68:]: line[:64] for line in manifest.splitlines()}, contents)


def forget_code(place: Place, made: Collection[Declaration], dry_run: bool) -> list[str]:
    """Only this stack's records name its code. What a job wrote among it stays."""
    if (entries := place.queue_entries()) is None:
        return []
    live = {part for entry in entries if entry.state in LIVE_STATES for part in tag_parts(entry.tag)}
    paths = {layout.kept(each.code["path"]) for each in made if each.code and each.code["path"][-12:] not in live}
    discard = ":" if dry_run else 'discard_code "$path"'
    each = f"""for path in {shell.join(sorted(paths))}; do
    [ ! -f "$path/.gpuyard-manifest" ] || {{ {discard} && echo "$path"; }}
done"""
    return Storage(place.transport).call(f"cd {shell.quote(place.folder)} || exit\n{each}").text.splitlines()
