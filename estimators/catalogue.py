"""A description of each family, read from its schema."""

from functools import cache
from typing import Any, get_args

from estimators.models import LikelihoodModel, Model, SelectionModel
from estimators.schema import Schema


class Option(Schema):
    """A field of a model."""

    name: str
    description: str
    required: bool
    default: bool | int | float | str | None
    choices: list[int | str] | None
    """Null unless its values are a fixed list."""


class FamilyDescription(Schema):
    family: str
    description: str
    maximum_likelihood: bool
    options: list[Option]


SCHEMAS: dict[str, type[SelectionModel]] = {
    schema.model_fields["family"].default: schema for schema in get_args(get_args(Model)[0])
}


@cache
def describe_families() -> list[FamilyDescription]:
    return [_describe(name, schema) for name, schema in SCHEMAS.items()]


def _describe(family: str, schema: type[SelectionModel]) -> FamilyDescription:
    document = schema.model_json_schema()
    options = [
        Option(
            name=name,
            description=field["description"],
            required=name in document["required"],
            default=field.get("default"),
            choices=_choices(field),
        )
        for name, field in document["properties"].items()
        if name != "family"
    ]
    return FamilyDescription(
        family=family,
        description=" ".join(document["description"].split()),
        maximum_likelihood=issubclass(schema, LikelihoodModel),
        options=options,
    )


def _choices(field: dict[str, Any]) -> list[int | str] | None:
    return next((branch["enum"] for branch in field.get("anyOf", [field]) if "enum" in branch), None)
