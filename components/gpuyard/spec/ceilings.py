"""The most that gpuyard reads. Each is far above real use, and keeps a mistake from taking all memory or time."""

FILE_BYTES = 16 * 2**20
SCRIPT_BYTES = 128 * 2**10
"""This is the limit for a script to import, and for a .env file."""
CONFIG_BYTES = 128 * 2**10
"""This is Linux's limit for one variable, and Pulumi hands its program the stack file's config in one."""
NESTING = 40
VALUES = 500_000
"""This holds for a YAML file with its aliases written out, and for a stack's included files together."""
TEXT = 64_000_000
"""This counts the characters of a YAML file's values, with its aliases written out."""
INCLUDE_DEPTH = 20
INCLUDED_FILES = 10_000
CLUSTERS = 200
HOSTS = 500
WORKLOADS = 20_000
"""A workload that is on several clusters counts once for each."""
NODES = 100_000
VARIABLES = 1_000_000
"""This counts the characters of a workload's .env files, with the variables that they refer to written out."""
PODMAN_POINTS = 10_000
