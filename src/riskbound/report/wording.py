"""How a page words classes and metrics, for a reader who knows the table and no statistics."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from riskbound.certification.certificate import Certificate
from riskbound.certification.decisions.verdict import scope_in_words
from riskbound.certification.scope import as_worded
from riskbound.quantities.metric import Metric
from riskbound.report.cells import Noted, Table

_JARGON = {
    "spends the risk of failure (δ) again": "makes a false pass more likely",
    "held-out": "test",
    "predict_proba": "probability",
    "VIOLATED: ": "Found: ",
}
# What stands before a class's name in a stored sentence, and on a page.
_BEFORE_CLASS = {
    "attackers of class": "attackers whose {label} is",
    "are of class": "are rows where {label} is",
    "of class": "where {label} is",
    "Class": "The outcome",
    "class": "rows where {label} is",
}


@dataclass(frozen=True)
class Wording:
    """Words things by the name of the `label` column, and its `classes`."""

    label: str
    classes: Sequence[Any]

    def where(self, label: Any) -> str:
        """Name the rows of one class, as in "rows where default is yes"."""
        return f"rows where {self.label} is {label}"

    def plain(self, sentence: str) -> str:
        """Reword a sentence that the terminal and the JSON share. Its content stays the same."""
        for jargon, plain in _JARGON.items():
            sentence = sentence.replace(jargon, plain)
        if not len(self.classes):
            return sentence
        names = "|".join(re.escape(str(label)) for label in self.classes)
        return re.sub(
            rf"\b({'|'.join(_BEFORE_CLASS)})(?= '?(?:{names})(?!\w))",
            lambda match: _BEFORE_CLASS[match[1]].format(label=self.label),
            sentence,
        )

    def scope(self, certificate: Certificate) -> str:
        """Say which confidence, rows and attack a bound is about, and what is flagged."""
        positive = certificate.positive
        scope = scope_in_words(certificate)
        if positive is None:
            return self.plain(scope)
        scope = self.plain(scope.replace(f", for class {positive} against the rest", ""))
        return f"{scope} To flag a row is to predict that {self.label} is {positive}."

    def table(self, table: Table) -> Table:
        """Reword the first cell of each row, which says what the row is about."""
        rows = []
        for name, *figures in table.rows:
            plain = self.plain(name)
            rows.append([Noted(plain, name.aside) if isinstance(name, Noted) else plain, *figures])
        return Table(table.headers, rows)

    def meaning(self, certificate: Certificate) -> str:
        """Say what a certificate's metric measures of the model, without a term of statistics."""
        prices = (f"{cost:g} on {self.where(label)}" for label, cost in certificate.costs or ())
        return metric_of(certificate).meaning.format(
            yes=f"{self.label} is {certificate.positive}",
            no=f"{self.label} is not {certificate.positive}",
            prices=" and ".join(prices),
            by=certificate.by,
        )


def metric_of(certificate: Certificate) -> Metric:
    """Give a certificate's metric, with the title and meaning that it has for this model."""
    return as_worded(certificate.bounded.metric, certificate.scope)


def capitalised(text: str) -> str:
    """Raise a text's first letter, and leave the others as they are."""
    return text[:1].upper() + text[1:]
