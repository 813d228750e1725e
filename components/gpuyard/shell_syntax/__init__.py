"""Reading users' shell without running it."""
