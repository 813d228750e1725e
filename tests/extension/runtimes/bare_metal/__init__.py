"""A runtime with no container, which runs the command on the machine itself."""
