"""A refresh has the settings of the last `up`, and so may call an address that the stack has left since."""

from contextlib import suppress

from gpuyard.findings import GpuyardError
from gpuyard.interfaces.backend import backend_of
from gpuyard.kinds import importing
from gpuyard.provider.schema import Settings
from gpuyard.remote.host import Host


def is_former(urn: str, settings: Settings, repository: str | None) -> bool:
    """Whether the stack file no longer has this image's registry, or else this provider's way to log in."""
    with importing:
        from gpuyard.plan.planner import make_plan
        from gpuyard.spec.project import stack_of_program

    stack, project, *_ = urn.removeprefix("urn:pulumi:").split("::")
    with suppress(GpuyardError), importing:
        if (plan := make_plan(stack_of_program(project, stack))).stack.findings and not plan.workloads:
            return False
        if repository:
            return not any(repository.startswith(f"{entry.spec.host}/") for entry in plan.stack.registries.values())
        if settings.login or settings.batch:
            clusters = (entry for entry in plan.stack.clusters.values() if not entry.spec.lacks_an_address)
            hosts = [host for entry in clusters for host in backend_of(entry.spec.kind).logins(entry).values()]
            return (Host(**settings.login) if settings.login else Host.of(settings.batch)) not in hosts
    return False
