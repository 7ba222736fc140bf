"""The best planes for each draw of signs: the paper's, and then better ones."""

from dataclasses import dataclass

import numpy as np

from riskbound.complexity.local_search import improve
from riskbound.complexity.ramp_class import RampClass
from riskbound.complexity.relaxation import solve_eq71, trace_eq72
from riskbound.inputs import Array

# Draws are searched in batches of a fixed size, so that results do not depend on n_jobs.
_CELLS_PER_BATCH = 15_000


def batches(draws: Array, rng: np.random.Generator) -> list[tuple[slice, int]]:
    """Slices of the draws, each with a seed."""
    size = max(1, _CELLS_PER_BATCH // draws.shape[1])
    return [(slice(i, i + size), int(rng.integers(2**63))) for i in range(0, len(draws), size)]


@dataclass(frozen=True, eq=False)
class Search:
    """For some draws: eq 71's objectives, and each local radius's relaxed scores and planes."""

    objectives: Array
    relaxed: Array
    planes: Array

    @classmethod
    def joined(cls, parts: list[list["Search"]]) -> list["Search"]:
        """From batches of draws, each over all classes, to one result for each class."""
        return [
            cls(
                np.concatenate([each.objectives for each in same]),
                np.concatenate([each.relaxed for each in same], axis=1),
                np.concatenate([each.planes for each in same], axis=1),
            )
            for same in zip(*parts, strict=True)
        ]


def search(
    signs: Array, r: Array | None, refine: bool, seed: int, classes: list[RampClass]
) -> list[Search]:
    """Search classes that share their rows and ball. Each may use the planes of the others."""
    rng = np.random.default_rng(seed)
    objectives, vertices = solve_eq71(classes, signs)
    relaxed: list[Array] = []
    best: list[Array] = []
    for position, models in enumerate(classes):
        pool = vertices[:, position, None]
        if r is not None:
            pool = np.stack([trace_eq72(models, row) for row in signs])
        values, planes = models.best(pool, signs, r)
        if refine:
            others = [np.stack(list(each), axis=1) for each in best]
            planes = improve(models, np.hstack([pool, vertices, *others]), signs, r, rng)
        relaxed.append(values)
        best.append(planes)
    if refine:
        shared = np.stack([plane for planes in best for plane in planes], axis=1)
        best = [models.best(shared, signs, r)[1] for models in classes]
    return [Search(*each) for each in zip(objectives.T, relaxed, best, strict=True)]
