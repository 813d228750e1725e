"""The folder in which a cluster keeps data, as the client asks its agent about it."""

import json
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from gpuyard import shell
from gpuyard.execution import layout
from gpuyard.execution.tags import owner_mark
from gpuyard.findings import GpuyardError
from gpuyard.plan.short_hash import short_hash
from gpuyard.remote.transport import Transport
from gpuyard.storage import folder
from gpuyard.storage.data.agent.downloads import DataError, OfflineError

_AGENT = "gpuyard.storage.data.agent"
_IN_ORDER = ("downloads", "archives", "versions", "filling", "requests")
# This makes modules of the texts that arrive first on its input, so nothing is installed there.
_LOADER = f"""import json, sys, types
for name, text in json.loads(sys.stdin.buffer.readline().decode()):
    sys.modules[name] = module = types.ModuleType(name)
    setattr(sys.modules.get(name.rpartition(".")[0], module), name.rpartition(".")[2], module)
    exec(text, vars(module))
sys.modules["{_AGENT}.requests"].main()"""
_NO_PYTHON = 127
_START = f"""python=$(command -v python3 || command -v /usr/libexec/platform-python) || exit {_NO_PYTHON}
exec "$python" -I -c {shell.quote(_LOADER)}"""


@cache
def _modules() -> bytes:
    packages = [(_AGENT.rsplit(".", depth)[0], "") for depth in (3, 2, 1, 0)]
    own = [(f"{_AGENT}.{name}", (Path(__file__).parent / f"agent/{name}.py").read_text()) for name in _IN_ORDER]
    return json.dumps([*packages, *own]).encode() + b"\n"


@dataclass(frozen=True)
class Condition:
    place: str
    version: str
    files: int
    size: int
    lacking: int
    examples: Sequence[str]


@dataclass(frozen=True)
class Store:
    transport: Transport
    folder: str
    links: str
    owner: str
    """This tells one stack's marks and half-filled versions from those of the others that share the store."""
    is_shared: bool
    has_login: bool = True

    @classmethod
    def of(cls, transport: Transport, stack_folder: str, stack: str, data_dir: str | None) -> "Store":
        own = folder.expand(transport, data_dir, {}) if data_dir else f"{stack_folder}/{layout.DATA}"
        links = f"{stack_folder}/{layout.DATA_LINKS}/{owner_mark(stack)}"
        return cls(transport, own, links, short_hash(stack, stack_folder), bool(data_dir))

    def ask(
        self,
        request: str,
        feed: Iterable[bytes] = (),
        count: Callable[[int], None] = lambda _: None,
        **arguments: object,
    ) -> Any:
        """Raises what the agent has. Secrets travel on its input, and so are in no list of processes."""
        whole = {"name": request, "arguments": arguments, "place": [self.folder, self.links, self.owner]}
        packed = zlib.compress(json.dumps(whole | {"is_shared": self.is_shared}).encode(), 1)
        pending, answer = bytearray(), dict[str, Any]()

        def take(chunk: bytes) -> None:
            pending.extend(chunk)
            while (end := pending.find(b"\n")) >= 0:
                answer.update(line := json.loads(pending[:end]))
                del pending[: end + 1]
                count(line.get("bytes", 0))

        first = [_modules() + len(packed).to_bytes(4) + packed]
        # Only the login files have the site's proxy.
        login = self.has_login and request in ("download", "size")
        result = self.transport.run(_START, login=login, feed=chain(first, feed), on_output=take)
        if "refused" in answer:
            raise DataError(*answer["refused"])
        if "offline" in answer:
            raise OfflineError(answer["offline"])
        if "result" not in answer:
            said = "it has no python3" if result.status == _NO_PYTHON else result.tail(3)
            fix = "It needs Python 3.6 or later. On Kubernetes, set the cluster's `helper_image`."
            raise GpuyardError(f"Data can't be kept on {self.transport.address}: {said}.", fix)
        return answer["result"]

    def conditions(self, links: Iterable[str], verify: bool = False) -> dict[str, Condition]:
        """Goes by the links' paths. One that leads to no data is left out."""
        names = {link.rpartition("/")[2]: link for link in links}
        try:
            found = self.ask("survey", links=list(names), verify=verify)
        except DataError as error:
            raise GpuyardError(f"{error.args[0].replace('written', 'read')}.", error.args[1]) from None
        return {names[name]: Condition(**each) for name, each in found.items()}

    def clean(self, used: Iterable[str], dry_run: bool) -> list[str]:
        """`used` has the ids of the links that must stay. Returns what was removed."""
        try:
            return [f"{path} ({in_words(size)})" for path, size in self.ask("clean", used=list(used), is_dry=dry_run)]
        except DataError as error:
            raise GpuyardError(f"{error.args[0]}.", error.args[1]) from None


def in_words(size: int) -> str:
    unit, each = next(
        pair
        for pair in (("TB", 40), ("GB", 30), ("MB", 20), ("KB", 10), ("bytes", 0))
        if size >> pair[1] or not pair[1]
    )
    return f"{size / 2**each:,.{1 if each else 0}f} {unit}"
