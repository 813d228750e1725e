"""What the first release rendered. It versioned a job by those bytes, so nothing here may ever be edited.

Nothing of it is put on a cluster. It tells whether a workload is still the one that the first release deployed.
"""
