"""log E S(Y): what an unselected row adds under `modulated`, as kernels of (τ, η, d, α).

It is always a sum of positive terms, never one less the chance of being seen.
"""

import math

from estimators.engine.kernel import (
    LINE,
    TILE_ROWS,
    VALUE,
    Constants,
    Kernel,
    Tile,
    call_kernel,
    feed,
    outcome,
    predictors,
    put,
    response,
    spare,
)
from estimators.families.parts.continuous import log_density_of_log_ratio
from estimators.families.parts.mechanisms import UNSEEN
from estimators.numerics.compiled import compiled, inlined
from estimators.numerics.jet import Jet, add_in_any_order, value
from estimators.numerics.log_scale import log_add_exp
from estimators.numerics.smooth import exp, log, log_normal_cdf, log_normal_pdf, sqrt

# Places among the constants. The outcome's nodes are its values if it is discrete, and otherwise those of a quadrature.
HELD_ALPHA, MECHANISM, WHICH, LOG_DENSITY, RATIO, LOG_LAPLACE = range(1, 7)
NODE_WEIGHT, NODE_RATIO, HAS_TRIALS, HAS_SIZE = range(7, 11)

_LOG_NEGLIGIBLE = math.log(1e-16)
_MAX_NODES = 2_000_000
_LARGEST_COUNT = 1e12  # beyond it, rounding leaves nothing of the log density
_LINE = -math.inf, math.inf

Share = tuple[float, float]
"""Which part of a count's terms to take: all (0), or that below (−1) or above (1) a switch; and the switch's log y."""
_WHOLE = 0.0, 0.0
_SWITCH_WIDTH = 0.1  # the switch is a normal distribution function of log y, with this deviation
_SWITCH_REACH = math.exp(8.2 * _SWITCH_WIDTH)  # the factor in y beyond which it is 0 or 1 to rounding


@inlined
def variables(tile: Tile, i: int, constants: Constants) -> tuple[Jet, Jet, Jet, Jet]:
    """Where α is held, it has no equation, and its predictor is 0."""
    tau, eta, d, alpha = predictors(tile, i, 4)
    return tau, eta, d, alpha + constants[HELD_ALPHA]


@inlined
def mechanism_inputs(tile: Tile, i: int, constants: Constants, ratios: Tile, node: int) -> tuple[Jet, Jet]:
    tau, eta, d, alpha = variables(tile, i, constants)
    return tau, alpha * outcome(ratios, node, (eta, d))


@inlined
def log_joint(tile: Tile, i: int, constants: Constants, first_spare: int, node: int) -> Jet:
    """log f(y) + log G(y) or log S(y), from three spare tiles that hold the density, the ratio and the mechanism."""
    _, eta, d, _ = variables(tile, i, constants)
    inputs = mechanism_inputs(tile, i, constants, spare(tile, first_spare + 1), node)
    return outcome(spare(tile, first_spare), node, (eta, d)) + outcome(spare(tile, first_spare + 2), node, inputs)


@compiled
def fill_parts(tile: Tile, rows: int, constants: Constants, first_spare: int, y: float, which: float) -> None:
    """Prepare `log_joint` for every row, at the outcome y, or at the row's own if y is NaN."""
    densities, ratios, chances = spare(tile, first_spare), spare(tile, first_spare + 1), spare(tile, first_spare + 2)
    for part, kernel in ((densities, constants[LOG_DENSITY]), (ratios, constants[RATIO])):
        for i in range(rows):
            _, eta, d, _ = variables(tile, i, constants)
            feed(part, i, (eta, d), (response(tile, i, 0) if math.isnan(y) else y, response(tile, i, 1)))
        call_kernel(kernel, part, rows, constants)
    for i in range(rows):
        feed(chances, i, mechanism_inputs(tile, i, constants, ratios, i), (which,))
    call_kernel(constants[MECHANISM], chances, rows, constants)


@Kernel
def BINARY(tile: Tile, rows: int, constants: Constants) -> None:
    fill_parts(tile, rows, constants, 1, 0.0, UNSEEN)
    fill_parts(tile, rows, constants, 4, 1.0, UNSEEN)
    for i in range(rows):
        put(tile, i, 4, log_add_exp(log_joint(tile, i, constants, 1, i), log_joint(tile, i, constants, 4, i)))


@Kernel
def EXPONENTIAL(tile: Tile, rows: int, constants: Constants) -> None:
    """S factors into exp(−exp τ) and the Laplace transform of r."""
    laplace = spare(tile, 1)
    for i in range(rows):
        _, eta, d, alpha = variables(tile, i, constants)
        feed(laplace, i, (eta, d, alpha), (0.0, response(tile, i, 1)))
    call_kernel(constants[LOG_LAPLACE], laplace, rows, constants)
    for i in range(rows):
        tau, eta, d, alpha = variables(tile, i, constants)
        put(tile, i, 4, outcome(laplace, i, (eta, d, alpha)) - exp(tau))


