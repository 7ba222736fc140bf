"""What the checks on the rows add to a command, and how that grows: python checks.py."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from shared_data import find
from timing import timed
from xgboost import XGBClassifier

from riskbound.checks import checked
from riskbound.checks.use import Use
from riskbound.data import Data

REPEATS = 3
TRAINING = Use(is_training=True, trains_on_every_column=True, may_drop_columns=True)

# The command as users run it, with a stopwatch around each check.
WATCHED_COMMAND = """
import sys, time
from riskbound import checks
from riskbound.checks.timeline import Timeline
from riskbound.cli import main

spent = []

def watched(function):
    def run(*arguments, **options):
        start = time.perf_counter()
        found = function(*arguments, **options)
        spent.append(time.perf_counter() - start)
        return found
    return run

checks.CHECKS[:] = map(watched, checks.CHECKS)
Timeline.violations = watched(Timeline.violations)
assert main(sys.argv[1:]) == 0
print(sum(spent))
"""


def added_share(*arguments):
    """The time in the checks, over that of the rest of the process."""
    command = [sys.executable, "-c", WATCHED_COMMAND, "certify", *map(str, arguments)]
    shares = []
    for _ in range(REPEATS):
        whole, done = timed(lambda: subprocess.run(command, capture_output=True, check=True))
        spent = float(done.stdout.split()[-1])
        shares.append(spent / (whole - spent))
    return f"{np.median(shares):.0%}"


def commands(folder):
    print("| data | training `auto` | a booster's file |\n| --- | --- | --- |")
    for name in ("churn", "credit", "loans", "spambase"):
        table = pd.read_csv(file := find(f"{name}.csv.gz")).sample(frac=1, random_state=0)
        table = table.select_dtypes("number").assign(**{"class": pd.factorize(table["class"])[0]})
        # XGBoost refuses a name with a bracket, which spambase has.
        table.columns = table.columns.str.replace("[", "bracket")
        old, new = table[:1000], table[1000:]
        model = XGBClassifier().fit(old.drop(columns="class"), old["class"])
        model.save_model(folder / "model.json")
        new.to_csv(folder / "new.csv", index=False)
        fitted = added_share(folder / "new.csv", "--model", folder / "model.json")
        print(f"| {name} | {added_share(file)} | {fitted} |", flush=True)


def growth():
    print("\n| rows | time of the checks | grows |\n| --- | --- | --- |")
    rng, before = np.random.default_rng(0), None
    for n in (10_000, 100_000, 1_000_000):
        X = pd.DataFrame(rng.normal(size=(n, 20)).round(4)).add_prefix("x")
        X["id"], X["kind"] = [f"r{k}" for k in range(n)], rng.choice(list("abcde"), n)
        X["day"] = pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(365, size=n), "D")
        data = Data.of(X, 1 * (X.x0 + rng.normal(size=n) > 0.5))
        seconds = timed(lambda data=data: checked(data, TRAINING), REPEATS)[0]
        print(f"| {n:,} | {seconds:.2f} s | {f'{seconds / before:.1f}' if before else ''} |")
        before = seconds


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        commands(Path(name))
    growth()
