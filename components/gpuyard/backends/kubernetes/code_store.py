"""Putting code on the cluster. What a ConfigMap can't hold goes in pieces to the volume that has the stack's data."""

import base64
import json
import tarfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import Any

from gpuyard import shell
from gpuyard.backends.kubernetes import code, data, data_pods, names
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.kubectl import KubernetesObject
from gpuyard.backends.kubernetes.objects import Known
from gpuyard.backends.kubernetes.runs import Runs
from gpuyard.findings import GpuyardError
from gpuyard.plan.code import Tree
from gpuyard.plan.model import AnyWorkload, Identity
from gpuyard.plan.short_hash import short_hash

_GROUPS = 64
_OWN_PIECE_BYTES = 8 << 20


def volume_for(workload: AnyWorkload, known: Known) -> dict[str, Any]:
    return place_in(workload.on(KubernetesCluster), workload.identity) | {"pod": data_pods.pod_for(workload, known)}


def place_in(cluster: KubernetesCluster, identity: Identity) -> dict[str, Any]:
    home = data.home_of(cluster, identity)
    return {"claim": home.claim, "folder": f"{data_pods.MOUNTED_AT}/{code.pieces_folder(home.folder, identity)}"}


def pieces_of(tree: Tree) -> dict[str, list[str]]:
    """A file's piece goes by its name, and a piece's name by its contents, so that an edit changes only one."""
    groups: dict[object, list[str]] = {}
    for name in tree.files:
        is_large = (tree.folder / name).lstat().st_size > _OWN_PIECE_BYTES
        groups.setdefault(name if is_large else zlib.crc32(name.encode()) % _GROUPS, []).append(name)
    return {short_hash([(name, tree.files[name]) for name in files]): files for files in groups.values()}


def _as_one_stream(tree: Tree, pieces: Mapping[str, list[str]], progress: Callable[[str], None]) -> Iterator[bytes]:
    for number, (name, files) in enumerate(pieces.items()):
        progress(f"sending code: {number} of {len(pieces)} pieces")
        with TemporaryFile() as archive:
            code.write_archive(tree, files, archive, 1)
            head = tarfile.TarInfo(name)
            head.size = archive.tell()
            archive.seek(0)
            yield head.tobuf()
            yield from iter(lambda: archive.read(1 << 20), b"")
            yield bytes(-head.size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.RECORDSIZE)


@dataclass(frozen=True)
class CodeStore:
    runs: Runs
    volume: Mapping[str, Any]
    """This has the `claim`, the `folder` and the `pod` that reaches it. For small code it is empty."""

    def put(self, name: str, tree: Tree, progress: Callable[[str], None]) -> None:
        kubectl = self.runs.kubectl
        if not self.volume:
            kubectl.create(code.config_map(name, self.runs.stack_label, code.pack(tree) or b""))
            return
        pieces, enter = pieces_of(tree), "mkdir -p {0} && cd {0} || exit".format(shell.quote(self.volume["folder"]))
        with data_pods.reached(self.runs, self.volume["pod"]) as transport:
            # A piece's time says when it was last wanted, so that another command's upload is not tidied away.
            present = transport.run(f"{enter}\ntouch -c {shell.join(pieces)}; ls").text.split()
            lacking = {piece: files for piece, files in pieces.items() if piece not in present}
            receive = f"""{enter}
mkdir ".$$.{name}" && tar -xmof - -C ".$$.{name}" && (cd ".$$.{name}" && mv {shell.join(lacking)} ..)
status=$?; rm -rf ".$$.{name}"; exit $status"""
            if lacking and (done := transport.run(receive, feed=_as_one_stream(tree, lacking, progress))).status:
                fix = "Free some room with `gpuyard clean`, or raise the cluster's `data_volume.size`."
                raise GpuyardError(f"The code can't be stored in {self.volume['claim']}: {done.tail(2)}", fix)
            data_pods.note(
                kubectl, self.volume["claim"], self.runs.stack_label, {"pod": json.dumps(self.volume["pod"])}
            )
            made = code.config_map(name, self.runs.stack_label, pieces)
            # The list then goes with the claim, which a refresh sees.
            made["metadata"]["ownerReferences"] = [
                {
                    "apiVersion": "v1",
                    "kind": claim["kind"],
                    "name": claim["metadata"]["name"],
                    "uid": claim["metadata"]["uid"],
                }
                for claim in kubectl.get(f"persistentvolumeclaim/{self.volume['claim']}")
            ]
            kubectl.create(made)
            self.tidy(older_than_minutes=60)

    def files_in(self, packed: KubernetesObject) -> dict[str, bytes]:
        if "binaryData" in packed:
            return code.files_in(base64.b64decode(packed["binaryData"][code.KEY]))
        with data_pods.reached(self.runs, self._pod()) as transport:
            pieces = shell.join(packed["data"][code.LIST_KEY].split())
            return code.files_in(transport.run(f"cd {shell.quote(self.volume['folder'])} && cat {pieces}").output)

    def tidy(self, older_than_minutes: int = 0) -> None:
        """Removes the pieces that no ConfigMap lists."""
        if not (pod := self._pod()):
            return
        ours = f"--selector={names.STACK_LABEL}={self.runs.stack_label},{names.ROLE_LABEL}=code"
        listed = self.runs.kubectl.run(
            "get", "configmaps", ours, f"--output=jsonpath={{.items[*].data.{code.LIST_KEY}}}"
        ).split()
        age, enter = (
            f"-mmin +{older_than_minutes}" * bool(older_than_minutes),
            f"cd {shell.quote(self.volume['folder'])} || exit",
        )
        with data_pods.reached(self.runs, pod) as transport:
            there = transport.run(f"{enter}\nfind . -mindepth 1 -maxdepth 1 {age}").text.split()
            if unused := [path for path in there if path.removeprefix("./") not in listed]:
                transport.run(f"{enter}\nrm -rf {shell.join(unused)}")

    def _pod(self) -> KubernetesObject:
        return (
            self.volume.get("pod")
            or data_pods.noted_pod(self.runs.kubectl, self.volume["claim"], self.runs.stack_label)
            or {}
        )
