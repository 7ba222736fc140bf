"""Each verifier and kind of attacker, the curve and whole runs, against a search of changes."""

import json
import warnings
import zlib
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from functools import cached_property
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    BaggingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import SVC
from xgboost import XGBClassifier

from audit.finite_world import JOBS, FiniteWorld, GridAttacker
from audit.whole_world import WholeAttacker, WholeWorld
from riskbound import Attack, CertifiedClassifier, certify, certify_curve, load_run
from riskbound.checks.inspection import UnfitRowsError
from riskbound.cli import main
from riskbound.verification.engine import Verification

PLAIN, FOUR, TABLE = FiniteWorld(), FiniteWorld(4), FiniteWorld(is_table=True)
_R = 0.3
# Each attack as riskbound is told it, and as the search is.
BOX = Attack(_R), GridAttacker((-_R, _R), (-_R, _R))
L2 = Attack(0.4, norm=2), GridAttacker((-0.4, 0.4), (-0.4, 0.4), 2)
L1 = Attack(0.5, norm=1), GridAttacker((-0.5, 0.5), (-0.5, 0.5), 1)
ONE_WAY = (
    Attack({"a": (0, 0.6), "b": (-0.1, 0.4)}, classes=[0]),
    GridAttacker((0, 0.6), (-0.1, 0.4), classes=(0,)),
)
ANY_JOB = Attack({"job": "any", "b": 0.1}), GridAttacker((0, 0), (-0.1, 0.1), jobs=tuple(JOBS))
BLANK = Attack({"a": "blank", "b": 0.1}), GridAttacker((0, 0), (-0.1, 0.1), blanks_a=True)
CHEAT = (
    Attack({"b": (0, 0.4), "job": ["pilot"], "a": "blank"}, classes=[0]),
    GridAttacker((0, 0), (0, 0.4), jobs=("pilot",), blanks_a=True, classes=(0,)),
)
COUNTS = WholeWorld()
WHOLE = (
    Attack({"a": 2.5, "b": 0.1}, whole=["a"], limits={"a": (0, 8)}),
    WholeAttacker(2.5, 0.1, limits=(0, 8)),
)
TYPED = (
    "--move b=0:0.2 --move job=nurse --attacker 0",
    GridAttacker((0, 0), (0, 0.2), jobs=("nurse",), classes=(0,)),
)


def command(*arguments):
    with redirect_stdout(StringIO()) as out, redirect_stderr(StringIO()) as errors:
        assert main([*map(str, arguments), "--json"]) in (0, 1), errors.getvalue()
    return json.loads(out.getvalue())


def against_truth(claims, fooled, wrong, y):
    """Each statement's bound and true value, by name. `claims` are certificates as dicts."""
    found = {}
    for each in claims:
        errors = fooled if "robust" in each["quantity"] else wrong
        name = f"{each['quantity']} {each['label']}" if found else "headline"
        found[name] = (
            each["bound"],
            errors[y == (y if each["label"] is None else each["label"])].mean(),
        )
    return found


def as_dicts(certificate):
    return [each.to_dict() for each in (certificate, *certificate.companions)]


@dataclass(frozen=True, eq=False)
class Fitted:
    """One model, certified on sample after sample."""

    make: Callable
    attacks: tuple = BOX
    world: FiniteWorld = PLAIN
    n: int = 1000

    @cached_property
    def model(self):
        with warnings.catch_warnings(action="ignore"):
            return self.make().fit(*self.world.draw(300, np.random.default_rng(1)))

    @cached_property
    def failures(self):
        return self.failures_of(self.model.predict)

    def failures_of(self, predict):
        X, y = self.world.rows
        return self.attacks[1].fooled(predict, X, y), predict(X) != y, y

    def statements(self, delta, rng):
        X, y = self.world.draw(self.n, rng)
        found = certify(self.model, X, y, attack=self.attacks[0], confidence_level=1 - delta)
        return against_truth(as_dicts(found), *self.failures)

    def row_by_row(self, n=None):
        """How many rows are proven safe and yet fooled, and how many neither."""
        X, y = (each[:n] for each in self.world.rows)
        fooled = self.failures[0] if n is None else self.attacks[1].fooled(self.model.predict, X, y)
        proven = Verification(self.model, X, y, self.attacks[0].on(X)).proven
        return int(np.sum(proven & fooled)), int(np.sum(~proven & ~fooled))


class Curve(Fitted):
    sizes = np.linspace(0, 3, 13)

    @cached_property
    def truths(self):
        search = self.attacks[1].fooled
        return np.array(
            [search(self.model.predict, *self.world.rows, e).mean() for e in self.sizes]
        )

    def statements(self, delta, rng):
        asked = {"attack": self.attacks[0], "sizes": self.sizes, "confidence_level": 1 - delta}
        curve = certify_curve(self.model, *self.world.draw(self.n, rng), **asked)
        bounds = curve.to_frame(self.sizes)["bound"].to_numpy()
        nearest = np.argmin(bounds - self.truths)
        return {"headline": (bounds[nearest], self.truths[nearest])}


