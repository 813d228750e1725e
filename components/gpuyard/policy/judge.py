"""The rules applied to one stack's resources, one at a time and then together."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from gpuyard.backends.kubernetes.names import CLUSTER_LABEL
from gpuyard.backends.kubernetes.pod_spec import below
from gpuyard.findings import GpuyardError, Severity
from gpuyard.policy import pods, scripts, sites
from gpuyard.policy.entrances import services_behind
from gpuyard.policy.inputs import Resource
from gpuyard.policy.sites import Site
from gpuyard.policy.subject import Subject
from gpuyard.provider.schema import KubernetesRunInputs, RunInputs
from gpuyard.rules import Violation, group, totals, waivers
from gpuyard.spec.cluster import kinds_with

_SUBMITS = {RunInputs.token: "job", KubernetesRunInputs.token: "cron_job"}
# What can't be read is refused, or it would be a way round every rule.
_UNREADABLE = (GpuyardError, ValueError, TypeError, KeyError, AttributeError)


@dataclass(frozen=True)
class Report:
    urn: str
    severity: Severity
    text: str


class Judge:
    def __init__(self) -> None:
        self.config: Mapping[str, object] = {}
        self._subjects: dict[str, tuple[Subject, list[Site]]] = {}
        """Maps each URN to its subject and the sites whose rules apply to it."""
        self._runs: dict[str | None, set[str]] = defaultdict(set)
        """Maps each job to the names of the resources that submit it."""
        self._entrances: dict[str, tuple[Resource, set[str]]] = {}

    def of_resource(self, urn: str, resource: Resource) -> list[Report]:
        try:
            return list(dict.fromkeys(self._of_resource(urn, resource)))
        except _UNREADABLE as error:
            return [Report(urn, "error", f"The rules can't be applied to {resource.name}: {error}")]

    def of_stack(self) -> list[Report]:
        """Uses the inputs seen so far, since a stack policy is handed outputs, which a preview mostly lacks."""
        everywhere = {(s.name, s.is_enforced): s for _, applicable in self._subjects.values() for s in applicable}
        found = [report for site in everywhere.values() for report in self._totals(site)]
        return list(dict.fromkeys([*found, *self._unguarded()]))

    def _unguarded(self) -> Iterator[Report]:
        """Only the whole stack tells whether a token guards what an Ingress leads to."""
        owners = [subject for subject, _ in self._subjects.values() if isinstance(subject, pods.PodOwner)]
        guarded = {owner.guarded_name for owner in owners}
        waived = {owner.name for owner in owners if group.UNGUARDED.rule in owner.waivers}
        for urn, (resource, services) in self._entrances.items():
            metadata = resource.props.get("metadata") or {}
            own = sites.of_a_pod(below(metadata, "labels", CLUSTER_LABEL) or None, metadata.get("namespace") or None)
            for site in (*(site for site in self._enforced if site.cluster.kind in kinds_with("namespace")), *own):
                if "unguarded_services" in site.cluster.forbidden and services - guarded - (
                    set() if site.is_enforced else waived
                ):
                    found = waivers.waived(group.UNGUARDED, site.cluster.waive)
                    yield Report(
                        urn, found.severity, f"[{found.rule}] {resource.name} {found.message}\n  fix: {found.fix}"
                    )

    @cached_property
    def _enforced(self) -> list[Site]:
        return [*sites.enforced(self.config), *sites.of_the_project()]

    def _of_resource(self, urn: str, resource: Resource) -> Iterator[Report]:
        props = resource.props
        if resource.type.startswith("gpuyard:index:") and props.get("declared_on"):
            sites.remember_cluster(props["declared_on"], props["rules"])
        if resource.type in _SUBMITS:
            self._runs[props.get(_SUBMITS[resource.type]) or ""].add(resource.name)
        if services := services_behind(resource):
            self._entrances[urn] = (resource, services)
        if not (subject := _subject(resource)):
            return
        enforced = [site for site in self._enforced if site.cluster.kind in subject.kinds]
        applicable = [*enforced, *subject.own_sites()]
        for site in applicable:
            yield from (_report(urn, resource.name, subject, site, found) for found in subject.violations(site))
        self._subjects[urn] = (subject, applicable)
        notes = list(subject.unchecked_parts()) if applicable else []
        if "site" in self.config and not enforced:
            notes.append(f"is for {' or '.join(sorted(subject.kinds))}, and the pack's `site` has no such profile.")
        yield from (Report(urn, "warning", f"{resource.name} {note}") for note in notes)

    def _totals(self, site: Site) -> Iterator[Report]:
        here: dict[totals.Demand, tuple[str, Subject]] = {}
        same_job: dict[str | None, list[Subject]] = defaultdict(list)
        for urn, (subject, applicable) in sorted(self._subjects.items()):
            is_new = site in applicable and not any(map(subject.repeats, same_job[subject.job]))
            if is_new and (demand := subject.demand(site)):
                same_job[subject.job].append(subject)
                is_started = demand.starts_with_up or self._is_submitted(subject, demand.name, site)
                here[replace(demand, starts_with_up=is_started)] = (urn, subject)
        for demand, found in totals.check_demands(site.cluster, list(here)):
            urn, subject = here[demand]
            yield _report(urn, demand.name, subject, site, found)

    def _is_submitted(self, subject: Subject, full_name: str, site: Site) -> bool:
        """A run's name tells which cluster's job it is, but the stack chooses that name."""
        return any(site.is_enforced or run == full_name for run in self._runs[subject.job])


def _subject(resource: Resource) -> Subject | None:
    if kind := pods.kind_of(resource):
        return pods.PodOwner(resource, kind)
    return scripts.Script(resource) if scripts.is_script(resource) else None


def _report(urn: str, name: str, subject: Subject, site: Site, found: Violation) -> Report:
    reasons = site.cluster.waive if site.is_enforced else {**site.cluster.waive, **subject.waivers}
    found = subject.reworded(waivers.waived(found, reasons))
    is_waiver_ignored = found.severity == "error" and found.rule in subject.waivers
    message = found.message + " A stack can't waive a rule of the pack's own profile." * is_waiver_ignored
    return Report(urn, found.severity, f"[{found.rule}] {name} {message}\n  fix: {found.fix}")
