"""Experiments built from the library."""
