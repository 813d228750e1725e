"""Writes reference.md from the models and the rules: `python docs/make_reference.py`."""

from collections.abc import Iterator
from pathlib import Path

from gpuyard import kinds
from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.rules import RULES
from gpuyard.spec import cluster, data, images, limits, scheduled, workloads
from gpuyard.spec.base import Model
from gpuyard.spec.validation import models_in

PAGE = Path(__file__).with_name("reference.md")
_BATCH: list[type[Model]] = [BatchCluster]
# Each section lists the keys that its model adds to those of the sections that it names.
SECTIONS: list[tuple[str, type[Model], list[type[Model]]]] = [
    ("Clusters and site profiles", cluster.Cluster, [limits.Limits]),
    ("Clusters: rules", limits.Limits, []),
    ("Clusters: any that is reached over SSH", cluster.SshCluster, [cluster.Cluster]),
    ("Clusters: any with a batch scheduler", BatchCluster, [cluster.SshCluster]),
    *((f"Clusters: {model.capabilities.title}", model, _BATCH) for model in map(cluster.model_of, kinds.KINDS)),
    ("Registries", images.Registry, []),
    ("Images", images.ImageSpec, []),
    ("Data", data.DataSpec, []),
    ("Every workload", workloads.Workload, []),
    ("Jobs, and notebooks under a scheduler", scheduled.Scheduled, []),
    ("Jobs", workloads.JobSpec, [workloads.Workload, scheduled.Scheduled]),
    ("Services", workloads.Service, [workloads.Workload]),
    ("Notebooks", workloads.Notebook, [workloads.Workload, scheduled.Scheduled]),
]


def rows(model: type[Model], without: list[type[Model]], prefix: str = "") -> Iterator[str]:
    for name, field in model.written_fields().items():
        if any(name in other.written_fields() for other in without):
            continue
        key = prefix + name
        default = field.default if isinstance(field.default, str | int) else None
        shown = "required" if field.is_required() else "" if default is None else f"`{default}`"
        yield f"| `{key}` | {shown.replace('True', 'true').replace('False', 'false')} | {field.description} |"
        for inner in models_in(field.annotation):
            yield from rows(inner, [], f"{key}.NAME." if str(field.annotation).startswith("dict") else f"{key}.")


def page() -> str:
    lines = ["# Reference", "", "Written by `python docs/make_reference.py`, from the models and the rules."]
    for title, model, without in SECTIONS:
        lines += ["", f"## {title}", "", "| Key | Default | Meaning |", "|---|---|---|", *rows(model, without)]
    lines += ["", "## Rules", "", "| Rule | Severity | What holds |", "|---|---|---|"]
    lines += [f"| `{name}` | {severity} | {text} |" for name, (severity, text) in RULES.items()]
    return "\n".join(lines).replace("<", "&lt;") + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
