"""Find, among a file's columns, those of a model that was made elsewhere."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from riskbound.data.source import Cells, find, folded, is_among, listed
from riskbound.inputs import as_identifier


@dataclass(frozen=True)
class ModelColumns:
    """Of its `width` columns, it reads those at the positions `read`.

    `categorical` gives, by position, the text such as "NA" that it takes for a category. Of
    those columns, it names the categories of the `listed` ones.
    """

    names: Sequence[str] | None
    width: int
    read: Sequence[int]
    categorical: Mapping[int, Sequence[str]]
    listed: Sequence[int]
    gap_like_classes: Sequence[str]

    def by_name(self, cells: Cells) -> list[str] | None:
        """The file's name for each column that is read; None if only positions can match them."""
        if self.names is None or not cells.has_names:
            return None
        own = list(cells.frame.columns)
        exact, names = set(own), [self.names[j] for j in self.read]
        found = [name if name in exact else _spelled(name, own) for name in names]
        missing = [name for name, each in zip(names, found, strict=True) if not each]
        if missing and list(self.names) == list(map(str, range(self.width))):
            return None
        if missing:
            raise ValueError(
                f"The model reads {listed(list(map(repr, missing)))}, which the data lack. They "
                f"have {listed(own)}. Give the columns as the model got them in training."
            )
        if len(set(found)) < len(found):
            twice = next(each for each in found if found.count(each) > 1)
            raise ValueError(f"Two of the model's columns could be {twice!r}. Name them exactly.")
        return found

    def among(self, cells: Cells, features: Sequence[str]) -> list[str]:
        """The same, of the columns that have no other role."""
        if (found := self.by_name(cells)) is None:
            self.require_width(len(features), f": {listed(features)}")
            return [features[j] for j in self.read]
        if taken := [each for each in found if each not in features]:
            raise ValueError(
                f"The model reads the column {taken[0]!r}, so that cannot be dropped, nor be the "
                "label, the groups or the verdicts."
            )
        return found

    def require_width(self, n_features: int, which: str = "") -> None:
        if n_features != self.width:
            raise ValueError(
                f"The model takes {self.width:,} columns and the data have {n_features:,} "
                f"features{which}. No names can match them, so give just the model's, in its "
                "order. --drop leaves others out."
            )


def _spelled(name: str, own: Sequence[str]) -> str:
    """LightGBM records spaces as underscores, and skl2onnx all marks."""
    if is_among(name, own):
        return find(name, own, "column")
    alike = [each for each in own if folded(name) in map(folded, _recorded(each))]
    if len(alike) > 1:
        raise ValueError(f"The model's column {name!r} could be {listed(alike)}. Rename one.")
    return "".join(alike)


def _recorded(name: str) -> tuple[str, str]:
    return name.replace(" ", "_"), as_identifier(name)
