"""python -m audit [METHOD ... | faults]. It resumes if stopped, and exits with 1 on a find."""

import os
import sys
from functools import partial

import pandas as pd

from audit.cases import CASES, METHODS
from audit.faults import FAULTS
from audit.simulate import simulate, tally
from riskbound.parallel import run_tasks
from riskbound.parallel.cells import resumable

SAMPLES_PER_METHOD = 2000
SAMPLES_PER_FAULT = 200
# Two thirds of the samples go to the large δ, where a small error shows.
SHARES = {0.5: 2 / 3, 0.05: 1 / 3}
FALSE_ALARMS = 0.01
JOBS = int(os.environ.get("JOBS", "-1"))


def cell(method, name, delta, count):
    found = tally(simulate(CASES[name], method, delta, range(count), name), delta)
    return {"method": method, "case": name, "δ": delta, **found}


def planted(name, is_planted):
    fault = FAULTS[name]
    run = partial(simulate, fault.case, fault.method, 0.5, range(SAMPLES_PER_FAULT), name)
    if not is_planted:
        return {"fault": name, "planted": False, **tally(run(), 0.5), "pin holds": fault.pin()}
    with fault.plant():
        return {"fault": name, "planted": True, **tally(run(), 0.5), "pin holds": fault.pin()}


def audit_methods(methods):
    tasks = []
    for method in methods:
        names = [name for name, case in CASES.items() if method in case.methods]
        for delta, share in SHARES.items():
            # A few more than needed, since a sample may be refused.
            count = int(share * SAMPLES_PER_METHOD / len(names)) + 3
            tasks += [partial(cell, method, name, delta, count) for name in names]
    table = pd.DataFrame(run_tasks(tasks, (), JOBS, progress))
    show(table)
    table["rate"] = table["failures"] / table["samples"]
    sums = {name: (name, "sum") for name in ("samples", "below_1", "failures")}
    summary = table.groupby(["method", "δ"], sort=False).agg(
        **sums, worst_rate=("rate", "max"), least_p=("least_p", "min")
    )
    show(summary.reset_index())
    threshold = FALSE_ALARMS / table["statements"].sum()
    print(f"{table['statements'].sum():.0f} tests; a p below {threshold:.1e} is a find.\n")
    return (table["least_p"] >= threshold).all()


def audit_faults():
    tasks = [partial(planted, name, each) for name in FAULTS for each in (False, True)]
    table = pd.DataFrame(run_tasks(tasks, (), JOBS, progress))
    show(table)
    is_seen = (table["least_p"] < FALSE_ALARMS / table["statements"].sum()) | ~table["pin holds"]
    return (is_seen == table["planted"]).all()


def progress(done, total):
    print(f"{done} of {total} cells", end="\r" if done < total else "\n", file=sys.stderr)


def show(table):
    print("|", " | ".join(table.columns), "|\n|" + " --- |" * table.shape[1])
    for row in table.itertuples(index=False):
        print(
            "|",
            " | ".join(f"{each:.4g}" if isinstance(each, float) else str(each) for each in row),
            "|",
        )
    print(flush=True)


if __name__ == "__main__":
    wanted = sys.argv[1:] or [*METHODS, "faults"]
    if unknown := set(wanted) - {*METHODS, "faults"}:
        sys.exit(f"Unknown: {', '.join(unknown)}. Choose from {', '.join(METHODS)}, faults.")
    with resumable(lambda finished, total: print(f"Resuming after {finished} cells.")):
        methods = [each for each in wanted if each != "faults"]
        verdicts = [not methods or audit_methods(methods), "faults" not in wanted or audit_faults()]
    print("Passed." if all(verdicts) else "FAILED.")
    sys.exit(not all(verdicts))
