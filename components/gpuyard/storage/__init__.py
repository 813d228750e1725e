"""The stack's folder on a machine: its files, their owners, and uploads to it."""
