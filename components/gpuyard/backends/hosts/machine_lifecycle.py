"""A host: the stack's folder there, and whether it has what the stack asks of it."""

from dataclasses import asdict

from gpuyard import shell
from gpuyard.backends.hosts import checks, host, persistence
from gpuyard.backends.hosts.runtime import HostRuntime, host_runtime
from gpuyard.findings import Finding, GpuyardError, InputError, Location, errors_in
from gpuyard.interfaces.lifecycle import Lifecycle
from gpuyard.lifecycles.folder import Folder
from gpuyard.provider.schema import FolderState, MachineInputs, MachineState
from gpuyard.storage.claim import CLAIMS


class MachineLifecycle(Lifecycle[MachineInputs, MachineState]):
    inputs = MachineInputs

    def preview(self, inputs: MachineInputs, state: MachineState | None) -> MachineState:
        survey = self._survey_and_check(inputs, may_change=False)
        return _state(survey, Folder(self.call).preview(inputs, state))

    def create(self, inputs: MachineInputs) -> MachineState:
        survey = self._survey_and_check(inputs, may_change=True)
        return _state(survey, Folder(self.call).create(inputs))

    def update(self, inputs: MachineInputs, old: MachineInputs, state: MachineState) -> MachineState:
        survey = self._survey_and_check(inputs, may_change=True)
        return _state(survey, Folder(self.call).update(inputs, old, state))

    def read(self, inputs: MachineInputs, state: MachineState) -> tuple[MachineInputs, MachineState]:
        seen, folder = Folder(self.call).read(inputs, state)
        now = _state(self._machine(inputs).survey(), folder)
        # A host that has changed, as by losing a GPU, is checked again.
        return inputs.model_copy(update={"present": seen.present and now.facts == state.facts}), now

    def delete(self, inputs: MachineInputs, state: MachineState) -> None:
        Folder(self.call).delete(inputs, state)
        # The host's mark stays while any stack claims the folder, even this one after its cluster was renamed.
        enter = f"cd {shell.quote(state.path)} && [ ! -d {CLAIMS} ]"
        self.connection.transport.run(f"{enter} && rm -f .gpuyard/host && rmdir .gpuyard")

    @property
    def _runtime(self) -> HostRuntime:
        return host_runtime(str(self.connection.settings.kind))

    def _machine(self, inputs: MachineInputs) -> host.Machine:
        reached = (inputs.name, self.connection.host, self.connection.transport)
        return host.Machine(*reached, inputs.dir, inputs.address, inputs.gpus, inputs.gpu_kind, self._runtime)

    def _survey_and_check(self, inputs: MachineInputs, may_change: bool) -> host.HostSurvey:
        machine = self._machine(inputs)
        survey = machine.survey()
        self._check(inputs, survey)
        self._confirm_own_folder(machine, survey.hostname, may_change)
        if self._runtime.has_servers and (
            warning := persistence.linger_warning(machine.place, inputs.name, may_change)
        ):
            self.call.warn(warning)
        return survey

    def _check(self, inputs: MachineInputs, survey: host.HostSurvey) -> None:
        lack = self._runtime.without_gpus(inputs.name, inputs.gpu_kind, inputs.gpus is not None)
        if inputs.asks and not survey.has_gpus and lack:
            place = Location(**inputs.lines[0])
            raise InputError(Finding("host-gpus", "error", place.file, place.line, lack.cause, lack.fix))
        if inputs.has_peers and not survey.has_python:
            raise GpuyardError(f"A job of several nodes needs python3 on {inputs.name}.", "Install it there.")
        needs = [checks.GpuNeed(**need, **line) for need, line in zip(inputs.asks, inputs.lines, strict=True)]
        findings = list(checks.too_many_gpus(needs, inputs.name, len(survey.facts.gpus)))
        if errors := errors_in(findings):
            raise InputError(*errors)
        for finding in findings if inputs.gpus is None else ():
            self.call.warn(str(finding))
        if self._runtime.image_artifact and (
            unenforced := [name for name in inputs.limits if name not in survey.facts.limits]
        ):
            cause = (
                f"Rootless Podman on {inputs.name} can't limit {' or '.join(unenforced)}, so those keys have no effect."
            )
            self.call.warn(f"{cause}\n  fix: Ask its administrator to delegate those cgroup v2 controllers to users.")

    def _confirm_own_folder(self, machine: host.Machine, hostname: str, may_change: bool) -> None:
        """Each host needs scripts and notes of its own."""
        mark = machine.mark_of_host()
        claim = f'mkdir -p "$(dirname {mark})" && (set -C; uname -n >{mark}) 2>/dev/null' if may_change else ""
        if (owner := machine.transport.run(f"{claim}\ncat {mark}").text.strip()) not in ("", hostname):
            cause = f"{machine.place.folder} on {machine.name} is also the folder of the host {owner}."
            raise GpuyardError(cause, f"Give each host a `dir` of its own. If it was only renamed, remove {mark}.")


def _state(survey: host.HostSurvey, folder: FolderState) -> MachineState:
    facts = {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(survey.facts).items()}
    return MachineState(path=folder.path, claimed_as=folder.claimed_as, facts=facts)
