"""A fit from end to end: table → sample → design → estimate → result."""

import math
import os
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from estimators import checks
from estimators.engine.covariance import Variance
from estimators.engine.design import Design, build_design
from estimators.engine.kernel import Kernel
from estimators.engine.storage import store
from estimators.estimate import Estimate, Terms, finite, separation_warnings
from estimators.families.base import Family, LikelihoodFamily, Natural, TwoStepFamily
from estimators.families.table import family_of
from estimators.maximum_likelihood import maximise
from estimators.models import CovarianceKind, Inference, Model, SelectionModel
from estimators.report import tables
from estimators.results import FitResult
from estimators.sample import Sample, build_sample
from estimators.table import Table

_MODEL: TypeAdapter[SelectionModel] = TypeAdapter(Model)
_DEFAULT_INFERENCE = Inference()


def fit(
    data: pd.DataFrame | Table,
    model: SelectionModel | Mapping[str, Any],
    inference: Inference | Mapping[str, Any] | None = None,
    *,
    threads: int | None = None,
) -> FitResult:
    """Fit a model, given as a schema or as the JSON that the service takes.

    `threads` are used on large data only, and never change the result; the default is every core.
    Raises `FitError` where the data or the model are at fault.
    """
    started = time.perf_counter()
    table = data if isinstance(data, Table) else Table.from_frame(data)
    model = model if isinstance(model, SelectionModel) else _MODEL.validate_python(model)
    inference = _DEFAULT_INFERENCE if inference is None else Inference.model_validate(inference)
    family, frequency = family_of(model), model.weight_type == "frequency"
    sample = build_sample(table, model, family.equations(), inference.cluster, family.columns())
    counts = checks.count_observations(sample, frequency)
    checks.refuse_too_few_rows(sample, counts)
    with np.errstate(all="ignore"):  # what overflows on the way is judged where it is used
        design = prepare(family, sample, threads or os.cpu_count() or 1)
        variance = Variance(design, _covariance_kind(model, inference), frequency)
        warnings = [*sample.warnings, *checks.design_warnings(design, variance)]
        if family.outcome_has_units:
            warnings += checks.binary_outcome_warnings(design)
        estimate = _estimate(family, design, variance, inference.level)
        result = {"family": model.family, "level": inference.level} | tables(estimate, variance.kind, inference.level)
    deviance = -2 * estimate.log_likelihood if frequency or model.weights is None else math.nan
    result["diagnostics"] = {
        "converged": True,
        "iterations": estimate.iterations,
        "log_likelihood": finite(estimate.log_likelihood),
        "aic": finite(deviance + 2 * design.size),
        "bic": finite(deviance + math.log(sum(counts)) * design.size),
        "n": sum(counts),
        "n_selected": counts[1],
        "n_dropped": sample.n_dropped,
        "maxima": estimate.maxima,
        "warnings": warnings + estimate.warnings,
    }
    result["profile"] = estimate.profile
    result["timing"] = {"fit_seconds": time.perf_counter() - started}
    return FitResult.model_validate(result)


def prepare(family: Family[Any], sample: Sample, threads: int) -> Design:
    checks.refuse_selection_as_term(sample)
    storage = store(sample, family.responses(sample), threads)
    checks.refuse_unusable_scale(sample, storage)
    return build_design(sample, storage, family.units(storage), threads)


def _covariance_kind(model: SelectionModel, inference: Inference) -> CovarianceKind:
    if inference.covariance is not None:
        return inference.covariance
    if inference.cluster is not None:
        return "cluster"
    return "robust" if model.weights is not None and model.weight_type == "sampling" else "hessian"


def _estimate(family: Family[Any], design: Design, variance: Variance, level: float) -> Estimate:
    if isinstance(family, LikelihoodFamily):
        return maximise(family, design, variance, level)
    assert isinstance(family, TwoStepFamily)
    steps, terms = family.estimate(design, variance), Terms.of(design, mills=True)
    return Estimate(
        terms,
        terms.coefficients(steps.theta, steps.flat),
        terms.covariance(steps.covariance),
        [Natural("lambda", ("mills",), float)],
        steps.iterations,
        separation_warnings(terms, steps.flat) + steps.warnings,
        steps.others,
    )


def warm_up() -> None:
    """Load every compiled function, or compile it on the first run, so that no fit has to."""
    for kernel in Kernel.defined:
        kernel.apply([np.empty(0)])
    random = np.random.default_rng(0)
    x, w, u, e = random.standard_normal((4, 40_000))
    frame = pd.DataFrame({"x": x, "w": w, "s": x + w + u > 0, "y": x + u + e, "group": np.arange(len(x)) % 50})
    model = {"selection": "s ~ x + w", "outcome": "y ~ x"}
    for family in ("heckman", "heckman_two_step"):
        fit(frame, model | {"family": family}, {"cluster": "group"})
