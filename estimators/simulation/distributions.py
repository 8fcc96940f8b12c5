"""The distributions that a simulated covariate can have."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from estimators.schema import Schema

Positive = Annotated[float, Field(gt=0)]


class Normal(Schema):
    distribution: Literal["normal"] = "normal"
    mean: float = 0
    sd: Positive = 1


class LogNormal(Schema):
    """The exponential of a normal with this mean and standard deviation."""

    distribution: Literal["lognormal"] = "lognormal"
    meanlog: float = 0
    sdlog: Positive = 1


class Uniform(Schema):
    distribution: Literal["uniform"] = "uniform"
    low: float = 0
    high: float = 1

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if self.low >= self.high:
            raise ValueError("`low` must be below `high`")
        return self


class StudentT(Schema):
    distribution: Literal["t"] = "t"
    df: Positive


class Gamma(Schema):
    distribution: Literal["gamma"] = "gamma"
    shape: Positive
    scale: Positive = 1


class Bernoulli(Schema):
    distribution: Literal["bernoulli"] = "bernoulli"
    p: float = Field(default=0.5, gt=0, lt=1)


class Poisson(Schema):
    distribution: Literal["poisson"] = "poisson"
    mean: float = Field(gt=0, le=1e6)


class Categorical(Schema):
    """Text. Its baseline in a formula is the level that sorts first."""

    distribution: Literal["categorical"] = "categorical"
    levels: dict[str, Positive] = Field(min_length=2, max_length=500)
    """Each level's share, in any unit. For a correlation, they count as ordered the way they are written."""


Distribution = Annotated[
    Normal | LogNormal | Uniform | StudentT | Gamma | Bernoulli | Poisson | Categorical,
    Field(discriminator="distribution"),
]
