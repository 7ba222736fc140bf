"""The tables and sentences that the terminal and the pages share, as plain text."""

import math
from collections.abc import Collection, Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from riskbound.bounds.rounding import decimals_up, percent_up
from riskbound.certification.certificate import as_warnings
from riskbound.certification.decisions.verdict import NO_BETTER_THAN_GUESSING
from riskbound.threat.move import Move, joined

Record = Mapping[str, Any]
_BIASED_ROWS_SHOWN = 30

SWEEP_KEY = (
    "train and test are ramp risks; relaxation, lower and upper are the complexity; sum is the "
    "paper's train + relaxation. Proven, on the error rate, are the certificate from the "
    "complexity and the two hold-out bounds: each column on its own, for all settings at once."
)
DEFENCE_KEY = (
    "Each row is one model, and each column an attack on it. All of these bounds on the error "
    "hold at once, so you may choose among them."
)
NO_REUSE = "Settings chosen from these results void a later certificate on the same rows."


class Cells(NamedTuple):
    headers: list[str]
    rows: list[list[str]]


class Noted(str):
    """A cell with an aside, which a page shows in small print under it."""

    aside: str

    def __new__(cls, text: str, aside: str) -> "Noted":
        found = super().__new__(cls, text)
        found.aside = aside
        return found


def own_certificates(record: Record) -> list[Record]:
    return [each for each in record["certificates"] if each["method"] == record["method"]]


def headlines(record: Record) -> list[Record]:
    return [next(same) for _, same in groupby(record["certificates"], lambda each: each["method"])]


def confidence(record: Record) -> str:
    return f"{100 * record['confidence_level']:.10g}%"


def alerts(top: Record) -> list[str]:
    """What makes a certificate doubtful or worth little. Its statement has any violations."""
    return [*top["remarks"], *as_warnings(top["warnings"])]


def guessing(record: Record) -> str:
    verdict = ", so the bound is vacuous: no better than guessing" if record["vacuous"] else ""
    error = record["majority_class_error"]
    return f"Always naming the commonest class is wrong on {error:.1%}{verdict}."


def limit(record: Record) -> list[str]:
    """How the headline compares with --max-error."""
    found = []
    if "max_error" in record:
        met = "meets" if record["meets_max_error"] else "misses"
        bound = f" on the error alone, {percent_up(record['bound'])}," if "goal" in record else ""
        level = f"the limit of {100 * record['max_error']:g}%"
        if record["bound"] <= record["max_error"] and not record["meets_max_error"]:
            return [f"The bound{bound} is within {level}, but fails. {NO_BETTER_THAN_GUESSING}"]
        found.append(f"The bound{bound} {met} {level}.")
    if "estimated_rows_needed" in record:
        found.append(_rows_needed(record))
    return found


def _rows_needed(record: Record) -> str:
    top, needed = own_certificates(record)[0], record["estimated_rows_needed"]
    unit = f"{top['unit']}s"
    if needed is None:
        return (
            f"More held-out {unit} would not help, as the observed error is "
            f"{top['empirical']:.1%}: it takes a better model or a smaller attack."
        )
    more = f", {needed - top['n']:,} more than now," if record["method"] == "holdout" else ""
    return (
        f"An estimate: about {needed:,} held-out {unit}{more} would meet it, if the observed error "
        f"stays at {top['empirical']:.1%}. Looking again spends the risk of failure (δ) again: "
        f"gather them all first, and look once or raise --confidence to pay for each look."
    )


def _numbers(certificate: Record, is_the_goal: bool = True) -> list[str]:
    bound = ("(vacuous) " if certificate["vacuous"] and is_the_goal else "") + percent_up(
        certificate["bound"]
    )
    return [
        bound,
        f"{certificate['empirical']:.1%}" if certificate["n"] else "none",
        f"{certificate['n']:,}",
    ]


def statements_key(record: Record) -> str:
    return (
        f"Each of these holds with {confidence(record)} confidence: that on all rows on its own, "
        "and those on the classes together."
    )


def statements(record: Record) -> Cells:
    def name(each: Record) -> str:
        everyone = "all kept rows" if each["kept_classes"] or each["labelled_only"] else "all rows"
        rows = everyone if each["label"] is None else f"class {each['label']}"
        return f"{rows}, {'attacked' if each['attacked'] else 'no attack'}"

    own = own_certificates(record)
    counted = "groups" if own[0]["unit"] == "group" else "counted"
    return Cells(
        ["error", "at most", "observed", counted],
        [[name(each), *_numbers(each, "goal" not in record)] for each in own],
    )