class ModelFile(Fitted):
    def statements(self, delta, rng):
        X, y = self.world.draw(self.n, rng)
        with TemporaryDirectory() as folder:
            self.model.save_model(model := Path(folder, "model.json"))
            X.assign(y=y).to_csv(data := Path(folder, "rows.csv"), index=False)
            asked = "--model", model, "--eps", _R, "--confidence", 1 - delta
            return against_truth(command("certify", data, *asked)["certificates"], *self.failures)


@dataclass(frozen=True, eq=False)
class Trained:
    """A named model, tuned and trained anew on each sample."""

    name: str
    attacks: tuple = CHEAT
    world: FiniteWorld = TABLE
    n: int = 400
    failures_of = Fitted.failures_of

    def statements(self, delta, rng):
        asked = {"attack": self.attacks[0], "confidence_level": 1 - delta, "random_state": rng}
        model = CertifiedClassifier(self.name, **asked).fit(*self.world.draw(self.n, rng))
        return against_truth(as_dicts(model.certificate_), *self.failures_of(model.predict))


class StoredRun(Trained):
    """From a CSV file to a run. The bounds and the model are those read back from its folder."""

    def statements(self, delta, rng):
        X, y = self.world.draw(self.n, rng)
        with TemporaryDirectory() as folder:
            X.assign(y=y).to_csv(data := Path(folder, "rows.csv"), index=False)
            asked = f"--model {self.name} {self.attacks[0]} --confidence {1 - delta}".split()
            command("certify", data, *asked, "--jobs", 1, "--out", out := Path(folder, "run"))
            run = load_run(out)
        return against_truth(as_dicts(run.certificate), *self.failures_of(run.predict))


def coded(model):
    steps = (SimpleImputer(add_indicator=True), ["a", "b"]), (OneHotEncoder(), ["job"])
    return make_pipeline(make_column_transformer(*steps), model)


def boosted():
    return HistGradientBoostingClassifier(max_iter=30, min_samples_leaf=5)


def network():
    return MLPClassifier((12, 12), solver="lbfgs", max_iter=300, random_state=0)


SCENARIOS = {
    "linear": Fitted(LogisticRegression),
    "linear, four classes": Fitted(lambda: LogisticRegression(C=0.3), L2, FOUR),
    "RBF kernel": Fitted(lambda: SVC(C=10, gamma=2), n=500),
    "polynomial kernel, L1": Fitted(lambda: SVC(kernel="poly", coef0=1), L1, n=500),
    "one-vs-one": Fitted(lambda: SVC(kernel="linear"), BOX, FOUR),
    "hard vote": Fitted(
        lambda: BaggingClassifier(SVC(kernel="linear"), 5, max_samples=30, random_state=0)
    ),
    "boosted trees": Fitted(boosted),
    "forest, L2": Fitted(lambda: RandomForestClassifier(15, random_state=0), L2),
    "network": Fitted(network),
    "calibrated trees": Fitted(lambda: CalibratedClassifierCV(boosted(), cv=2), n=500),
    "a monotone step": Fitted(
        lambda: make_pipeline(FunctionTransformer(np.exp), LogisticRegression(C=100))
    ),
    "one class moves one way": Fitted(boosted, ONE_WAY),
    "any category": Fitted(lambda: coded(LogisticRegression()), ANY_JOB, TABLE),
    "a blank": Fitted(lambda: coded(boosted()), BLANK, TABLE),
    "a network's cheat": Fitted(lambda: coded(network()), CHEAT, TABLE),
    "a count, linear": Fitted(LogisticRegression, WHOLE, COUNTS),
    "a count, forest": Fitted(lambda: RandomForestClassifier(15, random_state=0), WHOLE, COUNTS),
    "the curve, linear": Curve(LogisticRegression),
    "the curve, trees": Curve(boosted, n=300),
    "an XGBoost file": ModelFile(lambda: XGBClassifier(n_estimators=30, n_jobs=1)),
    "auto": Trained("auto", BOX, PLAIN),
    "auto, with categories and gaps": Trained("auto"),
    "a stored run": StoredRun("auto", TYPED, n=1500),
}


def simulate(scenario, delta, seeds, label=""):
    """As in audit.simulate."""
    rows, stream = [], zlib.crc32(f"{label} {delta}".encode())
    for seed in seeds:
        found = {}
        # A check may stop a sound sample by chance, and then nothing is claimed.
        with warnings.catch_warnings(action="ignore"), suppress(UnfitRowsError):
            found = scenario.statements(delta, np.random.default_rng([stream, seed]))
        rows += [(seed, name, *pair) for name, pair in found.items()]
    return pd.DataFrame(rows, columns=["seed", "statement", "bound", "truth"])
