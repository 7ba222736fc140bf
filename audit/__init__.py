"""Simulations that try to break every certificate. docs/audit.md has the method and the results."""
