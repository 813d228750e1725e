"""One submission of a job: its token, its parents, and what it adds to the job's script."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from gpuyard import shell
from gpuyard.execution.declaration import Declaration
from gpuyard.execution.run import Run
from gpuyard.execution.script import MARK, assignments
from gpuyard.execution.tags import TAG
from gpuyard.findings import GpuyardError

_OWN_SETTINGS = "# These are the settings of this one run."


@dataclass(frozen=True)
class Launch:
    declaration: Declaration
    resumes: Run | None = None
    token: str = ""

    @property
    def name(self) -> str:
        return self.declaration.name

    @property
    def is_own(self) -> bool:
        return self.declaration.is_own

    @property
    def after(self) -> list[str]:
        return list(self.declaration.keys.get("after", ()))

    @property
    def even_if_failed(self) -> bool:
        return bool(self.declaration.keys.get("even_if_failed"))

    def parents_among(self, runs: Iterable[Run]) -> list[Run]:
        """Raises if a parent has failed, since a scheduler that has forgotten it would not wait.

        A run that is repeated comes after the same runs as before.
        """
        same = self.declaration.parents
        latest = {run.name: run for run in runs if same.get(run.name, run.id) == run.id}
        for parent in self.after:
            run = latest.get(parent)
            if run is None or not (run.is_live or run.state == "succeeded" or self.even_if_failed):
                why = f"whose latest run, {run.id}, is {run.state}" if run else "which has not been submitted"
                fix = f"Run `gpuyard submit {parent} {self.name}`."
                raise GpuyardError(f"`{self.name}` comes after `{parent}`, {why}.", fix)
        return [latest[parent] for parent in self.after]

    def record(self, parents: Sequence[Run], hosts: Sequence[str] = ()) -> str:
        ids = {run.name: run.id for run in parents}
        resumes = self.resumes.id if self.resumes else None
        return replace(self.declaration, token=self.token, resumes=resumes, parents=ids, hosts=list(hosts)).stored()

    def script(self, text: str, parents: Sequence[Run], first_folder: str) -> str:
        """Signs the job's script, or that of an earlier run. One of the first release takes no settings."""
        users_part, mark, ours = text.rpartition(f"\n{MARK}\n")
        users_part = users_part.rpartition(f"\n{_OWN_SETTINGS}\n")[0] or users_part if mark else text
        tag = TAG.findall(users_part)[-1]
        signed = users_part.replace(tag, f"{tag.partition('.')[0]}.{self.token}")
        lines = [assignments({"is_own": self.is_own, "parents": [f"{run.name}@{run.id}" for run in parents] or None})]
        if self.resumes and (output := self.resumes.output):
            # Each host may have a `dir` of its own.
            is_inside = output.startswith(f"{first_folder}/")
            path = '"$GPUYARD_DIR"' * is_inside + shell.quote(output[len(first_folder) * is_inside :])
            lines.append(f"gpuyard_output={path}")
        return "\n".join([signed, _OWN_SETTINGS, *lines, ""]) + mark + ours if mark else signed
