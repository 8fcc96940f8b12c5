"""One case for every family, and for every combination of a family's parts. The contract tests run over them all."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from estimators.families.table import family_of
from estimators.models import Model
from tests.estimators.contract import oracles


@dataclass(frozen=True)
class Case:
    name: str
    options: dict
    """The model's fields, less the formulas that `truth` implies."""
    truth: dict
    """Coefficients by equation and term."""
    oracle: Callable | None = None
    """A row's log-likelihood in mpmath, from its predictors by name and its outcome, which is None if unselected."""
    points: list = field(default_factory=list)
    """Predictors and an outcome at which to compare derivatives."""
    rescales: bool = True
    """Whether a change of the outcome's units only rescales the fit."""

    @property
    def model(self):
        sides = {name: " + ".join(["1", *list(terms)[1:]]) for name, terms in self.truth.items()}
        formulas = {name: f"~ {side}" for name, side in sides.items() if side != "1"}
        return (
            self.options | formulas | {"selection": f"s ~ {sides['selection']}", "outcome": f"y ~ {sides['outcome']}"}
        )

    @property
    def family(self):
        return family_of(TypeAdapter(Model).validate_python(self.model))

    def predictors(self, frame):
        columns = frame.assign(Intercept=1.0)
        found = {name: columns[list(terms)].to_numpy() @ list(terms.values()) for name, terms in self.truth.items()}
        return found | {"trials": frame["m"].to_numpy(float)}

    def draw(self, rows, seed=0):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame({"x": random.normal(size=rows), "w": random.normal(size=rows)})
        frame["m"] = random.integers(3, 9, rows)
        frame["group"] = random.integers(0, 60, rows)
        selected, outcome = self.family.draw(self.predictors(frame), random)
        return frame.assign(s=selected, y=np.where(selected, outcome, np.nan))


def constant(value):
    return {"Intercept": value}


def sloped(value, slope):
    return {"Intercept": value, "x": slope}


BASE = {"selection": {"Intercept": 0.4, "x": 0.5, "w": 1.0}, "outcome": sloped(0.5, 0.6)}
CLASSIC = BASE | {"dispersion": constant(0.3), "correlation": constant(0.55)}
GENERALIZED = BASE | {"dispersion": sloped(-0.2, 0.3), "correlation": sloped(0.4, 0.3)}


def latent_points(*rows):
    return [(dict(zip(CLASSIC, row[:-1], strict=True)), row[-1]) for row in rows]


NORMAL_POINTS = latent_points(
    (0.3, 1.0, -0.2, 0.5, 1.7),
    (-1.2, 0.0, 0.8, -1.5, -2.0),
    (0.0, 0.0, 0.0, 0.0, 0.0),
    (-45.0, 0.0, 0.0, 0.7, -3.0),
    (45.0, 2.0, -3.0, -0.4, 9.0),
    (1.0, 0.0, 0.0, 9.0, -4.0),
    (-3000.0, 0.0, 1.0, 2.0, 5.0),
    (2.0, 0.0, 0.0, -20.0, 1.0),
)

CASES = [
    Case("heckman", {"family": "heckman"}, CLASSIC, oracles.heckman, NORMAL_POINTS),
    Case("generalized", {"family": "heckman"}, GENERALIZED),
    Case("two_step", {"family": "heckman_two_step"}, CLASSIC),
]
