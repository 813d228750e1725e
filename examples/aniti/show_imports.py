"""Imports modules, and says where each one comes from: the image, the virtualenv or `pythonpath`."""

import argparse
import importlib
import importlib.util
import sys

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--find-only", action="store_true", help="don't run their code")
parser.add_argument("modules", nargs="+")
options = parser.parse_args()

for name in options.modules:
    found = importlib.util.find_spec(name) or sys.exit(f"There is no module {name}.")
    if not options.find_only:
        importlib.import_module(name)
    print(name, found.origin)
