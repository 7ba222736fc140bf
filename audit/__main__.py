"""python -m audit [METHOD | PART]...   docs/audit.md lists the parts."""

import os
import sys
from contextlib import nullcontext
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binom

from audit import (
    after_intervals,
    after_sign_off,
    decisions,
    interval_faults,
    intervals,
    messy_files,
    sign_off,
    tries,
    verifier_faults,
    verifiers,
)
from audit.cases import CASES, METHODS, VARIANTS
from audit.decision_faults import DECISION_FAULTS
from audit.faults import FAULTS
from audit.simulate import simulate, tally
from riskbound.parallel import run_tasks
from riskbound.parallel.cells import resumable

SAMPLES_PER_METHOD = 2000
SAMPLES_PER_VARIANT = 60
SAMPLES_PER_FAULT = 200
SAMPLES_PER_SCENARIO = {
    "decisions": 300,
    "verifiers": 60,
    "after": 90,
    "files": 60,
    "tries": 60,
    "sign-off": 300,
    "intervals": 90,
    "after-intervals": 45,
}
# A fault that has no pin, and breaks the bound only now and then, needs more samples to show.
SAMPLES_PER_FAINT_FAULT = {
    "the curve: each size on its own": 180,
    "δ not shared among classes": 180,
}
SAMPLES_PER_DELAY = 30
# Small, so that a fault stands out.
DELTA_OF_SCENARIO_FAULTS = 0.1
# Two thirds of the samples go to the large δ, where a small error shows.
SHARES = {0.5: 2 / 3, 0.05: 1 / 3}
FALSE_ALARMS = 0.01
JOBS = int(os.environ.get("JOBS", "-1"))
BY_SCENARIO = {
    "decisions": (decisions.SCENARIOS, decisions.simulate, DECISION_FAULTS),
    "verifiers": (verifiers.SCENARIOS, verifiers.simulate, verifier_faults.FAULTS),
    "after": (after_sign_off.SCENARIOS, after_sign_off.simulate, after_sign_off.FAULTS),
    "files": (messy_files.SCENARIOS, after_sign_off.simulate, messy_files.FAULTS),
    "sign-off": (sign_off.SCENARIOS, sign_off.simulate, sign_off.FAULTS),
    "intervals": (intervals.SCENARIOS, sign_off.simulate, interval_faults.FAULTS),
    "after-intervals": (after_intervals.SCENARIOS, after_sign_off.simulate, after_intervals.FAULTS),
    "tries": (tries.SCENARIOS, after_sign_off.simulate, tries.FAULTS),
}


def cell(method, name, delta, count, _code):
    found = tally(simulate((CASES | VARIANTS)[name], method, delta, range(count), name), delta)
    return {"method": method, "case": name, "δ": delta, **found}


def planted(name, is_planted, _code):
    fault = FAULTS[name]
    with fault.plant() if is_planted else nullcontext():
        found = tally(simulate(fault.case, fault.method, 0.5, range(SAMPLES_PER_FAULT), name), 0.5)
        return {"fault": name, "planted": is_planted, **found, "pin holds": fault.pin()}


def decided(part, name, delta, count, _code):
    scenarios, run, _ = BY_SCENARIO[part]
    return {
        "method": name,
        "δ": delta,
        **tally(run(scenarios[name], delta, range(count), name), delta),
    }


def planted_in_scenario(part, name, is_planted, count, _code):
    scenarios, run, faults = BY_SCENARIO[part]
    (plant, scenario), delta = faults[name], DELTA_OF_SCENARIO_FAULTS
    with plant() if is_planted else nullcontext():
        found = tally(run(scenarios[scenario], delta, range(count), name), delta)
        if part == "verifiers":
            n_false = getattr(scenarios[scenario], "row_by_row", lambda: (0, 0))()[0]
            found = {**found, "proven, yet fooled": n_false, "pin holds": not n_false}
    return {"fault": name, "planted": is_planted, **found}


def rows_of(name, _code):
    scenario = verifiers.SCENARIOS[name]
    (n_false, n_neither), (fooled, wrong, _) = scenario.row_by_row(), scenario.failures
    shares = {"error": wrong.mean(), "fooled": fooled.mean(), "neither": n_neither / len(wrong)}
    return {"scenario": name, **shares, "proven, yet fooled": n_false}


