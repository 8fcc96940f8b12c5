"""The one error that a fit raises for a cause its user can act on."""

from collections.abc import Iterable
from difflib import get_close_matches


class FitError(ValueError):
    """`code` is stable and meant for programs; the message names the cause and what to do."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


def suggestion(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, led by a space, or nothing if none is near."""
    spellings = {option.casefold(): option for option in valid}
    nearest = get_close_matches(name.casefold(), spellings, n=1)
    return f" Did you mean '{spellings[nearest[0]]}'?" if nearest else ""
