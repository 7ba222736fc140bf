"""Fill in the keys that format 2 has gained since its first release."""

from collections.abc import Mapping
from typing import Any

# How that release split its rows and made a scorecard.
_FIRST_CONVENTIONS = {
    "breaks_ties": False,
    "fewest_in_slice": 0,
    "tight_means": False,
    "pays_for_slicing": False,
    "shuffles_by_own_stream": False,
    "brackets_may_suffice": False,
}
# It stored XGBoost's rule for predicting as a sentence that starts so, with further clauses.
_RULE = "In use, the model answers with "
_CLAUSES = {
    ", from its first": "The model answers from its first",
    ", and takes only NaN": "The model takes only NaN",
}


def upgraded(record: Mapping[str, Any]) -> dict[str, Any]:
    """Give a record of format 2 every key that today's have, with the value that it implies."""
    values = {**record, "conventions": _FIRST_CONVENTIONS | record.get("conventions", {})}
    # A run that does not say was made from all of its file's rows.
    values["reading"] = {"keep_footer": True, **record["reading"]}
    by = values["reading"].get("by")
    if not isinstance(by, list):
        values["reading"]["by"] = [] if by is None else [by]
    if "model_file" in record and "prediction_rule" not in record["model_file"]:
        values["model_file"] = _with_prediction_rule(record["model_file"])
    if "stored" in record:
        retests = [{"is_exceeded": False, **retest} for retest in record["stored"]["bounds"]]
        values["stored"] = {**record["stored"], "bounds": retests}
    return values


def _with_prediction_rule(model_file: Mapping[str, Any]) -> dict[str, Any]:
    """Find the rule for predicting among a model file's assumptions, and part it from the rest."""
    assumptions = []
    rule = None
    for text in model_file["assumptions"]:
        if not text.startswith(_RULE):
            assumptions.append(text)
            continue
        for clause, sentence in _CLAUSES.items():
            text = text.replace(clause, f".\n{sentence}")
        rule, *others = text.split("\n")
        assumptions += [rule, *others]
    return {**model_file, "assumptions": assumptions, "prediction_rule": rule}
