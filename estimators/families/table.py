"""Which family fits which schema."""

from typing import Any

from estimators import models
from estimators.families.base import Family
from estimators.families.heckman import GeneralizedHeckman
from estimators.families.two_step import TwoStep

FAMILIES: dict[type[models.SelectionModel], type[Family[Any]]] = {
    models.Heckman: GeneralizedHeckman,
    models.HeckmanTwoStep: TwoStep,
}


def family_of(model: models.SelectionModel) -> Family[Any]:
    return FAMILIES[type(model)](model)
