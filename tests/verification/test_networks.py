"""Networks of dense layers and ReLUs, against a MILP; and ONNX graphs, against onnxruntime."""

import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
from onnx import TensorProto, helper, numpy_helper
from scipy.optimize import Bounds, LinearConstraint, milp
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits, load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from riskbound import Attack, certify, certify_threshold, find_attacks, load_model, robust_error
from riskbound.verification.families.network import row_search, wide_ranges

from helpers.applicants import HOMES, JOBS, TEXTS, applicants, by_enumeration
from helpers.storing import STORED_DATA, assert_stored_alike

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
EXPORTS = STORED_DATA / "exports"


def network(X, y, hidden=(5, 4), **settings):
    usual = {"max_iter": 60, "learning_rate_init": 0.05, "random_state": 0}
    return MLPClassifier(hidden, **usual, **settings).fit(X, y)


def least_lead(model, x, own, down, up, norm):
    """By a MILP with a binary for each unit. Its first variables are the rises and the falls."""
    d, widths = len(x), [len(each) for each in model.intercepts_[:-1]]
    n = 2 * d + 2 * sum(widths)
    unit, big, start = np.eye(n), 200.0, 2 * d
    slopes, values, rules = unit[:d] - unit[d : 2 * d], x, []
    highest, is_whole = np.r_[up, down, np.full(n - 2 * d, big)], np.zeros(n)
    for W, b, m in zip(model.coefs_, model.intercepts_, widths, strict=False):
        slopes, values = W.T @ slopes, values @ W + b
        after, is_on = unit[start : start + m], unit[start + m : start + 2 * m]
        rules += [
            LinearConstraint(after - slopes, values, np.inf),
            LinearConstraint(after - slopes + big * is_on, -np.inf, values + big),
            LinearConstraint(after - big * is_on, -np.inf, 0),
        ]
        highest[start + m : start + 2 * m] = is_whole[start + m : start + 2 * m] = 1
        slopes, values, start = after, np.zeros(m), start + 2 * m
    if norm == 1:
        rules.append(LinearConstraint(np.tile(1 / np.maximum(down, up), 2) @ unit[: 2 * d], 0, 1))
    slopes, values = model.coefs_[-1].T @ slopes, model.intercepts_[-1]
    if len(values) == 1:
        slopes, values = np.vstack([0 * slopes, slopes]), np.r_[0, values]
    settings = {"constraints": rules, "integrality": is_whole, "bounds": Bounds(0, highest)}
    return min(
        milp(slopes[own] - slopes[k], **settings).fun + values[own] - values[k]
        for k in range(len(values))
        if k != own
    )


@pytest.mark.slow
@pytest.mark.parametrize("norm", ["inf", 1])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("is_one_way", [False, True])
def test_verdicts_are_those_of_a_milp(norm, n_classes, is_one_way, wine):
    X, y = wine[0][:, [0, 1, 6, 9]], wine[1] % n_classes
    model, X, y = network(X[::2], y[::2]), X[1::8], y[1::8]
    up = np.full(4, 0.4 if norm == "inf" else 1.0)
    down = up * ([0, 1, 0.3, 1] if is_one_way else 1)
    attack = Attack({j: (-down[j], up[j]) for j in range(4)}, norm=norm)
    found = robust_error(model, X, y, attack=attack)
    leads = np.array([least_lead(model, *row, down, up, norm) for row in zip(X, y, strict=True)])
    assert found.clean_error < np.mean(leads < 0) < 1
    assert not np.any(found.proven & (leads <= 0))
    assert not np.any(found.fooled & (leads > 1e-4))
    assert np.sum(~found.proven & ~found.fooled) <= 1


