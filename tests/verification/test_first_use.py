"""A model file's gate compiles only the loops that its own family needs."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from xgboost import XGBClassifier

# numba compiles a loop when it is first called. So this notes the calls, and runs the loops as
# Python, which on so few rows is far quicker than compiling them.
GATES = """
import functools, json, sys, numba

called = set()

def njit(**options):
    def noting(loop):
        @functools.wraps(loop)
        def call(*arguments):
            called.add(f"{loop.__module__}.{loop.__name__}")
            return loop(*arguments)
        return call
    return noting

numba.njit = njit
from riskbound.cli import main

loops = {}
for gate in sys.argv[1:]:
    called.clear()
    assert main(["certify", "rows.csv", "--model", *gate.split()]) == 0
    loops[gate] = sorted(called)
json.dump(loops, open("loops.json", "w"))
"""
TREES, NETWORK = (f"riskbound.verification.families.{name}." for name in ("trees", "network"))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_gate_compiles_only_what_it_uses(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(170, 2)), columns=["a", "b"])
    y = 1 * (X["a"] + X["b"] + rng.normal(size=170) > 0.3)
    X.assign(label=y)[100:].to_csv("rows.csv", index=False)
    XGBClassifier(n_estimators=5, max_depth=2).fit(X[:100], y[:100]).save_model("xgb.json")
    network = MLPClassifier((3,), max_iter=50, learning_rate_init=0.1, random_state=0)
    models = {"linear": LogisticRegression(), "kernel": SVC(), "network": network}
    for name, model in models.items():
        skops.io.dump(model.fit(X[:100], y[:100]), f"{name}.skops")
    files = ["xgb.json", *(f"{name}.skops" for name in models)]
    gates = [*files, *(f"{file} --eps 0.3" for file in files)]
    subprocess.run([sys.executable, "-c", GATES, *gates], check=True, stdout=subprocess.DEVNULL)
    loops = json.loads((tmp_path / "loops.json").read_text())

    for_trees = loops.pop("xgb.json --eps 0.3")
    assert f"{TREES}search.settle" in for_trees
    assert all(name.startswith(TREES) for name in for_trees)
    assert not any(name.endswith(("ascend", "_fit_to_budget")) for name in for_trees)
    assert all(name.startswith(NETWORK) for name in loops.pop("network.skops --eps 0.3"))
    # Without an attack the trees are walked, and never searched.
    walking = {f"{TREES}nodes.{name}" for name in ("add_leaves", "_fill_queue", "goes_left")}
    assert set(loops.pop("xgb.json")) <= walking
    assert loops == {gate: [] for gate in loops}
