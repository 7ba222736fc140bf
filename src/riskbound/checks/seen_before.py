"""Notice rows and groups that have already shaped the model, or an earlier result."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import binom

from riskbound.bounds import clopper_pearson
from riskbound.checks.columns import Column
from riskbound.checks.inspection import Inspection
from riskbound.checks.too_good import too_good_to_be_new
from riskbound.checks.traces import trace_of_training
from riskbound.data import Findings
from riskbound.inputs import Array, Estimator, Rows
from riskbound.seen import SeenRows
from riskbound.verification.interval_regressor import IntervalRegressor
from riskbound.verification.set_classifier import SetClassifier
from riskbound.verification.threshold_classifier import ThresholdClassifier
from riskbound.wrappers import MissingColumnError, layers, unwrap

_MANY_KINDS = 8
_MOST_FLOODS = 3
_TRAINING_MARK = re.compile(
    r"(\d[ _-]?)?train(ing)?([ _-]?(set|data))?|in[ _-]sample", re.IGNORECASE
)
_TRAINING_FLAG = re.compile(r"(is|in)?train(ing)?(set)?")
_TEST_FLAG = re.compile(
    r"(is|in)(test|valid|validation)(set)?|(is|in)?(holdout|heldout|oot)|partind"
)


def notice_seen_rows(inspection: Inspection) -> None:
    """Mark as violated a bound on rows or groups that the model or its run has seen."""
    if inspection.use.is_training:
        return
    is_assumed = inspection.assumes("unseen-rows")
    inspection.data = replace(inspection.data, may_start_with_training=not is_assumed)
    if inspection.use.model is not None and not is_assumed:
        inspection.looks_for("training-rows")
    fact = _remembered_rows(inspection)
    if fact is None and not is_assumed:
        fact = _remembered_groups(inspection) or _traced_rows(inspection)
        fact = fact and f"{fact} {inspection.how_to_overrule('unseen-rows')}"
    if fact is not None:
        inspection.note(Findings(violations=(f"VIOLATED: {fact}",)))


def refuse_rows_marked_as_training(inspection: Inspection) -> None:
    """Raise an error where a column of the data says that some of these rows trained the model."""
    if inspection.use.is_training or inspection.assumes("unseen-rows"):
        return
    if not all(column.is_feature for column in inspection.columns):
        inspection.looks_for("training-marks")
    for column in inspection.columns:
        if column.is_feature or not 1 <= column.n_values <= 4:
            continue
        if _marks_training_rows(column):
            inspection.stop(
                f"Column {column.name!r} marks some of these rows as training rows, on which "
                f"{inspection.use.role} does better than it will on new ones.",
                "Keep only the rows that it never saw.",
                overruled_by="unseen-rows",
            )


def _marks_training_rows(column: Column) -> bool:
    """Tell whether a column's name or values say that some rows were for training."""
    values = {str(value).strip().casefold() for value in pd.unique(column.sample)}
    name = "".join(column.words)
    if _TRAINING_FLAG.fullmatch(name):
        return not values.isdisjoint({"1.0", "true", "yes"})
    if _TEST_FLAG.fullmatch(name):
        return column.n_values > 1
    return {"dev", "oot"} <= values or any(map(_TRAINING_MARK.fullmatch, values))


def training_overlap(model: Estimator, X: Rows) -> int:
    """Count the rows that one of our own models was trained on, if they are beyond chance."""
    return max((overlap_with(seen, rows) for seen, rows in _memories(model, X)), default=0)


def overlap_with(seen: SeenRows, X: Rows) -> int:
    """Count the rows that equal seen ones, also once rounded, if they are beyond chance."""
    n_exact = beyond_chance(seen.keys, seen.keys_of(X)) if len(seen.keys) else 0
    n_seen = n_exact or (0 if seen.sketch is None else seen.sketch.overlap(X))
    return max([n_seen, *(overlap_with(earlier, X) for earlier in seen.earlier)])


def _remembered_rows(inspection: Inspection) -> str | None:
    """Say how many of the rows the model or its run has fingerprints of, if any."""
    use = inspection.use
    X = inspection.data.X
    if use.model is None:
        return None
    of_these = f"of these {X.shape[0]:,} rows"
    if n_seen := training_overlap(use.model, X):
        return f"{use.role} was trained on {n_seen:,} {of_these}. Use rows that it never saw."
    if use.seen is not None and (n_seen := overlap_with(use.seen, unwrap(use.model).aligned(X))):
        return f"{n_seen:,} {of_these} overlap the rows of {use.role}'s run. Use rows it never saw."
    return None


