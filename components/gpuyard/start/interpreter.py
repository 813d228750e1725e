"""`gpuyard-python`: the Python that has gpuyard, as a project's `.runtime` gives it to Pulumi."""

import os
import sys


def main() -> None:
    if sys.argv[1:4] == ["-m", "pip", "list"]:
        _list_packages()
    else:
        os.execv(sys.executable, [sys.executable, *sys.argv[1:]])


def _list_packages() -> None:
    """Pulumi asks pip, which pipx's and uv's environments lack, for the providers whose plugins it should download.

    No provider is listed, so each plugin is downloaded when a stack first uses it. A stack without
    Kubernetes then needs no network.
    """
    import json
    from importlib.metadata import distribution

    found = map(distribution, ("gpuyard", "pulumi"))
    print(json.dumps([{"name": it.name, "version": it.version, "location": str(it.locate_file(""))} for it in found]))


if __name__ == "__main__":
    main()
