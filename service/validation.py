"""Turns JSON and queries into schemas, and pydantic's complaints into ones that a caller can act on."""

import codecs
import json
import re
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NoReturn, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from estimators.errors import suggestion
from service.problems import FieldError, ProblemError, too_large
from service.settings import DEFAULT_JSON_DEPTH

SchemaT = TypeVar("SchemaT", bound=BaseModel)

_MOST_FAULTS = 10
_SCALAR_BRANCHES = ("bool", "int", "float", "str")
_DEPTH_CHANGES = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


def parse_json(schema: type[SchemaT], body: bytes, max_depth: int = DEFAULT_JSON_DEPTH) -> SchemaT:
    body = body.removeprefix(codecs.BOM_UTF8)
    check_depth(body, max_depth)
    try:
        # pydantic's own parser accepts NaN, and of two equal keys silently keeps the last.
        _STRICT_JSON.decode(body.decode())
    except ValueError as error:
        raise ProblemError("malformed_json", f"The body is not valid JSON: {error}.") from None
    try:
        return schema.model_validate_json(body)
    except ValidationError as error:
        raise _refusal(schema, error) from None


def check_depth(body: bytes, limit: int) -> None:
    """Before parsing, which recurses."""
    if body.count(b"[") + body.count(b"{") <= limit:
        return
    marks = body.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_DEPTH_CHANGES, _NOT_STRUCTURE)
    outside_strings = re.sub(rb'"[^"]*"?', b"", marks.replace(b'""', b""))
    if max(accumulate(array("b", outside_strings)), default=0) > limit:
        raise too_large("The JSON's nesting", limit, "SELFIT_MAX_JSON_DEPTH", "levels")


def parse_query(schema: type[SchemaT], pairs: Sequence[tuple[str, str]]) -> SchemaT:
    values = dict(pairs)
    if len(values) < len(pairs):
        raise invalid_field(_repeated_key(pairs), "Given more than once.")
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        raise _refusal(schema, error) from None


def invalid_field(field: str, message: str) -> ProblemError:
    return _invalid_request([FieldError(field=field, message=message)])


def _refuse_constant(constant: str) -> NoReturn:
    raise ValueError(f"it holds {constant}, which JSON does not allow. Send null for a missing value")


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError(f"one object has the key {_repeated_key(pairs)!r} twice")
    return members


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> None:
    unique_keys(pairs)


_STRICT_JSON = json.JSONDecoder(parse_constant=_refuse_constant, object_pairs_hook=_refuse_repeated_keys)


def _repeated_key(pairs: Sequence[tuple[str, Any]]) -> str:
    return Counter(key for key, _ in pairs).most_common(1)[0][0]


def _invalid_request(faults: list[FieldError]) -> ProblemError:
    detail = " ".join(f"{fault.field}: {fault.message}" if fault.field else fault.message for fault in faults)
    return ProblemError("invalid_request", detail, tuple(faults))


def _refusal(schema: type[BaseModel], error: ValidationError) -> ProblemError:
    details = error.errors(include_url=False)
    if details[0]["type"] == "json_invalid":
        return ProblemError("malformed_json", f"The body is not valid JSON: {details[0]['ctx']['error']}.")
    # A misspelt name comes first, since it is often why another field is missing.
    details.sort(key=lambda detail: detail["type"] != "extra_forbidden")
    faults: dict[str, FieldError] = {}
    for detail in details:
        fault = _fault(schema, detail)
        faults.setdefault(fault.field, fault)
        if len(faults) == _MOST_FAULTS:
            break
    return _invalid_request(list(faults.values()))


def _fault(schema: type[BaseModel], detail: ErrorDetails) -> FieldError:
    location, kind, context = detail["loc"], detail["type"], detail.get("ctx", {})
    message = detail["msg"].removeprefix("Value error, ") + "."
    path, siblings = _follow(schema, location)
    if kind == "extra_forbidden":
        known = f" The valid names are {', '.join(siblings)}." if siblings else ""
        message = "Unknown name." + (suggestion(path[-1], siblings) or known)
    elif kind == "union_tag_not_found":
        path.append(context["discriminator"].strip("'"))
        misspelt = next((key for key in detail["input"] if suggestion(key, path[-1:])), None)
        message = "Field required." + (f" Is '{misspelt}' a misspelling of it?" if misspelt else "")
    elif kind == "union_tag_invalid":
        path.append(context["discriminator"].strip("'"))
        message = _not_among(context["tag"], context["expected_tags"])
    elif kind == "literal_error" and isinstance(detail["input"], str):
        message = _not_among(detail["input"], context["expected"])
    elif path and path[-1] in _SCALAR_BRANCHES:
        path.pop()
        message = "Input should be a finite number, text, true, false or null."
    return FieldError(field=".".join(path), message=message)


def _not_among(value: str, quoted_choices: str) -> str:
    choices = quoted_choices.split("'")[1::2]
    return f"'{value}' is not one of {quoted_choices}.{suggestion(value, choices)}"


def _follow(schema: type[BaseModel], location: tuple[int | str, ...]) -> tuple[list[str], list[str]]:
    """The location without the tags of unions, and the names that are valid at its last step."""
    path: list[str] = []
    siblings: list[str] = []
    candidates = [schema]
    for step in location:
        if len(candidates) > 1 and (tagged := [member for member in candidates if _has_tag(member, step)]):
            candidates = tagged
            continue
        path.append(str(step))
        fields = {name: field for member in candidates for name, field in member.model_fields.items()}
        siblings = list(fields)
        if isinstance(step, str):
            candidates = list(_schemas_in(fields[step].annotation)) if step in fields else []
    return path, siblings


def _has_tag(schema: type[BaseModel], tag: int | str) -> bool:
    return any(get_args(field.annotation) == (tag,) for field in schema.model_fields.values())


def _schemas_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _schemas_in(argument)
