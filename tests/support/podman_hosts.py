"""The lab's two Podman hosts, which all tests share."""

import secrets
from contextlib import contextmanager

from tests.support.lab import ssh

HOSTS = ("node1", "node2")
IMAGE = "localhost/python:latest"


@contextmanager
def own_corner():
    """An owner and a folder, and nothing of theirs left afterwards."""
    owner = f"t{secrets.token_hex(4)}"
    try:
        yield owner, f"/work/alice/{owner}"
    finally:
        for host in HOSTS:
            ssh(
                f"""set +e; cd /work/alice/{owner} && for note in .gpuyard/runs/*/*@launched; do echo 0 >${{note%@*}}@cancelled; done
                podman ps -aq --filter name=^{owner}- | xargs -r podman rm -f -t 0
                for made in .gpuyard/made/*; do podman images -q --filter reference=*:${{made##*/}} | grep -q . &&
                    podman rmi localhost/gpuyard/$(tail -n1 $made | cut -d/ -f2); done
                podman unshare rm -rf /work/alice/{owner}""",
                host,
                check=False,
            )


def containers(owner, host="node1"):
    return sorted(
        ssh(f"podman ps --filter name=^{owner}- --format '{{{{.Names}}}}'", host).replace(f"{owner}-", "").split()
    )
