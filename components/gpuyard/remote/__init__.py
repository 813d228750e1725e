"""Reaching other machines: login nodes and registries."""