def scenarios_pass(part):
    (scenarios, _, faults), count = BY_SCENARIO[part], SAMPLES_PER_SCENARIO[part]
    sizes = {delta: round(share * count) for delta, share in SHARES.items()}
    sound = [partial(decided, part, name, *size) for name in scenarios for size in sizes.items()]
    faulty = [
        partial(planted_in_scenario, part, name, is_on, SAMPLES_PER_FAINT_FAULT.get(name, count))
        for name, is_on in product(faults, (False, True))
    ]
    if part == "after":
        table_of([partial(delay, after) for after in (0.07, 0.1, 0.2)])
    passes = methods_pass(table_of(sound)) & faults_are_caught(table_of(faulty))
    if part == "verifiers":
        fitted = [name for name, each in scenarios.items() if type(each) is verifiers.Fitted]
        rows = table_of([partial(rows_of, name) for name in fitted])
        passes &= not rows["proven, yet fooled"].any()
    return passes


def delay(after, _code):
    found = after_sign_off.delays(0.04, after, range(SAMPLES_PER_DELAY))
    return {
        "error after the jump": after,
        "median delay": np.median(found),
        "90%": np.quantile(found, 0.9),
    }


def tasks_of(part):
    if part == "variants":
        pairs = [(method, name) for name, case in VARIANTS.items() for method in case.methods]
        return [partial(cell, *pair, 0.5, SAMPLES_PER_VARIANT) for pair in pairs]
    names = [name for name, case in CASES.items() if part in case.methods]
    # A few more than needed, since a sample may be refused.
    return [
        partial(cell, part, name, delta, int(share * SAMPLES_PER_METHOD / len(names)) + 3)
        for delta, share in SHARES.items()
        for name in names
    ]


def table_of(tasks):
    # Stored cells are named by riskbound's code, and must be by the audit's as well.
    code = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    table = pd.DataFrame(run_tasks(tasks, (code,), JOBS, progress))
    show(table)
    return table


def methods_pass(table):
    """No cell, and no method's cells together, fail too often; and each method can fail."""
    sums = {name: (name, "sum") for name in ("samples", "below_1", "failures")}
    cells = table.assign(rate=table["failures"] / table["samples"]).groupby(
        ["method", "δ"], sort=False
    )
    pooled = cells.agg(**sums, worst_rate=("rate", "max"), least_p=("least_p", "min")).reset_index()
    pooled["pooled_p"] = binom.sf(pooled["failures"] - 1, pooled["samples"], pooled["δ"])
    show(pooled)
    by_cell, by_method = FALSE_ALARMS / table["statements"].sum(), FALSE_ALARMS / len(pooled)
    print(f"A find is a least_p below {by_cell:.1e}, or a pooled_p below {by_method:.1e}.\n")
    return pooled.eval(f"least_p >= {by_cell} and pooled_p >= {by_method} and below_1 > 0").all()


def faults_are_caught(table):
    is_seen = table["least_p"] < FALSE_ALARMS / table["statements"].sum()
    if "pin holds" in table:
        is_seen |= ~table["pin holds"]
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
    parts = [*METHODS, "variants", "faults", *BY_SCENARIO]
    wanted = sys.argv[1:] or parts
    if unknown := set(wanted) - set(parts):
        sys.exit(f"Unknown: {', '.join(unknown)}. Choose from {', '.join(parts)}.")
    main = [task for part in wanted if part in METHODS for task in tasks_of(part)]
    variants = tasks_of("variants") * ("variants" in wanted)
    faults = [partial(planted, name, each) for name in FAULTS for each in (False, True)]
    with resumable(lambda finished, total: print(f"Resuming after {finished} cells.")):
        verdicts = [methods_pass(table_of(tasks)) for tasks in (main, variants) if tasks]
        verdicts.append("faults" not in wanted or faults_are_caught(table_of(faults)))
        verdicts += [scenarios_pass(part) for part in BY_SCENARIO if part in wanted]
    print("Passed." if all(verdicts) else "FAILED.")
    sys.exit(not all(verdicts))
