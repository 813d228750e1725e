"""Data on a cluster. The modules in `agent` run there, and the others drive them through a transport."""
