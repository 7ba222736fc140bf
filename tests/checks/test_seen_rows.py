"""A model's own training rows are noticed, and new rows are not taken for them."""

import numpy as np
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from riskbound import CertifiedClassifier, Monitor, certify, compare, load_run

pytestmark = [pytest.mark.usefixtures("one_fold"), pytest.mark.filterwarnings("ignore:VIOLATED")]
TABLE = load_breast_cancer(as_frame=True).frame.sample(frac=1, random_state=0)
X = TABLE.drop(columns="target").rename(columns=lambda name: name.replace(" ", "_"))
# With some noise in the labels, a model has something to remember.
Y = TABLE["target"] ^ (1 * (np.random.default_rng(0).random(len(X)) < 0.15))
MODELS = [
    XGBClassifier(n_estimators=20, n_jobs=1),
    XGBClassifier(n_estimators=20, subsample=0.6, scale_pos_weight=2, n_jobs=1),
    LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1),
    CatBoostClassifier(20, verbose=0, allow_writing_files=False, thread_count=1),
    RandomForestClassifier(15, random_state=0),
    ExtraTreesClassifier(15, random_state=0),
    DecisionTreeClassifier(random_state=0),
    GradientBoostingClassifier(n_estimators=20, random_state=0),
    HistGradientBoostingClassifier(max_iter=20),
    make_pipeline(StandardScaler(), SVC()),
    KNeighborsClassifier(),
    CalibratedClassifierCV(SVC(), cv=2),
]


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS, ids=lambda each: type(each).__name__)
@pytest.mark.usefixtures("real_rows")
def test_another_librarys_model_shows_its_training_rows(model):
    model.fit(X[:300], Y[:300])
    for end in (300, 375):
        mixed = np.random.default_rng(0).permutation(end)
        assert "trained on these rows" in certify(model, X.iloc[mixed], Y.iloc[mixed]).violations[0]
    assert not certify(model, X[:300], Y[:300], assume="unseen-rows").violations
    for new in (slice(300, 340), slice(340, 440), slice(300, None)):
        assert not certify(model, X[new], Y[new]).violations


@pytest.mark.slow
@pytest.mark.parametrize(
    "rounded",
    [lambda t: t.round(1), lambda t: t.round(3), lambda t: t.map(lambda v: float(f"{v:.3g}"))],
)
def test_rounded_copies_of_a_runs_rows_are_noticed(rounded, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exact = X / 3
    exact[:300].assign(y=Y).to_csv("old.csv", index=False)
    command("certify", "old.csv", "--model", "linear", "--out", "run")
    for rows, status in ((slice(200, 400), 1), (slice(300, None), 0)):
        rounded(exact[rows]).assign(y=Y).to_csv("new.csv", index=False)
        assert command("certify", "new.csv", "--model", "run")[0] == status
    again = rounded(exact[:300]), Y[:300]
    trained = CertifiedClassifier("linear").fit(exact[:300], Y[:300])
    assert certify(trained, *again).violations
    assert compare(load_run("run"), Y[:300], *again).violations
    with pytest.raises(ValueError, match="among the certified"):
        Monitor("run").update(*again)


@pytest.mark.slow
def test_python_knows_a_runs_counted_rows_and_its_groups(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X[:300].assign(site=np.arange(300) // 3, y=Y).to_csv("old.csv", index=False)
    command("certify", "old.csv", "--model", "linear", "--groups", "site", "--out", "run")
    run, names = load_run("run"), np.arange(269) // 3
    counted = run.record["split"]["counted_rows"]
    found = certify(run, X.iloc[counted], Y.iloc[counted], groups=1000 + np.array(counted))
    assert "overlap the rows of the model's run" in found.violations[0]
    assert "90 groups have the name" in certify(run, X[300:], Y[300:], groups=names).violations[0]
    assert not certify(run, X[300:], Y[300:], groups=100 + names).violations
    X[300:].assign(site=names, y=Y).to_csv("new.csv", index=False)
    asked = "certify", "new.csv", "--model", "run", "--groups", "site"
    assert (command(*asked)[0], command(*asked, "--assume", "unseen-rows")[0]) == (1, 0)
