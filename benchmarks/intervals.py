"""Intervals beside MAPIE's: python intervals.py [widths] [plain] [coverage] [time] [growth]

`widths` is under attack, and `plain` without. There each of ten seeds draws at most 6,000 rows, of
which half train and half are counted. Widths are mean half-widths on the counted rows.
"""

import logging
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from main_job import RISKBOUND, measure
from mapie.conformity_scores import ResidualNormalisedScore
from mapie.regression import ConformalizedQuantileRegressor, SplitConformalRegressor
from scipy.stats import binom
from shared_data import find
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor

from riskbound import Attack, CertifiedRegressor, certify_interval
from riskbound.certification.selection.regressors import fit_intervals
from riskbound.certification.splits import Sample
from riskbound.verification.ranges import PredictionRange
from riskbound.verification.worst_residuals import WorstResiduals

LEVEL = 0.9
DELTA = 0.05
EPS = "0.1sd"
SEEDS = range(10)
TARGETS = {"concrete": 14.0, "california": 1.15}
MAPIE_METHODS = "absolute", "gamma", "residual_normalized", "quantile"
SCRIPT = Path(__file__).with_name("intervals_by_hand.py")


def draw(name, seed, n_parts=2):
    """Equal parts of at most 3,000 rows each, as (X, y)."""
    if name == "diabetes":
        X, y = load_diabetes(return_X_y=True)
    else:
        frame = pd.read_csv(find(f"{name}.csv.gz"))
        y = frame.pop("target").to_numpy()
        X = frame.to_numpy(float)
    rows = np.random.RandomState(seed).permutation(len(y))[: 3000 * n_parts]
    return [(X[part], y[part]) for part in np.array_split(rows, n_parts)]


def half_width(intervals):
    return np.diff(intervals).mean() / 2


def certified(model, counted, threat):
    attack = Attack(threat.radii)
    return certify_interval(model, *counted, level=LEVEL, attack=attack).model


def auto(training, threat, seed):
    """What `CertifiedRegressor("auto")` trains, but on just these rows."""
    sample = Sample.shuffled(*training, None, None, np.random.default_rng(seed))
    settings = {"level": LEVEL, "may_adapt": True, "seed": seed, "n_jobs": 1}
    return fit_intervals("auto", sample, threat, **settings).model


def by_default(training, counted, eps, seed):
    """The width when `CertifiedRegressor` gets both parts, and splits them itself."""
    X, y = map(np.concatenate, zip(training, counted, strict=True))
    model = CertifiedRegressor("auto", level=LEVEL, eps=eps, random_state=seed).fit(X, y)
    return half_width(model.predict_interval(X[model.counted_rows_]))


def booster(training, **settings):
    return HistGradientBoostingRegressor(random_state=0, **settings).fit(*training)


def equal_level(n):
    """The level at which split conformal prediction on n rows takes our order statistic.

    It then covers LEVEL with the same confidence.
    """
    n_missed = np.sum(binom.cdf(np.arange(n), n, 1 - LEVEL) <= DELTA) - 1
    return (n - n_missed - 0.5) / (n + 1)


def mapie_width(method, training, counted):
    # The residual-normalised score fits its scale on a fifth of the counted rows.
    n = int(0.8 * len(counted[1])) if method == "residual_normalized" else len(counted[1])
    level = equal_level(n)
    if method == "quantile":
        untrained = HistGradientBoostingRegressor(loss="quantile", random_state=0)
        model = ConformalizedQuantileRegressor(untrained, level).fit(*training)
    else:
        # By its name, this score would split the rows without a seed.
        is_normalised = method == "residual_normalized"
        score = ResidualNormalisedScore(random_state=0) if is_normalised else method
        model = SplitConformalRegressor(booster(training), level, conformity_score=score)
    try:
        model.conformalize(*counted)
        settings = {"symmetric_correction": True} if method == "quantile" else {}
        return half_width(model.predict_interval(counted[0], **settings)[1][:, :, 0])
    except ValueError:
        # The gamma score refuses a prediction that is not positive.
        return np.nan


def table(header, rows):
    print("|", " | ".join(header), "|\n|" + " --- |" * len(header))
    for name, values in rows:
        cells = (value if isinstance(value, str) else f"{value:.4g}" for value in values)
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
    print()


def over_seeds(one, name):
    return np.nanmean([one(name, seed) for seed in SEEDS], axis=0)


