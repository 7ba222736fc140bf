"""A goal's verdict, scorecard, confusion matrix and slices, as plain text."""

from riskbound.quantities.metric import Metric
from riskbound.quantities.metrics import COVERAGE, ERROR, FPR, PRECISION, RECALL, metric_named
from riskbound.report.tables import Cells, Noted, Record, confidence

_BY_SLICE = RECALL, PRECISION, FPR, COVERAGE, ERROR
_MOST_BY_SLICE = 3
GUESSING_KEY = (
    "Observed values are estimates. Guessing is what a rule that reads no column achieves; for "
    "recall, specificity and the false-positive rate, one that errs on the other side as often as "
    "this model."
)


def entries(record: Record, metric: str, part: object = None) -> list[Record]:
    """The guarantee, and then any bound from the other side."""
    return [e for e in record["scorecard"] if (e["metric"], e["slice"]) == (metric, part)]


def leading(record: Record) -> Record:
    return entries(record, record["leading_metric"])[0]


def title(record: Record) -> str:
    """A few words. The sentence under them has the scope."""
    top = leading(record) if "goal" in record else record["scorecard"][0]
    if top["violations"]:
        return "No guarantee: an assumption is violated"
    if record.get("meets_max_error") is False:
        return f"The limit of {100 * record['max_error']:g}% on the error is not met"
    if (met := record["meets_requirements"]) is not None:
        n = len(record["requirements"])
        n_met = sum(each["met"] for each in record["requirements"])
        if n == 1:
            return f"The requirement is {'met' if met else 'not met'}"
        return (
            f"All {n} requirements are met" if met else f"{n - n_met} of {n} requirements not met"
        )
    name, end = _metric(top).title, "most" if top["side"] == "upper" else "least"
    attack = " under attack" if top["attacked"] else ""
    attack += " among its answers" if top["abstains"] and top["metric"] == ERROR.name else ""
    bound = _metric(top).rounded(top["bound"]) + (", no better than guessing" * top["vacuous"])
    return f"{name[0].upper()}{name[1:]}{attack}: at {end} {bound}"


def remarks(record: Record) -> list[str]:
    """How the leading metric compares with guessing, and what else bears on the verdict."""
    top, found = leading(record), list(record["advice"])
    metric = _metric(top)
    guessing = f"By guessing, the {metric.title} is {metric.shown(top['baseline'])}"
    if metric == RECALL:
        guessing += ", with as many false alarms as this model raises"
    elif metric.ratios == FPR.ratios:
        guessing += ", if it finds as many positive rows as this model"
    if metric != COVERAGE:
        found.append(guessing + (", so the bound is vacuous." if top["vacuous"] else "."))
    if record["requirements"] and not record["threshold_chosen_here"]:
        found.append("No threshold was chosen: the model was judged by the answers that it gives.")
    return found


def decision_rule(top: Record) -> str:
    if top["threshold"] is None:
        return "It names the class with the most points."
    if top["abstains"]:
        return f"It passes on a row unless its best class leads by {top['threshold']!r} or more."
    return f"It flags a row as {top['positive']} where the score is {top['threshold']!r} or more."


def together(record: Record) -> str:
    top = leading(record)
    of = "" if top["positive"] is None else f", for class {top['positive']} against the rest"
    of += " (the error is that among its answers)" if top["abstains"] else ""
    return f"All of these hold together, with {confidence(record)} confidence{of}:"


def metrics(record: Record, is_page: bool = False) -> Cells:
    is_attacked, rows = leading(record)["attacked"], []
    for name in dict.fromkeys([*_foremost(record), *record["goal"]["metrics"]]):
        top = (sides := entries(record, name))[0]
        metric = _metric(top)
        meaning = metric.meaning.format(positive=top["positive"])
        row = [Noted(metric.title, meaning) if is_page else name, Noted(*_figures(sides))]
        if is_attacked:
            row.append(Noted(*_figures([each["clean"] for each in sides])))
        guessing = "" if metric == COVERAGE else metric.shown(top["baseline"])
        rows.append([*row, guessing, f"{top['n']:,}"])
    figures = ["under attack", "no attack"] if is_attacked else ["proven"]
    headers = ["metric", *(Noted(each, "observed") for each in figures), "guessing"]
    return Cells([*headers, f"{top['unit']}s"], rows)


