"""Where each split sends the categories and blanks that the attacker can pick."""

from typing import NamedTuple

import numpy as np

from riskbound.inputs import Array
from riskbound.solvers.compiling import compiled_in_place
from riskbound.verification.families.trees.nodes import LEFT, RIGHT, Nodes, goes_left


class OptionSplits(NamedTuple):
    """A discrete column is a variable with a position for its own cell, then one for each option.

    Column g has the cuts from `first_cut[g]` to `first_cut[g + 1]`, and `columns` gives each cut's
    column. The options at node i go to `sides[starts[i] : starts[i + 1]]`, and `reached[i]` is
    their union. `owner` gives each feature's column, or -1.
    """

    owner: Array
    first_cut: Array
    columns: Array
    starts: Array
    sides: Array
    reached: Array

    @classmethod
    def of(cls, nodes: Nodes, owner: Array, table: Array, counts: Array) -> "OptionSplits":
        """Work out where each split sends each option.

        `table` has the features of each option, column after column, and `counts` the number of
        each column's options.
        """
        owner = np.maximum(owner, -1)
        first_cut = np.append(0, np.cumsum(counts))
        of_node = np.where(nodes.feature >= 0, np.append(owner, -1)[nodes.feature], -1)
        starts = np.append(0, np.cumsum(np.append(counts, 0)[of_node]))
        sides = np.zeros(starts[-1], np.int8)
        reached = np.zeros(len(of_node), np.int8)
        if len(sides):
            _send(nodes, table, first_cut[of_node], starts, sides, reached)
        columns = np.repeat(np.arange(len(counts)), counts)
        return cls(owner, first_cut, columns, starts, sides, reached)

    @property
    def n_further_nodes(self) -> int:
        """Bound the nodes that pruning adds: one wherever the side changes between positions."""
        return int(np.count_nonzero(np.diff(self.sides)) + np.count_nonzero(self.reached))


@compiled_in_place
def _send(
    nodes: Nodes, table: Array, first: Array, starts: Array, sides: Array, reached: Array
) -> None:
    """Fill in the side that each option takes at each node, and the sides `reached` there."""
    for node in range(len(reached)):
        for k in range(starts[node + 1] - starts[node]):
            is_left = goes_left(nodes, np.int32(node), table[first[node] + k, nodes.feature[node]])
            sides[starts[node] + k] = LEFT if is_left else RIGHT
            reached[node] |= sides[starts[node] + k]
