"""How long a user waits, beside five_lines.py: python waiting.py [PART]...."""

import compileall
import os
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from growth import SVM, rows
from main_job import RISKBOUND, measure
from shared_data import find
from sklearn.datasets import load_breast_cancer
from timing import timed
from twenty_tables import TABLES

import riskbound
from riskbound import CertifiedClassifier, load_run

SCRIPT, ATTACK = Path(__file__).with_name("five_lines.py"), ("--eps", "0.1sd")
REPEATS = 3


def show(work, peer, theirs, ours, unit="s"):
    figures = f"{theirs:.2f} {unit} | {ours:.2f} {unit} | {ours / theirs:.2f}"
    print(f"| {work} | {peer} | {figures} |", flush=True)


def tables(folder):
    load_breast_cancer(as_frame=True).frame.to_csv(demo := folder / "demo.csv", index=False)
    files = {name: find(f"{name}.csv.gz") for name in ("churn", "credit", "loans", "spambase")}
    measure(*RISKBOUND, "certify", files["churn"], *ATTACK)  # compiles
    for name, file in ({"the demo": demo} | files).items():
        ours = *RISKBOUND, "certify", "breast-cancer" if file is demo else file
        commands = (SCRIPT, file), ours, (*ours, *ATTACK)
        times = [[measure(*each)[0] for each in commands] for _ in range(REPEATS)]
        script, clean, attacked = np.median(times, axis=0)
        show(name, "the script", script, clean)
        show(f"{name}, 0.1sd", "the script", script, attacked)


def twenty(folder):
    """Each of the twenty tables once, under attack too if it has numbers."""
    measure(*RISKBOUND, "certify", find("churn.csv.gz"), *ATTACK)  # compiles
    for table in TABLES:
        frame = table.load()
        frame.to_csv(file := folder / f"{table.name}.csv", index=False)
        ours = *RISKBOUND, "certify", file, "--label", frame.columns[-1]
        script = measure(SCRIPT, file)[0]
        show(table.name, "the script", script, measure(*ours)[0])
        if not frame.iloc[:, :-1].select_dtypes("number").empty:
            show(f"{table.name}, 0.1sd", "the script", script, measure(*ours, *ATTACK)[0])


def classes(_):
    rng = np.random.default_rng(0)
    seconds = {}
    for name, n_classes in ("linear", 10), ("linear", 100), ("auto", 100):
        y = rng.integers(n_classes, size=5000)
        X = 1.2 * rng.normal(size=(n_classes, 10))[y] + rng.normal(size=(5000, 10))
        for eps in (0, "0.1sd"):
            model = CertifiedClassifier(name, eps=eps, n_jobs=-1)
            seconds[name, n_classes, eps] = timed(partial(model.fit, X, y))[0]
            if n_classes == 100:
                work = f"`{name}` on 5,000 x 10 with 100 classes, eps {eps}"
                peer = seconds["linear", 10, eps]
                show(work, "`linear` with 10", peer, seconds[name, n_classes, eps])


def large(folder):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1_000_000, 50)).round(4)).add_prefix("x")
    score = X @ (1 / np.arange(1, 51)) + X.x0 * X.x1 + np.sin(2 * X.x2)
    X.assign(y=1 * (score + rng.normal(0, 0.5, len(X)) > 0)).to_csv(
        file := folder / "large.csv", index=False
    )
    theirs, ours = measure(SCRIPT, file), measure(*RISKBOUND, "certify", file, *ATTACK)
    show("1,000,000 x 50, 0.1sd", "the script", theirs[0], ours[0])
    show("its memory", "the script", theirs[1], ours[1], "GB")

    pd.read_csv(file, nrows=20_000).to_csv(some := folder / "some.csv", index=False)
    measure(*RISKBOUND, "certify", some, "--model", "trees", *ATTACK, "--out", folder / "run")
    (run := load_run(folder / "run")).stable(X[:100])
    plain, stable = timed(lambda: run.predict(X))[0], timed(lambda: run.stable(X))[0]
    show("`predict` and `stable` on those rows, with trees", "`predict`", plain, plain + stable)


def wide(_):
    X, y = rows(2000, 10_000)
    one = timed(lambda: SVM.fit(X, y), REPEATS)[0]
    model = CertifiedClassifier("linear", eps=SVM.eps, random_state=0, n_jobs=-1)
    show(
        "`linear` on 2,000 x 10,000",
        "one `RobustLinearSVC`",
        one,
        timed(lambda: model.fit(X, y))[0],
    )


def first(folder):
    # A linear model wins on the demo, and trees win on churn.
    for name, table in {"the demo": "breast-cancer", "churn": find("churn.csv.gz")}.items():
        os.environ["NUMBA_CACHE_DIR"] = str(folder / name)
        cold, warm = (measure(*RISKBOUND, "certify", table, *ATTACK)[0] for _ in range(2))
        show(f"{name}'s first run, which compiles", "its second", warm, cold)


if __name__ == "__main__":
    # As pip does, and has done for the script's libraries.
    compileall.compile_dir(Path(riskbound.__file__).parent, quiet=1)
    print("| work | peer | it takes | ours | ours over its |\n|" + " --- |" * 5)
    for part in sys.argv[1:] or ("tables", "twenty", "classes", "large", "wide", "first"):
        with TemporaryDirectory() as folder:
            globals()[part](Path(folder))
