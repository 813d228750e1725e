"""Checks of a stack's tools, state, registries and clusters. None of them changes anything."""