@pytest.mark.parametrize("seed", range(3))
def test_under_l2_no_point_of_a_fine_disc_beats_a_proof(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(260, 2))
    y = np.digitize(np.sin(2 * X[:, 0]) + X[:, 1], [-0.6, 0.6])
    model, X, y = network(X[:200], y[:200], (12, 8, 6)), X[200:], y[200:]
    angles, lengths = np.meshgrid(np.linspace(0, 2 * np.pi, 240), np.linspace(0, 0.3, 8))
    disc = np.c_[(lengths * np.cos(angles)).ravel(), (lengths * np.sin(angles)).ravel()]
    falls = np.array([np.any(model.predict(x + disc) != own) for x, own in zip(X, y, strict=True)])
    found = robust_error(model, X, y, eps=0.3, attack_norm=2)
    assert not np.any(found.proven & falls)
    assert np.sum(~found.proven & ~falls) <= 2
    assert np.linalg.norm(found.examples - X, axis=1).max() <= 0.3 + 1e-12
    np.testing.assert_array_equal(model.predict(found.examples) != y, found.fooled)


def test_a_network_is_stored_and_takes_a_threshold(wine, tmp_path):
    X, y = wine[0], wine[1] % 2
    assert_stored_alike(model := network(X[::2], y[::2]), X[1::2], y[1::2], 0.2)
    asked = {"require": "recall>=0.6", "attack": Attack(0.2)}
    chosen = certify_threshold(model, X[1::2], y[1::2], **asked)
    found = robust_error(chosen.model, X[1::2], y[1::2], eps=0.2)
    assert chosen.met
    assert chosen.scorecard["recall"].empirical <= 1 - found.fooled[y[1::2] == 1].mean()


def test_categories_change_before_a_network():
    X, y = applicants(300)
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    parts = (OneHotEncoder(handle_unknown="ignore"), TEXTS), (numbers, ["debt", "income"])
    model = make_pipeline(make_column_transformer(*parts), MLPClassifier((6,), random_state=0))
    model, X, y = model.fit(X[:200], y[:200]), X[200:], y[200:]
    found = robust_error(model, X, y, attack=Attack({"job": JOBS, "home": HOMES, "debt": (-1, 0)}))
    falls = by_enumeration(model, X, y, {"job": JOBS, "home": HOMES, "debt": [-1, -0.5, 0]})
    assert not np.any(found.proven & falls)
    assert np.mean(~found.proven & ~falls) <= 0.03


def test_a_rows_verdict_does_not_depend_on_its_batch(monkeypatch):
    monkeypatch.setattr(wide_ranges, "_LARGE", 0)
    monkeypatch.setattr(row_search, "branch", lambda *_: (False, np.inf))
    X, y = load_digits(return_X_y=True)
    model, X, y = network(X[:500] / 16, y[:500] % 2, (24, 24)), X[500:516] / 16, y[500:516] % 2
    together = robust_error(model, X, y, eps=0.06)
    for i in range(len(y)):
        alone = robust_error(model, X[[i]], y[[i]], eps=0.06)
        assert alone.proven[0] == together.proven[i]
        np.testing.assert_array_equal(alone.examples[0], together.examples[i])
    assert together.proven.any()


def test_other_activations_are_refused(wine):
    with pytest.raises(ValueError, match="find_attacks"):
        certify(network(*wine, activation="tanh"), *wine, eps=0.1)


def run_graph(path, X):
    session = onnxruntime.InferenceSession(path)
    name = session.get_inputs()[0].name
    return np.vstack([session.run(None, {name: x[None].astype(np.float32)})[0] for x in X])


@pytest.mark.slow
@pytest.mark.parametrize("norm", ["inf", 2, 1])
@pytest.mark.parametrize("name", ["torch_logits", "torch_sigmoid", "keras_softmax"])
def test_exports_of_pytorch_and_keras_are_verified(name, norm):
    X, y = (each[1::2] for each in load_wine(return_X_y=True))
    y, path = 1 * (y == 1) if "sigmoid" in name else y, EXPORTS / f"{name}.onnx"

    def answers(rows):
        found = run_graph(path, rows)
        return found[:, 0] > 0.5 if "sigmoid" in name else found.argmax(axis=1)

    np.testing.assert_array_equal((model := load_model(path)).predict(X), answers(X))
    attack = Attack(X.std(axis=0) * {"inf": 0.2, 2: 0.6, 1: 1}[norm], norm=norm)
    found = robust_error(model, X, y, attack=attack)
    assert found.clean_error < found.lower <= found.upper <= found.lower + 0.03 < 0.9
    np.testing.assert_array_equal(answers(found.examples) != y, found.fooled)
    searched = find_attacks(model, X, y, attack=attack, n_queries=40, random_state=0)
    assert not np.any(searched.fooled & found.proven)


