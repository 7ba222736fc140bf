"""What a model knows of the file that it was made from. Readers get it as `earlier`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from riskbound.data.source import ReadOptions, find, is_among
from riskbound.options import option


@dataclass(frozen=True)
class Schema:
    """The columns of a table. Sparse rows have no `names`: they are numbered from `first_index`."""

    label: str
    names: Sequence[str] | None
    categorical: Sequence[str]
    n_features: int
    first_index: int = 1
    # Sparse columns keep their numbers, so those to ignore are emptied in every file.
    emptied: Sequence[int] = ()
    # How the file was read, as fields of a `ReadOptions`. Later files are read the same way.
    dialect: Mapping[str, Any] = field(default_factory=dict)
    # The file's classes, also those that were not asked for. Later files' labels are spelled so.
    classes: Sequence[str | int] = ()
    # All the file's columns, by which those of a later file without a header are named.
    columns: Sequence[str] = ()
    # The decimal marks of the columns that did not have the file's.
    own_marks: Mapping[str, str] = field(default_factory=dict)
    # Of the sparse columns' names, which may be too many to store.
    names_hash: str = ""
    # By column, text such as "NA" that is one of the model's categories, and so no missing value.
    gap_like_categories: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # The columns whose text the model gets letter for letter.
    verbatim: Sequence[str] = ()
    # For those of them that held whole numbers, the format of those, such as "{:02d}".
    numeral_formats: Mapping[str, str] = field(default_factory=dict)
    # By column, the percent or currency sign that its numbers had.
    signs: Mapping[str, str] = field(default_factory=dict)
    # The columns of true and false, which a later file may write as 1 and 0.
    truths: Sequence[str] = ()
    # Further spellings of a missing value in columns of categories.
    further_gaps: Sequence[str] = ()
    # The classes that a frame held in another type, such as True or "02", each after its reading.
    frame_labels: Sequence[tuple[str | int, str | bool]] = ()
    # Whether the label is a number to predict, and so has no `classes`.
    is_regression: bool = False

    def layout(self, width: int, needs_label: bool) -> Sequence[str]:
        """Name so many columns of a file without a header, or none if that number does not fit."""
        features = self.names or ()
        used = {*features, self.label}
        layouts = [self.columns, [name for name in self.columns if name in used]]
        if not needs_label:
            layouts[1:] = [name for name in self.columns if name != self.label], features
        return next((layout for layout in layouts if len(layout) == width), ())

    def name(self, position: int) -> str:
        """Give the name of the feature at a position, which in sparse rows is its number."""
        return str(self.first_index + position) if self.names is None else self.names[position]

    def positions(self, typed: Sequence[str]) -> list[int]:
        """Find the positions of the features that the user has named."""
        names = [self.name(j) for j in range(self.n_features)] if typed else []
        return [names.index(find(name, names, "feature")) for name in typed]


def dropped_numbers(reading: ReadOptions, earlier: Schema | None) -> set[int]:
    """Give the numbers of the sparse features whose values will not be used."""
    if earlier is not None:
        return {earlier.first_index + position for position in earlier.emptied}
    return {int(name) for name in reading.drop if name.strip().isdecimal()}


def require_unused(name: str, content: str, reading: ReadOptions, earlier: Schema | None) -> None:
    """Refuse a column of lists or the like, unless it is neither a feature nor has a role."""
    is_wanted = is_among(name, earlier.names or ()) if earlier else not is_among(name, reading.drop)
    if (reading.has_features and is_wanted) or is_among(name, reading.roles):
        raise ValueError(
            f"column {name!r} holds {content}, not one number or text a cell. "
            f"Convert it to such columns, or leave it out with {option('drop')}."
        )
