"""Chains of dense layers and ReLUs."""
