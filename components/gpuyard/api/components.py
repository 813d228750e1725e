"""Clusters, registries, images and workloads, for a Pulumi program of your own."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import pulumi

from gpuyard.api.block import Block, block_around
from gpuyard.api.calls import call_here, with_keys
from gpuyard.api.keys import ClusterKeys, DataKeys, ImageKeys, JobKeys, NotebookKeys, RegistryKeys, ServiceKeys
from gpuyard.findings import InputError
from gpuyard.resources.components import DATA, IMAGE, JOB, NOTEBOOK, SERVICE
from gpuyard.resources.program import Declared
from gpuyard.spec.limits import Limits
from gpuyard.spec.written_in_python import Call

_KEYS_FOR_POLICIES = {"site", "kind", "gpu_resource", "needs_account", "requires", "refuses", *Limits.model_fields}


def _describe(section: str, noun: str, name: str, keys: Mapping[str, Any]) -> tuple[Block, Call]:
    call = call_here(section, name)
    block = block_around(call)
    if not isinstance(name, str) or not name:
        raise InputError(call.origin.error("invalid-name", f"{name!r} can't be a name.", "Give the name first."))
    return block, with_keys(call, keys, f"{noun} `{name}`", block.file.root)


def _name_of(value: Any, kind: type["Registry | Cluster | Image | Data | Job"]) -> Any:
    return value.name if isinstance(value, kind) else value


def _listed(value: Any) -> Sequence[Any]:
    return value if isinstance(value, Sequence) and not isinstance(value, str) else [value]


class Registry:
    """Where images are pushed. `password` stands in for `password_secret`, and is kept secret."""

    def __init__(
        self, name: str, *, password: str | pulumi.Output[str] | None = None, **keys: Unpack[RegistryKeys]
    ) -> None:
        self.name = name
        stand_in = {} if password is None else {"password_secret": "GIVEN_BY_THE_PROGRAM"}
        block, call = _describe("registries", "registry", name, {**keys, **stand_in})
        if password is not None:
            if keys.get("password_secret"):
                cause = f"registry `{name}` has both `password` and `password_secret`."
                raise InputError(call.origin.at("password").error("invalid-value", cause, "Keep one of the two."))
            block.program.passwords[name] = pulumi.Output.secret(password)
        block.add(call, "registries", name)


class Cluster:
    """Where work runs. Nothing is done there until a workload names it."""

    def __init__(self, name: str, *, registry: Registry | str | None = None, **keys: Unpack[ClusterKeys]) -> None:
        self.name = name
        block, call = _describe("clusters", "cluster", name, {**keys, "registry": _name_of(registry, Registry)})
        block.add(call, "clusters", name)


class Image(pulumi.ComponentResource):
    """An image that is built whenever its inputs change, in the form that each cluster needs."""

    reference: pulumi.Output[str | None]
    """The repository with the digest. None if it is pushed to no registry, as a SIF isn't."""
    digest: pulumi.Output[str | None]

    def __init__(
        self,
        name: str,
        *,
        registry: Registry | str | None = None,
        opts: pulumi.ResourceOptions | None = None,
        **keys: Unpack[ImageKeys],
    ) -> None:
        self.name = name
        block, call = _describe("images", "image", name, {**keys, "registry": _name_of(registry, Registry)})
        block.add(call, "images", name)
        super().__init__(IMAGE, name, None, opts)
        block.program.images[name] = self
        self.reference = block.output(lambda declared: made.reference if (made := declared.pushed(name)) else None)
        self.digest = block.output(lambda declared: made.digest if (made := declared.pushed(name)) else None)


class Data(pulumi.ComponentResource):
    """A data set or a model, which goes to the cluster of each workload that has it."""

    commit: pulumi.Output[str | None]
    """What a model's branch is pinned to. None for any other data."""

    def __init__(self, name: str, *, opts: pulumi.ResourceOptions | None = None, **keys: Unpack[DataKeys]) -> None:
        self.name = name
        block, call = _describe("data", "data", name, keys)
        block.add(call, "data", name)
        super().__init__(DATA, name, None, opts)
        block.program.data[name] = self
        self.commit = block.output(lambda declared: declared.data.get(name, {}).get("commit"))


