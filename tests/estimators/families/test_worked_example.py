"""The example in docs/models.md is run as printed, and must give the table beside it."""

import re
from pathlib import Path

import pytest

from estimators import predict
from tests.estimators.families.helpers import derived, no_selection

DOCS = Path(__file__).parents[3] / "docs"


def run_example(page):
    (code,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(code, names := {})
    return names


def column(result, health):
    tie = derived(result)["alpha" if result.profile else "rho"]
    interval, outcome = result.profile or tie, result.to_frame().loc["outcome"]
    return {
        "Log-likelihood": f"{result.diagnostics.log_likelihood:.2f}",
        "α, or ρ": f"{tie.estimate:.2f}",
        "Its 95% interval": f"{interval.conf_low:.2f} to {interval.conf_high:.2f}",
        "Likelihood ratio of no selection": f"{no_selection(result).statistic:.1f}",
        **{f"Outcome: `{k}`": f"{outcome.estimate[k]:.3f} ({outcome.std_error[k]:.3f})" for k in ("income", "educ")},
        "`educ`, ignoring selection": next(f"{row.estimate:.3f}" for row in result.uncorrected if row.term == "educ"),
        "Mean chance of a visit, everyone": f"{predict(result, health, 'outcome_mean').outcome_mean.mean():.3f}",
    }


def test_doctor_visits(shared, monkeypatch):
    monkeypatch.chdir(shared / "data")
    page = (DOCS / "models.md").read_text(encoding="utf-8")
    names = run_example(page)
    health = names["health"]
    columns = [column(result, health) for result in names["fits"]]
    for label in columns[0]:
        figures = " | ".join(each[label] for each in columns).replace("-", "−")
        assert f"| {label} | {figures} |" in page
    assert (len(health), health.public.sum()) == (27_326, 24_203)
    assert [health.doctor.mean(), health.doctor[health.public == 1].mean()] == pytest.approx([0.629, 0.639], abs=5e-4)
    by_sex = health.groupby("female").doctor.mean()
    assert by_sex[1] - by_sex[0] > 0.1


def test_the_notebook_example_runs():
    result = run_example((DOCS / "estimation.md").read_text(encoding="utf-8"))["result"]
    assert (result.covariance.kind, result.diagnostics.n_selected) == ("robust", 428)
