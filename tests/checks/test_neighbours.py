import numpy as np
import pytest
from scipy.spatial.distance import cdist

from riskbound.checks.neighbours import neighbours_of_first


@pytest.mark.parametrize("kind", ["plain", "far from 0", "wild", "copies", "far clusters", "few"])
def test_the_neighbours_are_those_of_a_full_search(kind):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(5 if kind == "few" else 400, 6))
    if kind == "far from 0":
        values += 1e12
    if kind == "wild":
        values[[3, 200], 0] = 1e100
    if kind == "copies":
        values = rng.integers(2, size=values.shape).astype(float)
    if kind == "far clusters":
        values[::2] += 1e9
    found = list(neighbours_of_first(values, 30, 12))
    for neighbours, distances in zip(found, cdist(values[:30], values), strict=True):
        assert neighbours.distances.tolist() == np.sort(distances[distances > 0])[:12].tolist()
        assert neighbours.distances.tolist() == distances[neighbours.positions].tolist()
