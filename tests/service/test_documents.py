"""What is written about the service agrees with its code."""

import json
import re
from pathlib import Path

from service.problems import STATUS_OF_CODE
from service.settings import Settings

ROOT = Path(__file__).resolve().parents[2]


def test_the_openapi_document_is_current(server):
    committed = json.loads((ROOT / "openapi" / "openapi.json").read_text(encoding="utf-8"))
    assert committed == server.http.get("/openapi.json").json(), "run scripts/openapi"


def test_every_reference_in_the_openapi_document_resolves(server):
    answer = server.http.get("/openapi.json")
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', answer.text)) == set(
        answer.json()["components"]["schemas"]
    )


def test_the_manual_has_every_setting_and_error_code():
    manual = (ROOT / "docs" / "service.md").read_text(encoding="utf-8")
    names = [*STATUS_OF_CODE, *(f"SELFIT_{name.upper()}" for name in Settings.model_fields)]
    assert [name for name in names if f"`{name}`" not in manual] == []
