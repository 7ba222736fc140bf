"""Long work says what it is doing, at the level INFO of the logger "riskbound"."""

import logging

LOG = logging.getLogger("riskbound")


def begin(stage: str) -> None:
    LOG.info(stage)


def remark(sentence: str) -> None:
    """For what should stay on the screen."""
    LOG.info(sentence, extra={"is_note": True})
