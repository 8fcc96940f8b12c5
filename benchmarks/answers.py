"""Each answer about a finished fit, on a small table and a large one."""

import json
from pathlib import Path
from statistics import median

from benchmarks.server import Json, running_service

CASES = "meps_generalized", "pnadc_generalized_cluster"
_MEAN = "outcome_mean_selected"
_QUESTIONS: dict[str, Json] = {
    "predictions": {"quantities": [_MEAN]},
    "averages": {"quantity": _MEAN, "over": "selected"},
    "effects": {"quantity": _MEAN, "over": "selected"},
    "tests": {"hypothesis": "constant_dispersion"},
    "diagnostics": {},
    "envelopes?wait=600": {"seed": 1},
    "sensitivity?wait=600": {"estimand": {"coefficient": "outcome:age"}},
}


def run(shared: Path) -> None:
    seconds: dict[str, list[float]] = {call: [] for call in _QUESTIONS}
    with running_service() as service:
        for name in CASES:
            case = json.loads((shared / "reference" / f"{name}.json").read_text())
            data = {"dataset": service.upload(shared / "data" / case["data"])}
            request = {"data": data, "model": case["model"], "inference": case.get("inference")}
            fit = service.timed("/v1/fits?wait=600", request)[1]["id"]
            for call, question in _QUESTIONS.items():
                runs = [service.timed(f"/v1/fits/{fit}/{call}", question) for _ in range(1 if "?" in call else 5)]
                if error := runs[0][1].get("error"):
                    raise RuntimeError(f"{call} failed: {error}")
                seconds[call].append(median(time for time, _ in runs))
    print(f"| Call | {' | '.join(f'`{name}`, ms' for name in CASES)} |\n" + "| --- " * 3 + "|")
    for call, times in seconds.items():
        print(f"| `{call.split('?')[0]}` | {' | '.join(f'{1e3 * time:,.0f}' for time in times)} |")
