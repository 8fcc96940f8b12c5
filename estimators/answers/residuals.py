"""Residuals and influence, from a family's likelihood of a selected row and from the rows' scores."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from estimators.answers import plots
from estimators.answers.finished import Finished
from estimators.answers.requests import DiagnosticsRequest, ResidualKind
from estimators.answers.results import RowDiagnostics
from estimators.engine.storage import SELECTED
from estimators.errors import FitError
from estimators.estimate import Estimate
from estimators.estimation import Estimation
from estimators.families.base import LikelihoodFamily, rows_of
from estimators.families.gaussian import with_correlation
from estimators.families.heckman import GeneralizedHeckman
from estimators.families.parts.margins import add_by_row
from estimators.models import Heckman
from estimators.numerics.compiled import Floats
from estimators.numerics.linear import Predictors
from estimators.replicated import generator

_NORMAL = GeneralizedHeckman(Heckman(selection="", outcome=""))


def selected_model(estimation: Estimation, estimate: Estimate) -> tuple[LikelihoodFamily[Any], Predictors]:
    """The likelihood that a fit implies, and its predictors on the selected rows."""
    family, design = estimation.family, estimation.design
    if estimate.is_boundary:
        raise FitError("boundary", "The fit is at a boundary, where the model is degenerate and has no residuals.")
    predictors, side = {name: design.predictor(estimate.theta, name) for name in design.layouts}, design.sides[SELECTED]
    if len(side.responses) > 1:
        predictors["trials"] = side.response(1)
    if isinstance(family, LikelihoodFamily):
        return family, predictors
    constants = {"mills": estimate.coefficients[-1], "dispersion": np.log(estimate.others["sigma"])}
    return _NORMAL, with_correlation(predictors | {k: np.full(side.rows, value) for k, value in constants.items()})


def jitter(seed: int) -> np.random.Generator:
    """A stream of its own, since the data themselves may have been simulated from this seed."""
    return generator(seed, 0, 0)


def residuals(
    estimation: Estimation, estimate: Estimate, random: np.random.Generator, only: ResidualKind | None = None
) -> dict[ResidualKind, Floats]:
    family, predictors = selected_model(estimation, estimate)
    observed = estimation.design.sides[SELECTED].response()
    if only == "quantile" and (tails := family.selected_tails(predictors, observed)) is not None:
        return {"quantile": _normal_score(*tails)}
    log_chance = np.log(np.maximum(family.chance(predictors), 1e-300))
    sums = np.zeros((5, len(observed)))
    for rows, y, log_weights in family.margin(predictors).nodes(observed):
        row, own = family.selected_row(rows_of(predictors, rows), y), observed[rows]
        mass = np.nan_to_num(np.exp(row.value + log_weights - log_chance[rows]))
        score = np.where(mass > 0, row.slopes["outcome"], 0.0)
        for total, factor in zip(sums, (y < own, y == own, y > own, score, score**2), strict=True):
            add_by_row(total, rows, mass * factor)
    below, equal, above, first, second = sums / sums[:3].sum(axis=0)
    share = random.random(len(observed))
    return {
        "score": (family.selected_row(predictors, observed).slopes["outcome"] - first) / np.sqrt(second - first**2),
        "quantile": _normal_score(below + share * equal, above + (1 - share) * equal),
    }


def _normal_score(lower: Floats, upper: Floats) -> Floats:
    """From the smaller of the two tails' masses, which keeps its digits."""
    return np.asarray(
        np.where(lower < upper, 1, -1) * ndtri(np.maximum(np.minimum(lower, upper) / (lower + upper), 1e-300))
    )


def cook_distances(estimation: Estimation, estimate: Estimate) -> list[Floats]:
    """g'J⁻¹g on each side. Without a likelihood, the scores' own outer product stands for the information J."""
    variance, (metric, scores) = estimation.variance, estimate.equations()
    if estimate.best is None:
        products = variance.outer_products(scores, len(metric), power=1)
        sizes = np.outer(root := np.sqrt(np.maximum(products.diagonal(), 1e-300)), root)
        metric = np.linalg.pinv(products / sizes, hermitian=True, rtol=1e-12) / sizes
    distances = []
    for side, own in zip(estimation.design.sides, scores, strict=True):
        total = np.zeros(side.rows)
        for j, left in enumerate(own):
            for right in own[: j + 1]:
                forms = left.block.quadratic(metric[left.parameters, right.parameters], right.block)
                total += (1 if right is left else 2) * left.factor * right.factor * forms
        distances.append(total / variance.copies if variance.frequency else total * side.weights**2)
    return distances


def diagnose(fit: Finished, request: DiagnosticsRequest) -> RowDiagnostics:
    estimation, estimate, sample = fit.estimation, fit.estimate, fit.estimation.design.sample
    found = residuals(estimation, estimate, jitter(request.seed))
    score, quantile, cook = np.full((3, fit.table.n_rows), np.nan)
    score[sample.selected], quantile[sample.selected] = found["score"], found["quantile"]
    cook[sample.unselected], cook[sample.selected] = cook_distances(estimation, estimate)
    threshold = 2 * len(estimate.theta) / sum(estimation.counts)
    largest = np.argsort(-cook)[:50]
    index, weights = estimation.design.predictor(estimate.theta, "outcome"), estimation.design.sides[SELECTED].weights
    return RowDiagnostics.model_construct(
        score_residuals=score,
        quantile_residuals=quantile,
        cook_distances=cook,
        cook_threshold=threshold,
        influential_rows=(largest[cook[largest] > threshold] + 1).tolist(),
        plots={
            "normal_quantiles": plots.normal_quantiles(found["quantile"], weights),
            "score_residuals": plots.against_index(found["score"], index, sample.selected),
            "cook_distances": plots.cook_distances(cook, threshold),
        },
    )
