"""Draw samples, certify each, and count how often the truth lay above the bound."""

import warnings
import zlib

import numpy as np
import pandas as pd
from scipy.stats import binom


def simulate(case, method, delta, seeds, label=""):
    """A row for each sample and statement. `label` gives a cell samples of its own."""
    rows, stream = [], zlib.crc32(f"{label} {method} {delta}".encode())
    for seed in seeds:
        rng = np.random.default_rng([stream, seed])
        model = case.classifier(method, delta, int(rng.integers(2**31)))
        with warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", ".*(exact duplicates|outside the declared|terminated early)"
            )
            try:
                drawn = case.world.draw(case.size(method), rng)
                model.fit(**drawn | {"X": case.form(drawn["X"])})
            except ValueError as error:
                # A sample with hardly a row of the rare class is refused, and so claims nothing.
                if "Add rows of" not in str(error):
                    raise
                continue
        claims = [model.certificate_, *model.certificate_.companions]
        if case.is_plane(method):
            truths = case.world.risks_of_plane(model, claims)
        else:
            truths = case.world.risks_by_trial(model, claims, rng)
        rows += [
            (
                seed,
                "headline" if each is claims[0] else f"{each.quantity} {each.label}",
                each.bound,
                truth,
            )
            for each, truth in zip(claims, truths, strict=True)
        ]
    return pd.DataFrame(rows, columns=["seed", "statement", "bound", "truth"])


def tally(samples, delta):
    """The headline's figures, and the exact binomial test of the statement that fared worst."""
    failed = (samples["truth"] > samples["bound"]).groupby(samples["statement"])
    headline = samples[samples["statement"] == "headline"]
    return pd.Series(
        {
            "samples": len(headline),
            "failures": failed.sum()["headline"],
            "below_1": (headline["bound"] < 1).sum(),
            "median_slack": (headline["bound"] - headline["truth"]).median(),
            "statements": failed.ngroups,
            "least_p": binom.sf(failed.sum() - 1, failed.size(), delta).min(),
        }
    )