@Kernel
def NORMAL_PROBIT(tile: Tile, rows: int, constants: Constants) -> None:
    for i in range(rows):
        tau, _, _, alpha = variables(tile, i, constants)
        put(tile, i, 4, log_normal_cdf(-tau / sqrt(1 + alpha * alpha)))


@compiled
def _add_nodes(
    tile: Tile, i: int, constants: Constants, first: float, step: float, count: int, share: Share
) -> tuple[Jet, float]:
    """The sum of f·S over some of a row's nodes, over its largest term; and that term's logarithm."""
    weights, ratios, chances = spare(tile, 1), spare(tile, 2), spare(tile, 3)
    _, eta, d, _ = variables(tile, i, constants)
    side, switch = share
    for part, kernel in ((weights, constants[NODE_WEIGHT]), (ratios, constants[NODE_RATIO])):
        for node in range(count):
            position = first + node * step
            feed(part, node, (eta, d), (exp(position) if side > 0 else position, response(tile, i, 1)))
        call_kernel(kernel, part, count, constants)
    for node in range(count if side else 0):
        log_y = first + node * step if side > 0 else log(max(first + node * step, 1.0))
        taken = log_normal_cdf(side * (log_y - switch) / _SWITCH_WIDTH)
        weights[VALUE * LINE + node] += taken + (log_y if side > 0 else 0.0)
    for node in range(count):
        feed(chances, node, mechanism_inputs(tile, i, constants, ratios, node), (UNSEEN,))
    call_kernel(constants[MECHANISM], chances, count, constants)
    largest = -math.inf
    for node in range(count):
        largest = max(largest, outcome(weights, node, ()) + outcome(chances, node, ()))
    total = 0.0
    for node in range(count):
        total = add_in_any_order(total, exp(log_joint(tile, i, constants, 1, node) - largest))
    return total, largest


