"""A value on each row together with its slopes in the linear predictors: all that the delta method needs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from estimators.numerics.compiled import Floats

Predictors = Mapping[str, Floats]
"""Each equation's linear predictor, by the equation's name."""

_STEP = 1e-5


@dataclass(frozen=True)
class Linear:
    """A predictor on which the value does not depend has no slope."""

    value: Floats
    slopes: Mapping[str, Floats]

    def _with(self, other: "Linear", value: Floats, own: Floats | float, others: Floats | float) -> "Linear":
        slopes = {name: own * slope for name, slope in self.slopes.items()}
        return Linear(value, slopes | {k: slopes.get(k, 0.0) + others * slope for k, slope in other.slopes.items()})

    def __add__(self, other: "Linear") -> "Linear":
        return self._with(other, self.value + other.value, 1.0, 1.0)

    def __sub__(self, other: "Linear") -> "Linear":
        return self._with(other, self.value - other.value, 1.0, -1.0)

    def __mul__(self, other: "Linear") -> "Linear":
        return self._with(other, self.value * other.value, other.value, self.value)

    def __truediv__(self, other: "Linear") -> "Linear":
        ratio = self.value / other.value
        return self._with(other, ratio, 1 / other.value, -ratio / other.value)

    def through(self, value: Floats, slope: Floats | float) -> "Linear":
        """A function of this one, given its value and its slope."""
        return Linear(value, {name: slope * own for name, own in self.slopes.items()})


def linearise(
    function: Callable[[Predictors], Floats], predictors: Predictors, names: Sequence[str], units: Mapping[str, float]
) -> Linear:
    """By central differences in the named predictors. `units` has the scale of any that is in the data's units."""
    slopes = {}
    for name in names:
        step = _STEP * units.get(name, 1.0)
        up, down = predictors[name] + step, predictors[name] - step
        slopes[name] = (function({**predictors, name: up}) - function({**predictors, name: down})) / (up - down)
    return Linear(np.asarray(function(predictors)), slopes)