def who_attacks(top: Record) -> str:
    who = "Every row attacks"
    if top["attacker"]:
        who = f"Only rows whose true class is {joined(top['attacker'], 'or')} attack"
    return f"{who}. Columns that are not listed cannot change."


def has_discrete_moves(top: Record) -> bool:
    return any(Move.from_dict(each).is_discrete for each in top["moves"] or ())


def moves(top: Record) -> Cells:
    def row(stored: Record) -> list[str]:
        move, changes = Move.from_dict(stored), []
        for way, limit in (("down", move.down), ("up", move.up)):
            changes += [f"{way} by up to {limit.size:.6g}"] if limit.size else []
        if move.is_any:
            changes.append("to any value, also a blank or one that the model never saw")
        elif move.categories:
            changes.append(f"to {move.listed_categories}")
        changes += ["to a blank"] if move.may_blank and not move.is_any else []
        name = stored["column"]
        return [name if isinstance(name, str) else f"{name} (from 0)", ", or ".join(changes)]

    return Cells(["column", "may change"], list(map(row, top["moves"])))


def reliance(shares: Any) -> Cells:
    shares = shares.dropna(axis="columns", how="all")
    rows = [
        [name, *("cannot move" if math.isnan(each) else f"{each:.1%}" for each in values)]
        for name, *values in shares.itertuples()
    ]
    headers = ["column", "answers that depend on it", "error added by it alone"]
    return Cells(headers[: 1 + shares.shape[1]], rows)


def methods(record: Record) -> Cells:
    rows = [[each["method"], *_numbers(each), terms(each)] for each in headlines(record)]
    return Cells(["method", "at most", "observed", "counted", "terms"], rows)


def terms(certificate: Record) -> str:
    return " + ".join(
        f"{name} {decimals_up(value, 3)}" for name, value in certificate["terms"].items()
    )


def data(record: Record) -> str:
    features = f"{record['n_features']:,} features, " if record["n_features"] else ""
    reasons = {"unlabelled": "without a label", "other_classes": "of other classes"}
    left_out = [f"{n:,} rows {reasons[why]}" for why, n in record["n_left_out"].items() if n]
    if record["n_copies"]:
        left_out.append(f"{record['n_copies']:,} copies of other rows")
    return (
        f"{record['data']}: {record['n_rows']:,} rows, {features}{len(record['classes'])} classes "
        f"in the column {record['label']!r}"
    ) + (f"; left out {' and '.join(left_out)}" if left_out else "")


def facts(record: Record) -> dict[str, str]:
    rows = f"{record['n_counted_rows']:,} counted by the {record['method']} bound"
    if record["n_training_rows"]:
        rows = f"{record['n_training_rows']:,} for training, {rows}, with seed {record['seed']}"
    elif n_pilot := record["n_rows"] - record["n_counted_rows"]:
        task = (
            "set radii or plan tests" if "model_file" in record else "plan the tests of thresholds"
        )
        rows = f"{n_pilot:,} to {task}, {rows}, with seed {record['seed']}"
    found = {"Data": data(record), "Model": record["model"], "Rows": rows}
    if test := record.get("test"):
        found["Test"] = (
            f"{test['error']:.1%} wrong and {test['robust_error']:.1%} under attack, of "
            f"{test['n_rows']:,} rows (an estimate, not a guarantee)"
        )
        if (name := record.get("leading_metric", "error")) != "error":
            found["Test"] += f". Its {name} there is {test['metrics'][name]:.3g}"
        found["Test"] += "".join(f". {note.rstrip('.')}" for note in test["notes"])
    return found


def differences(record: Record) -> Cells:
    def row(each: Record) -> list[str]:
        rows = "all rows" if each["label"] is None else f"class {each['label']}"
        errors = (
            f"{each['parameters'][f'{role}_error']:.1%}" for role in ("challenger", "champion")
        )
        limit = percent_up(each["bound"]).removesuffix("%")
        return [
            f"{rows}, {'attacked' if each['attacked'] else 'no attack'}",
            limit if limit.startswith("-") else f"+{limit}",
            f"{100 * each['empirical']:+.1f}",
            *errors,
            f"{each['n']:,}",
        ]

    own = record["certificates"]
    headers = ["", "at most", "observed", "challenger", "champion", f"{own[0]['unit']}s"]
    return Cells(headers, list(map(row, own)))


