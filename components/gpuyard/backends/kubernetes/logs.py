"""Reading a run's log from its pods as it grows, and from its copy on the volume where they lack a part."""

import subprocess
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache

from gpuyard import shell
from gpuyard.backends.kubernetes import names, temporary_pods
from gpuyard.backends.kubernetes.job_container import NOTES
from gpuyard.backends.kubernetes.kubectl import REQUEST_TIMEOUT_S, KubernetesObject
from gpuyard.backends.kubernetes.run_state import Point, has_log, phase_of, rank_of
from gpuyard.backends.kubernetes.runs import Runs
from gpuyard.backends.kubernetes.sessions import PodTransport
from gpuyard.execution.run import Run
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.control import LogReader, Write
from gpuyard.remote.transport import Transport, UnreachableError

_OPENING = b"gpuyard: run "
_PATIENCE_S = 120


@lru_cache(maxsize=8)
def _in_utc(second: bytes, zone: bytes) -> str:
    return f"{datetime.fromisoformat((second + zone).decode()).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def _second_of(line: bytes) -> str:
    """A node stamps its lines in its own time zone."""
    stamp = line.partition(b" ")[0]
    return _in_utc(stamp[:19], stamp[19:].lstrip(b".0123456789"))


@dataclass
class Position:
    """Kubernetes gives a log from a whole second on, so that second's lines come again."""

    second: str = ""
    lines_of_that_second: Counter[bytes] = field(default_factory=Counter)
    count: int = 0
    is_at_end: bool = False
    is_from_copy: bool = False
    """The pod lacks a part of the log, so the copy on the volume is read."""

    def follows(self, stamped: list[bytes]) -> bool:
        """Says whether nothing was rotated away before these lines."""
        if not self.second:
            return not stamped or stamped[0].partition(b" ")[2].startswith(_OPENING)
        return not self.lines_of_that_second - Counter(stamped)

    def news(self, stamped: list[bytes]) -> list[bytes]:
        new, seconds = [], list(map(_second_of, stamped))
        for line, second in zip(stamped, seconds, strict=True):
            if self.lines_of_that_second[line]:
                self.lines_of_that_second[line] -= 1
            elif second >= self.second:
                new.append(line.partition(b" ")[2])
        self.second = max([self.second, *seconds])
        self.lines_of_that_second = Counter(
            line for line, second in zip(stamped, seconds, strict=True) if second == self.second
        )
        self.count += len(new)
        return new


def _folder_of_copies(point: Point) -> str | None:
    """A job with `args` keeps no copy, and under the first release neither did one on a single node."""
    env = {variable["name"]: variable.get("value") for variable in point.main.get("env", ())}
    command, uid = " ".join(point.main.get("command", ())), point.job["metadata"]["uid"]
    if command and (notes := env.get("GPUYARD_NOTES")):
        return str(notes).replace("$(GPUYARD_UID)", uid)
    above = env.get("GPUYARD_RECORDS") or f"{env.get('OUTPUT_DIR')}/{NOTES}"
    return f"{above}/logs/{uid}" if "gpuyard_shared=" in command else None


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
        self._read_without_a_pod: set[object] = set()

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
        for point in points:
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
        position.is_from_copy |= bool(point.restarts or point.earlier)
        if position.is_at_end or position.is_from_copy:
            return []
        if is_new and not pod["spec"]["containers"][0].get("command"):
            # A job with `args` has no shell of ours, so the container that prepared its pod has the opening line.
            with suppress(GpuyardError):
                self._write(self._runs.kubectl.run("logs", pod["metadata"]["name"], "--container=prepare").encode())
        since = [f"--since-time={position.second}"] if position.second else []
        options = [f"--container={names.CONTAINER}", "--timestamps", f"--request-timeout={6 * REQUEST_TIMEOUT_S}s"]
        command = self._runs.kubectl.command("logs", pod["metadata"]["name"], *options, *since)
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        # For a container that it has removed, the kubelet answers with a sentence.
        if done.returncode or (done.stdout and not done.stdout[:4].isdigit()):
            return []
        has_ended = phase_of(pod) in ("Succeeded", "Failed")
        if not position.follows(lines := _lines(done.stdout, has_ended)) and _folder_of_copies(point):
            position.is_from_copy = True
            return []
        position.is_at_end = has_ended and not (
            phase_of(pod) == "Failed"
            and point.job["spec"].get("backoffLimit")
            and point.verdict({}).state in ("queued", "running")
        )
        return position.news(lines)

    def _saved(self, point: Point) -> dict[int, list[bytes]]:
        """Returns the rest of each log that can't be had from a pod."""
        status, folder = point.job["status"], _folder_of_copies(point)
        is_over = point.verdict({}).state not in ("queued", "running")
        positions = {rank: self._positions.get((point.number, rank), Position()) for rank in range(point.nodes)}
        missing = [
            rank
            for rank, each in positions.items()
            if not each.is_at_end and (is_over or each.is_from_copy or point.restarts)
        ]
        # A run that was cancelled while it waited has no log, and may have no volume or image to read one with.
        ran = (status.get("failed") or status.get("succeeded")) and (point.job["spec"]["parallelism"] or point.restarts)
        moment = (point.name, is_over, point.restarts)
        if not (missing and folder and (point.running or (ran and moment not in self._read_without_a_pod))):
            return {}
        files = {rank: shell.quote(f"{folder}/{rank}.log") for rank in missing}
        with ExitStack() as held:
            if point.running:
                transport: Transport = PodTransport(self._runs.kubectl, point.running[0]["metadata"]["name"])
                # The pod may end at any moment, and the next call then reads the rest.
                held.enter_context(suppress(GpuyardError))
            else:
                reader = temporary_pods.reader_pod(
                    point.job["spec"]["template"]["spec"], self._helper_image, folder, None
                )
                transport = held.enter_context(temporary_pods.reached(self._runs, point.name, reader, _PATIENCE_S))
                self._read_without_a_pod.add(moment)
            printed = {
                rank: transport.run(f"tail -n +{positions[rank].count + 1} {file}").output
                for rank, file in files.items()
            }
            saved = {rank: _lines(text, is_over) for rank, text in printed.items() if text}
            for rank, lines in saved.items():
                position = self._positions.setdefault((point.number, rank), positions[rank])
                position.count, position.is_from_copy = position.count + len(lines), True
            return saved
        return {}
