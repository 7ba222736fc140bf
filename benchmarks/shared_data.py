"""The public data sets that the benchmarks read. docs/benchmarks.md says where to get them."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import load_breast_cancer
from sklearn.feature_extraction.text import TfidfTransformer

DATA = Path(os.environ.get("RISKBOUND_DATA", Path(__file__).parents[2] / "shared" / "data"))


def find(name):
    if not (DATA / name).exists():
        raise SystemExit(f"{name} is not in {DATA}. Point RISKBOUND_DATA at its folder.")
    return DATA / name


def images(name, classes, n=None, seed=0):
    """A random sample of these classes, with pixels in [0, 1]."""
    with np.load(find(name)) as file:
        y = file["y"]
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(np.isin(y, classes)))[:n]
        return file["X"][rows] / 255, y[rows]


def table(name, classes=None):
    frame = pd.read_csv(find(f"{name}.csv.gz"))
    frame = frame if classes is None else frame[frame["class"].isin(classes)]
    return frame.iloc[:, :-1].to_numpy(float), frame["class"].to_numpy()


# Name, rows for a seed, and attack.
MAIN_CASES = [
    ("MNIST 5 v 6", lambda seed: images("mnist.npz", [5, 6], 1000, seed), 0.05),
    ("MNIST 5 v 6", lambda seed: images("mnist.npz", [5, 6], 1000, seed), 0.1),
    ("MNIST 0 v 1", lambda seed: images("mnist.npz", [0, 1], 1000, seed), 0.1),
    ("breast cancer", lambda seed: load_breast_cancer(return_X_y=True), "0.25sd"),
    ("spambase", lambda seed: table("spambase"), "0.1sd"),
    ("letter B v R", lambda seed: table("letter", ["B", "R"]), "0.1sd"),
]


def text_like(n, n_words, seed=0):
    """Documents of 60 words with Zipf's frequencies, of unit length, and a noisy linear label."""
    rng, chances = np.random.default_rng(seed), 1 / (np.arange(n_words) + 20)
    words = rng.choice(n_words, 60 * n, p=chances / chances.sum())
    counts = sparse.csr_array((np.ones(60 * n), (np.repeat(np.arange(n), 60), words)), (n, n_words))
    X = sparse.csr_array(TfidfTransformer().fit_transform(counts))
    scores = X @ (rng.normal(size=n_words) * np.sqrt(chances))
    return X, (scores + 0.2 * scores.std() * rng.normal(size=n) > np.median(scores)).astype(int)
