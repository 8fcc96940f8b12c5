"""What a family supplies."""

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
from estimators.models import LikelihoodModel, SelectionModel
from estimators.numerics.compiled import Floats
from estimators.results import FitWarning
from estimators.sample import EquationSpec, Sample

AnyModel = TypeVar("AnyModel", bound=SelectionModel)
AnyLikelihoodModel = TypeVar("AnyLikelihoodModel", bound=LikelihoodModel)

Predictors = Mapping[str, Floats]
"""Each equation's linear predictor, by the equation's name."""


class Natural(NamedTuple):
    """A parameter on its natural scale, as a function of predictors that are constant. Of one, it is monotone."""

    name: str
    equations: tuple[str, ...]
    value: Callable[..., float]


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
    constants = NO_CONSTANTS
    """Passed to the kernels as they are."""
    scan_rows = 8192
    """The size of the first subsample on which large data are searched."""

    def problem(self, design: Design) -> Problem:
        return design.problem(self.terms, self.constants)

    @abstractmethod
    def starts(self, design: Design) -> list[Floats]:
        """The conventional start, then any others that a scan along the axes would not replace."""


def outcome_of(sample: Sample) -> Floats:
    outcome = sample.equations["outcome"].response
    assert outcome is not None
    return outcome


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
