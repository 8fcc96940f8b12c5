"""Which response a model names."""

from estimators.families.parts.continuous import Gamma, Normal
from estimators.families.parts.discrete import Bernoulli, Binomial, NegativeBinomial, Poisson
from estimators.families.parts.response import Response
from estimators.models import ResponseModel

_RESPONSES: dict[str, type[Response]] = {
    "bernoulli": Bernoulli,
    "binomial": Binomial,
    "poisson": Poisson,
    "negative_binomial": NegativeBinomial,
    "gamma": Gamma,
    "normal": Normal,
}


def response_of(model: ResponseModel) -> Response:
    return _RESPONSES[model.response](model.link, model.trials)
