"""200 job scripts on a distant login node: gpuyard, Pulumi's floor, pyinfra and Ansible."""

from collections.abc import Iterator

from benchmarks import rivals
from benchmarks.measure import Row, medians, say
from benchmarks.project import NO_CHECKPOINTS, Bench, Floor, Project, on_the_login_node, training_jobs

JOBS, ANSIBLE_JOBS, ROUNDS = 200, 20, 3
_CASES = ("first `up`", "`up`, nothing to change", "`up`, one change")


def rows(place: Bench) -> Iterator[Row]:
    rivals.install()
    rounds = [_round(place, number) for number in range(ROUNDS)]
    times = medians(rounds)
    template = rivals.template_of(on_the_login_node(f"cat {place.there}/ours0/jobs/train-17.sh"), "train-17", 17)
    pyinfra = _of_a_rival(rivals.Pyinfra(place, template, JOBS))
    ansible = _of_a_rival(rivals.Ansible(place, template, ANSIBLE_JOBS))
    for index, case in enumerate(_CASES):
        what, (ours, floor) = f"{JOBS} scripts: {case}", times[2 * index : 2 * index + 2]
        yield Row(what, ours, "the floor", floor, 1.3)
        yield Row("", ours, "pyinfra", pyinfra[index], 0.1)
        yield Row("", ours, f"Ansible, with {ANSIBLE_JOBS} scripts", ansible[index])
    for how, taken in zip(("with no checkpoints", "by the oldest CLI"), times[-2:], strict=True):
        yield Row(f"{JOBS} scripts: first `up`, {how}", taken, "pyinfra", pyinfra[0])


def _round(place: Bench, number: int) -> list[float]:
    say(f"gpuyard and the floor, round {number + 1} of {ROUNDS}")
    ours, floor = Project(place, f"ours{number}"), Floor(place, f"null{number}")
    times = []
    for changed, expected in (
        (0, f"+ {2 * JOBS + 4} created"),
        (0, f"{2 * JOBS + 4} unchanged"),
        (JOBS, "~ 1 updated"),
    ):
        ours.declare(training_jobs(JOBS, changed))
        logins = place.relay.connections
        times.append(ours.up(expected))
        assert place.relay.connections == logins + 1
        floor.mirror(ours)
        times.append(floor.up(expected))
    unsaved, older = Project(place, f"unsaved{number}"), Project(place, f"older{number}", older_cli=True)
    for project in (unsaved, older):
        project.declare(training_jobs(JOBS))
    return [*times, unsaved.up("+ ", **NO_CHECKPOINTS), older.up("+ ")]


def _of_a_rival(rival: rivals.Rival) -> list[float]:
    say(rival.name)
    on_the_login_node(f"mkdir {rival.there}")
    return [rival.converge(rival.count), rival.converge(0), rival.converge(1, changed=rival.count)]
