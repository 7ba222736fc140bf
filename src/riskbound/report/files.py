"""Results as files."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from riskbound.report.plots import SweepDisplay
from riskbound.studies.sweep import Sweep


def write_sweep(folder: Path, result: Sweep, record: Mapping[str, Any]) -> None:
    (folder / "sweep.json").write_text(json.dumps(record, indent=2), encoding="utf-8")
    result.table.to_csv(folder / "sweep.csv", index=False)
    SweepDisplay(result).plot().figure_.savefig(folder / "sweep.png", dpi=150)
