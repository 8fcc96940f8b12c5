"""What a family supplies."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Generic, Literal, NamedTuple, TypeVar

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from estimators.engine.covariance import Scores, Variance
from estimators.engine.design import Design, Term
from estimators.engine.kernel import NO_CONSTANTS
from estimators.engine.passes import Problem
from estimators.engine.peaks import Axis, without
from estimators.engine.storage import SELECTED, Storage
from estimators.errors import FitError
from estimators.families.parts.margins import Margin
from estimators.models import LikelihoodModel, SelectionModel
from estimators.numerics.compiled import Floats, Integers
from estimators.numerics.linear import Linear, Predictors
from estimators.results import FitWarning
from estimators.sample import EquationSpec, Rows, Sample

AnyModel = TypeVar("AnyModel", bound=SelectionModel)
AnyLikelihoodModel = TypeVar("AnyLikelihoodModel", bound=LikelihoodModel)

Moment = Literal["mean", "variance"]


class Natural(NamedTuple):
    """A parameter on its natural scale, as a function of predictors that are constant. Of one, it is monotone."""

    name: str
    equations: tuple[str, ...]
    value: Callable[..., float]

    def inverse(self, value: float) -> float:
        """The one predictor that gives this value."""
        if self.value is float:
            return value
        if not (self.value(-300.0) - value) * (self.value(300.0) - value) < 0:
            raise FitError("out_of_range", f"{value:g} is outside of the range of {self.name}, or at its very end.")
        return float(brentq(lambda x: self.value(x) - value, -300, 300, xtol=1e-15, maxiter=999))


def exponential(x: float) -> float:
    """Infinite where `math.exp` would raise, as at the end of a very wide interval."""
    return math.inf if x > 709 else math.exp(x)


class Draw(NamedTuple):
    """Simulated rows. The outcome is given on all of them, seen or not."""

    selected: np.ndarray
    outcome: Floats


class Family(ABC, Generic[AnyModel]):
    """One model, with its options."""

    outcome_has_units = True
    """Whether the outcome's predictor is in the units of its response, rather than on a log or probit scale."""
    has_mills_ratio = False
    """Whether selection shifts the outcome's mean by a multiple of the inverse Mills ratio, or of its like."""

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

    def chance(self, predictors: Predictors) -> Floats:
        """That of being selected."""
        return np.asarray(ndtr(predictors["selection"]))

    @abstractmethod
    def moment(self, predictors: Predictors, moment: Moment, among: Rows) -> Floats:
        """The outcome's, in the whole population or given that a row is selected or that it is not."""

    def linear_moments(self, predictors: Predictors, among: Rows) -> Mapping[Moment, Linear] | None:
        """The moments with their slopes, from a family that has a quicker way to those than differences."""
        return None

    def level(self, predictors: Predictors, among: Rows) -> Floats:
        """The mean of exp(y)."""
        raise FitError(
            "undefined_quantity",
            "A mean in levels needs a continuous outcome on the log scale with normal or skew-normal errors. "
            "Under heavier tails it is infinite; 'level_mean_smeared' assumes no distribution.",
        )

    @abstractmethod
    def draw(self, predictors: Predictors, random: np.random.Generator) -> Draw: ...


class LikelihoodFamily(Family[AnyLikelihoodModel]):
    """A family that the engine fits by maximum likelihood."""

    terms: tuple[Term, Term]
    """The likelihood of an unselected row, and of a selected one."""
    axes: Sequence[Axis]
    naturals: Sequence[Natural]
    dependence = "correlation"
    """The equation that ties the outcome to selection."""
    independence = 0.0
    """The value of its predictor at which there is no such tie."""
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

    @abstractmethod
    def margin(self, predictors: Predictors) -> Margin:
        """The outcomes that each row could have."""

    def selected_tails(self, predictors: Predictors, outcome: Floats) -> tuple[Floats, Floats] | None:
        """The chances of being selected with a lower and with a higher outcome, if they have a closed form."""
        return None

    def selected_row(self, predictors: Predictors, outcome: Floats, constants: Floats | None = None) -> Linear:
        """The log-likelihood of selected rows with these outcomes. The predictors hold any `trials` too."""
        kernel, names = self.terms[SELECTED]
        at, responses = [predictors.get(name, 0.0) for name in names], [outcome, predictors.get("trials", 1.0)]
        lines = kernel.apply(at, responses, self.constants if constants is None else constants, order=1)
        return Linear(lines[0], {name: lines[1 + k] for k, name in enumerate(names) if name in predictors})

    def without_selection(self, design: Design, theta: Floats) -> tuple[Problem, Integers]:
        """The likelihood when selection is ignorable, and its free parameters. Sets the others in θ."""
        design.set_constant(theta, self.dependence, self.independence)
        return self.problem(design), without(np.arange(design.size), design.indices(self.dependence))


def rows_of(predictors: Predictors, rows: np.ndarray | slice) -> dict[str, Floats]:
    return {name: values[rows] for name, values in predictors.items()}


def as_if_selected(predictors: Predictors, among: Rows, tie: str = "correlation") -> Predictors:
    """With a symmetric selection error, the unselected are the selected of a model with two signs changed."""
    if among == "selected":
        return predictors
    return {**predictors, "selection": -predictors["selection"], tie: -predictors[tie]}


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
    equations: Callable[[], tuple[Floats, Scores]]
    """Forms the inverse of minus the estimating equations' derivative, and each row's part in those equations."""


class TwoStepFamily(Family[AnyModel]):
    """A family that regresses the outcome on its terms and the inverse Mills ratio of a first step.

    Its predictors are `selection`, `outcome`, `mills` (ρσ) and `dispersion` (log σ).
    """

    @abstractmethod
    def estimate(self, design: Design, variance: Variance) -> TwoStepEstimate: ...

    @abstractmethod
    def uncorrected(self, design: Design, variance: Variance) -> tuple[Floats, Floats]:
        """The outcome's parameters and their covariance, from the same regression without the Mills ratio."""
