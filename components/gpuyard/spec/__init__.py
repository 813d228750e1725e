"""The stack file: its models, its units, and reading it with line numbers."""
