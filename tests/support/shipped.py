"""A shipped stack, pointed at the lab."""

import json
import shutil

import yaml

from tests.support.lab import REPOSITORY


def shipped_stack(project, site, **cluster):
    """Copies the site's examples into the project, and returns the stack's sections with these cluster keys."""
    shutil.copytree(REPOSITORY / "examples" / site, project.folder / "examples" / site)
    config = yaml.safe_load((REPOSITORY / "stacks" / f"Pulumi.{site}.yaml").read_text())["config"]
    # Through JSON, so that what YAML's anchors share can be changed apart.
    sections = {key.removeprefix("gpuyard:"): value for key, value in json.loads(json.dumps(config)).items()}
    sections["clusters"][site] |= {"ssh": "gpuyard-lab", **cluster}
    return sections
