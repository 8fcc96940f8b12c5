"""Few enough of the contract's cases for slow tests, with every family, response, mechanism and copula among them."""

from tests.estimators.contract.cases import CASES

_PARTS = {
    "probit-logit",
    "cloglog-poisson",
    "logit-normal",
    "exponential-binomial",
    "probit-gamma",
    "gaussian-probit",
    "frank-negative_binomial",
    "clayton90-normal",
    "gumbel-gamma",
    "joe180-poisson",
}
REPRESENTATIVES = [case for case in CASES if "-" not in case.name or case.name in _PARTS]
