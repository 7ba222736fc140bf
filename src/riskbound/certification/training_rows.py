"""The rows that a named model is trained on. They have no say in which rows are counted."""

from dataclasses import replace

from riskbound.certification.claim import Claim
from riskbound.certification.job import Job
from riskbound.certification.sample import Sample


def without_wild_rows(
    job: Job, rows: Sample, uncounted: Sample, claim: Claim
) -> tuple[Sample, Claim]:
    """The rows to train on, and a claim that says so. One wild row can outweigh all the others."""
    training = rows.tamed(uncounted) if job.is_named else rows
    if len(training) == len(rows):
        return rows, claim
    note = (
        f"Training left out {len(rows) - len(training):,} of {len(rows):,} rows for a value far "
        "from the rest of its column. The bound covers new rows with such values too."
    )
    return training, replace(claim, assumptions=(*claim.assumptions, note))
