"""Sets of classes as ONNX operators."""

from dataclasses import replace

import numpy as np

from riskbound.data import Schema
from riskbound.drift.profile import Profile
from riskbound.export.families import best_two, without_form
from riskbound.export.graph import Graph, Tensor
from riskbound.export.probes import Probes
from riskbound.preprocessing.step import UnverifiableError
from riskbound.serialization import from_arrays, to_arrays
from riskbound.verification.families.blend.links import Scaled
from riskbound.verification.families.blend.member import Member
from riskbound.verification.families.blend.model import Blend
from riskbound.verification.families.sets import Sets
from riskbound.verification.files.stored_form import ModelFile
from riskbound.verification.model import Scorer, VerifiableModel
from riskbound.verification.probabilities import with_probability_link
from riskbound.verification.scores import PROBABILITY, verifiable_scorer
from riskbound.verification.set_classifier import LEAST_RATIO
from riskbound.wrappers import unwrap


def set_of(graph: Graph, sets: Sets, scores: Tensor) -> Tensor:
    """Mark the classes in each row's set, as `SetClassifier.predict_set` does."""
    scores = graph.finite(scores)
    if sets.by_ratio:
        scores = graph.apply("Log", graph.apply("Max", scores, LEAST_RATIO))
    best, second = map(graph.as_column, best_two(graph, scores))
    best_other = graph.apply("Where", graph.apply("Equal", scores, best), second, best)
    return graph.apply("LessOrEqual", graph.apply("Sub", best_other, scores), 1.0 * sets.offsets)


def with_plain_scores(model: VerifiableModel, schema: Schema, profile: Profile) -> VerifiableModel:
    """Restate sets on a library's own scores as sets on plain arrays. Leave any other model.

    Whether those give the library's scores is for the comparison in onnxruntime to show.
    """
    sets = model.core
    if not (isinstance(sets, Sets) and isinstance(file := sets.scorer, ModelFile)):
        return model
    try:
        plain: VerifiableModel = from_arrays(to_arrays(verifiable_scorer(file.loaded)))
    except (UnverifiableError, ValueError):
        raise without_form(file) from None
    assert isinstance(plain.core, Scorer)
    restated = replace(
        model, steps=model.steps + plain.steps, core=replace(sets, scorer=plain.core)
    )
    if file.score_name != PROBABILITY:
        return restated
    probes = Probes(restated, schema, profile, with_missing=False)
    X = model.transform(probes.as_rows(probes.drawn))
    link = with_probability_link(plain, unwrap(file.loaded), X).probability_link
    if link is None:
        raise without_form(file)
    if isinstance(link, Scaled) and not sets.by_ratio:
        # A shift changes no difference, but would round a narrow lead into a tie.
        link = replace(link, shift=0.0)
    shares = Blend((Member(plain, link),), np.zeros(len(file.classes_)), file.classes_)
    return replace(model, core=replace(sets, scorer=shares))
