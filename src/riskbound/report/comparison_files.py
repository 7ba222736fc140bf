"""Fill the output folder of a comparison."""

import json
from pathlib import Path

from riskbound.records.comparison import ComparisonRecord
from riskbound.report.pages import comparison_page


def write_comparison(folder: Path, record: ComparisonRecord) -> None:
    """Write a comparison's JSON and its page."""
    files = {
        "comparison.json": json.dumps(record.to_dict(), indent=2),
        "report.html": comparison_page(record),
    }
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
