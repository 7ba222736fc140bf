"""Weighted means of other models' probabilities: calibration, soft votes and thresholds."""
