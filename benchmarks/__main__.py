"""python -m benchmarks [PART...], with the lab up. Prints the table of docs/speed.md. A missed target fails it."""

import argparse
import os
import sys

from benchmarks import data, environments, fetch, loop, scale, scripts, start
from benchmarks.measure import HEADER, run, say
from benchmarks.project import bench

PARTS = {
    "scripts": scripts.rows,
    "start": start.rows,
    "jobs": scale.jobs,
    "code": scale.code,
    "sif": scale.sif,
    "environment": environments.rows,
    "large-data": data.large,
    "many-data": data.many,
    "fetch": fetch.rows,
    "loop": loop.loop,
    "files": loop.many_files,
    "runs": loop.many_runs,
    "sampler": loop.sampler,
}
ROUND_TRIP_S = 0.05

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default, all")
chosen = parser.parse_args().parts or list(PARTS)
if unknown := set(chosen) - set(PARTS):
    parser.error(f"there is no part {unknown.pop()}")
if "LAB_OLDER_PULUMI" not in os.environ:
    parser.error("it needs the lab: run `make bench`")
say(f"Pulumi {run('pulumi', 'version').strip()}, {os.cpu_count()} cores")
print(HEADER, flush=True)
missed = False
for part in chosen:
    with bench(ROUND_TRIP_S) as place:
        for row in PARTS[part](place):
            print(row, flush=True)
            missed |= row.is_missed
sys.exit(missed)
