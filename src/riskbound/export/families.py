"""Each family's scores and predictions as ONNX operators."""

from functools import partial, reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np

from riskbound.export.graph import Graph, Tensor, UnexportableError
from riskbound.export.kernels import pair_scores
from riskbound.export.links import link_values
from riskbound.export.steps import WHAT_EXPORTS, Table, after_steps
from riskbound.export.trees import tree_scores
from riskbound.verification.families.blend.model import Blend
from riskbound.verification.families.kernel.support_model import SupportModel
from riskbound.verification.families.linear import Linear
from riskbound.verification.families.network.model import Network
from riskbound.verification.families.sets import Sets
from riskbound.verification.families.thresholded import ABSTAINED, Thresholded
from riskbound.verification.families.trees.leaf_sums import LeafSums
from riskbound.verification.families.votes import Constant, Vote
from riskbound.verification.model import Family, VerifiableModel


class Answers(NamedTuple):
    """The position of each row's class, and each class's score if the model has scores."""

    positions: Tensor
    scores: Tensor | None = None


class Ranking(NamedTuple):
    """Each row's margin, and the position of the best class that is not the positive one."""

    score: Tensor
    first: Tensor


def answers_of(graph: Graph, model: VerifiableModel, table: Table) -> Answers:
    """Pass rows through a model's steps and its classifier."""
    return _answers(graph, model.core, after_steps(graph, model.steps, table))


def scores_of(graph: Graph, core: Family, table: Table) -> Tensor:
    """Give the scores of a model that another is built on, and refuse one that has none."""
    scores = _answers(graph, core, table).scores
    if scores is None:
        raise without_form(core)
    return scores


def without_form(core: Family) -> UnexportableError:
    """Make the error for a family that cannot be exported."""
    return UnexportableError(
        f"A model of the family {core.kind!r} has no ONNX form here. {WHAT_EXPORTS}"
    )


def best_two(graph: Graph, scores: Tensor) -> list[Tensor]:
    """Give each row's highest score, and its second highest."""
    highest = graph.apply_for_several("TopK", 2, scores, [2], axis=1)[0]
    return [graph.apply("Gather", highest, k, axis=1) for k in (0, 1)]


def ranking_of(graph: Graph, scores: Tensor, n_classes: int, positive: int | None) -> Ranking:
    """Give the margin of the positive class or, where there is none, that of the best class."""
    if positive is None:
        best, second = best_two(graph, scores)
        return Ranking(graph.apply("Sub", best, second), graph.first_highest(scores))
    others = np.delete(np.arange(n_classes), positive)
    of_others = graph.columns(scores, others)
    best_other = graph.apply("ReduceMax", of_others, [1], keepdims=0)
    margin = graph.apply("Sub", graph.apply("Gather", scores, positive, axis=1), best_other)
    return Ranking(margin, graph.apply("Gather", others, graph.first_highest(of_others)))


def _answers(graph: Graph, core: Family, table: Table) -> Answers:
    match core:
        case Thresholded():
            return _thresholded(graph, core, table)
        case Sets():
            return _answers(graph, core.scorer, table)
        case Network():
            scores = _network_scores(graph, core, table.matrix)
            return Answers(graph.first_highest(scores), scores)
        case Linear():
            products = graph.apply("MatMul", graph.finite(table.matrix), core.coef.T.astype(float))
            scores = graph.apply("Add", products, core.intercept.astype(float))
            scores = _after_zeros(graph, scores) if len(core.coef) == 1 else scores
            return Answers(graph.first_highest(scores), scores)
        case LeafSums():
            # Trees that read no column take text too.
            scores = tree_scores(graph, core, table.matrix if len(core.columns) else table.any_part)
            last = int(core.ties_to_last)
            best = graph.apply("ArgMax", scores, axis=1, keepdims=0, select_last_index=last)
            return Answers(best, scores)
        case SupportModel():
            return _pairwise(graph, core, pair_scores(graph, core, table.matrix))
        case Blend():
            scores = _blended(graph, core, table)
            return Answers(graph.first_highest(scores), scores)
        case Vote() if not core.is_soft:
            return Answers(graph.first_highest(_votes(graph, core, table)))
        case Constant():
            n_rows = graph.apply("Shape", table.matrix, end=1)
            return Answers(graph.apply("Expand", [0], n_rows))
    raise without_form(core)


def _network_scores(graph: Graph, network: Network, features: Tensor) -> Tensor:
    """Pass rows through the layers, with a ReLU before each but the first."""
    values = graph.finite(features)
    for number, layer in enumerate(network.layers):
        inputs = graph.apply("Max", values, 0.0) if number else values
        values = graph.apply("Add", graph.apply("MatMul", inputs, layer.weights), layer.bias)
    return values


def _thresholded(graph: Graph, core: Thresholded, table: Table) -> Answers:
    """Flag the positive class where its margin reaches the threshold, or abstain below that."""
    scores = scores_of(graph, core.scorer, table)
    ranking = ranking_of(graph, graph.finite(scores), len(core.classes_), core.positive)
    is_reached = graph.apply("GreaterOrEqual", ranking.score, float(core.threshold))
    if core.positive is None:
        return Answers(graph.apply("Where", is_reached, ranking.first, ABSTAINED), scores)
    return Answers(graph.apply("Where", is_reached, core.positive, ranking.first), scores)


def _pairwise(graph: Graph, svm: SupportModel, scores: Tensor) -> Answers:
    """Count the votes of the pairs of classes, as `pairwise_winners` does."""
    n_classes = len(svm.classes_)
    pairs = np.eye(n_classes)[list(combinations(range(n_classes), 2))]
    signs = pairs[:, 0] - pairs[:, 1]
    first_wins = graph.cast(graph.apply("Greater", scores, 0.0), float)
    votes = graph.apply("Add", graph.apply("MatMul", first_wins, signs), pairs[:, 1].sum(axis=0))
    if n_classes == 2:
        return Answers(graph.first_highest(votes), _after_zeros(graph, graph.apply("Neg", scores)))
    if svm.breaks_ties:
        sums = graph.apply("MatMul", scores, signs)
        sizes = graph.apply("Mul", graph.apply("Add", graph.apply("Abs", sums), 1.0), 3.0)
        votes = graph.apply("Add", votes, graph.apply("Div", sums, sizes))
    return Answers(graph.first_highest(votes))


def _blended(graph: Graph, blend: Blend, table: Table) -> Tensor:
    """Give the weighted sum of the members' values, less the offsets."""
    terms = []
    for member in blend.members:
        scores = scores_of(graph, member.model.core, after_steps(graph, member.model.steps, table))
        values = link_values(graph, member.link, scores, len(blend.classes_))
        terms.append(graph.apply("Mul", values, float(member.weight)))
    return graph.apply("Sub", reduce(partial(graph.apply, "Add"), terms), 1.0 * blend.offsets)


def _votes(graph: Graph, vote: Vote, table: Table) -> Tensor:
    """Add up the weights of the members that name each class."""
    weights = np.ones(len(vote.members)) if vote.weights is None else vote.weights
    ballots = []
    for member, weight in zip(vote.members, weights.tolist(), strict=True):
        by_position = weight * np.eye(len(vote.classes_))[member.classes_.astype(int)]
        ballots.append(
            graph.apply("Gather", by_position, answers_of(graph, member, table).positions)
        )
    return reduce(partial(graph.apply, "Add"), ballots)


def _after_zeros(graph: Graph, margins: Tensor) -> Tensor:
    """Turn the margin of the second of two classes into a score for each."""
    return graph.apply("Pad", margins, [0, 1, 0, 0])
