"""Reading the records of runs: what each was, what it used, what it measured, and how two differ."""
