"""The experiments of the two papers, computed by the public library. See docs/papers.md."""

from collections.abc import Callable
from functools import partial

from riskbound.reproductions import bias_variance, images, limit, lobag, local, toy
from riskbound.reproductions.setup import Reproduction, Setup

EXPERIMENTS: dict[str, Callable[[Setup], Reproduction]] = {
    "toy": toy.run,
    "limit": limit.run,
    **{name: partial(images.run, name) for name in images.TASKS},
    "local": local.run,
    "bias-variance": bias_variance.run,
    "lobag": lobag.run,
}

__all__ = ["EXPERIMENTS", "Reproduction", "Setup"]
