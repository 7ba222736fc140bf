"""The quick forms, on a folder laid out as the real one but filled from scikit-learn's data."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.utils import Bunch

from riskbound.reproductions.sources import two_classes

TABLES = {
    "landsat": ["grey soil", "red soil"],
    "letter": ["B", "R"],
    "spambase": [0, 1],
    "musk": [0, 1],
}


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    folder, (X, y) = tmp_path_factory.mktemp("data"), datasets.load_digits(return_X_y=True)
    for name in ("mnist", "svhn_0v1"):
        np.savez(folder / name, X=(X * 15).astype(np.uint8), y=y)
    X, y = datasets.load_breast_cancer(return_X_y=True, as_frame=True)
    for name, labels in TABLES.items():
        X.assign(**{"class": np.take(labels, y)}).to_csv(folder / f"{name}.csv.gz", index=False)
    return folder


@pytest.fixture
def reproduce(command, data_dir, tmp_path):
    """The tables that an experiment wrote, by name."""

    def run(name, folder=data_dir):
        out = tmp_path / "out"
        status, printed, errors = command(
            "reproduce", name, "--quick", "--data-dir", folder, "--out", out, "--json"
        )
        assert status == 0, errors
        assert json.loads(printed) == json.loads((out / "reproduction.json").read_text())
        assert (out / "report.html").read_text().count("<img") == len(list(out.glob("*.png"))) > 0
        return {
            each.stem.removeprefix("reproduction-"): pd.read_csv(each) for each in out.glob("*.csv")
        }

    return run


@pytest.mark.slow
def test_toy(reproduce):
    tables = reproduce("toy")
    assert tables["local"]["count"].tolist() == [1, 3, 5, 6, 1, 3, 6, 7, 0, 1, 4, 5, 0, 1, 2, 3]
    assert tables["patterns"]["error vectors"][2] == "001 011 101 110 111"
    np.testing.assert_allclose(
        tables["patterns"]["global complexity"], np.array([10, 11, 9, 7]) / 12
    )


@pytest.mark.slow
def test_limit(reproduce, command, tmp_path):
    np.testing.assert_allclose(
        reproduce("limit")["balanced"]["global"][1:], [0.095932, 0.030445], atol=1e-6
    )
    status, out, _ = command("reproduce", "limit", "--quick", "--out", tmp_path / "out", "--force")
    assert (status, "0.0959" in out, "too small to judge" in out) == (0, True, True)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mnist-0v1", "mnist-5v6", "svhn-0v1"])
def test_images(reproduce, name, request):
    if name != "mnist-0v1":
        request.getfixturevalue("blank_plots")
    tables = reproduce(name)
    assert tables["sweep"].eval("relaxation <= lower <= upper").all()
    assert tables["sweep"]["clean_test_error"][0] < 0.1
    least = tables["benefit"].set_index("with")["least"]
    assert least["lower"] == pytest.approx(tables["sweep"].eval("empirical_risk + lower").min())
    assert tables["certificates"].eval("clean <= robust").all()


@pytest.mark.slow
def test_local(reproduce):
    table = reproduce("local")["all"].query("r != 'global'").astype(float)
    assert (table.groupby("eps")["lower"].diff().dropna() >= 0).all()
    assert table.eval("0 < relaxation <= lower <= upper <= (2 * r) ** 0.5 + 1e-9").all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("local", {"upper": ["0.01", "0.1", "0.3", "1", "global"]}),
        ("mnist-0v1", {"benefit": ["no attack", "least"], "methods": ["no attack", "least"]}),
    ],
)
@pytest.mark.usefixtures("blank_plots")
def test_printed_bounds_round_up(name, columns, command, data_dir, tmp_path):
    out = tmp_path / "out"
    printed = command("reproduce", name, "--quick", "--data-dir", data_dir, "--out", out)[1]
    page = re.sub("<[^>]*>", " ", (out / "report.html").read_text())
    tables = json.loads((out / "reproduction.json").read_text())["tables"]
    for table, names in columns.items():
        for row in tables[table]:
            cells = r"\s+".join(f"{np.ceil(1e4 * row[each] - 1e-9) / 1e4:.4f}" for each in names)
            assert re.search(cells, printed)
            assert re.search(cells, page)


@pytest.mark.slow
def test_bias_variance(reproduce):
    table = reproduce("bias-variance")["all"]
    np.testing.assert_allclose(
        table["error"], table.eval("bias + unbiased_variance - biased_variance")
    )
    assert table.groupby(["data", "kernel"]).ngroups == 18
    assert table.query("data == 'Spam' and sigma < 1")["bias"].min() > 0.25
    assert table.query("data == 'Spam' and kernel == 'linear'")["error"].max() < 0.1


@pytest.mark.slow
def test_lobag(reproduce):
    tables = reproduce("lobag")
    ours = tables["table-4"].query("whose == 'ours'").set_index("data")
    leads = tables["contests"].query("against == 'one SVM'").set_index("data")
    np.testing.assert_allclose(leads["Lobag's lead"], ours["one SVM"] - ours["Lobag"], atol=1e-12)
    assert (tables["contests"].eval("wins + ties + losses") == 2).all()
    assert ours.loc["Spam", "Lobag"] < 0.15


@pytest.mark.slow
@pytest.mark.usefixtures("blank_plots")
def test_the_real_images(reproduce, public_data, tmp_path):
    with np.load(public_data("svhn_0v1.npz")) as images:
        # Every eighth pixel of the first images is as hard for a plane, and far quicker.
        X = images["X"][:600]
        np.savez(tmp_path / "svhn_0v1", X=X.reshape(600, -1)[:, ::8], y=images["y"][:600])
    assert reproduce("svhn-0v1", tmp_path)["sweep"]["test_risk"].min() > 0.3


def test_openml_labels_are_understood(monkeypatch):
    def fetch(data_id, **_):
        labels = {182: ["3.", "1.", "7."], 41081: ["10", "1", "2"], 1116: ["1", "0", "1"]}[data_id]
        data = pd.DataFrame(
            {"f1": [1.0, 2, 3]}
            | ({"ID": [7, 8, 9], "molecule_name": list("abc")} if data_id == 1116 else {})
        )
        return Bunch(data=data, target=pd.Series(labels, dtype="category"), target_names=["class"])

    monkeypatch.setattr(datasets, "fetch_openml", fetch)
    for name, expected in {
        "Grey-Landsat": [1, 0, 1],
        "svhn-0v1": [0, 1],
        "Musk": [1, 0, 1],
    }.items():
        X, y = two_classes(name, None)
        assert (X.ravel().tolist(), y.tolist()) == ([1, 2, 3][: len(y)], expected)


def test_bad_requests_are_named(command, tmp_path):
    np.savez(tmp_path / "mnist", X=np.eye(4), y=[0, 1, 0, 1])
    for arguments, message in [
        (["figure-9"], "Choose toy"),
        (["svhn-0v1"], "has no svhn_0v1.npz"),
        (["mnist-5v6"], "lacks the classes"),
        (["local"], "from 0 to 255"),
    ]:
        status, _, errors = command("reproduce", *arguments, "--data-dir", tmp_path)
        assert (status, message in errors) == (2, True)
