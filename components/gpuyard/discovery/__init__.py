"""Drafts a site profile from a live cluster. Each kind has read-only questions and a pure reader of the answers."""
