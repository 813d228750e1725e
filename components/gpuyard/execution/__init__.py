"""What every run has on any kind of cluster: its notes, its state, and the shell that supervises it."""