def test_weights_beside_the_graph_are_stored_with_it(command, tmp_path):
    graph, path = onnx.load(EXPORTS / "torch_logits.onnx"), tmp_path / "net.onnx"
    onnx.save(graph, path, save_as_external_data=True, location="net.data", size_threshold=100)
    assert command("certify", "wine", "--model", path, "--out", tmp_path / "run")[0] == 0
    (tmp_path / "net.data").unlink()
    assert command("verify", tmp_path / "run", "wine")[0] == 0
    with pytest.raises(ValueError, match=r"net\.data"):
        load_model(path)


def graph_of(steps, path, width=2, n_outputs=2):
    """Each step is an operator, its constants and its attributes."""
    nodes, constants = [], []
    for i, (operator, known, own) in enumerate(steps):
        names = [f"c{i}_{k}" for k in range(len(known))]
        values = (np.asarray(each, getattr(each, "dtype", np.float32)) for each in known)
        constants += map(numpy_helper.from_array, values, names)
        nodes.append(helper.make_node(operator, [f"t{i}", *names], [f"t{i + 1}"], **own))
    ends = [
        [helper.make_tensor_value_info(f"t{i}", TensorProto.FLOAT, [None, size])]
        for i, size in ((0, width), (len(steps), n_outputs))
    ]
    graph = helper.make_graph(nodes, "g", *ends, constants)
    versions = [helper.make_opsetid("", 18)]
    onnx.save(helper.make_model(graph, opset_imports=versions, ir_version=9), path)
    return path


MIX = "MatMul", [[[1, -2], [3, 1]]], {}
RELU = "Relu", [], {}


@pytest.mark.parametrize(
    "steps",
    [
        [("Gemm", [[[1, -2], [3, 1]], [1, -1]], {"alpha": -0.5, "beta": 2.0, "transB": 1})],
        [
            ("Sub", [[1, 0]], {}),
            ("Div", [[2, -3]], {}),
            MIX,
            RELU,
            RELU,
            ("Mul", [[1, -1]], {}),
            MIX,
        ],
        [RELU, ("Add", [[-0.5, 0.2]], {}), MIX, ("LogSoftmax", [], {})],
        [MIX, ("Gather", [np.array([-1, 0])], {"axis": 1}), ("Add", [[0.3, 0]], {}), RELU],
    ],
)
def test_a_chain_is_read_as_onnxruntime_runs_it(steps, tmp_path):
    model, rng = load_model(path := graph_of(steps, tmp_path / "g.onnx")), np.random.default_rng(0)
    y = run_graph(path, X := rng.normal(size=(60, 2))).argmax(axis=1)
    square = np.stack(np.meshgrid(*[np.linspace(-0.3, 0.3, 21)] * 2), axis=-1).reshape(-1, 2)
    answers = model.predict((X[:, None] + square).reshape(-1, 2)).reshape(len(X), -1)
    falls, found = (answers != y[:, None]).any(axis=1), robust_error(model, X, y, eps=0.3)
    assert falls.any()
    assert found.proven.any()
    assert not np.any(found.proven & falls)


@pytest.mark.parametrize(
    "last",
    [
        ("Tanh", [], {}),
        ("Elu", [], {}),
        ("Sigmoid", [], {}),
        ("Neg", [], {}),
        ("Round", [], {}),
        ("Clip", [0.0, 6.0], {}),
    ],
    ids=lambda last: last[0],
)
def test_any_other_graph_gets_clean_bounds(last, tmp_path):
    model = load_model(path := graph_of([MIX, last], tmp_path / "g.onnx"))
    X, y = np.random.default_rng(0).normal(size=(50, 2)), np.arange(50) % 2
    assert certify(model, X, y).empirical == np.mean(run_graph(path, X).argmax(axis=1) != y)
    with pytest.raises(ValueError, match=rf"{last[0]}.*find_attacks"):
        certify(model, X, y, eps=0.1)