@compiled
def _sum_outward(
    tile: Tile,
    i: int,
    constants: Constants,
    start: float,
    step: float,
    ends: tuple[float, float],
    last_ratio: float,
    share: Share,
) -> Jet:
    """The log of the sum from `start` both ways, until what is left is provably negligible; NaN if it never is.

    Beyond a node each weight is at most q times the one before, where q is the larger of the ratio just seen and
    `last_ratio`, its limit upward. With s the most that S can be there, at most s·f·q/(1 − q) is left.
    """
    alpha = value(variables(tile, i, constants)[3])
    total, scale = 0.0, -math.inf
    for way, end in ((1.0, ends[1]), (-1.0, ends[0])):
        nodes = 0
        while way * (end - start) >= (nodes + (way < 0)) * step:
            position = start + way * (nodes + (way < 0)) * step
            count = int(min(16 + nodes // 32 * 16, TILE_ROWS, way * (end - position) / step + 1))
            part, largest = _add_nodes(tile, i, constants, position, way * step, count, share)
            nodes += count
            if not (abs(largest) < math.inf and nodes < _MAX_NODES):
                return part * math.nan
            common = max(scale, largest)
            total, scale = total * math.exp(scale - common) + part * math.exp(largest - common), common
            if count > 1:
                last = outcome(spare(tile, 1), count - 1, ())
                q = max(math.exp(last - outcome(spare(tile, 1), count - 2, ())), last_ratio if way > 0 else 0.0)
                most = outcome(spare(tile, 3), count - 1, ()) if way * alpha >= 0 else 0.0
                # `most` and `scale` may both be so far below 0 that anything added to either is lost.
                if q < 1 and (most - scale) + last + log(q / (1 - q)) < log(value(total)) + _LOG_NEGLIGIBLE:
                    break
    return log(total * step) + scale


@inlined
def _put_sum(tile: Tile, i: int, rows: int, total: Jet) -> bool:
    """False if it is NaN. One row without a value makes the point useless, so the others need not be summed."""
    put(tile, i, 4, total)
    failed = math.isnan(value(total))
    for row in range(rows if failed else 0):
        put(tile, row, 4, math.nan)
    return not failed


# The trapezoid rule's error falls exponentially as its step shrinks below the scale on which the terms change. These
# steps keep it under about 1e-13 for the sharpest mechanism, cloglog.


@inlined
def _step_in_log_ratio(tau: float, alpha: float, k: float) -> float:
    """For an r with variance 1/k."""
    # How fast the index moves with log r where S turns, if that is within reach of r.
    sharpness = min(abs(tau) + 4, abs(alpha) * (1 + 4 / math.sqrt(k) + 8 / k))
    sharpness += max(tau, 0.0) if alpha < 0 else 0.0
    return 1 / math.sqrt(20 + 3 * k + 14 * sharpness**2)


@compiled
def _sum_counts(tile: Tile, i: int, constants: Constants, mean: float) -> Jet:
    """Term by term, unless the count is spread over many hundreds of values.

    Then a smooth switch splits each term in two. The low counts' parts are summed. The others change so slowly that
    their sum equals their integral to rounding, by Poisson's summation formula, and that takes few nodes in log y.
    """
    tau, _, d, alpha = variables(tile, i, constants)
    excess = mean * math.exp(-value(d)) if constants[HAS_SIZE] else 0.0  # the variance is mean·(1 + excess)
    last_ratio = excess / (1 + excess)
    # Where S changes within a few counts, the switch waits until it has settled at 0 or 1.
    settled = (abs(value(tau)) + 37) * mean / abs(value(alpha))
    switch = max(24.0, _SWITCH_REACH * settled) if mean < 4 * abs(value(alpha)) else 24.0
    terms = 17 * math.sqrt(mean * (1 + excess)) + 30 * excess
    if constants[HAS_TRIALS] or terms < 300 + _SWITCH_REACH * switch:
        highest = response(tile, i, 1) if constants[HAS_TRIALS] else math.inf
        start = 0.0 if mean < 16 else min(mean // 1, highest)
        return _sum_outward(tile, i, constants, start, 1.0, (0.0, highest), last_ratio, _WHOLE)
    at = math.log(switch)
    step = 1 / math.hypot(1.35 / _SWITCH_WIDTH, 1 / _step_in_log_ratio(value(tau), value(alpha), mean / (1 + excess)))
    low = _sum_outward(tile, i, constants, 0.0, 1.0, (0.0, _SWITCH_REACH * switch), last_ratio, (-1.0, at))
    high = _sum_outward(tile, i, constants, max(math.log(mean), at), step, (at - 1, math.inf), 0.0, (1.0, at))
    return log_add_exp(low, high)


@Kernel
def COUNTS(tile: Tile, rows: int, constants: Constants) -> None:
    ratios = spare(tile, 4)
    for i in range(rows):
        feed(ratios, i, predictors(tile, i, 3)[1:], (1.0, response(tile, i, 1)))
    call_kernel(constants[RATIO], ratios, rows, constants)
    for i in range(rows):
        mean = 1 / outcome(ratios, i, ())
        # A negative binomial's tail falls off on the scale μ/k, however small its mean is.
        reach = mean * (1 + math.exp(-value(predictors(tile, i, 3)[2])) if constants[HAS_SIZE] else 1.0)
        if not _put_sum(tile, i, rows, _sum_counts(tile, i, constants, mean) if reach < _LARGEST_COUNT else math.nan):
            break


@Kernel
def NORMAL(tile: Tile, rows: int, constants: Constants) -> None:
    """The nodes are values of r."""
    for i in range(rows):
        tau, _, _, alpha = variables(tile, i, constants)
        step = 1 / math.sqrt(2.5 + 14 * value(alpha) ** 2 + 3 * max(value(tau), 0.0))
        if not _put_sum(tile, i, rows, _sum_outward(tile, i, constants, 0.0, step, _LINE, 0.0, _WHOLE)):
            break


@Kernel
def GAMMA(tile: Tile, rows: int, constants: Constants) -> None:
    """The nodes are values of log r."""
    for i in range(rows):
        tau, _, d, alpha = variables(tile, i, constants)
        step = _step_in_log_ratio(value(tau), value(alpha), math.exp(value(d)))
        if not _put_sum(tile, i, rows, _sum_outward(tile, i, constants, 0.0, step, _LINE, 0.0, _WHOLE)):
            break


@Kernel
def _normal_weight(tile: Tile, rows: int, _: Constants) -> None:
    for i in range(rows):
        put(tile, i, 2, log_normal_pdf(response(tile, i, 0)))


@Kernel
def _normal_ratio(tile: Tile, rows: int, _: Constants) -> None:
    for i in range(rows):
        put(tile, i, 2, response(tile, i, 0))


@Kernel
def _gamma_weight(tile: Tile, rows: int, _: Constants) -> None:
    for i in range(rows):
        put(tile, i, 2, log_density_of_log_ratio(response(tile, i, 0), predictors(tile, i, 2)[1]))


@Kernel
def _gamma_ratio(tile: Tile, rows: int, _: Constants) -> None:
    for i in range(rows):
        put(tile, i, 2, exp(response(tile, i, 0)))


QUADRATURES = {"normal": (NORMAL, _normal_weight, _normal_ratio), "gamma": (GAMMA, _gamma_weight, _gamma_ratio)}
"""For each continuous response: its kernel, and those of its nodes' weights and ratios."""