def differences_key(record: Record) -> str:
    return (
        "The challenger's error less the champion's, in percentage points. Each bound holds with "
        f"{confidence(record)} confidence, the classes' together."
    )


def contenders(record: Record) -> dict[str, str]:
    counts = record["certificates"][0]["parameters"]
    return {
        "Challenger": record["challenger"],
        "Champion": record["champion"],
        "Data": data(record),
        "Differ on": f"{counts['challenger_only']:,} rows that only the challenger fails, and "
        f"{counts['champion_only']:,} that only the champion does",
    }


def sweep_curves(record: Record) -> list[tuple[tuple[int, float], Cells]]:
    headers = ["eps", "train", "test", "relaxation", "lower", "upper", "sum", "certificate"]
    curves = groupby(record["table"], lambda cell: (cell["n"], cell["radius"]))
    return [(key, Cells(headers, list(map(_sweep_row, cells)))) for key, cells in curves]


def _sweep_row(cell: Record) -> list[str]:
    return [
        f"{cell['eps']:g}",
        *(f"{cell[name]:.3f}" for name in ("empirical_risk", "test_risk", "relaxation")),
        f"{cell['lower']:.3f} ± {cell['lower_stderr']:.3f}",
        decimals_up(cell["upper"], 3),
        f"{cell['paper_sum']:.3f}",
        percent_up(cell["certificate"]),
    ]


def holdout_bounds(record: Record) -> Cells:
    rows = [
        [f"{cell['n']:,}", f"{cell['radius']:g}", f"{cell['eps']:g}"]
        + [percent_up(cell[name]) for name in ("holdout_certificate", "clean_holdout_certificate")]
        for cell in record["table"]
    ]
    return Cells(["rows", "weight radius", "eps", "attacked", "no attack"], rows)


def defences(record: Record) -> Cells:
    by_training = [list(cells) for _, cells in groupby(record["table"], itemgetter("training_eps"))]
    headers = ["trained at", *(f"eps {cell['eps']:g}" for cell in by_training[0]), "model"]
    rows = [
        [
            f"{cells[0]['training_eps']:g}",
            *(percent_up(cell["certificate"]) for cell in cells),
            cells[0]["model"],
        ]
        for cells in by_training
    ]
    return Cells(headers, rows)


def _setting(params: Record) -> str:
    return ", ".join(
        f"{name}={params[name]:.4g}" for name in ("C", "gamma", "degree") if name in params
    )


def comparison(record: Record) -> Cells:
    rows = [
        [
            each["model"],
            _setting(each["params"]),
            f"{each['test_error']:.1%}",
            f"{each['p_value']:.2g}" if i else "",
        ]
        for i, each in enumerate(record["comparison"])
    ]
    return Cells(["model", "setting", "test error", "p against Lobag"], rows)


def decomposition(record: Record) -> Cells:
    names = "error", "bias", "unbiased_variance", "biased_variance"
    rows = [[_setting(each), *(f"{each[name]:.1%}" for name in names)] for each in record["table"]]
    return Cells(["setting", "error", "= bias", "+ unbiased var.", "- biased var."], rows)


def of_rows(rows: list[Record], upper_bounds: Collection[str] = ()) -> Cells:
    """Any table. Its measurements get four decimals, and its settings stay as they were given.

    The columns named in `upper_bounds` round up.
    """

    def cell(name: str, value: Any) -> str:
        if isinstance(value, float) and name in upper_bounds:
            return decimals_up(value)
        if isinstance(value, float):
            return f"{value:g}" if name in ("eps", "at eps", "radius") else f"{value:.4f}"
        return str(value)

    return Cells(list(rows[0]), [[cell(*pair) for pair in row.items()] for row in rows])


def biased_rows(record: Record) -> str:
    rows = record["always_biased"]
    shown = ", ".join(f"{each['row']} ({each['label']})" for each in rows[:_BIASED_ROWS_SHOWN])
    n_more = len(rows) - _BIASED_ROWS_SHOWN
    rest = f", and {n_more:,} more in the JSON" if n_more > 0 else ""
    return f"Always biased, by row of the file and label: {shown or 'none'}{rest}."
