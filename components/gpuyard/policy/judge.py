"""The rules applied to one stack's resources, one at a time and then together."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from gpuyard.findings import GpuyardError, Severity
from gpuyard.policy import pods, scripts, sites
from gpuyard.policy.inputs import Resource
from gpuyard.policy.sites import Site
from gpuyard.policy.subject import Subject
from gpuyard.provider.schema import KubernetesRunInputs, RunInputs
from gpuyard.rules import Violation, totals, waivers

_SUBMITS = {RunInputs.token: "job", KubernetesRunInputs.token: "cron_job"}
# What can't be read is refused, or it would be a way round every rule.
_UNREADABLE = (GpuyardError, ValueError, TypeError, KeyError, AttributeError)


@dataclass(frozen=True)
class Verdict:
    urn: str
    severity: Severity
    text: str


class Judge:
    def __init__(self) -> None:
        self.config: Mapping[str, object] = {}
        self._subjects: dict[str, tuple[Subject, list[Site]]] = {}
        """By URN, with its name and the sites that hold for it."""
        self._runs: dict[str | None, set[str]] = defaultdict(set)
        """By job, the names of the resources that submit it."""

    def of_resource(self, urn: str, resource: Resource) -> list[Verdict]:
        try:
            return list(dict.fromkeys(self._of_resource(urn, resource)))
        except _UNREADABLE as error:
            return [Verdict(urn, "error", f"The rules can't be applied to {resource.name}: {error}")]

    def of_stack(self) -> list[Verdict]:
        """From the inputs that were seen. A stack policy is handed outputs, which a preview mostly lacks."""
        everywhere = {(s.name, s.is_enforced): s for _, held_by in self._subjects.values() for s in held_by}
        return list(dict.fromkeys(verdict for site in everywhere.values() for verdict in self._totals(site)))

    @cached_property
    def _enforced(self) -> list[Site]:
        return sites.enforced(self.config)

    def _of_resource(self, urn: str, resource: Resource) -> Iterator[Verdict]:
        props = resource.props
        if resource.type.startswith("gpuyard:index:") and props.get("declared_on"):
            sites.note_cluster(props["declared_on"], props["rules"])
        if resource.type in _SUBMITS:
            self._runs[props.get(_SUBMITS[resource.type]) or ""].add(resource.name)
        if not (subject := _subject(resource)):
            return
        enforced = [site for site in self._enforced if site.cluster.kind in subject.kinds]
        held_by = [*enforced, *subject.own_sites()]
        for site in held_by:
            yield from (_verdict(urn, resource.name, subject, site, found) for found in subject.violations(site))
        self._subjects[urn] = (subject, held_by)
        gaps = list(subject.gaps()) if held_by else []
        if self._enforced and not enforced:
            gaps.append(f"is for {' or '.join(sorted(subject.kinds))}, and the pack's `site` has no such profile.")
        yield from (Verdict(urn, "warning", f"{resource.name} {gap}") for gap in gaps)

    def _totals(self, site: Site) -> Iterator[Verdict]:
        here: dict[totals.Claim, tuple[str, Subject]] = {}
        namesakes: dict[str | None, list[Subject]] = defaultdict(list)
        for urn, (subject, held_by) in sorted(self._subjects.items()):
            is_new = site in held_by and not any(map(subject.repeats, namesakes[subject.job]))
            if is_new and (claim := subject.claim(site)):
                namesakes[subject.job].append(subject)
                is_started = claim.starts_with_up or self._is_submitted(subject, claim.name, site)
                here[replace(claim, starts_with_up=is_started)] = (urn, subject)
        for claim, found in totals.check_claims(site.cluster, list(here)):
            urn, subject = here[claim]
            yield _verdict(urn, claim.name, subject, site, found)

    def _is_submitted(self, subject: Subject, full_name: str, site: Site) -> bool:
        """A run's name tells which cluster's job it is, but the stack chooses that name."""
        return any(site.is_enforced or run == full_name for run in self._runs[subject.job])


def _subject(resource: Resource) -> Subject | None:
    if kind := pods.kind_of(resource):
        return pods.PodOwner(resource, kind)
    return scripts.Script(resource) if scripts.is_script(resource) else None


def _verdict(urn: str, name: str, subject: Subject, site: Site, found: Violation) -> Verdict:
    reasons = site.cluster.waive if site.is_enforced else {**site.cluster.waive, **subject.waivers}
    found = subject.reworded(waivers.waived(found, reasons))
    in_vain = found.severity == "error" and found.rule in subject.waivers
    message = found.message + " A stack can't waive a rule of the pack's own profile." * in_vain
    return Verdict(urn, found.severity, f"[{found.rule}] {name} {message}\n  fix: {found.fix}")
