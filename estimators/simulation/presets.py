"""The designs of the two source papers' simulation studies."""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any

from estimators.errors import FitError, suggestion
from estimators.simulation.design import Design

Json = dict[str, Any]


def _formula(terms: dict[str, float], response: str = "") -> str:
    return f"{response} ~ {' + '.join(list(terms)[1:]) or '1'}".strip()


def _terms(names: str, *values: float) -> dict[str, float]:
    return dict(zip(["Intercept", *names.split()], values, strict=False))


def _normals(*equations: dict[str, float]) -> Json:
    return {name: {"distribution": "normal"} for terms in equations for name in list(terms)[1:]}


# For each scenario: its topic, and the coefficients of selection, log σ and atanh ρ.
_SCENARIOS = {
    1: ("varying dispersion and correlation", (0.9, 0.5, 1.1, 0.6), (-0.4, 0.7), (0.3, 0.5)),
    2: ("no exclusion restriction", (0.9, 0.5, 1.1), (0.4, 0.7), (0.3, 0.5)),
    3: ("constant dispersion", (0.9, 0.5, 1.1, 0.6), (-0.4, 0), (0.3, 0.5)),
    4: ("constant correlation", (0.9, 0.5, 1.1, 0.6), (-0.4, 0.7), (0.3, 0)),
    5: ("the classic model", (0.9, 0.5, 1.1, 0.6), (0.4, 0), (0.3, 0)),
    6: ("half of the rows unselected", (0.3, 1.8, 4, 2.6), (-0.4, 0.7), (0.3, 0.5)),
}


def _bastos() -> Iterator[tuple[str, Json]]:
    for number, (topic, gamma, dispersion, correlation) in _SCENARIOS.items():
        selection, outcome = _terms("x1 x2 x3", *gamma), _terms("x1 x2", 1.1, 0.7, 0.1)
        classic = {"family": "heckman", "selection": _formula(selection, "s"), "outcome": _formula(outcome, "y")}
        models = {
            "generalized": classic | {"dispersion": "~ x1", "correlation": "~ x1"},
            "classic": classic,
            **({} if number == 3 else {"skew_normal": classic | {"family": "heckman_skew_normal"}}),
            "student_t": classic | {"family": "heckman_t"},
        }
        errors = {"dispersion": _terms("x1", *dispersion), "correlation": _terms("x1", *correlation)}
        choices = [
            "The covariates' law, their being held fixed, and their places are inferred from the printed tables."
        ]
        design = {
            "description": f"Scenario {number} of Bastos, Barreto-Souza and Genton (2022): {topic}.",
            "covariates": _normals(selection),
            "truth": {
                "model": models["generalized"],
                "parameters": {"selection": selection, "outcome": outcome} | errors,
            },
            "sample_sizes": [500, 1000, 2000],
            "models": {label: {"model": model} for label, model in models.items()},
            "our_choices": choices + (["So are this scenario's coefficients."] if number in (1, 3) else []),
        }
        yield f"generalized_heckman_{number}", design


_VARIANTS = {
    "": "with an exclusion restriction",
    "_no_exclusion": "without an exclusion restriction",
    "_long": "with longer equations",
    "_copula": "fitted to data drawn from a copula",
}


def _azzalini() -> Iterator[tuple[str, Json]]:
    for response, instance, variant in product(("bernoulli", "poisson"), "ab", _VARIANTS):
        selection, outcome = _terms("x w", 1, 1, 1.5), _terms("x", 0.5, 1.5)
        choices = ["n = 1,000.", "The covariates are independent standard normals, drawn afresh for each replication."]
        if variant == "_no_exclusion":
            del selection["w"]
        if variant == "_long":
            further = {"x2": 0.3, "x3": -0.3, "x4": 0.2, "x5": -0.2}
            selection, outcome = selection | further, outcome | further
            choices.append("The coefficients of x2 to x5.")
        shared = {"selection": _formula(selection, "s"), "outcome": _formula(outcome, "y"), "response": response}
        model = shared | {"family": "modulated", "mechanism": {"a": "probit", "b": "cloglog"}[instance]}
        truth = {"model": model, "derived": {"alpha": 0.5}}
        if variant == "_copula":
            truth = {"model": shared | {"family": "copula", "copula": "gaussian"}, "derived": {"theta": 0.5}}
        choices.append("The copula is Gaussian, with θ = 0.5." if variant == "_copula" else "α = 0.5.")
        design = {
            "description": f"After Azzalini, Kim and Kim (2019): a {response.title()} outcome under mechanism "
            f"{instance.upper()} ({model['mechanism']}), {_VARIANTS[variant]}.",
            "covariates": _normals(selection),
            "redraw": True,
            "truth": truth | {"parameters": {"selection": selection, "outcome": outcome}},
            "sample_sizes": [1000],
            "models": {"modulated": {"model": model}},
            "our_choices": choices,
        }
        yield f"azzalini_{response}_{instance}{variant}", design


@cache
def presets() -> dict[str, Design]:
    return {name: Design.model_validate(design) for name, design in (*_bastos(), *_azzalini())}


def preset(name: str) -> Design:
    if name not in presets():
        raise FitError("unknown_scenario", f"There is no preset named '{name}'.{suggestion(name, presets())}")
    return presets()[name]
