"""The parts of `diagnose`: its rows, its models, their scores, and its result."""
