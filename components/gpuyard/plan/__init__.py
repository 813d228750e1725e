"""Turns what the user wrote into workloads with every value decided."""
