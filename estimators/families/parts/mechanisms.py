"""The chance G that an outcome is seen, and S = 1 − G, as kernels of (τ, u), where u = αr.

probit        S = Φ(−τ − u)
cloglog       S = exp(−exp(τ + u))
logit         S = 1/(1 + exp(τ + u))
exponential   S = exp(−exp(τ) − u), for α ≥ 0
"""

from estimators.engine.kernel import Constants, Kernel, Tile, predictors, put, response
from estimators.numerics.compiled import inlined
from estimators.numerics.jet import Jet, value
from estimators.numerics.log_scale import log_cloglog
from estimators.numerics.smooth import exp, log1mexp, log_normal_cdf, softplus

SEEN, UNSEEN = 1.0, -1.0
"""A mechanism's one response says which of log G and log S is wanted."""


@Kernel
def _probit(tile: Tile, rows: int, _: Constants) -> None:
    for i in range(rows):
        tau, u = predictors(tile, i, 2)
        put(tile, i, 2, log_normal_cdf(response(tile, i, 0) * (tau + u)))


@Kernel
def _logit(tile: Tile, rows: int, _: Constants) -> None:
    for i in range(rows):
        tau, u = predictors(tile, i, 2)
        put(tile, i, 2, -softplus(-response(tile, i, 0) * (tau + u)))


@inlined
def _hazard(index: Jet) -> Jet:
    # Past 100, S is as good as 0, and its derivatives would overflow.
    return exp(index if value(index) < 100 else 100.0)


@Kernel
def _cloglog(tile: Tile, rows: int, _: Constants) -> None:
    for i in range(rows):
        tau, u = predictors(tile, i, 2)
        index = tau + u
        put(tile, i, 2, log_cloglog(index) if response(tile, i, 0) == SEEN else -_hazard(index))


@Kernel
def _exponential(tile: Tile, rows: int, _: Constants) -> None:
    for i in range(rows):
        tau, u = predictors(tile, i, 2)
        unseen = -_hazard(tau) - u
        put(tile, i, 2, log1mexp(unseen) if response(tile, i, 0) == SEEN else unseen)


MECHANISMS = {"probit": _probit, "cloglog": _cloglog, "logit": _logit, "exponential": _exponential}
