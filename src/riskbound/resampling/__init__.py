"""Models trained on resamples: the bias-variance decomposition, and Lobag."""
