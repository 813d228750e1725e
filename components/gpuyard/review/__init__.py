"""Reports on a pull request what its change does to the repository's stacks."""
