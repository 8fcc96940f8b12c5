"""What belongs to no one resource."""

from typing import Literal

from pydantic import Field

from estimators.schema import Schema


class NoQuery(Schema):
    """The query of a call that takes none."""


class WaitQuery(Schema):
    wait: float = Field(default=0, ge=0, le=86_400)
    """Hold the answer until the job ends, for at most this many seconds."""


class Health(Schema):
    status: Literal["alive", "ready"]