def widths():
    def one(name, seed):
        training, counted = draw(name, seed)
        threat = Attack(EPS).on(training[0], training[0])
        models = DummyRegressor().fit(*training), booster(training), auto(training, threat, seed)
        found = [certified(model, counted, threat).predict_interval(counted[0]) for model in models]
        return [*map(half_width, found), by_default(training, counted, EPS, seed)]

    header = "data", "the mean", "undefended boosting", "`auto`", "with its own split", "target"
    table(header, ((name, [*over_seeds(one, name), most]) for name, most in TARGETS.items()))


def plain():
    def one(name, seed):
        training, counted = draw(name, seed)
        threat = Attack(0.0).on(training[0])
        ours = certified(auto(training, threat, seed), counted, threat)
        theirs = [mapie_width(method, training, counted) for method in MAPIE_METHODS]
        ours = half_width(ours.predict_interval(counted[0]))
        return [*theirs, ours, by_default(training, counted, None, seed)]

    header = "data", *(f"MAPIE {each}" for each in MAPIE_METHODS), "`auto`", "with its own split"
    table(header, ((name, over_seeds(one, name)) for name in [*TARGETS, "diabetes"]))


def covered(predict_interval, tables, y):
    """The share of rows whose interval holds the true value in all these versions of them."""
    ends = np.array([predict_interval(X) for X in tables])
    return np.mean((ends[:, :, 0].max(axis=0) <= y) & (y <= ends[:, :, 1].min(axis=0)))


def coverage():
    """On a third part of fresh rows, with the attacks that are found against each model."""

    def one(name, seed):
        training, counted, (X, y) = draw(name, seed, 3)
        threat = Attack(EPS).on(training[0], training[0])
        model = booster(training)
        mapie = SplitConformalRegressor(model, LEVEL).conformalize(*counted)

        def theirs(rows):
            return mapie.predict_interval(rows)[1][:, :, 0]

        room = half_width(theirs(X))
        bounded = PredictionRange(model, X, threat)
        attacks = [X, bounded.raised_past(y + room), bounded.lowered_past(y - room)]
        shares = [covered(theirs, [X], y), covered(theirs, attacks, y)]

        ours = certified(auto(training, threat, seed), counted, threat)
        residuals = WorstResiduals(ours, X, y, threat)
        every = np.ones(len(y), dtype=bool)
        attacks = [X, *residuals.attacks(ours.offset, every)]
        shares += [covered(ours.predict_interval, rows, y) for rows in ([X], attacks)]
        return [*shares, residuals.holds(ours.offset, every).mean()]

    header = "data", "MAPIE", "MAPIE, attacked", "ours", "ours, attacked", "ours, proven"
    table(header, ((name, [f"{s:.1%}" for s in over_seeds(one, name)]) for name in TARGETS))


def seconds(path, repeats):
    """The script's time, and the command's without and with an attack, each with its ratio."""
    command = *RISKBOUND, "certify", path, "--label", "target", "--interval", str(LEVEL)
    script, *ours = (
        np.median([measure(*arguments)[0] for _ in range(repeats)])
        for arguments in ((SCRIPT, path), command, (*command, "--eps", EPS))
    )
    return [f"{script:.1f} s", *(f"{each:.1f} s ({each / script:.1f} x)" for each in ours)]


TIME_HEADER = "data", "boosting and MAPIE", "`certify`", f"with `--eps {EPS}`"


def time():
    table(TIME_HEADER, ((name, seconds(find(f"{name}.csv.gz"), 3)) for name in TARGETS))


def growth():
    def timed_on(n_rows):
        X, y = make_friedman1(n_rows, noise=1.0, random_state=0)
        with TemporaryDirectory() as folder:
            path = Path(folder) / "friedman.csv"
            pd.DataFrame(X).add_prefix("x").assign(target=y).round(6).to_csv(path, index=False)
            return seconds(path, 1)

    table(TIME_HEADER, ((f"{n:,} rows", timed_on(n)) for n in (10_000, 100_000, 1_000_000)))


if __name__ == "__main__":
    # MAPIE remarks on crossing quantiles, and on each method's assumptions.
    logging.disable(logging.WARNING)
    warnings.filterwarnings("ignore", module="mapie")
    parts = {part.__name__: part for part in (widths, plain, coverage, time, growth)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
