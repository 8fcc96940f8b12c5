"""What can be fitted."""

from fastapi import APIRouter, Request

from estimators.catalogue import FamilyDescription, describe_families
from estimators.schema import Schema
from service.api.requests import refuse_query

router = APIRouter(tags=["families"])


class Families(Schema):
    families: list[FamilyDescription]


@router.get("/v1/families", operation_id="list_families")
async def list_families(request: Request) -> Families:
    """Describes each family of models, with its options."""
    refuse_query(request)
    return Families(families=describe_families())
