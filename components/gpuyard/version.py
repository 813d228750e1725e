"""The release. The package's metadata is made from this, and is slow to read."""

__version__ = "0.1.0"
