"""Hypotheses, as a user states them."""

from typing import Annotated, Literal

from pydantic import Field

from estimators.schema import Schema


class Combination(Schema):
    """That a weighted sum of coefficients has a value."""

    coefficients: dict[str, float] = Field(min_length=1, examples=[{"outcome:educ": 1, "outcome:exper": -1}])
    """Each one's weight, by its name `equation:term`."""
    equals: float = 0


Hypothesis = (
    Literal["no_selection", "constant_dispersion", "constant_correlation"]
    | Annotated[list[str | Combination], Field(min_length=1, max_length=1000)]
)
"""One of three by name, or restrictions that hold together. A coefficient's name alone means that it is 0."""

TestKind = Literal["lr", "gradient", "wald"]