class _Workload(pulumi.ComponentResource):
    def __init__(
        self, token: str, name: str, keys: dict[str, Any], opts: pulumi.ResourceOptions | None, was: Sequence[str] = ()
    ) -> None:
        """`was` lists the other component types that it may have had, whose resources it takes over."""
        noun = token.rpartition(":")[2].lower()
        cluster, secrets = _name_of(keys["cluster"], Cluster), keys.get("secrets")
        if not isinstance(cluster, str):
            cause, fix = f"{noun} `{name}` needs one cluster.", "Give a Cluster or its name. For several, use a loop."
            call = call_here(f"{noun}s", name)
            block_around(call)
            raise InputError(call.origin.at("cluster").error("invalid-value", cause, fix))
        values = dict(secrets) if isinstance(secrets, Mapping) else {}
        names = {
            "cluster": cluster,
            "image": _name_of(keys["image"], Image),
            "data": [_name_of(each, Data) for each in _listed(keys["data"])] or None,
            "secrets": list(values) or secrets or None,
        }
        self._block, self._call = _describe(f"{noun}s", noun, name, keys | names)
        self.name, self._cluster, self._full_name = name, cluster, f"{name}@{cluster}"
        for secret, value in values.items():
            if not isinstance(value, str | pulumi.Output):
                cause = f"{noun} `{name}`: the secret {secret} is a `{type(value).__name__}`."
                raise InputError(
                    self._call.origin.at("secrets").error("invalid-value", cause, "Give text or an Output.")
                )
        program = self._block.program
        self._block.add(self._call, "workloads", self._full_name)
        options = pulumi.ResourceOptions(aliases=[pulumi.Alias(type_=former) for former in was])
        super().__init__(token, self._full_name, self._rules(), options.merge(opts or pulumi.ResourceOptions()))
        program.workloads[self._full_name] = self
        program.secrets[self._full_name] = {secret: pulumi.Output.secret(value) for secret, value in values.items()}

    def _rules(self) -> dict[str, str]:
        """Returns its cluster's rules as inputs, since a policy pack can't find a program's cluster in the config.

        The pack sees a component's inputs before it sees the children.
        """
        for call in self._block.program.calls:
            if (call.section, call.name) == ("clusters", self._cluster):
                rules = {key: value for key, value in call.keys.items() if key in _KEYS_FOR_POLICIES}
                return {"declared_on": self._cluster, "rules": json.dumps(rules, sort_keys=True)}
        return {}

    def _url(self, declared: Declared) -> pulumi.Input[str] | None:
        return declared.urls.get(self._full_name)


class Job(_Workload):
    """A job with all that it needs, ready for `gpuyard submit`."""

    script: pulumi.Output[str | None]
    """The script's full path on the cluster or its first host. None on Kubernetes."""
    run_id: pulumi.Output[str | None]
    """The run that `up` submitted. None unless `submit="on-change"`."""

    def __init__(
        self,
        name: str,
        *,
        cluster: Cluster | str,
        image: Image | str | None = None,
        after: "Job | Sequence[Job | str]" = (),
        data: Data | str | Sequence[Data | str] = (),
        opts: pulumi.ResourceOptions | None = None,
        **keys: Unpack[JobKeys],
    ) -> None:
        parents = _listed(after)
        named = {
            "cluster": cluster,
            "image": image,
            "data": data,
            "after": [_name_of(parent, Job) for parent in parents] or None,
        }
        super().__init__(JOB, name, {**keys, **named}, opts)
        for parent in parents:
            if isinstance(parent, Job) and parent._cluster != self._cluster:
                cause, fix = f"job `{name}`: `{parent.name}` is on another cluster.", "Put both on one cluster."
                raise InputError(self._call.origin.at("after").error("unsupported", cause, fix))
        self.script = self._block.output(lambda declared: declared.jobs[self._full_name].script)
        self.run_id = self._block.output(lambda declared: declared.jobs[self._full_name].run_id)


class Service(_Workload):
    """A long-running server."""

    url: pulumi.Output[str | None]
    """None if it is reached only through `gpuyard open`."""

    def __init__(
        self,
        name: str,
        *,
        cluster: Cluster | str,
        image: Image | str,
        data: Data | str | Sequence[Data | str] = (),
        opts: pulumi.ResourceOptions | None = None,
        **keys: Unpack[ServiceKeys],
    ) -> None:
        named = {"cluster": cluster, "image": image, "data": data}
        super().__init__(SERVICE, name, {**keys, **named}, opts, [NOTEBOOK])
        self.url = self._block.output(self._url)


class Notebook(_Workload):
    """JupyterLab, with a token and a volume of its own."""

    url: pulumi.Output[str | None]
    """Without the token. None if it is reached only through `gpuyard open`."""

    def __init__(
        self,
        name: str,
        *,
        cluster: Cluster | str,
        image: Image | str | None = None,
        data: Data | str | Sequence[Data | str] = (),
        opts: pulumi.ResourceOptions | None = None,
        **keys: Unpack[NotebookKeys],
    ) -> None:
        named = {"cluster": cluster, "image": image, "data": data}
        # Under a scheduler, a stack file's notebook is a Job.
        super().__init__(NOTEBOOK, name, {**keys, **named}, opts, [SERVICE, JOB])
        self.url = self._block.output(self._url)
