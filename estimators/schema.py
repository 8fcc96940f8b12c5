"""The base of every document that goes in or comes out."""

from pydantic import BaseModel, ConfigDict


class Schema(BaseModel):
    """Frozen, refusing unknown fields, and described by its attribute docstrings."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)
