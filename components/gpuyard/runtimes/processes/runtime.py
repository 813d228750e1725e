"""What a job needs on a host that has no container runtime."""

import re
from collections.abc import Iterator
from pathlib import Path

from gpuyard import shell
from gpuyard.backends.hosts.container_spec import variables
from gpuyard.backends.hosts.placement import Facts
from gpuyard.backends.hosts.runtime import HostRuntime, Offer
from gpuyard.execution import in_container, settings
from gpuyard.execution.needs import Needs
from gpuyard.execution.script import assignments, shell_text
from gpuyard.findings import GpuyardError
from gpuyard.plan.model import AnyWorkload

_HOLDERS = shell_text(Path(__file__).with_name("shell") / "holders.sh")


class Processes(HostRuntime):
    programs = ("flock", "setsid")
    sign = "command -v nvidia-smi"
    survey = """command -v flock >/dev/null && command -v setsid >/dev/null && [ -d /proc/self ] || exit 127
nvidia-smi -L 2>/dev/null || true"""
    list_tags = f"{_HOLDERS}holders | cut -d ' ' -f 3"
    list_running = f"{_HOLDERS}holders | awk '{{ print \"running\", $2 }}'"
    list_held_gpus = f"{_HOLDERS}holders | cut -d ' ' -f 4"

    def read_survey(self, printed: str, gpu_kind: str) -> Offer:
        return Offer(tuple(map(int, re.findall(r"(?m)^GPU (\d{1,3}):", printed))))

    def unusable(self, host: str, status: int, said: str) -> GpuyardError:
        cause = f"{host} is not Linux with `flock` and `setsid`, by which gpuyard keeps track of runs."
        return GpuyardError(cause, "Install util-linux there, or use a Linux machine.")

    def without_gpus(self, host: str, gpu_kind: str, are_declared: bool) -> GpuyardError | None:
        cause = f"A workload asks for a GPU, and `nvidia-smi` shows none on {host}."
        fix = "Set `gpus: 0` to run it on CPUs, or use another cluster. For other makes, give the host's `gpus`."
        return None if are_declared else GpuyardError(cause, fix)

    def remove_run(self, label: str) -> str:
        return f'{_HOLDERS}for name in $(names_in_run {label}); do end_processes "$name" 10; done'

    def enter_run(self, label: str, script: str, options: str) -> str:
        return f"{_HOLDERS}enter_run {label} {shell.quote(script)}"

    def environment(self, workload: AnyWorkload, needs: Needs, rank: int) -> list[str]:
        secrets = [f'. "{needs.secrets.location}"'] if needs.secrets else []
        own = [*shell.exports(variables(workload, rank)), *in_container.surroundings(workload)]
        return [*in_container.without_rendezvous(workload), *secrets, *own]

    def settings(self, workload: AnyWorkload, needs: Needs, facts: Facts, rank: int) -> Iterator[str]:
        if getattr(workload.spec, "clean_env", False):
            yield assignments({"clean_env": True, "named": settings.named_variables(workload)})
        is_amd = workload.cluster.spec.key_that_says_amd(None)
        yield assignments({"gpu_variable": "ROCR_VISIBLE_DEVICES" if is_amd else "CUDA_VISIBLE_DEVICES"})
