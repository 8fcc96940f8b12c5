"""Each likelihood as its source prints it, in arbitrary precision and with no care for cancellation."""

import mpmath as mp


def heckman(p, y):
    if y is None:
        return mp.log(mp.ncdf(-p["selection"]))
    sigma, rho = mp.exp(p["dispersion"]), mp.tanh(p["correlation"])
    z = (y - p["outcome"]) / sigma
    return mp.log(mp.npdf(z) / sigma * mp.ncdf((p["selection"] + rho * z) / mp.sqrt(1 - rho**2)))
