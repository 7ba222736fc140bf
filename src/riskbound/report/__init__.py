"""Draws results. Computes nothing."""
