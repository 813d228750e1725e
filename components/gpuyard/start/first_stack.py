"""From a user's answers to a stack with one cluster and one small job."""

import os
import re
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from gpuyard import kinds, sites
from gpuyard.findings import Finding, GpuyardError, InputError, Origin, errors_in
from gpuyard.offline import checked_plan
from gpuyard.plan.environment import environment_of, local_packages
from gpuyard.plan.model import Plan
from gpuyard.spec.cluster import Cluster, SshCluster
from gpuyard.spec.project import StackFile
from gpuyard.start.templating import render, scalar

YOURS = "# yours"
_SMALL_IMAGE = "docker.io/library/python:3.12-slim"
_MOST_IMAGES_TRIED = 8
# An option applies only to the kinds of cluster that have this key.
_KEY_OF_OPTION = {"ssh": "dir", "dir": "dir", "account": "account", "module": "modules", "namespace": "namespace"}


@dataclass(frozen=True)
class Answers:
    """Each field is named like its option of `init`, and is None if that was not given."""

    site: str | None = None
    kind: str | None = None
    ssh: str | None = None
    account: str | None = None
    dir: str | None = None
    namespace: str | None = None
    image: str | None = None
    module: str | None = None


@dataclass(frozen=True)
class Setting:
    key: str
    value: str
    to_replace: str = ""
    """If the value is a placeholder, this says what belongs there."""

    def __str__(self) -> str:
        return f"{self.key}: {scalar(self.value)}" + (f" {YOURS}: {self.to_replace}" if self.to_replace else "")


@dataclass(frozen=True)
class FirstStack:
    text: str
    cluster: Cluster
    placeholders: list[Setting]
    errors: list[Finding]
    has_image: bool


def profile_of(answers: Answers) -> Cluster:
    """Returns what is known of the cluster from its site or its kind alone."""
    keys = {"site": answers.site} if answers.site else {"kind": answers.kind or next(iter(kinds.KINDS))}
    try:
        return sites.read_cluster(answers.site or "new", keys, Origin(), Path.cwd()).spec
    except InputError as error:
        if (first := error.findings[0]).file:
            raise
        raise GpuyardError(first.message, first.fix) from None


def first_stack(answers: Answers, file: StackFile) -> FirstStack:
    profile = profile_of(answers)
    _refuse_stray_answers(answers, profile)
    # The draft is checked from the current folder, since the project's folder may not exist yet.
    draft, size = replace(file, root=Path.cwd()), _size(profile)

    def text(file: StackFile, image: Setting | None, *found: str) -> str:
        name, settings = scalar(_cluster_name(answers, profile)), _cluster_settings(answers, profile, file)
        return render(
            "stack.yaml", cluster=name, cluster_settings=settings, software=[*filter(None, [image]), *found], **size
        )

    images = _images(answers, profile)
    plans = ((image, _plan(text(draft, image), draft)) for image in images)
    clean = next(((image, plan) for image, plan in plans if not plan.findings), None)
    image, plan = clean or (images[0], _plan(text(draft, images[0]), draft))
    placeholders = [setting for setting in _cluster_settings(answers, profile, file) if setting.to_replace]
    found = environment_in(file.root) if image is None else []
    return FirstStack(
        text(file, image, *found), plan.jobs[0].cluster.spec, placeholders, errors_in(plan.findings), bool(image)
    )


def _refuse_stray_answers(answers: Answers, profile: Cluster) -> None:
    if answers.kind not in (None, profile.kind):
        raise GpuyardError(f"The site `{answers.site}` runs {profile.kind}.", "Leave out --kind.")
    if answers.ssh not in (None, "local") and isinstance(profile, SshCluster) and not profile.capabilities.login_key:
        raise GpuyardError(f"A {profile.kind} cluster takes no ssh.", "Leave out --ssh, or choose another --kind.")
    for option, key in _KEY_OF_OPTION.items():
        if getattr(answers, option) and key not in profile.written_keys():
            fix = f"Leave out --{option}, or choose a --kind."
            raise GpuyardError(f"A {profile.kind} cluster takes no {option}.", fix)


def _cluster_name(answers: Answers, profile: Cluster) -> str:
    if answers.site:
        return re.sub(r"[^a-z0-9]+", "-", Path(answers.site).stem.lower())[:30].strip("-") or profile.kind
    return "local" if isinstance(profile, SshCluster) and answers.ssh in (None, "local") else profile.kind