def _remembered_groups(inspection: Inspection) -> str | None:
    """Say how many of the groups the model or its run knows by name, if any."""
    use = inspection.use
    data = inspection.data
    if data.groups is None:
        return None
    memories = [use.seen]
    if use.model is not None:
        memories += [seen for seen, _ in _memories(use.model, data.X)]
    for seen in memories:
        if seen is None or seen.groups is None:
            continue
        if n_shared := np.isin(data.group_fingerprints, seen.groups).sum():
            return (
                f"{n_shared:,} groups have the name of one that {use.role} or its run has seen. "
                "Use groups that are new to it."
            )
    return None


def _traced_rows(inspection: Inspection) -> str | None:
    """Say how a model without fingerprints shows that it was trained on the rows, if so."""
    use = inspection.use
    if use.model is None:
        return None
    data = inspection.data
    targets = data.y if data.is_regression else None
    trace = trace_of_training(use.model, data.X, targets) or too_good_to_be_new(inspection)
    return trace and f"{use.role} was trained on these rows, or on many of them: {trace}."


def _memories(model: Estimator, X: Rows) -> Iterator[tuple[SeenRows, Rows]]:
    """Yield what the model and its parts remember, each with the rows as that part gets them."""
    for layer in layers(model):
        if (seen := getattr(layer.core, "seen_rows_", None)) is None:
            continue
        # Rows that lack one of its columns cannot be compared with its own.
        with suppress(MissingColumnError):
            rows = layer.transform(X) if layer.steps else X
            for each in seen, *getattr(layer.core, "inherited_rows_", ()):
                yield each, unwrap(layer.core).aligned(rows)
            if isinstance(layer.core, ThresholdClassifier):
                yield from _memories(layer.core.estimator, rows)
            elif not isinstance(layer.core, IntervalRegressor | SetClassifier):
                return


def memories_to_inherit(model: Estimator) -> tuple[SeenRows, ...]:
    """List what a model's wrappers remember, since new intervals or sets take their place."""
    wrappers = [layer.core for layer in layers(model) if not layer.steps]
    own = [getattr(wrapper, "seen_rows_", None) for wrapper in wrappers]
    inherited = [seen for wrapper in wrappers for seen in getattr(wrapper, "inherited_rows_", ())]
    return tuple(seen for seen in (*own, *inherited) if seen is not None)


def memories_within(model: Estimator) -> Iterator[SeenRows]:
    """Yield all that a model, or any model inside it, remembers of rows."""
    for layer in layers(model):
        if (seen := getattr(layer.core, "seen_rows_", None)) is not None:
            yield from (seen, *getattr(layer.core, "inherited_rows_", ()))
        if isinstance(layer.core, ThresholdClassifier):
            yield from memories_within(layer.core.estimator)


def beyond_chance(old_keys: Array, new_keys: Array) -> int:
    """Count the new row hashes that are among the old, or give 0 if chance explains them.

    Chance is judged by how often hashes repeat within each of the two sets.
    """
    if not (n_seen := int(np.isin(new_keys, old_keys).sum())):
        return 0
    kinds, counts = np.unique(old_keys, return_counts=True)
    # Values that repeat by nature still do not recur in just the same numbers.
    if len(counts) >= _MANY_KINDS and np.array_equal(np.sort(old_keys), np.sort(new_keys)):
        return n_seen
    # Training rows may have been oversampled, so the new rows' own repeats set a limit too.
    ratio = len(old_keys) / len(new_keys)
    natural = min(_repeat_rate(old_keys), _repeat_rate(new_keys) * max(1, 2 * ratio))
    # A flood of one old row, such as a default value, shows no more than that row does.
    again = pd.Series(new_keys).value_counts().reindex(kinds, fill_value=0).to_numpy()
    excess = np.sort(np.maximum(again - counts * np.ceil(1 / ratio), 0))
    n_matched = n_seen - excess[-_MOST_FLOODS:].sum()
    return n_seen if binom.sf(n_matched - 1, len(new_keys), natural) < 1e-4 else 0


def _repeat_rate(keys: Array) -> float:
    """Give a generous upper bound on the share of rows that equal another of them."""
    n_repeating = int(pd.Series(keys).duplicated(keep=False).sum())
    return clopper_pearson(n_repeating, len(keys), confidence_level=0.9999)
