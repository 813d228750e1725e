"""Bringing a job's results to this machine, as a sync that never destroys an edit."""
