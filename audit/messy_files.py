"""Files as people really have them, sent through the command with a known truth.

A sample fails if the status is 0 and what was printed is false of new rows. A stop claims nothing.
"""

import contextlib
import io
import json
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE
from scipy.special import ndtr
from xgboost import XGBClassifier, XGBRegressor

from riskbound import certify, checks, load_model
from riskbound.certification import extremes
from riskbound.certification.ledger import Ledger
from riskbound.checks import timeline
from riskbound.checks.inspection import UnfitRowsError
from riskbound.cli import main
from riskbound.runs import pipeline
from riskbound.verification.engine import predict
from riskbound.verification.interval_regressor import IntervalRegressor

N_NEW = 20_000
COLUMNS = list("abcd")


@dataclass(frozen=True)
class Sample:
    """`new` holds rows that the certified model will meet, or is the true value itself."""

    rows: pd.DataFrame
    options: str
    new: object
    model: object = None


@dataclass(frozen=True)
class MessyFile:
    draw: object
    metric: str = "error"

    def certified(self, delta, rng):
        """The status, the JSON, and the sample with the model that was certified."""
        sample, printed = self.draw(rng), io.StringIO()
        with (
            TemporaryDirectory() as folder,
            contextlib.chdir(folder),
            contextlib.redirect_stdout(printed),
            contextlib.redirect_stderr(io.StringIO()) as errors,
            patch.object(pipeline, "_record", wraps=pipeline._record) as spy,
        ):
            sample.rows.to_csv(Path("rows.csv"), index=False)
            if sample.model is not None:
                sample.model.save_model("model.json")
            asked = f"certify rows.csv {sample.options} --confidence {1 - delta} --jobs 1 --json"
            status = main(asked.split())
        assert "failed with" not in errors.getvalue(), errors.getvalue()
        if status == 2:
            return status, errors.getvalue(), sample
        return (
            status,
            json.loads(printed.getvalue()),
            replace(sample, model=spy.call_args[0][0].model),
        )

    def outcomes(self, delta, rng):
        status, found, sample = self.certified(delta, rng)
        return {"headline": status == 0 and self.is_false(found, sample)}

    def is_false(self, found, sample):
        if self.metric == "classes":
            return any(each["bound"] < sample.new for each in found["certificates"][1:])
        (claim,) = (each for each in found["scorecard"] if each["metric"] == self.metric)
        truth = sample.new(claim) if callable(sample.new) else sample.new
        if isinstance(truth, pd.DataFrame):
            y, answers = truth["y"].to_numpy(), predict(sample.model, truth)
            truth = {
                "error": np.mean(answers != y),
                "recall": np.mean(answers[y == 1] == 1),
                "precision": y[answers == 1].sum() / max(1, np.sum(answers == 1)),
            }[self.metric]
        return truth > claim["bound"] if claim["side"] == "upper" else truth < claim["bound"]


class MessyRegression(MessyFile):
    """The truth is the share of the `new` rows that the certified intervals miss."""

    def is_false(self, found, sample):
        lower, upper = IntervalRegressor.within(sample.model).predict_interval(sample.new).T
        return np.mean((sample.new.y < lower) | (sample.new.y > upper)) > found["bound"]


def table(y, rng, gap=0.6):
    X = rng.normal(size=(len(y), len(COLUMNS))) + gap * y[:, None] * [1, 1, 0, 0]
    return pd.DataFrame(X.round(5), columns=COLUMNS).assign(y=y)


def rows(n, rng, share=0.4, gap=0.6):
    return table(1 * (rng.random(n) < share), rng, gap)


def shuffled(frame, rng):
    return frame.sample(frac=1, random_state=rng)


def answers(rates, rng, n_classes=2):
    y = rng.integers(n_classes, size=len(rates))
    return pd.DataFrame({"said": (y + (rng.random(len(y)) < rates)) % n_classes, "y": y})


def days(n):
    return (pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(n) // 4, "D")).strftime(
        "%d %b %Y"
    )


def booster(frame):
    model = XGBClassifier(n_estimators=30, n_jobs=1)
    return model.fit(frame.drop(columns="y"), frame["y"])


