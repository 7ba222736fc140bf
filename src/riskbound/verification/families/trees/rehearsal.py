"""The program that `ahead.py` starts: it searches one stump, so that the search gets compiled."""

import gc
import os
import sys

import numpy as np

from riskbound.verification.families.trees.box_search import BoxSearch
from riskbound.verification.families.trees.ensemble import Trees
from riskbound.verification.families.trees.nodes import Nodes, Tree
from riskbound.verification.families.trees.options import OptionSplits
from riskbound.verification.families.trees.pruning import Box
from riskbound.verification.lineage import NONE


def rehearse(q: float, with_multipliers: bool) -> None:
    """Run one search in this norm, on arrays of the same types as those of a real one."""
    stump = Tree(
        feature=np.array([0, -1, -1]),
        threshold=np.zeros(3),
        left=np.array([1, 0, 0]),
        right=np.array([2, 0, 0]),
        gap_left=np.zeros(3),
        values=np.ones((3, 1)),
    )
    nodes, values = Nodes.of([stump])
    first = np.zeros(1, dtype=np.int64)
    trees = Trees(tuple(nodes), first, values, first, np.zeros(2), np.arange(2), n_features=1)
    options = OptionSplits.of(nodes, np.full(1, NONE), np.zeros((0, 1)), np.zeros(0, dtype=int))
    zero = np.zeros((1, 1))
    box = Box(centre=zero, low=zero, high=zero, may_vanish=zero > 0, units=zero, errors=zero)
    search = BoxSearch(
        trees,
        options,
        true_class=0,
        q=q,
        boxes=box,
        steps=zero,
        rows=first,
        rivals=first + 1,
        offsets=np.zeros(1),
        picks=np.zeros((1, 0), dtype=int),
    )
    search.prove(np.zeros(1), plain_budget=0, further_budget=int(with_multipliers))


if __name__ == "__main__":
    # Compiling makes many objects that last, which the collector would rescan.
    gc.disable()
    for with_multipliers in (False, True):
        rehearse(float(sys.argv[1]), with_multipliers)
        os.write(sys.stdout.fileno(), b"compiled\n")
