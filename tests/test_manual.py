"""The examples in the README and the docs, run against a live server."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
ADDRESS = "127.0.0.1:8000"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL | re.M)


def is_part_of(shown, whole):
    if isinstance(shown, dict):
        return all(is_part_of(value, whole[key]) for key, value in shown.items())
    if isinstance(shown, list):
        return all(any(is_part_of(each, other) for other in whole) for each in shown)
    return shown == (round(whole, len(str(shown).split(".")[1])) if isinstance(shown, float) else whole)


@pytest.mark.skipif(shutil.which("curl") is None, reason="needs curl")
def test_the_readmes_call_gives_the_answer_shown(server):
    command = blocks("README.md", "sh")[1].replace(ADDRESS, server.url).replace("curl", "curl --noproxy '*'")
    answer = json.loads(subprocess.run(["sh", "-c", command], capture_output=True, check=True).stdout)
    assert is_part_of(json.loads(blocks("README.md", "json")[0]), answer)


def test_the_tutorial_prints_what_it_shows(server, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("NO_PROXY", "*")
    names = {}
    for code, shown in zip(blocks("docs/tutorial.md", "python"), blocks("docs/tutorial.md", "text"), strict=True):
        exec(code.replace(f"http://{ADDRESS}", server.url), names)
        assert capsys.readouterr().out.strip() == shown.strip()
    names["api"].close()


def test_the_design_in_the_manual_runs(server):
    request = json.loads(blocks("docs/simulations.md", "json")[1])
    result = server.post("/v1/simulations?wait=100", request, 201)["result"]
    errors = {
        row["model"]: row["rmse"] for row in result["summaries"] if (row["equation"], row["term"]) == ("outcome", "x")
    }
    assert errors["t"] < errors["normal"]


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings], anchor
