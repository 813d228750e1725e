"""The most that gpuyard reads. Each is far above real use, and keeps a slip from taking all memory or time."""

FILE_BYTES = 16 * 2**20
SCRIPT_BYTES = 128 * 2**10
"""Of a script to import, or a .env file."""
CONFIG_BYTES = 128 * 2**10
"""Linux's own, for one variable. Pulumi hands its program the stack file's config in one."""
NESTING = 40
VALUES = 500_000
"""Of a YAML file with its aliases written out, and of a stack's includes together."""
TEXT = 64_000_000
"""The characters of those values."""
INCLUDE_DEPTH = 20
INCLUDED_FILES = 10_000
CLUSTERS = 200
HOSTS = 500
WORKLOADS = 20_000
"""One that is on several clusters counts once for each."""
NODES = 100_000
VARIABLES = 1_000_000
"""The characters of a workload's .env files, with the variables that they refer to written out."""
PODMAN_POINTS = 10_000
