"""The answer to a check before fitting."""

from estimators.findings import Findings
from service.schemas.fits import FitRequest


class Check(Findings):
    """What a fit would use and meet. After a correction, the rows and terms are the corrected fit's."""

    corrected_request: FitRequest | None
    """The request with every evident correction made. Null if there is none."""
