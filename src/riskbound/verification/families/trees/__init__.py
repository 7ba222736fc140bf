"""Sums of decision trees. docs/theory/trees.md describes their verification."""
