"""Gradient boosting on the loss of each row's worst leaves. See docs/theory/trees.md."""
