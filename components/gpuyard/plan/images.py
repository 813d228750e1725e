"""Deciding what a workload's `image` is, and where a declared image goes."""

import re
from dataclasses import replace

from gpuyard import shell
from gpuyard.findings import Finding, GpuyardError, InputError, Origin, few_of, nearest
from gpuyard.plan import build_inputs
from gpuyard.plan.base_images import full_reference
from gpuyard.plan.environment import Environment, keys_of
from gpuyard.plan.model import BuiltImage, ImageFile, ImageSource, PulledImage, Recipe, recipe_of
from gpuyard.plan.references import look_up
from gpuyard.plan.short_hash import short_hash
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.images import ImageSpec, ImageWithEnvironment, Reference, Registry
from gpuyard.spec.stack import Entry, Stack
from gpuyard.spec.workloads import Workload

DEFAULT_PLATFORM = "linux/amd64"


def resolve(stack: Stack, cluster: Entry[Cluster], text: str, origin: Origin, subject: str) -> ImageSource:
    if text in stack.images.written:
        return _declared(stack, look_up(stack.images, "image", text, origin, subject), cluster)
    listed = text in cluster.spec.images
    text = cluster.spec.images.get(text, text)
    if text.startswith(shell.FULL_PATH_STARTS):
        return ImageFile(text)
    reference = Reference.parse(text)
    is_file = text.lower().endswith((".sif", ".simg"))
    # A bare word is far more often a mistyped name than Docker Hub's `latest`.
    if reference and not is_file and (listed or ":" in text or "/" in text):
        return PulledImage(reference, registry_holding(stack, reference, cluster.spec.registry))
    names = [*stack.images.written, *cluster.spec.images]
    if is_file:
        fix = "Give the file's full path on the cluster, starting with /, ~/ or a $VARIABLE."
    elif close := nearest(text, names, 0.6):
        fix = f"Did you mean `{close}`?"
    else:
        known = f"one of {few_of(names)}; " if names else ""
        fix = f"Write {known}a reference in lower case with its tag, like python:3.12; or a SIF's full path."
    raise InputError(origin.error("unknown-image", f"{subject}: there is no image `{text}`.", fix))


def _declared(stack: Stack, image: Entry[ImageSpec], cluster: Entry[Cluster]) -> ImageSource:
    spec = image.spec
    if spec.definition:
        return recipe(stack, image, cluster)
    if cluster.spec.capabilities.needs_registry:
        return built_image(stack, image, cluster)
    if spec.adds_nothing and (reference := Reference.parse(str(spec.base))):
        registry = registry_holding(stack, reference, cluster.spec.registry)
        return PulledImage(reference, registry, spec.build_on, spec.cuda)
    # A cluster that makes its own images pulls from the registry, if it has one: only changed layers travel.
    if cluster.spec.pulls_declared_images and (spec.registry or cluster.spec.registry):
        return built_image(stack, image, cluster)
    return recipe(stack, image, cluster)


def with_environment(
    stack: Stack, cluster: Entry[Cluster], image: ImageSource, spec: Workload, environment: Environment, origin: Origin
) -> ImageSource:
    """Where no folder can be mounted over an image, the environment becomes a layer of a new one."""
    if own := recipe_of(image):
        name, keys = own.name, own.stored()
    elif isinstance(image, PulledImage):
        name = re.sub(r"[\W_]+", "-", image.reference.path.rpartition("/")[2])
        keys = {"from": full_reference(image.reference), "build_on": image.build_on, "cuda": image.cuda}
    else:
        return image
    added = {"environment": keys_of(spec), "has_gpus": bool(environment.conda and spec.gpus.count)}
    name = f"{name}-env-{short_hash(spec.image, added)[:6]}"
    derived = Entry(name, ImageWithEnvironment.model_validate(keys | added), origin)
    made = replace(recipe(stack, derived, cluster), environment=environment)
    if not (cluster.spec.capabilities.needs_registry or isinstance(image, BuiltImage)):
        return made
    return BuiltImage(made, built_image(stack, derived, cluster).registry)


def registry_holding(stack: Stack, reference: Reference, preferred: str | None = None) -> Entry[Registry] | None:
    def closeness(entry: Entry[Registry]) -> tuple[int, bool]:
        below = f"{reference.repository}/".startswith(f"{entry.spec.url}/")
        return (len(entry.spec.url) if below else 0, entry.name == preferred)

    on_host = [entry for _, entry in sorted(stack.registries.items()) if entry.spec.host == reference.host]
    return max(on_host, key=closeness, default=None)


def recipe(stack: Stack, image: Entry[ImageSpec], cluster: Entry[Cluster] | None) -> Recipe:
    platform = image.spec.platform or (cluster.spec.platform if cluster else DEFAULT_PLATFORM)
    return Recipe(image.name, image.spec, platform, stack.file.root)


def built_image(stack: Stack, image: Entry[ImageSpec], cluster: Entry[Cluster] | None) -> BuiltImage:
    subject = f"image `{image.name}`"
    if image.spec.registry or cluster is None:
        name, origin = image.spec.registry, image.origin.at("registry")
    else:
        name, origin = cluster.spec.registry, cluster.origin.at("registry")
        subject = f"cluster `{cluster.name}`" + ("" if name else f", to run the {subject},")
    return BuiltImage(recipe(stack, image, cluster), look_up(stack.registries, "registry", name, origin, subject))


def missing_files(stack: Stack, image: Entry[ImageSpec]) -> list[Finding]:
    spec, root = image.spec, stack.file.root
    try:
        if spec.definition:
            build_inputs.definition_of(spec, root)
        elif spec.base:
            build_inputs.requirements_of(spec.requirements, root)
        else:
            build_inputs.context_of(spec, root)
    except build_inputs.MissingInputError as error:
        return [image.origin.at(error.key).error("missing-file", f"image `{image.name}`: {error.cause}", error.fix)]
    except InputError as error:
        return list(error.findings)
    except GpuyardError as error:
        return [image.origin.error("invalid-value", f"image `{image.name}`: {error.cause}", error.fix)]
    return []
