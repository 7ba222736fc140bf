"""riskbound predict"""

import io
import sys
from pathlib import Path
from typing import Annotated

from riskbound.cli import options


def predict(
    run: options.Run,
    data: options.DataSource,
    *,
    out: Annotated[
        Path | None, options.text("FILE", "Write the CSV here. Default: print it.")
    ] = None,
    force: options.Force = False,
    layout: options.Layout,
) -> None:
    """Give each row's class, and whether it is proven stable under the certified attack."""
    import pandas as pd

    from riskbound.certification.certificate import quantity_of
    from riskbound.cli import output
    from riskbound.cli.progress import working
    from riskbound.data import ReadOptions, load_like
    from riskbound.data.source import listed
    from riskbound.report.text import as_csv, printable
    from riskbound.runs.folder import new_file, require_room_for_file
    from riskbound.runs.run import run_of
    from riskbound.runs.stored import StoredRun
    from riskbound.verification.scores import has_scores

    files = StoredRun.open_unaltered(run)
    files.require_model()
    stored = run_of(files)
    if out is not None:
        require_room_for_file(out, force, [data])
    with working("Reading the data"):
        rows = load_like(data, ReadOptions(**layout.given()), files.schema, needs_label=False)
    output.noted(rows)
    if kept := stored.certificate.kept_classes:
        output.note(f"The model was certified on rows of class {listed(kept)} only.")
    with working("Answering and verifying"):
        answers, stable = stored.predict(rows.X), stored.stable(rows.X)
    table = pd.DataFrame({"row": rows.numbers, "class": answers, "stable": stable})
    top = stored.certificate
    for each in files.profile.notes(rows.X, table["class"].to_numpy()):
        output.note(f"Changed since the certified rows (an estimate): {each}")
    if (top.positive is not None or top.abstains) and has_scores(stored.model, True):
        table["score"] = stored.scores(rows.X)
    if top.abstains:
        output.note(
            f"The model passed on {table['class'].isna().sum():,} rows, whose class is blank."
        )
        table["class"] = table["class"].fillna("")
    if stored.certificate.feature_range is not None:
        table["outside_range"] = stored.outside_range(rows.X)
        if count := table["outside_range"].sum():
            output.note(
                f"{count:,} rows have values outside the declared range. They are used as they "
                "are, and the attacker may move them inwards but no further out."
            )
    if out is not None:
        with new_file(out) as target:
            target.write_text(as_csv(table), encoding="utf-8")
    else:
        if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
            # What is piped is a file like that of --out, whatever the console can show.
            sys.stdout.reconfigure(encoding="utf-8")
        lines = as_csv(table).splitlines(keepends=True)
        sys.stdout.writelines(
            f"{printable(line[:-1])}\n" if sys.stdout.isatty() else line for line in lines
        )
    if quantity_of(stored.certificate).attacked:
        output.note(f"{table['stable'].sum():,} of {len(table):,} answers are proven stable.")
        if files.reading.proven:
            output.note(
                "The certificate trusts an outside verifier, and stable is proven without it."
            )
        if attacker := stored.certificate.attacker:
            output.note(
                f"The certificate is about attackers of class {listed(attacker)}. A row's true "
                "class is unknown here, so stable means that the answer stays the same if that row "
                "attacks, whatever its class."
            )
    else:
        output.note("The run certifies no attack, so every answer is stable.")
