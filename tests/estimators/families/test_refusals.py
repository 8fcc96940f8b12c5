"""An outcome that does not suit the family is refused, with its column and rows."""

import numpy as np
import pytest

from estimators import FitError, fit
from tests.estimators.families.helpers import covariates, observed

UNSUITABLE = [
    ({"response": "bernoulli"}, 2),
    ({"response": "bernoulli"}, 0.5),
    ({"response": "binomial", "trials": 3}, 4),
    ({"response": "binomial", "trials": "tries"}, 6),
    ({"response": "poisson"}, -1),
    ({"response": "poisson"}, 1.5),
    ({"response": "negative_binomial"}, -2),
    ({"response": "gamma"}, 0),
]
MODELS = [({"family": family} | options, value) for family in ("modulated", "copula") for options, value in UNSUITABLE]
FORMULAS = {"selection": "s ~ x + w", "outcome": "visits ~ x"}


def survey(model):
    """The first 20 rows are selected, and the next 20 are not."""
    x, w, random = covariates(300, seed=1)
    selected = np.r_[[True] * 20, [False] * 20, (x + w + random.standard_normal(300) > 0)[40:]]
    y = random.integers(0, 2, 300) + (model.get("response") == "gamma")
    return observed(x, w, selected, y, tries=5.0).rename(columns={"y": "visits"})


@pytest.mark.parametrize(("model", "value"), [*MODELS, ({"family": "heckman_probit"}, 2)], ids=str)
def test_only_selected_rows_are_judged(model, value):
    frame = survey(model)
    frame.loc[25, "visits"] = value
    assert fit(frame, model | FORMULAS | {"search": "local"}).diagnostics.n == 300
    frame.loc[[3, 11], "visits"] = value
    with pytest.raises(FitError, match=rf"'visits' is not on .*\b4\b.*\b12\b.*the first holds {value}\.") as refusal:
        fit(frame, model | FORMULAS)
    assert refusal.value.code == "invalid_outcome"


@pytest.mark.parametrize("tries", [0, 2.5, -1])
def test_trials_must_be_whole_wherever_they_are_read(tries):
    model = FORMULAS | {"response": "binomial", "trials": "tries"}
    frame = survey(model)
    frame.loc[25, "tries"] = tries
    assert fit(frame, model | {"family": "copula"}).diagnostics.n == 300
    with pytest.raises(FitError, match=r"'tries'.*\b26\b") as refusal:
        fit(frame, model | {"family": "modulated"})
    assert refusal.value.code == "invalid_trials"
