"""Each method's bound and test error against the hold-out's, with all of δ to itself.

The last row is a control: the bound of Pick-to-Learn, on the model of the hold-out.
"""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from shared_data import MAIN_CASES
from sklearn.model_selection import train_test_split

from riskbound import robust_error
from riskbound.certification.ledger import Ledger
from riskbound.certification.methods import METHODS, pick_to_learn
from riskbound.certification.spec import Spec
from riskbound.certification.training import Training, Untrained
from riskbound.data import Data
from riskbound.inputs import as_rows
from riskbound.threat import Attack

SEEDS = range(3)
NO_PICKS = replace(pick_to_learn.WARM, stops=(0,))
RUNS = {name: method.run for name, method in METHODS.items() if name != "out-of-bag"} | {
    "control: no picks": partial(pick_to_learn.run, schedule=NO_PICKS)
}


def one_sample(name, rows, eps, seed):
    warnings.filterwarnings("ignore", ".*duplicates")
    if name.startswith("MNIST"):
        (X, y), (X_test, y_test) = rows(seed), rows(seed + 100)
    else:
        X, X_test, y, y_test = train_test_split(*rows(seed), test_size=0.2, random_state=seed)
    training = Training(Untrained("linear"), Spec(attack=Attack(eps), seed=seed))
    job = training.job(Ledger.replaying(Data.of(as_rows(X), y), 0.95))
    # All face one attack, measured on the pilot rows.
    claim = job.claim(job.splits.pilot()[0])
    job, records = replace(job, claim=lambda _: claim), []
    for method, run in RUNS.items():
        outcome = run(job)
        found = outcome.certificate
        test = robust_error(outcome.estimator, X_test, y_test, eps=found.eps).upper
        records.append((f"{name}, {eps}", method, found.bound, test))
    return records


if __name__ == "__main__":
    samples = [(*case, seed) for case in MAIN_CASES for seed in SEEDS]
    records = np.vstack(Parallel(-1)(delayed(one_sample)(*each) for each in samples))
    table = pd.DataFrame(records, columns=["case", "method", "bound", "test"])
    means = (
        table.astype({"bound": float, "test": float}).groupby(["method", "case"], sort=False).mean()
    )
    cases = list(dict.fromkeys(table["case"]))
    print("| method |", " | ".join(cases), "| ratio |\n|" + " --- |" * (len(cases) + 2))
    for method in RUNS:
        own = means.loc[method].loc[cases]
        ratio = np.exp(np.log(own["bound"] / means.loc["holdout"]["bound"]).mean())
        cells = (f"{bound:.3f} ({test:.3f})" for bound, test in own.to_numpy())
        print(f"| {method} |", " | ".join(cells), f"| {ratio:.2f} |")
