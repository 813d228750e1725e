"""The components that group a stack's resources. Their type tokens are a part of users' state."""

from collections.abc import Sequence

import pulumi

IMAGE, JOB, SERVICE, NOTEBOOK = (f"gpuyard:index:{name}" for name in ("Image", "Job", "Service", "Notebook"))
DATA = "gpuyard:index:Data"
# A notebook that becomes a service of the same name has the same objects, and must not delete them.
FORMER_TYPES = {SERVICE: [NOTEBOOK], NOTEBOOK: [SERVICE]}


def component(token: str, name: str, former_names: Sequence[pulumi.Alias] = ()) -> pulumi.ComponentResource:
    aliases = [*(pulumi.Alias(type_=former) for former in FORMER_TYPES.get(token, ())), *former_names]
    return pulumi.ComponentResource(token, name, None, pulumi.ResourceOptions(aliases=aliases))
