"""Signs that rows have changed. They are estimates, and never certificates."""
