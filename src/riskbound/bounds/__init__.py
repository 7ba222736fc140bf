"""The theorems as functions of numbers. Their proofs are under docs/theory/."""

from riskbound.bounds.binomial import clopper_pearson, kl_upper

__all__ = ["clopper_pearson", "kl_upper"]
