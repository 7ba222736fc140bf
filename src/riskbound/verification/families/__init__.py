"""The kinds of classifier that can be verified, each as plain arrays."""
