"""Bivariate normal errors: what the likelihood and the two-step estimators have in common."""

import numpy as np
from scipy.special import ndtr

from estimators.families.base import Draw, Moments, Predictors
from estimators.numerics.compiled import Floats
from estimators.numerics.normal import mills_terms


def gaussian_moments(predictors: Predictors) -> Moments:
    m, mu = predictors["selection"], predictors["outcome"]
    sigma, rho = np.exp(predictors["dispersion"]), np.tanh(predictors["correlation"])
    mills, delta = mills_terms(m)
    return Moments(ndtr(m), mu, mu + rho * sigma * mills, sigma**2 * (1 - rho**2 * delta))


def selection_error(a: Floats, z: Floats, random: np.random.Generator) -> Floats:
    """A standard normal whose correlation with the standard normal z is tanh a."""
    return np.tanh(a) * z + random.standard_normal(len(z)) / np.cosh(a)


def gaussian_draw(predictors: Predictors, random: np.random.Generator) -> Draw:
    z = random.standard_normal(len(predictors["selection"]))
    selected = predictors["selection"] + selection_error(predictors["correlation"], z, random) > 0
    return Draw(selected, predictors["outcome"] + np.exp(predictors["dispersion"]) * z)
