"""The stack file's keys as types for keyword arguments. Editors read keys.pyi, which is generated from these."""

from collections.abc import Mapping, Sequence

import pulumi

from gpuyard.api.typed_dicts import typed_dict
from gpuyard.spec.cluster import KindName, fields_of_every_kind
from gpuyard.spec.data import DataSpec
from gpuyard.spec.images import ImageSpec, Registry
from gpuyard.spec.workloads import JobSpec, Notebook, Service

# These also take objects, so the components have them as parameters of their own.
_REFERENCES = ("cluster", "image", "registry", "after", "data")
_Secrets = Sequence[str] | Mapping[str, str | pulumi.Output[str]]

# The kind is not required, since a site can give it.
ClusterKeys = typed_dict("ClusterKeys", fields_of_every_kind(), _REFERENCES, kind=KindName)
RegistryKeys = typed_dict("RegistryKeys", Registry.model_fields)
ImageKeys = typed_dict("ImageKeys", ImageSpec.model_fields, _REFERENCES)
DataKeys = typed_dict("DataKeys", DataSpec.model_fields)
JobKeys = typed_dict("JobKeys", JobSpec.model_fields, _REFERENCES, secrets=_Secrets)
ServiceKeys = typed_dict("ServiceKeys", Service.model_fields, _REFERENCES, secrets=_Secrets)
NotebookKeys = typed_dict("NotebookKeys", Notebook.model_fields, _REFERENCES, secrets=_Secrets)
