"""What the checks of every back end share in one examination."""

from collections.abc import Callable, Iterable, Iterator

from gpuyard.doctor import machine
from gpuyard.doctor.check import Check, until_it_fails
from gpuyard.doctor.logins import Logins
from gpuyard.doctor.registries import Registries, pulled_by
from gpuyard.plan.model import Plan
from gpuyard.remote.transport import Transport

Checks = Callable[[], Iterable[Check]]


class Examiner:
    def __init__(self, plan: Plan, registries: Registries) -> None:
        self.plan, self.registries, self.logins = plan, registries, Logins()

    def machine(self, transport: Transport, folder: str) -> Iterator[Check]:
        yield from machine.check_login(transport)
        yield from until_it_fails("folder", lambda: machine.check_folder(transport, folder))

    def images(self, cluster: str) -> Iterator[Check]:
        return map(self.registries.check_image, pulled_by(self.plan.workloads_of(cluster)).values())
