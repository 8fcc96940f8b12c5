"""What a check before fitting finds."""

from typing import Literal

from estimators.schema import Schema


class DroppedRows(Schema):
    reason: str
    n: int
    first_rows: list[int]
    """Up to ten of them, counting from 1."""


class RowCounts(Schema):
    """Rows of the table, whatever their weights."""

    n_total: int
    n_outside_subset: int
    n_dropped: int
    n_used: int
    n_selected: int
    dropped: list[DroppedRows]
    """Each dropped row counts under the first reason that applies to it."""


class Finding(Schema):
    severity: Literal["error", "warning"]
    """The fit would fail with an error, and succeed with a warning."""
    code: str
    message: str
    correction: str | None = None
    """What the corrected request does about it."""


class Findings(Schema):
    can_fit: bool
    """Whether the request as it was sent has no error. The search for a maximum may still fail."""
    rows: RowCounts | None
    """Null, like `terms`, while an error that has no evident correction leaves them unknown."""
    terms: dict[str, list[str]] | None
    """By equation."""
    problems: list[Finding]
