"""What writing and reading a run cost: python writing.py [small million growth].

The part `all_million`, which takes about a quarter of an hour, has every job on a million rows.
"""

import compileall
import io
import shutil
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
from main_job import RISKBOUND, measure
from pyarrow import csv
from timing import timed
from xgboost import XGBClassifier, XGBRegressor

import riskbound
from riskbound.cli import main

INTERVAL = "numbers.csv --label y --interval 0.9"
JOBS = {
    "the default, attacked": "classes.csv --eps 0.1sd",
    "the default": "classes.csv",
    "an XGBoost file, attacked": "classes.csv --model classes.json --eps 0.1sd",
    "an XGBoost file": "classes.csv --model classes.json",
    "the default's intervals, attacked": f"{INTERVAL} --eps 0.1sd",
    "an XGBoost file's intervals": f"{INTERVAL} --model numbers.json",
}
OUT = "--out out --force"
FILE = "--model classes.json --eps 0.05"
# Later commands read the run that the first one writes.
COMMANDS = {
    "certify": f"certify classes.csv {FILE} --out run",
    "certify --examples": f"certify classes.csv {FILE} --examples {OUT}",
    "certify --sets": f"certify classes.csv {FILE} --sets 0.9 {OUT}",
    "certify --interval": f"certify {INTERVAL} --model numbers.json --eps 0.05 {OUT}",
    "certify --threshold": f"certify classes.csv {FILE} --positive 1 --threshold 0.3 {OUT}",
    "certify --require": f"certify classes.csv {FILE} --positive 1 --require recall>=0.8 {OUT}",
    "certify --by": f"certify sliced.csv {FILE} --label y --by region {OUT}",
    "certify --groups": f"certify grouped.csv {FILE} --label y --groups person {OUT}",
    "certify --time": f"certify dated.csv {FILE} --label y --time day {OUT}",
    "certify --model RUN": f"certify later.csv --model run {OUT}",
    "verify": "verify run classes.csv",
    "predict": "predict run later.csv --out answers.csv --force",
    "compare": f"compare later.csv run smaller.json --eps 0.05 {OUT}",
    "monitor": "monitor run later.csv",
    "export": "export run model.onnx --force",
    "sweep": f"sweep classes.csv --eps 0,0.1sd --radius 10 --n 100 --draws 2 {OUT}",
    "diagnose": f"diagnose classes.csv --C 1 --gamma 0.1 --n 200 --rounds 10 {OUT}",
}


def table(n_rows, n_columns, seed):
    """Rows like those of waiting.py, with the number whose sign is their class."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, n_columns)).round(4)).add_prefix("x")
    score = X @ (1 / np.arange(1, n_columns + 1)) + X.x0 * X.x1 + np.sin(2 * X.x2)
    return X, (score + rng.normal(0, 0.5, n_rows)).round(4)


def write(frame, name):
    unquoted = csv.WriteOptions(include_header=False, quoting_style="none")
    with open(name, "wb") as file:
        file.write(",".join(frame).encode() + b"\n")
        csv.write_csv(pa.Table.from_pandas(frame), file, unquoted)


def prepare(n_rows, n_columns):
    """Write a table of classes, one of numbers, and models that were trained on other rows."""
    X, score = table(10_000, n_columns, seed=1)
    XGBClassifier(max_depth=4).fit(X, 1 * (score > 0)).save_model("classes.json")
    XGBClassifier(max_depth=2).fit(X, 1 * (score > 0)).save_model("smaller.json")
    XGBRegressor(max_depth=4).fit(X, score).save_model("numbers.json")
    X, score = table(n_rows, n_columns, seed=0)
    write(X.assign(y=score), "numbers.csv")
    write(classes := X.assign(y=1 * (score > 0)), "classes.csv")
    return classes


def ratios(sizes, jobs):
    """Time whole processes with and without --out, once the code is compiled."""
    prepare(5000, 50)
    for job in jobs[::4]:
        measure(*RISKBOUND, "certify", *f"{JOBS[job]} {OUT}".split())
    print("\n| rows x 50 | model | `certify` | with `--out` | ratio |\n|" + " --- |" * 5)
    for n_rows in sizes:
        prepare(n_rows, 50)
        for job in jobs:
            without, with_out = (
                measure(*RISKBOUND, "certify", *f"{JOBS[job]} {out}".split())[0]
                for out in ("", OUT)
            )
            figures = f"{without:.1f} s | {with_out:.1f} s | {with_out / without:.2f}"
            print(f"| {n_rows:,} | {job} | {figures} |", flush=True)


def small():
    ratios([5000, 50_000], list(JOBS))


def million():
    ratios([1_000_000], list(JOBS)[:1])


def all_million():
    ratios([1_000_000], list(JOBS))


def seconds_in_process(command):
    """Time a command in this process, so that starting Python does not hide its growth."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
        seconds, status = timed(lambda: main(command.split()))
    assert status in (0, 1), errors.getvalue()
    return seconds


def times_of_commands(n_rows):
    shutil.rmtree("run", ignore_errors=True)
    rows = prepare(n_rows, 10)
    rng = np.random.default_rng(2)
    days = np.datetime64("2020-01-01") + np.sort(rng.integers(1000, size=n_rows))
    write(rows.assign(region=rng.choice(list("abcde"), n_rows)), "sliced.csv")
    write(rows.assign(person=rng.integers(n_rows // 3, size=n_rows)), "grouped.csv")
    write(rows.assign(day=days.astype(str)), "dated.csv")
    X, score = table(n_rows, 10, seed=3)
    write(X.assign(y=1 * (score > 0)), "later.csv")
    return [seconds_in_process(command) for command in COMMANDS.values()]


def growth():
    # The first round imports and compiles.
    _, usual, tenfold = map(times_of_commands, (1000, 5000, 50_000))
    print("\n| command | 5,000 x 10 | 50,000 x 10 | growth |\n|" + " --- |" * 4)
    for name, before, after in zip(COMMANDS, usual, tenfold, strict=True):
        print(f"| `{name}` | {before:.2f} s | {after:.2f} s | {after / before:.1f} |")


if __name__ == "__main__":
    compileall.compile_dir(Path(riskbound.__file__).parent, quiet=1)
    for part in sys.argv[1:] or ("small", "million", "growth"):
        with TemporaryDirectory() as folder, chdir(folder):
            globals()[part]()
