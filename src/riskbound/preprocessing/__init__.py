"""The steps before a classifier, as plain arrays that can be verified and stored."""
