"""Joins a model, rows and a theorem. Owns the split and the δ budget."""
