import pytest

from estimators import mroz as load_mroz


@pytest.fixture
def mroz():
    return load_mroz()


@pytest.fixture(params=["heckman", "heckman_two_step"])
def wage_model(request):
    """Wooldridge's wage equation, by each of the two classic estimators."""
    return {
        "family": request.param,
        "selection": "lfp ~ nwifeinc + educ + exper + I(exper^2) + age + kids5 + kids618",
        "outcome": "log(wage) ~ educ + exper + I(exper^2)",
    }
