"""Site profiles: one YAML file for each site, with the keys of a cluster."""

from pathlib import Path

from gpuyard import kinds
from gpuyard.findings import Finding, InputError, Origin, suggest
from gpuyard.spec.cluster import Cluster, fields_of_every_kind, model_of
from gpuyard.spec.stack import Entry
from gpuyard.spec.text_file import from_folder, is_file
from gpuyard.spec.validation import validate
from gpuyard.spec.yaml_file import Document, merged, read_yaml

_FOLDER = Path(__file__).parent


def built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("*.yaml"))}


def read_cluster(name: str, data: object, origin: Origin, root: Path) -> Entry[Cluster]:
    """Reads a cluster, with its site's profile as defaults. Each key keeps the file and line that it came from."""
    profile_queues: list[str] = []
    if isinstance(data, dict) and isinstance(data.get("site"), str):
        profile = _read_profile(data["site"], origin.at("site"), root)
        assert isinstance(profile.data, dict)
        profile_queues = list(queues) if isinstance(queues := profile.data.get("queues"), dict) else []
        data, origin = merged(profile.data, data), Origin({**profile.origin.locations, **origin.locations_below()})
    kind = data.get("kind") if isinstance(data, dict) else None
    model = model_of(kind) if isinstance(kind, str) and kind in kinds.KINDS else Cluster
    findings = []
    if isinstance(data, dict) and (unknown := data.keys() - model.written_keys()):
        foreign = unknown & fields_of_every_kind().keys()
        if model is not Cluster:
            findings = [
                _foreign_key(name, model, data, key, origin) for key in sorted(foreign) if data[key] is not None
            ]
        data = {key: value for key, value in data.items() if key not in foreign}
    cluster = validate(model, data, origin, f"cluster `{name}`")
    return Entry(name, _with_queues_in_order(cluster, profile_queues), origin, tuple(findings))


def _foreign_key(name: str, model: type[Cluster], data: dict[str, object], key: str, origin: Origin) -> Finding:
    login_key = model.capabilities.login_key
    fix = f"List the machines under `{login_key}`." if key == "ssh" and login_key else "Remove it."
    cause = f"cluster `{name}`: `{key}` means nothing on a {data['kind']} cluster."
    return origin.at(key).error("unsupported", cause, fix)


def _read_profile(site: str, origin: Origin, root: Path) -> Document:
    path = built_in().get(site.lower()) or from_folder(root, site)
    if not is_file(path):
        fix = suggest(site, built_in(), "Or give the path of your own profile, from the project's folder.")
        raise InputError(origin.error("unknown-site", f"There is no site profile `{site}`.", fix))
    profile = read_yaml(path)
    if profile.findings:
        raise InputError(*profile.findings)
    if not isinstance(profile.data, dict) or "site" in profile.data:
        cause = "A profile is a mapping of a cluster's keys, other than `site`."
        raise InputError(profile.origin.at("site").error("invalid-value", cause, "Start it with `kind:`."))
    return profile


def _with_queues_in_order(cluster: Cluster, profile_queues: list[str]) -> Cluster:
    """A profile's queues keep their order. Pulumi sorts a stack file's keys, so its queues go by their time limits."""
    inline = [name for name in cluster.queues if name not in profile_queues]
    inline.sort(key=lambda name: cluster.queues[name].max_time or float("inf"))
    queues = {name: cluster.queues[name] for name in (*profile_queues, *inline) if name in cluster.queues}
    return cluster.model_copy(update={"queues": queues}) if queues else cluster
