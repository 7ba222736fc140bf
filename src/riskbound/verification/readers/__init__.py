"""From each library's fitted objects to ours."""
