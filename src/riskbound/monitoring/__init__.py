"""Whether a certificate still holds. See docs/theory/monitoring.md."""