def slices(record: Record, is_page: bool = False) -> Cells:
    """Of the metrics that matter most."""
    every, first = record["goal"]["metrics"], _foremost(record)
    usual = [each.name for each in _BY_SLICE if each.name in every] or every
    names = list(dict.fromkeys([*first, *usual]))[: max(_MOST_BY_SLICE, len(first))]
    of_slices = [each for each in record["scorecard"] if each["slice"] is not None]

    def cell(sides: list[Record]) -> str:
        bound, seen = _figures(sides)
        return Noted(bound, f"{seen} of {sides[0]['n']:,}" if is_page else seen)

    rows = [
        [str(part), *(cell(entries(record, name, part)) for name in names)]
        for part in dict.fromkeys(each["slice"] for each in of_slices)
    ]
    titles = [metric_named(name).title if is_page else name for name in names]
    return Cells([of_slices[0]["by"], *titles], rows)


def worst_slice(record: Record) -> str:
    name = record["leading_metric"]
    worst = entries(record, name, record["worst_slices"][name])[0]
    metric, (bound, seen) = _metric(worst), _figures([worst])
    found = (
        f"The worst slice is {worst['by']} = {worst['slice']}: its {metric.title} is proven "
        f"{bound} ({seen} observed, on {worst['n']:,} {worst['unit']}s)."
    )
    is_all = "A requirement is on all rows together, and not on each slice."
    return f"{found} {is_all}" if record["requirements"] else found


def confusions(record: Record) -> dict[str, Cells]:
    """By their captions."""
    top, captions = leading(record), {"clean": "Without an attacker"}
    others = [each for each in record["classes"] if each != top["positive"]]
    rest = str(others[0]) if len(others) == 1 else "the rest"
    if top["attacked"]:
        captions["attacked"] = "With the attacker, at worst"
    return {text: _confusion(record["confusion"][key], top, rest) for key, text in captions.items()}


def _confusion(counts: Record, top: Record, rest: str) -> Cells:
    n = {name: f"{count:,}" for name, count in counts.items()}
    if top["positive"] is not None:
        rows = [[str(top["positive"]), n["tp"], n["fn"]], [rest, n["fp"], n["tn"]]]
        return Cells(["true class", "flagged", "not flagged"], rows)
    rows = [["right", n["right"]], ["wrong", n["wrong"]]]
    if top["abstains"]:
        rows.append(["passed", f"{counts['n'] - counts['right'] - counts['wrong']:,}"])
    return Cells(["answer", "rows"], rows)


def _foremost(record: Record) -> list[str]:
    return [each["metric"] for each in record["requirements"]] or [record["leading_metric"]]


def _metric(certificate: Record) -> Metric:
    return metric_named(certificate["metric"], [cost for _, cost in certificate["costs"] or ()])


def _figures(sides: list[Record]) -> list[str]:
    """The bound or the interval, and the observed value."""
    metric = _metric(top := sides[0])
    ends = {each["side"]: metric.rounded(each["bound"], each["side"]) for each in sides}
    bound = f"{'≤' if top['side'] == 'upper' else '≥'} {ends[top['side']]}"
    if len(ends) == 2:
        bound = f"{ends['lower']} to {ends['upper']}"
    return [bound, metric.shown(top["empirical"]) if top["n"] else "none"]


def beside_stored(record: Record) -> Cells:
    def row(each: Record) -> list[str]:
        now = {**each["stored"], "bound": each["bound"], "empirical": each["empirical"], "n": 1}
        name = Noted(each["name"], "exceeded") if each["is_exceeded"] else each["name"]
        return [name, Noted(*_figures([each["stored"]])), Noted(*_figures([now]))]

    headers = ["", Noted("stored run", "observed"), Noted("these rows", "observed")]
    return Cells(headers, list(map(row, record["stored"]["bounds"])))


def stored_alerts(record: Record) -> list[str]:
    """What the new rows say against the run that the model came from."""
    found = []
    if exceeded := [e for e in record.get("stored", {}).get("bounds", ()) if e["is_exceeded"]]:
        parts = [
            f"its {each['name']} was proven {_figures([each['stored']])[0]}, and is "
            f"{_metric(each['stored']).shown(each['empirical'])} here"
            for each in exceeded[:3]
        ]
        found.append(f"Failed: The stored certificate does not fit these rows: {'; '.join(parts)}.")
    changes = record.get("stored", {}).get("changes", ())
    return found + [f"Changed since the stored run (an estimate): {each}" for each in changes]