def _cluster_settings(answers: Answers, profile: Cluster, file: StackFile) -> list[Setting]:
    settings = [Setting("site", _site(answers.site, file.root)) if answers.site else Setting("kind", profile.kind)]
    if not isinstance(profile, SshCluster):
        if answers.namespace:
            settings.append(Setting("namespace", answers.namespace))
        elif answers.site and not dict(profile).get("namespace"):
            settings.append(Setting("namespace", "my-namespace", "the one that the site gave you"))
        return settings
    settings += _login(answers, profile)
    if answers.account:
        settings.append(Setting("account", answers.account))
    elif profile.scheduler_keys.needs_account and not profile.scheduler_keys.account:
        settings.append(Setting("account", (profile.account_form or "my-account").replace("*", "000000"), "who pays"))
    if answers.module:
        settings.append(Setting("modules", answers.module))
    # Two projects, or two stacks, would otherwise both want jobs/hello.sh.
    account = next((setting.value for setting in settings if setting.key == "account"), None)
    top = getattr(profile.model_copy(update={"account": account} if account else {}), "roomier_dir", "") or profile.dir
    remark = "account" if account and account in top and not (answers.account or answers.dir) else ""
    return [*settings, Setting("dir", answers.dir or f"{top}/{file.project}-{file.name}", remark)]


def _site(site: str, root: Path) -> str:
    """A profile's path starts from the project's folder."""
    if site.lower() in sites.built_in():
        return site.lower()
    return site if site.startswith("~") else os.path.relpath(Path(site).resolve(), root)


def _login(answers: Answers, profile: Cluster) -> list[Setting]:
    key, ssh = profile.capabilities.login_key, dict(profile).get("ssh")
    if key is None:
        return []
    if answers.ssh or not answers.site:
        return [Setting(key, answers.ssh or "local")]
    if dict(profile).get("hosts") or ssh == "local":
        return []
    if ssh:
        return [Setting(key, ssh, "" if "@" in ssh else "add USER@, or use ssh_config")]
    return [Setting(key, "local", "USER@HOST, unless you are on it")]


def _size(profile: Cluster) -> dict[str, object]:
    """Returns the smallest job that the site accepts without a warning."""
    queues = [queue for queue in profile.queues.values() if queue.automatic]
    with_gpus = [queue for queue in queues if queue.node.gpus != 0]
    gpus = 0 if queues and not with_gpus else max(1, profile.min_gpus)
    if profile.addresses == ["local"] and not profile.capabilities.login_key and not shutil.which("nvidia-smi"):
        gpus = 0
    if with_gpus and all(queue.whole_nodes_from == 1 for queue in with_gpus):
        gpus = with_gpus[0].node.gpus or gpus
    has_ratio = profile.per_gpu or any(queue.per_gpu for queue in queues)
    # A pod that asks for nothing gets whatever a LimitRange says, or is refused.
    asks_for_cpus = profile.shares_its_nodes and not has_ratio
    memory = "4GB" if profile.default_memory and not has_ratio else "1GB" if asks_for_cpus else None
    return {"gpus": gpus, "cpus": 1 if asks_for_cpus else None, "memory": memory}


def _images(answers: Answers, profile: Cluster) -> list[Setting | None]:
    """Returns images to try, best first. Where a job can do without one, the first needs no container runtime."""
    if answers.image:
        return [Setting("image", answers.image)]
    if profile.images:
        names = sorted(profile.images, key=lambda name: (name.startswith("pytorch"), name), reverse=True)
        return [Setting("image", name) for name in names[:_MOST_IMAGES_TRIED]]
    return [Setting("image", _SMALL_IMAGE) if profile.capabilities.needs_image else None]


def environment_in(folder: Path) -> list[str]:
    """Returns the keys for the environment that an existing project describes, if gpuyard can make it as it is."""
    candidates = [
        ("conda", "environment.yml", "conda: environment.yml"),
        ("conda", "environment.yaml", "conda: environment.yaml"),
        ("venv", {"project": "."}, "venv: {project: .}"),
        ("venv", {"requirements": "requirements.txt"}, "venv: {requirements: requirements.txt}"),
    ]
    for key, value, line in candidates:
        with suppress(GpuyardError):
            found = environment_of({key: value}, folder, Origin())
            # A pyproject.toml often has only the settings of tools, beside a requirements.txt.
            if not any(local_packages(found)) and (found.dependencies or not found.project):
                return [line, "code: ."]
    return []


def _plan(text: str, file: StackFile) -> Plan:
    """Refuses a faulty answer, but not a job that breaks a rule, since there may be no option that fixes that."""
    with tempfile.TemporaryDirectory() as folder:
        draft = replace(file, path=Path(folder, file.path.name))
        draft.path.write_text(text, encoding="utf-8")
        plan = checked_plan(draft)
    if errors := errors_in(plan.stack.findings if plan.jobs else plan.findings):
        raise GpuyardError(errors[0].message, errors[0].fix)
    return plan