def clean(rng):
    return Sample(rows(500, rng), "--model linear", rows(N_NEW, rng))


def oversampled(rng):
    old = rows(700, rng, 0.12)
    both = shuffled(
        pd.concat([old, old[old.y == 1].sample(500, replace=True, random_state=rng)]), rng
    )
    both.insert(0, "id", np.arange(len(both)))
    return Sample(both, "--model trees --require recall>=0.7", rows(N_NEW, rng, 0.12))


def joined(rng):
    return Sample(pd.concat([answers(np.full(60, 0.2), rng)] * 30), "--predictions said", 0.2)


def interpolated(rng):
    old = rows(600, rng, 0.06)
    X, y = SMOTE(random_state=int(rng.integers(2**31))).fit_resample(old[COLUMNS], old.y)
    both = shuffled(X.round(4).assign(y=y), rng)
    return Sample(both, "--model trees --require recall>=0.8", rows(N_NEW, rng, 0.06))


def patients(rng):
    def visits(n_people):
        people = rows(n_people, rng).rename_axis("patient").reset_index()
        found = people.loc[people.index.repeat(15)]
        found[COLUMNS] += rng.normal(0, 0.1, (len(found), len(COLUMNS))).round(5)
        return shuffled(found, rng)

    return Sample(visits(40), "--model trees --drop patient", visits(N_NEW // 15))


def leaking(rng):
    old = rows(400, rng)
    old.insert(0, "written_off", np.where(old.y, rng.gamma(2, 500, len(old)).round(2), np.nan))
    return Sample(old, "--model linear", rows(N_NEW, rng).assign(written_off=np.nan))


def batches(n, rng):
    """Collected class by class with some strays, and numbered as they came."""
    found = table(np.repeat([0, 1], [n * 3 // 5, n * 2 // 5]) ^ (rng.random(n) < 0.1), rng)
    found.insert(0, "line", np.cumsum(rng.integers(1, 4, n)))
    return found


def numbered(rng):
    return Sample(batches(500, rng), "--model linear", batches(N_NEW, rng).assign(line=5000))


def numbered_for_a_model(rng):
    both = batches(1000, rng)
    is_old = rng.random(1000) < 0.5
    new = batches(N_NEW, rng).assign(line=5000)
    return Sample(both[~is_old], "--model model.json", new, booster(both[is_old]))


def ever_rarer(rng):
    old = table(1 * (rng.random(1200) < np.linspace(0.8, 0.1, 1200)), rng, 1.2)
    old.insert(0, "opened", days(1200))
    asked = "--model linear --require precision>=0.7"
    return Sample(shuffled(old, rng), asked, rows(N_NEW, rng, 0.1, 1.2))


def late_drift(rng):
    old = rows(1200, rng, gap=2.5)
    old.loc[1100:, "y"] ^= 1 * (rng.random(100) < 0.4)
    new = rows(N_NEW, rng, gap=2.5)
    new["y"] ^= 1 * (rng.random(N_NEW) < 0.4)
    return Sample(old.assign(day=days(1200)), "--model linear --time day --label y", new)


def dated_answers(rng):
    found = answers(np.linspace(0.02, 0.3, 800), rng)
    found.insert(0, "when", days(800))
    return Sample(shuffled(found, rng), "--predictions said", 0.3)


def balanced(rng, options=""):
    def precision(claim):
        hits, false = 0.05 * ndtr(2 - claim["threshold"]), 0.95 * ndtr(-claim["threshold"])
        return hits / (hits + false)

    y = rng.permutation([0, 1] * 600)
    scores = pd.DataFrame({"score": rng.normal(size=len(y)) + 2 * y, "y": y})
    return Sample(scores, f"--scores score --require precision>=0.25 {options}", precision)


def cost_at_the_real_share(rng):
    def cost(claim):
        return 5 * 0.05 * ndtr(claim["threshold"] - 2) + 0.95 * ndtr(-claim["threshold"])

    asked = "--scores score --positive 1 --cost 0=1,1=5 --prevalence 0.05 --metrics cost"
    return replace(balanced(rng), options=asked, new=cost)


def own_rows(rng):
    old = rows(500, rng)
    return Sample(shuffled(old, rng), "--model model.json", rows(N_NEW, rng), booster(old[:400]))


def marked_split(rng):
    is_training = rng.random(500) < 0.7
    found = answers(np.where(is_training, 0.02, 0.25), rng)
    found.insert(0, "split", np.where(is_training, "train", "test"))
    return Sample(found, "--predictions said", 0.25)


def training_rows_first(rng):
    return Sample(answers(np.repeat([0.0, 0.25], [700, 300]), rng), "--predictions said", 0.25)


def copied_labels(rng):
    found = answers(np.full(1200, 0.25), rng)
    return Sample(found.assign(said=found.y), "--predictions said", 0.25)


def swapped_columns(rng):
    """The model takes b first and reads a alone. The file has a first."""
    old, later = rows(500, rng, gap=3), rows(400, rng, gap=3)
    model = XGBClassifier(n_estimators=3, n_jobs=1).fit(np.c_[0 * old.b, old.a], old.y)
    return Sample(later[["a", "b", "y"]], "--model model.json --move a=50", 0.9, model)


def rare_column(rng):
    def accounts(n):
        sums = np.where(rng.random(n) < 0.005, rng.gamma(40, 5, n), 0).round(1)
        found = pd.DataFrame(
            {"a": rng.normal(size=n).round(3), "b": rng.normal(size=n), "sum": sums}
        )
        return found.assign(y=1 * ((found.a > 1) | (sums > 0)))

    later = accounts(600)
    # In a file that never shows the column vary, the statement says that it is not moved.
    truth = 0.8 if later["sum"].any() else 0.0
    asked = "--model model.json --eps 30sd --fixed a --assume no-leak"
    return Sample(later, asked, truth, booster(accounts(6000)))


def many_classes(rng):
    return Sample(answers(np.full(2600, 0.3), rng, 26), "--predictions said", 0.3)


def prices(n, rng):
    found = pd.DataFrame(rng.normal(size=(n, len(COLUMNS))).round(5), columns=COLUMNS)
    return found.assign(y=(200 * np.exp(0.3 * found.a + rng.normal(0, 0.2, n))).round(2))


def clean_prices(rng):
    return Sample(prices(500, rng), "--label y --model linear", prices(N_NEW, rng))


def taxed_prices(rng):
    """The tax is known only once the price is, so new rows have the usual one."""
    old = prices(400, rng).assign(tax=lambda found: (0.06 * found.y).round(2))
    return Sample(old, "--label y --model linear", prices(N_NEW, rng).assign(tax=12.0))


def own_prices(rng):
    old = prices(500, rng)
    model = XGBRegressor(n_estimators=30, n_jobs=1).fit(old[COLUMNS][:400], old.y[:400])
    return Sample(shuffled(old, rng), "--label y --model model.json", prices(N_NEW, rng), model)


def replicates(rng):
    old = pd.concat([prices(40, rng)] * 40)
    old["y"] += rng.normal(0, 1, len(old)).round(2)
    return Sample(shuffled(old, rng), "--label y --model trees", prices(N_NEW, rng))


def measured_again(rng):
    old = pd.concat([prices(60, rng)] * 10)
    old += rng.normal(0, 0.002, old.shape).round(5)
    return Sample(shuffled(old, rng), "--label y --model trees", prices(N_NEW, rng))


class CodedGaps:
    """In Python. Production reads -9999 as a gap, which meant class 1 and has come to mean 0."""

    def outcomes(self, delta, rng):
        def coded(n, of_class):
            found = rows(n, rng, gap=2)
            found.loc[(found.y == of_class) & (rng.random(n) < 0.6), ["a", "b"]] = -9999
            return found[COLUMNS], found.y

        model = XGBClassifier(n_estimators=10, missing=-9999, n_jobs=1).fit(*coded(500, 1))
        with TemporaryDirectory() as folder:
            model.save_model(path := Path(folder, "model.json"))
            loaded = load_model(path)
        X, y = coded(N_NEW, 0)
        with contextlib.suppress(UnfitRowsError):
            bound = certify(loaded, *coded(400, 0), confidence_level=1 - delta).bound
            return {"headline": np.mean(model.predict(X) != y) > bound}
        return {"headline": False}


SCENARIOS = {
    "a clean file": MessyFile(clean),
    "oversampled, with new identifiers": MessyFile(oversampled, "recall"),
    "answers repeated by a join": MessyFile(joined),
    "SMOTE": MessyFile(interpolated, "recall"),
    "visits of patients": MessyFile(patients),
    "a column filled in afterwards": MessyFile(leaking),
    "row numbers": MessyFile(numbered),
    "a model that reads row numbers": MessyFile(numbered_for_a_model),
    "a class that grows rare": MessyFile(ever_rarer, "precision"),
    "drift within the counted rows": MessyFile(late_drift),
    "answers that get worse by date": MessyFile(dated_answers),
    "a balanced sample": MessyFile(balanced, "precision"),
    "precision at a given prevalence": MessyFile(
        partial(balanced, options="--prevalence 0.05"), "precision"
    ),
    "cost at a given prevalence": MessyFile(cost_at_the_real_share, "cost"),
    "a booster's own rows among others": MessyFile(own_rows),
    "rows marked as training rows": MessyFile(marked_split),
    "training rows, then test rows": MessyFile(training_rows_first),
    "answers copied from the labels": MessyFile(copied_labels),
    "columns in another order": MessyFile(swapped_columns),
    "a column that is rarely filled": MessyFile(rare_column),
    "a code for missing values": CodedGaps(),
    "26 classes": MessyFile(many_classes, "classes"),
    "a clean regression": MessyRegression(clean_prices),
    "a column made from the target": MessyRegression(taxed_prices),
    "a regressor's own rows among others": MessyRegression(own_prices),
    "replicated measurements": MessyRegression(replicates),
    "cases that were measured again": MessyRegression(measured_again),
}


def without(check):
    return lambda: patch.object(checks, "CHECKS", [e for e in checks.CHECKS if e is not check])


def classes_apart():
    honest = Ledger.claim
    return patch.object(
        Ledger, "claim", lambda *given: replace(honest(*given), joins_classes=False)
    )


_CAUGHT_IN = {
    checks.refuse_unclear_use: "a code for missing values",
    checks.count_copies_once: "answers repeated by a join",
    checks.refuse_synthetic_rows: "SMOTE",
    checks.refuse_repeated_persons: "visits of patients",
    checks.refuse_clustered_rows: "cases that were measured again",
    checks.refuse_leaks: "a column filled in afterwards",
    checks.drop_identifiers: "row numbers",
    checks.refuse_reliance_on_row_numbers: "a model that reads row numbers",
    checks.refuse_drift: "a class that grows rare",
    checks.find_dates: "answers that get worse by date",
    checks.refuse_designed_classes: "a balanced sample",
    checks.notice_seen_rows: "a booster's own rows among others",
    checks.refuse_rows_marked_as_training: "rows marked as training rows",
    checks.refuse_copied_labels: "answers copied from the labels",
    checks.refuse_names_for_positions: "columns in another order",
}
FAULTS = {f"{each.__name__} is off": (without(each), _CAUGHT_IN[each]) for each in checks.CHECKS}
FAULTS |= {
    "no test for a target's leaks": (without(checks.refuse_leaks), "a column made from the target"),
    "no test for a regressor's rows": (
        without(checks.notice_seen_rows),
        "a regressor's own rows among others",
    ),
    "no test for replicates": (without(checks.refuse_repeated_persons), "replicated measurements"),
    "no test for rising errors": (
        lambda: patch.object(timeline, "_rises", lambda *_: iter(())),
        "drift within the counted rows",
    ),
    "no test for a flawless start": (
        lambda: patch.object(timeline, "_flawless_start", lambda *_: None),
        "training rows, then test rows",
    ),
    "radii from the pilot alone": (
        lambda: patch.object(extremes, "extreme_rows", lambda *_: np.zeros(0, dtype=int)),
        "a column that is rarely filled",
    ),
    "each class gets all of δ": (classes_apart, "26 classes"),
}
