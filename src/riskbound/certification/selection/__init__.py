"""Which model to train: candidates, their preprocessing, and tuning."""
