"""A fitted model's worst case, row by row."""
