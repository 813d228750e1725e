"""Reading a run's log from its pods as it grows, and from the job's output where a pod is gone."""

import subprocess
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from gpuyard import shell
from gpuyard.backends.kubernetes import names, temporary_pods
from gpuyard.backends.kubernetes.kubectl import REQUEST_TIMEOUT_S, KubernetesObject
from gpuyard.backends.kubernetes.run_state import Point, has_log, phase_of, rank_of
from gpuyard.backends.kubernetes.runs import Runs
from gpuyard.execution.run import Run
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.control import LogReader, Write
from gpuyard.remote.transport import UnreachableError

_SECOND = slice(0, len("2000-01-01T00:00:00"))


@dataclass
class Position:
    """Kubernetes gives a log from a whole second on, so that second's lines come again."""

    second: bytes = b""
    lines_of_that_second: Counter[bytes] = field(default_factory=Counter)
    count: int = 0
    is_at_end: bool = False

    def news(self, stamped: list[bytes]) -> list[bytes]:
        new = []
        for line in stamped:
            if self.lines_of_that_second[line]:
                self.lines_of_that_second[line] -= 1
            elif line[_SECOND] >= self.second:
                new.append(line.partition(b" ")[2])
        self.second = max([self.second, *(line[_SECOND] for line in stamped)])
        self.lines_of_that_second = Counter(line for line in stamped if line[_SECOND] == self.second)
        self.count += len(new)
        return new


def _lines(text: bytes, with_unfinished: bool = True) -> list[bytes]:
    # A progress bar's carriage returns end no line, so splitlines would be wrong.
    *whole, rest = text.split(b"\n")
    return [line + b"\n" for line in whole] + ([rest] if rest and with_unfinished else [])


class PodLogReader(LogReader):
    """Where a run has several pods, a line says which one follows."""

    def __init__(self, runs: Runs, helper_image: str | None, write: Write, point: int | None, tail: int | None) -> None:
        self._runs, self._helper_image, self._write, self._point, self._tail = runs, helper_image, write, point, tail
        self._positions: dict[tuple[int, int], Position] = {}
        self._last_title = ""

    @property
    def found_any(self) -> bool:
        return bool(self._positions)

    def read(self, run: Run) -> bool:
        try:
            seen = self._runs.observe_one(run)
        except UnreachableError:
            if run.is_live:
                return False
            raise
        everyone = seen.points if seen else []
        points, grew = [point for point in everyone if self._point in (None, point.number)], False

        def show(point: Point, rank: int, lines: list[bytes]) -> bool:
            parts = [f"point {point.number}"] * (len(everyone) > 1) + [f"node {rank}"] * (point.nodes > 1)
            title, values = ", ".join(parts), self.titles.get(point.number)
            return self._show(f"{values} ({title})" if values and title else values or title, lines)

        for point in points:
            for pod in filter(has_log, point.pods):
                grew |= show(point, rank_of(pod), self._of_pod(point, pod))
        # Saved logs come last, since reading them takes a pod, which may have to wait.
        for point in () if run.is_live else points:
            for rank, lines in self._saved(point).items():
                grew |= show(point, rank, lines)
        self._tail = None
        return grew

    def _show(self, title: str, lines: list[bytes]) -> bool:
        lines = lines if self._tail is None else lines[max(len(lines) - self._tail, 0) :]
        if lines and title != self._last_title:
            self._write(f"==> {title} <==\n".encode())
            self._last_title = title
        self._write(b"".join(lines))
        return bool(lines)

    def _of_pod(self, point: Point, pod: KubernetesObject) -> list[bytes]:
        is_new = (point.number, rank_of(pod)) not in self._positions
        position = self._positions.setdefault((point.number, rank_of(pod)), Position())
        if position.is_at_end:
            return []
        if is_new and not pod["spec"]["containers"][0].get("command"):
            # A job with `args` has no shell of ours, so the container that prepared its pod has the opening line.
            with suppress(GpuyardError):
                self._write(self._runs.kubectl.run("logs", pod["metadata"]["name"], "--container=prepare").encode())
        since = [f"--since-time={position.second.decode()}Z"] if position.second else []
        options = [f"--container={names.CONTAINER}", "--timestamps", f"--request-timeout={6 * REQUEST_TIMEOUT_S}s"]
        command = self._runs.kubectl.command("logs", pod["metadata"]["name"], *options, *since)
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        # For a container that it has removed, the kubelet answers with a sentence.
        if done.returncode or (done.stdout and not done.stdout[:4].isdigit()):
            return []
        position.is_at_end = phase_of(pod) in ("Succeeded", "Failed")
        return position.news(_lines(done.stdout, position.is_at_end))

    def _saved(self, point: Point) -> dict[int, list[bytes]]:
        """Returns the rest of each log that can't be had from a pod. Only `run` on several nodes keeps a copy."""
        pod, status = point.job["spec"]["template"]["spec"], point.job["status"]
        main = pod["containers"][0]
        notes = next((variable["value"] for variable in main["env"] if variable["name"] == "GPUYARD_NOTES"), None)
        positions = {rank: self._positions.get((point.number, rank), Position()) for rank in range(point.nodes)}
        missing = [rank for rank, position in positions.items() if not position.is_at_end]
        # A run that was cancelled while it waited has no log, and may have no volume or image to read one with.
        ran = (status.get("failed") or status.get("succeeded")) and point.job["spec"]["parallelism"]
        if not (missing and notes and ran and main.get("command")):
            return {}
        folder = notes.replace("$(GPUYARD_UID)", point.job["metadata"]["uid"])
        files = {rank: shell.quote(f"{folder}/{rank}.log") for rank in missing}
        script = "\n".join(
            f"[ ! -e {file} ] || sed -n '{positions[rank].count + 1},$s/^/{rank} /p' {file} | awk 1"
            for rank, file in files.items()
        )
        reader = temporary_pods.reader_pod(pod, self._helper_image, folder, None)
        saved: dict[int, list[bytes]] = {}
        with temporary_pods.reached(self._runs, point.name, reader) as transport:
            printed = transport.run(script).output
        for line in _lines(printed):
            rank, _, text = line.partition(b" ")
            saved.setdefault(int(rank), []).append(text)
            self._positions.setdefault((point.number, int(rank)), Position())
        return saved
