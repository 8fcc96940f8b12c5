"""What to fit: one schema per family, told apart by `family`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from estimators.schema import Schema


class SelectionModel(Schema):
    """The fields that every family has."""

    family: str
    selection: str = Field(examples=["lfp ~ educ + age + kids5"])
    """Who is observed: a formula whose response tells selected rows from the others."""
    outcome: str = Field(examples=["log(wage) ~ educ + exper + I(exper^2)"])
    """The regression of interest. Its response is read on selected rows only."""
    selected_value: bool | int | float | str | None = None
    """The value of the selection response that means "observed". Needed unless it is 0/1, true/false or yes/no."""
    subset: str | None = Field(default=None, examples=["age >= 35 & city == 1"])
    """A row filter in the formulas' expression language."""
    weights: str | None = None
    """The column of weights."""
    weight_type: Literal["sampling", "frequency"] = "sampling"
    """`sampling` makes robust covariance the default; `frequency` counts each row that many times."""

    @model_validator(mode="after")
    def _frequencies_need_a_column(self) -> Self:
        if self.weight_type == "frequency" and self.weights is None:
            raise ValueError("weight_type is 'frequency', but `weights` names no column")
        return self


class LikelihoodModel(SelectionModel):
    """A family that is fitted by maximum likelihood."""

    search: Literal["global", "local"] = "global"
    """`global` reports the highest interior maximum found; `local` the one reached from the conventional start."""


class Heckman(LikelihoodModel):
    """Normal errors, by maximum likelihood; generalized by covariates in the dispersion and the correlation."""

    family: Literal["heckman"] = "heckman"
    dispersion: str = "~ 1"
    """A one-sided formula for log σ."""
    correlation: str = "~ 1"
    """A one-sided formula for atanh ρ."""


class HeckmanTwoStep(SelectionModel):
    """A probit, then least squares with the inverse Mills ratio (Heckman 1979)."""

    family: Literal["heckman_two_step"] = "heckman_two_step"


Model = Annotated[Heckman | HeckmanTwoStep, Field(discriminator="family")]

CovarianceKind = Literal["hessian", "opg", "robust", "cluster"]


class Inference(Schema):
    """How standard errors and intervals are formed."""

    covariance: CovarianceKind | None = None
    """By default `cluster` if a cluster is named, `robust` under sampling weights, and otherwise `hessian`."""
    cluster: str | None = None
    """The column that names each row's cluster."""
    level: float = Field(default=0.95, gt=0, lt=1)
    """The confidence level of intervals."""

    @model_validator(mode="after")
    def _cluster_and_covariance_agree(self) -> Self:
        if self.covariance == "cluster" and self.cluster is None:
            raise ValueError("covariance 'cluster' needs `cluster`, the column that names each row's cluster")
        if self.cluster is not None and self.covariance not in (None, "cluster"):
            raise ValueError(f"covariance '{self.covariance}' ignores clusters: use 'cluster', or leave `cluster` out")
        return self