def test_a_graph_that_looks_across_rows_is_refused(tmp_path):
    model = load_model(graph_of([("Softmax", [], {"axis": 0})], tmp_path / "g.onnx"))
    with pytest.raises(ValueError, match="alone than among others"):
        model.predict(np.array([[0.0, 1], [1, 0], [0, 2]]))


@pytest.mark.slow
@pytest.mark.parametrize("has_map", [True, False])
def test_skl2onnx_with_a_named_input_for_each_column(has_map, command, tmp_path):
    X, y = applicants(300)
    X, y = X.dropna().rename(columns={"income": "net income"}), y[X.notna().all(axis=1)]
    y, numbers = np.array(["low", "high"])[y], ["net income", "debt"]
    X = X.astype({"net income": np.float32, "debt": np.int64})
    parts = (OneHotEncoder(), TEXTS), (StandardScaler(), numbers)
    cases = [
        (make_column_transformer(parts[1]), LogisticRegression(), numbers, 0),
        (make_column_transformer(*parts), RandomForestClassifier(5, random_state=0), list(X), 2),
    ]
    X.assign(y=y).iloc[:, ::-1].to_csv(data := tmp_path / "rows.csv", index=False)
    for step, core, columns, status in cases:
        model = make_pipeline(step, core).fit(X[columns], y)
        graph = skl2onnx.to_onnx(model, X[columns][:1], options={id(core): {"zipmap": has_map}})
        (path := tmp_path / "m.onnx").write_bytes(graph.SerializeToString())
        asked, run = ("certify", data, "--model", path, "--label", "y"), tmp_path / "run"
        record = json.loads(command(*asked, "--json", "--out", run, "--force")[1])
        feeds = {name.replace(" ", "_"): X[[name]].to_numpy() for name in columns}
        answers = onnxruntime.InferenceSession(path).run(None, feeds)[0]
        assert record["certificates"][0]["empirical"] == np.mean(answers != y)
        assert command("predict", run, data, "--out", tmp_path / "a.csv", "--force")[0] == 0
        np.testing.assert_array_equal(pd.read_csv(tmp_path / "a.csv")["class"], answers)
        found = command(*asked, "--move", "debt=0.7", "--json")
        assert found[0] == status
        if not status:
            expected = robust_error(model, X[columns], y, attack=Attack({"debt": 0.7})).upper
            assert json.loads(found[1])["certificates"][0]["empirical"] == pytest.approx(expected)


@pytest.mark.parametrize(
    "last",
    [
        [
            ("MatMul", [[[1], [-1]]], {}),
            ("Sigmoid", [], {}),
            ("Gather", [np.array([0])], {"axis": 1}),
        ],
        [("MatMul", [[[1], [-1]]], {}), ("Sigmoid", [], {}), ("Clip", [0.01, 0.99], {})],
        [("Softmax", [], {}), ("Gather", [np.array([0])], {"axis": 1})],
    ],
)
def test_one_probability_is_cut_at_a_half(last, tmp_path):
    model, X = load_model(graph_of(last, tmp_path / "g.onnx", n_outputs=1)), np.eye(2)
    np.testing.assert_array_equal(model.predict(X), [1, 0])


def test_whole_inputs_take_no_fractions_from_the_rows(tmp_path):
    X = pd.DataFrame({"a": np.arange(40) % 2, "b": np.arange(40) % 3})
    step = make_column_transformer((StandardScaler(), ["a", "b"]))
    graph = skl2onnx.to_onnx(make_pipeline(step, LogisticRegression()).fit(X, X["a"]), X[:1])
    (tmp_path / "m.onnx").write_bytes(graph.SerializeToString())
    model = load_model(tmp_path / "m.onnx")
    assert "No value is rounded" in " ".join(certify(model, X[:6], X["a"][:6], eps=0.3).assumptions)
    with pytest.raises(ValueError, match=r"takes whole numbers, and the rows hold -0\.1"):
        certify(model, X - 0.1, X["a"])
