"""A run's monitoring log, as plain text."""

from riskbound.report.tables import Cells, Noted, Record

_MOST_PLOTTED, _MOST_ROWS = 4, 8


def plotted(record: Record) -> list[Record]:
    """The headline, then what has raised the alarm, then what matters most."""
    first, *others = record["statements"]
    others.sort(key=lambda each: not each["alarm_at"])
    distinct: dict[str, Record] = {}
    for each in (each for each in (first, *others) if each["history"]):
        distinct.setdefault(repr(each["history"]), each)
    return list(distinct.values())[:_MOST_PLOTTED]


def statements(record: Record, is_page: bool) -> Cells:
    every = record["statements"]
    first = [each for each in every if each["attacked"] == every[0]["attacked"]][:_MOST_ROWS]
    shown = [each for each in every if is_page or each in first or each["alarm_at"]]
    rows = [
        [
            Noted(each["name"], f"alarm at batch {each['alarm_at']}")
            if each["alarm_at"]
            else each["name"],
            *(each["shown"][name] for name in ("certified", "last", "observed", "bound")),
        ]
        for each in shown
    ]
    if len(shown) < len(every):
        rows.append([f"{len(every) - len(shown):,} more in the report", "", "", "", ""])
    return Cells(["", "certified", "last batch", "all batches", "bound on those"], rows)


def batches(record: Record) -> Cells:
    def number(batch: Record) -> str:
        if batch["withdrawn"]:
            return Noted("withdrawn", batch["withdrawn"])
        return str(batch["number"] or "no labels")

    rows = [[e["name"], e["added"], f"{e['n_rows']:,}", number(e)] for e in record["batches"]]
    return Cells(["file", "added", "rows", "batch"], rows)
