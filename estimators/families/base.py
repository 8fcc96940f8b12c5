"""What a family supplies."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from estimators.engine.covariance import Variance
from estimators.engine.design import Design, Term
from estimators.engine.kernel import NO_CONSTANTS
from estimators.engine.passes import Problem
from estimators.engine.peaks import Axis
from estimators.engine.storage import SELECTED, Storage
from estimators.errors import FitError
from estimators.models import LikelihoodModel, SelectionModel
from estimators.numerics.compiled import Floats
from estimators.results import FitWarning
from estimators.sample import EquationSpec, Rows, Sample

AnyModel = TypeVar("AnyModel", bound=SelectionModel)
AnyLikelihoodModel = TypeVar("AnyLikelihoodModel", bound=LikelihoodModel)

Predictors = Mapping[str, Floats]
"""Each equation's linear predictor, by the equation's name."""


class Natural(NamedTuple):
    """A parameter on its natural scale, as a function of predictors that are constant. Of one, it is monotone."""

    name: str
    equations: tuple[str, ...]
    value: Callable[..., float]


def exponential(x: float) -> float:
    """Infinite where `math.exp` would raise, as at the end of a very wide interval."""
    return math.inf if x > 709 else math.exp(x)


class Moments(NamedTuple):
    """What the model expects of each row."""

    selection_probability: Floats
    outcome_mean: Floats
    outcome_mean_selected: Floats
    outcome_variance_selected: Floats


class Draw(NamedTuple):
    """Simulated rows. The outcome is given on all of them, seen or not."""

    selected: np.ndarray
    outcome: Floats


class Family(ABC, Generic[AnyModel]):
    """One model, with its options."""

    outcome_has_units = True
    """Whether the outcome's predictor is in the units of its response, rather than on a log or probit scale."""

    def __init__(self, model: AnyModel) -> None:
        self.model = model

    def equations(self) -> list[EquationSpec]:
        """Those after the selection equation, in the order reported."""
        return [EquationSpec("outcome", self.model.outcome, "selected", "selected")]

    def columns(self) -> dict[str, Rows]:
        """Any numeric columns that it reads beside its formulas', with the rows that need each."""
        return {}

    def responses(self, sample: Sample) -> tuple[list[Floats], list[Floats]]:
        """The columns that the unselected and the selected rows' kernels read. Refuses an unsuitable outcome."""
        return [], [outcome_of(sample)]

    def units(self, storage: Storage) -> dict[str, float]:
        return {"outcome": storage.sides[SELECTED].spread()} if self.outcome_has_units else {}

    @abstractmethod
    def moments(self, predictors: Predictors) -> Moments: ...

    @abstractmethod
    def draw(self, predictors: Predictors, random: np.random.Generator) -> Draw: ...


class LikelihoodFamily(Family[AnyLikelihoodModel]):
    """A family that the engine fits by maximum likelihood."""

    terms: tuple[Term, Term]
    """The likelihood of an unselected row, and of a selected one."""
    axes: Sequence[Axis]
    naturals: Sequence[Natural]
    profiled: Axis | None = None
    """The axis whose profile likelihood the result includes."""
    scan_rows = 8192
    """The size of the first subsample on which large data are searched."""

    @property
    def constants(self) -> Floats:
        """Passed to the kernels as they are."""
        return NO_CONSTANTS

    def problem(self, design: Design) -> Problem:
        return design.problem(self.terms, self.constants)

    @abstractmethod
    def starts(self, design: Design) -> list[Floats]:
        """The conventional start, then any others that a scan along the axes would not replace."""


def outcome_of(sample: Sample) -> Floats:
    outcome = sample.equations["outcome"].response
    assert outcome is not None
    return outcome


def refuse_perfect_fit(design: Design, sigma: float) -> None:
    layout = design.layouts["outcome"]
    if sigma < 1e-9 * layout.unit:
        raise FitError(
            "perfect_fit",
            f"The outcome equation reproduces '{layout.equation.response_label}' exactly, so there is no error to "
            "model. Remove the term that is the response in another form.",
        )


class TwoStepEstimate(NamedTuple):
    """The design's parameters followed by the Mills ratio's coefficient."""

    theta: Floats
    covariance: Floats
    flat: Floats
    iterations: int
    others: dict[str, float]
    """Derived values that have no standard error."""
    warnings: list[FitWarning]


class TwoStepFamily(Family[AnyModel]):
    """A family that regresses the outcome on its terms and the inverse Mills ratio of a first step."""

    @abstractmethod
    def estimate(self, design: Design, variance: Variance) -> TwoStepEstimate: ...
