"""Sample-selection models: a table and a model in, a frozen result out.

>>> from estimators import Heckman, fit, mroz
>>> print(fit(mroz(), Heckman(selection="lfp ~ educ + age + kids5", outcome="log(wage) ~ educ")))
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from estimators.errors import FitError
from estimators.models import Heckman, HeckmanTwoStep, Inference
from estimators.results import FitResult

if TYPE_CHECKING:
    from estimators.examples import mroz
    from estimators.fitting import fit

__all__ = ["FitError", "FitResult", "Heckman", "HeckmanTwoStep", "Inference", "fit", "mroz"]

# Loaded on first use, so that the schemas can be had without the compiler or pandas.
_LAZY = {"fit": "estimators.fitting", "mroz": "estimators.examples"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'estimators' has no attribute '{name}'")
    return getattr(import_module(_LAZY[name]), name)
