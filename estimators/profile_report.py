"""The profile likelihood of a parameter whose 0 means no selection, with its interval and its test."""

from scipy.special import chdtrc, chdtri

from estimators.engine.covariance import Variance
from estimators.engine.interval import Profiler
from estimators.results import FitWarning, Profile, ProfilePoint


def report_profile(profiler: Profiler, variance: Variance, level: float) -> tuple[Profile, list[FitWarning]]:
    axis, top, design = profiler.axis, profiler.top, variance.design
    cut = top.value - 0.5 * float(chdtri(1, 1 - level)) / variance.copies
    below, above = profiler.side(-1, cut), profiler.side(1, cut)
    sections = [*reversed(below), *above[1:]]
    nearest = min(sections, key=lambda section: abs(section.at))
    null = nearest if nearest.at == 0 else profiler.at(0.0, nearest)
    sections = sorted({section.at: section for section in (*sections, null)}.values(), key=lambda section: section.at)
    points = [ProfilePoint(value=at, log_likelihood=value * design.mean_weight) for at, value, *_ in sections]
    # A likelihood ratio is χ² only if the rows are independent and count as their weights say.
    if variance.kind == "cluster" or (design.sample.weights is not None and not variance.frequency):
        return Profile(parameter=axis.equation, points=points), []

    low, high = profiler.crossing(below, cut), profiler.crossing(above, cut)
    statistic = max(0.0, 2 * (top.value - null.value) * variance.copies)
    p_value = float(chdtrc(1, statistic))
    if axis.edges[0] == 0:  # 0 ends the range, so half of the estimates under the null hypothesis lie exactly there
        low, p_value = low or 0.0, 0.5 * p_value if statistic > 0 else 1.0
    profile = Profile(
        parameter=axis.equation, points=points, conf_low=low, conf_high=high, lr_statistic=statistic, p_value=p_value
    )
    open_ends = " or ".join(name for name, end in (("lower", low), ("upper", high)) if end is None)
    message = (
        f"The profile interval of {axis.equation} has no {open_ends} end: the data do not bound it, so standard errors "
        "understate the uncertainty. Add an exclusion restriction, or hold it at several values and compare the fits."
    )
    return profile, [FitWarning(code="unbounded_interval", message=message)] if open_ends else []
