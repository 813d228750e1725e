"""What a change to a repository does to its stacks, for a pull request."""
