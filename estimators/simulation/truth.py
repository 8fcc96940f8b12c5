"""The true model of a study, and what each fitted coefficient is to be scored against."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from estimators.columns import Numbers
from estimators.errors import FitError, suggestion
from estimators.families.base import Family, LikelihoodFamily, TwoStepFamily
from estimators.families.table import family_of
from estimators.formula.terms import parse_formula
from estimators.models import Heckman, SelectionModel
from estimators.overlay import Overlay
from estimators.predictor import Predictor
from estimators.rows import describe_values
from estimators.sample import EquationSpec, Sample, build_sample
from estimators.simulation.design import Truth
from estimators.simulation.responses import with_response
from estimators.table import Table

_FLAG = "(selected)"


def true_model(truth: Truth, pilot: Table) -> tuple[Predictor, Sample]:
    """Also the pilot's rows on which every equation has a value."""
    family = family_of(truth.model)
    if isinstance(family, TwoStepFamily):
        family = family_of(Heckman(selection=truth.model.selection, outcome=truth.model.outcome))
    sample = _coded(family, pilot)
    given = {**truth.parameters}
    for name, value in truth.derived.items():
        owner, intercept = _from_natural(family, name, value)
        if owner in given:
            raise _invalid(f"'{name}' in `derived` sets `{owner}`, which is already set.")
        given[owner] = {"Intercept": intercept}
    _refuse_other_names(given, sample.equations, "the true model's parameters", "equation")
    names = []
    for name, equation in sample.equations.items():
        _refuse_other_names(given[name], equation.terms, f"the true model's `{name}`", "term")
        names += [(name, term) for term in equation.terms]
    if getattr(family.model, "mechanism", None) == "exponential" and given.get("alpha", {}).get("Intercept", 0) < 0:
        raise _invalid("The exponential mechanism needs an alpha of 0 or more.")
    codings = {name: equation.coding for name, equation in sample.equations.items()}
    values = np.array([given[equation][term] for equation, term in names])
    return Predictor(family, codings, names, values, np.zeros((len(names), len(names))), {}), sample


def _coded(family: Family[Any], pilot: Table) -> Sample:
    """Any row may be selected in a draw, so every equation applies to all of them."""
    model = family.model
    table = Overlay(pilot, {_FLAG: Numbers(np.resize([0.0, 1.0], pilot.n_rows))})
    plain = {"selection": with_response(model.selection, _FLAG), "selected_value": None, "weights": None}
    specs = [replace(spec, rows="all") for spec in family.equations()]
    specs[0] = EquationSpec("outcome", with_response(model.outcome, _FLAG), "all", "all", specs[0].intercept)
    return build_sample(table, model.model_copy(update=plain), specs, None, dict.fromkeys(family.columns(), "all"))


def _refuse_other_names(given: Iterable[str], needed: Iterable[str], where: str, kind: str) -> None:
    given, needed = list(given), list(needed)
    for name in given:
        if name not in needed:
            known = suggestion(name, needed) or f" It has {describe_values(needed)}."
            raise _invalid(f"In {where}, there is no {kind} '{name}'.{known}")
    if lacking := [name for name in needed if name not in given]:
        raise _invalid(f"In {where}, a value is needed for the {kind} {describe_values(lacking)}.")


def _from_natural(family: Family[Any], name: str, value: float) -> tuple[str, float]:
    assert isinstance(family, LikelihoodFamily)
    naturals = {natural.name: natural for natural in family.naturals if len(natural.equations) == 1}
    if name not in naturals:
        raise _invalid(f"In `derived`, the true model takes {describe_values(list(naturals))}, not '{name}'.")
    return naturals[name].equations[0], naturals[name].inverse(value)


def true_values(truth: Predictor, model: SelectionModel, names: list[tuple[str, str]]) -> list[float]:
    """A term that the truth lacks is truly 0. NaN where the two models' coefficients mean different things."""
    known = dict(zip(truth.names, truth.coefficients.tolist(), strict=True))
    derived = _true_derived(truth)
    known.setdefault(("mills", "lambda"), derived.get("lambda", math.nan))
    family = family_of(model)
    formulas = {"selection": model.selection} | {spec.name: spec.formula for spec in family.equations()}
    equations = {natural.name: natural.equations for natural in truth.naturals}
    values = []
    for equation, term in names:
        if equation == "derived":
            alike = all(_scale(model, name) == _scale(truth.family.model, name) for name in equations.get(term, ()))
            values.append(derived.get(term, math.nan) if alike else math.nan)
        elif _scale(model, equation) != _scale(truth.family.model, equation):
            values.append(math.nan)
        elif equation not in truth.codings:
            values.append(known.get((equation, term), math.nan))
        elif _learns(formulas.get(equation, "~ 1"), truth.codings[equation].formula):
            values.append(known.get((equation, term), math.nan) if _is_plain(term, formulas[equation]) else math.nan)
        else:
            values.append(known.get((equation, term), 0.0))
    return values


def _learns(*formulas: str) -> bool:
    return any(variable.learnt for formula in formulas for variable in parse_formula(formula).variables)


def _is_plain(term: str, formula: str) -> bool:
    """Whether it is a main effect that keeps its meaning whatever a sample's knots or means are."""
    parsed = parse_formula(formula)
    interacting = {place for places in parsed.terms if len(places) > 1 for place in places}
    return any(
        not variable.learnt and place not in interacting and term.split("[")[0] == variable.label
        for place, variable in enumerate(parsed.variables)
    )


def _true_derived(truth: Predictor) -> dict[str, float]:
    constants = {
        name: float(own[0])
        for name, places in truth.places.items()
        if not (own := truth.coefficients[places])[1:].any() and truth.names[places.start][1] in ("Intercept", "lambda")
    }
    return {
        natural.name: natural.value(*(constants[name] for name in natural.equations))
        for natural in truth.naturals
        if all(name in constants for name in natural.equations)
    }


def _scale(model: SelectionModel, equation: str) -> tuple[object, ...]:
    """Equal for two models whose coefficients in this equation can be compared."""
    response = getattr(model, "response", "bernoulli" if model.family == "heckman_probit" else "normal")
    link = getattr(model, "link", "probit" if model.family == "heckman_probit" else None)
    links = {"normal": "identity", "bernoulli": "logit", "binomial": "logit"}
    left = parse_formula(model.outcome).response
    outcome = None if left is None else left.key
    match equation:
        case "selection":
            return (getattr(model, "mechanism", None),)
        case "outcome":
            return outcome, link or links.get(response, "log")
        case "dispersion" | "mills":
            return outcome, response
        case "correlation":
            return ()
        case "alpha":
            return getattr(model, "mechanism", None), response == "normal"
        case _:
            return model.family, getattr(model, "copula", None), getattr(model, "rotation", None)


def _invalid(message: str) -> FitError:
    return FitError("invalid_design", message)
