"""Musk: what treating the conformations of one molecule as independent rows does to a bound."""

import numpy as np
import pandas as pd
from shared_data import find, table

from riskbound import CertifiedClassifier

if __name__ == "__main__":
    (X, y), molecules = table("musk"), pd.read_csv(find("musk_groups.csv.gz")).iloc[:, 0].to_numpy()
    print("| seed | counting | bound | on new molecules: by row | by molecule |\n|" + " --- |" * 5)
    for seed in range(3):
        is_new = np.isin(molecules, np.random.default_rng(seed).permutation(102)[:30])
        for name, groups in (("rows", None), ("molecules", molecules[~is_new])):
            model = CertifiedClassifier("linear", random_state=seed, n_jobs=-1)
            model.fit(X[~is_new], y[~is_new], groups=groups)
            wrong = pd.Series(model.predict(X[is_new]) != y[is_new])
            by_molecule = wrong.groupby(molecules[is_new]).mean().mean()
            print(
                f"| {seed} | {name} | {model.certificate_.bound:.3f} | {wrong.mean():.3f} "
                f"| {by_molecule:.3f} |"
            )
