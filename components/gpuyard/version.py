"""The release, and what it needs. The package's metadata is made from this, and is slow to read."""

__version__ = "0.1.0"
OLDEST_PULUMI = (3, 125)
