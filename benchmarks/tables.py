"""Tables 1 to 5 of Bastos, Barreto-Souza and Genton (2022), run again and compared with the printed ones."""

from pathlib import Path

import pandas as pd

from benchmarks.server import Json, running_service

_KEYS = ["scenario", "model", "n", "equation", "term"]
# How far a mean may be from the printed one, in printed RMSEs, and by what factor the RMSEs may differ.
_RULES = {"tight": (0.25, 1.25), "loose": (0.6, 2.0)}


def compared(summaries: list[Json], shared: Path) -> pd.DataFrame:
    """The cells that have a rule and were run. Each summary also names its `scenario`."""
    printed = pd.read_csv(shared / "reference" / "generalized_heckman_tables.csv")
    ours = pd.DataFrame(summaries)[[*_KEYS, "mean", "rmse", "n_converged"]]
    cells = printed[printed.check.isin(_RULES)].merge(ours, on=_KEYS, suffixes=("_printed", ""))
    distance, factor = (cells.check.map({name: rule[k] for name, rule in _RULES.items()}) for k in (0, 1))
    near = (cells["mean"] - cells.mean_printed).abs() <= distance * cells.rmse_printed
    return cells.assign(agrees=near & (cells.rmse / cells.rmse_printed).between(1 / factor, factor))


def run(seed: int, shared: Path) -> bool:
    """Whether every cell of the generalized and classic models agrees."""
    summaries, counts, total = [], [], 0.0
    with running_service() as service:
        for number in range(2, 7):
            seconds, result = service.study({"scenario": f"generalized_heckman_{number}", "seed": seed})
            summaries += [row | {"scenario": number} for row in result["summaries"]]
            counts += result["fits"]
            total += seconds
    fits = pd.DataFrame(counts).groupby("model")[["n_converged", "n_limit", "n_boundary", "n_failed"]].sum()
    cells = compared(summaries, shared)
    print(f"{fits.drop(columns='n_limit').to_numpy().sum():,} fits took {total:.0f} s.\n\n{fits}\n")
    print(cells.groupby(["model", "check"]).agrees.agg(["size", "sum"]).set_axis(["cells", "agree"], axis=1))
    print(f"\nCells that differ:\n{cells[~cells.agrees].drop(columns='agrees').round(3).to_string(index=False)}")
    return bool(cells[cells.model.isin(["generalized", "classic"])].agrees.all())
