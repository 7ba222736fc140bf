"""A sweep's local Rademacher complexities and VC entropies, as further columns of its table."""

from collections.abc import Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from riskbound.bounds import log_growth
from riskbound.complexity.patterns import error_patterns
from riskbound.complexity.rademacher import rademacher_complexity
from riskbound.inputs import Array
from riskbound.models.norm_ball import RobustLinearClassifier
from riskbound.options import option
from riskbound.parallel import Progress, run_tasks
from riskbound.studies.rows import StudyRows
from riskbound.studies.sweep_cells import Experiment

# Error patterns are listed in full if Sauer's lemma allows no more than so many.
_MOST_LISTED = 5_000
# Up to so many rows, the patterns of random planes still give a useful count from below.
_MOST_ROWS_FOR_ENTROPY = 50


def checked_local_radii(local: Any) -> list[float]:
    """Check one local radius or several, and sort them. None gives an empty list."""
    if local is None:
        return []
    radii = list(local) if np.ndim(local) else [local]
    if not radii or not all(
        isinstance(r, Real) and not isinstance(r, bool) and 0 <= float(r) <= 1 for r in radii
    ):
        raise ValueError(
            f"{option('local')} takes one or more numbers from 0 to 1, such as 0.1, each a limit "
            f"on a model's training loss; got {local!r}."
        )
    return sorted(set(map(float, radii)))


def local_column(name: str, r: float | None) -> str:
    """Name the column of a value at the local radius `r`, or with None that of the global value."""
    return name if r is None else f"local_{name}_{r:.15g}"


def _most_rows_listed(dimension: int) -> int:
    """Give the largest sample whose error patterns a sweep lists in full, at this VC dimension."""
    n = 1
    while log_growth(dimension, n + 1) <= np.log(_MOST_LISTED):
        n += 1
    return n


def with_local_columns(
    table: pd.DataFrame,
    experiment: Experiment,
    weight_radii: Sequence[float],
    local: list[float],
    n_jobs: int | None,
    progress: Progress | None,
) -> pd.DataFrame:
    """Add the local complexities at these weight radii, and the entropies of the small samples."""
    rows = experiment.rows
    seed = int(experiment.rng.integers(2**63))
    settings = table.loc[table["radius"].isin(weight_radii), ["n", "radius", "eps"]]
    tasks = [
        partial(
            _local_rademacher,
            experiment.estimator(radius, eps),
            experiment.signs[n],
            local,
            experiment.refine,
            experiment.budget.level,
            seed,
        )
        for n, radius, eps in settings.itertuples(index=False)
    ]
    # Error patterns do not change with the weights' scale, so one count serves every radius.
    n_listed = _most_rows_listed(experiment.dimension)
    is_small = table["n"] <= max(n_listed, _MOST_ROWS_FOR_ENTROPY)
    samples = table.loc[is_small, ["n", "eps"]].drop_duplicates()
    tasks += [
        partial(_entropies, experiment.estimator(1.0, eps), n, local, n <= n_listed, seed)
        for n, eps in samples.itertuples(index=False)
    ]
    found = run_tasks(tasks, (rows,), n_jobs, progress)
    table = table.join(pd.DataFrame(found[: len(settings)], index=settings.index))
    entropies = samples.join(pd.DataFrame(found[len(settings) :], index=samples.index))
    return table.merge(entropies, how="left", on=["n", "eps"])


def on_entropies(table: pd.DataFrame, dimension: int) -> list[str]:
    """Say how to get exact VC entropies, unless some sample has them."""
    n_listed = _most_rows_listed(dimension)
    if table["n"].min() <= n_listed:
        return []
    outcome = "are only bracketed" if "entropy_lower" in table else "are left out"
    return [
        f"The VC entropies {outcome}, as {table['n'].min():,} rows have too many error patterns to "
        f"list. For exact ones, sweep a small sample with {option('n', n_listed)}."
    ]


def _local_rademacher(
    estimator: RobustLinearClassifier,
    signs: Array,
    local: list[float],
    refine: bool,
    confidence_level: float,
    seed: int,
    rows: StudyRows,
) -> dict[str, float]:
    """Bracket one setting's local Rademacher complexity at each local radius."""
    # The local form is not centred. With each draw's opposite, its mean sign adds no noise.
    half = signs[: -(-len(signs) // 2)]
    found = rademacher_complexity(
        estimator,
        *rows.training(signs.shape[1]),
        r=local,
        signs=np.vstack([half, -half]),
        refine=refine,
        confidence_level=confidence_level,
        # The MILP's bound would be about these signs alone.
        time_limit=0,
        random_state=seed,
    )
    of_pairs = found.scores.reshape(len(local), 2, -1).mean(axis=1)
    values = {
        "relaxation": found.relaxation,
        "lower": found.lower,
        "lower_stderr": pd.DataFrame(of_pairs).sem(axis=1).to_numpy(),
        "upper": found.upper,
    }
    return {
        local_column(name, r): float(values[name][position])
        for position, r in enumerate(local)
        for name in values
    }


def _entropies(
    estimator: RobustLinearClassifier,
    n: int,
    local: list[float],
    is_listed: bool,
    seed: int,
    rows: StudyRows,
) -> dict[str, float]:
    """Bracket the global VC entropy of the first `n` rows under one attack, and the local ones."""
    patterns = error_patterns(
        *rows.training(n),
        eps=estimator.eps,
        attack_norm=estimator.attack_norm,
        fit_intercept=estimator.fit_intercept,
        random_state=seed,
        time_limit=30 if is_listed else 0,
    )
    values = {}
    for r in (None, *local):
        entropy = patterns.entropy(1.0 if r is None else r)
        values[local_column("entropy_lower", r)] = entropy.lower
        values[local_column("entropy_upper", r)] = entropy.upper
    return values
