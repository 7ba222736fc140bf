"""What a reader may know of the model that it reads further rows for."""

from collections.abc import Collection, Sequence
from typing import Protocol

from riskbound.data.source import Reading, folded


class Trained(Protocol):
    """The part of `labelled.Schema` that readers use."""

    @property
    def label(self) -> str: ...
    @property
    def names(self) -> Sequence[str] | None: ...
    @property
    def n_features(self) -> int: ...
    @property
    def first_index(self) -> int: ...
    @property
    def emptied(self) -> Sequence[int]: ...


def is_among(name: str, typed: Collection[str | None]) -> bool:
    """Whether `source.find` could take one of the typed names for this one."""
    return folded(name).strip("'") in {folded(each).strip("'") for each in typed if each}


def dropped_numbers(reading: Reading, like: Trained | None) -> set[int]:
    """The sparse features whose values will not be used."""
    if like is not None:
        return {like.first_index + position for position in like.emptied}
    return {int(each) for each in reading.drop if each.strip().isdecimal()}
